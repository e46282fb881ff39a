"""The one place where what an older release stored becomes what the present code uses.

Each part of the state is migrated alone, into one part. It is written in the present format only when it next
changes, so an upgrade makes no large transaction, and a topic may hold both formats for a long time.

To change a `Stored` struct of a format that has been released, freeze that format as `format1` is frozen, raise
`FORMAT`, and add its migration here.
"""

from typing import TypeVar

import numpy as np
from msgspec.structs import asdict

from streamdrift.baseline.reference import LearnedReference
from streamdrift.engine.judge.clock import Clock
from streamdrift.engine.judge.inbox import Cursor, LabelChunk
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model_monitor import MonitorState
from streamdrift.engine.judge.model_windows import ModelState
from streamdrift.engine.judge.version_monitor import VersionState, VersionWarmup
from streamdrift.engine.messages import Message, ModelLabels, PartitionWatermark, Progress, Source
from streamdrift.engine.state import codec, format1
from streamdrift.engine.state.parts import Key
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.performance.monitor import PerformanceState
from streamdrift.retraining.outcomes import LateLabels
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.retraining.planner import PlannerState
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

T = TypeVar("T")


def part(key: Key, data: bytes) -> tuple[Key, object]:
    """A part of a judge's state in format 1: its present key, and its present value."""
    model, owner, name = key
    if not model:
        owner, name = "judge", f"{owner}/{name}"
    kind, _, rest = name.partition("/")
    old = codec.decode(data, format1.PARTS[owner, kind if owner in ("judge", "verdicts", "retraining") else ""])
    match old:
        case format1.JudgeHead():
            return Key(model, "judge", "state"), _judge_state(old)
        case format1.Chunk():
            return Key(model, "inbox", f"chunk/{rest}"), _unchanged(old, LabelChunk)
        case format1.MonitorHead():
            return Key(model, "windows", "state"), _model_state(old)
        case format1.Summary():
            return Key(model, "windows", f"{owner}/{name}"), _summary(old)

        case format1.AssessorHead():
            return Key(model, "monitor", "state"), _unchanged(old, MonitorState)
        case format1.Lesson():
            return Key(model, "reference", f"window/{rest}"), _window_counts(old)
        case format1.LearnedReference():
            return Key(model, "reference", "learned"), _unchanged(old, LearnedReference)
        case format1.VersionProgress():
            return Key(model, "versions", f"state/{rest}"), _unchanged(old, VersionState)
        case format1.Schooling():
            return Key(model, "versions", f"warmup/{rest}"), _unchanged(old, VersionWarmup)

        case format1.BookHead():
            return Key(model, "performance", "state"), _unchanged(old, PerformanceState)
        case format1.Entry():
            return Key(model, "performance", f"events/{rest}"), _unchanged(old, WindowEvents)
        case format1.Words():
            return Key(model, "performance", f"labels/{rest}"), _unchanged(old, JoinedLabels)

        case format1.Rows():
            return key, _unchanged(old, PeriodSample)
        case format1.Reports():
            return key, _unchanged(old, LateLabels)
    return Key(model, "retraining", "state"), _unchanged(old, PlannerState)


def message(data: bytes) -> Message:
    """A record of the summaries topic in format 1."""
    old: format1.Message = codec.decode(data, format1.Message)  # type: ignore[arg-type]
    match old:
        case format1.Summary():
            return _summary(old)
        case format1.ModelLabels():
            return ModelLabels(old.model, _unchanged(old.labels, Labels))
        case format1.Progress():
            return Progress([Source(*source) for source in old.sources], [_watermark(mark) for mark in old.marks])


def partition_state(data: bytes) -> PartitionState:
    """The note that format 1 commits with an offset."""
    return _unchanged(codec.decode(data, format1.Position), PartitionState)


def _unchanged(old: format1.Frozen, kind: type[T]) -> T:
    """For a struct that still has its fields. It raises if one has been renamed or dropped."""
    return codec.decode(codec.encode(old), kind)


def _changed(old: format1.Frozen, kind: type[T], **fields: object) -> T:
    """The same, for a struct in which only these fields are new or have a new type."""
    return codec.decode(codec.encode(asdict(old) | fields), kind)


def _sample(old: format1.Sample) -> Sample:
    return _changed(old, Sample, entity=np.zeros(len(old.id), np.uint64))


def _summary(old: format1.Summary) -> Summary:
    return _changed(old, Summary, sample=_sample(old.sample))


def _window_counts(old: format1.Lesson) -> WindowCounts:
    return _changed(old, WindowCounts, sample=_sample(old.sample) if old.sample else None)


def _watermark(old: format1.Mark) -> PartitionWatermark:
    return PartitionWatermark(Source(*old.source), old.at, old.watermark, old.at_rest, old.quiet)


def _judge_state(old: format1.JudgeHead) -> JudgeState:
    return JudgeState(
        sources=[Source(*source) for source in old.sources],
        marks=[_watermark(mark) for mark in old.marks],
        clocks=[_unchanged(clock, Clock) for clock in old.clocks],
        labels=old.labels,
        unsettled=old.unsettled,
    )


def _model_state(old: format1.MonitorHead) -> ModelState:
    return ModelState(
        windowing=old.shape,
        time=old.time,
        window=old.window,
        heard=old.heard,
        planned=old.planned,
        plan=old.plan,
        judged_labels=Cursor(old.judged_labels.count, old.judged_labels.time),
        planned_labels=Cursor(old.planned_labels.count, old.planned_labels.time),
    )
