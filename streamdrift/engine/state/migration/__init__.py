"""The one place where what an older release stored becomes what the present code uses.

Each part of the state is migrated into one part. It is written in the present format only when it next
changes, so an upgrade makes no large transaction, and a topic may hold both formats for a long time.

To change a `Stored` struct of a format that has been released, freeze that format as `format1` is frozen, raise
`FORMAT`, and add its migration here.
"""

from collections.abc import Callable

from streamdrift.engine.judge.inbox import LabelChunk
from streamdrift.engine.messages import Message, ModelLabels
from streamdrift.engine.state import codec, format1
from streamdrift.engine.state.migration import event_time, labels, summaries, verdicts
from streamdrift.engine.state.migration.convert import changed
from streamdrift.engine.state.parts import Key
from streamdrift.engine.summarise.partition_state import PartitionState


def part(key: Key, data: bytes, others: Callable[[Key], bytes]) -> tuple[Key, object]:
    """A part of a judge's state in format 1: its present key, and its present value. `others` gives any other part."""
    model, owner, name = key
    if not model:
        owner, name = "judge", f"{owner}/{name}"
    kind, _, rest = name.partition("/")
    old = codec.decode(data, format1.PARTS[owner, kind if owner in ("judge", "verdicts", "retraining") else ""])
    match old:
        case format1.JudgeHead():
            return Key(model, "judge", "state"), event_time.judge_state(old)
        case format1.Chunk():
            return Key(model, "inbox", f"chunk/{rest}"), changed(old, LabelChunk, labels=summaries.labels(old.labels))
        case format1.MonitorHead():
            return Key(model, "windows", "state"), event_time.model_state(old)
        case format1.Summary():
            return Key(model, "windows", f"{owner}/{name}"), summaries.summary(old)
        case format1.BookHead() | format1.Entry() | format1.Words():
            entry = key._replace(name=f"entry/{rest}")
            name, value = labels.performance_part(old, rest, lambda: codec.decode(others(entry), format1.Entry))
            owner = "performance"
        case format1.Rows() | format1.Reports() | format1.Learned():
            name, value = labels.retraining_part(old, name)
        case _:
            owner, name, value = verdicts.part(old, rest)
    return Key(model, owner, name), value


def message(data: bytes) -> Message:
    """A record of the summaries topic in format 1."""
    old: format1.Message = codec.decode(data, format1.Message)  # type: ignore[arg-type]
    match old:
        case format1.Summary():
            return summaries.summary(old)
        case format1.ModelLabels():
            return ModelLabels(old.model, summaries.labels(old.labels))
        case format1.Progress():
            return event_time.progress(old)


def partition_state(data: bytes) -> PartitionState:
    """The note that format 1 commits with an offset."""
    return event_time.partition_state(codec.decode(data, format1.Position))
