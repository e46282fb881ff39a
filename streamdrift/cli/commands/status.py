"""`streamdrift status`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamdrift.cli.commands.operate import connect
from streamdrift.cli.terminal import SEVERITY_COLOURS, remark, say, say_json, say_table
from streamdrift.times import spoken

if TYPE_CHECKING:
    from streamdrift.outputs.status import ModelStatus, MonitorStatus


def status(as_json: bool, config: Path | None, overrides: list[str]) -> None:
    settings, found = connect(config, overrides)
    import msgspec

    from streamdrift.kafka.runtime.records.status import patience

    assert found.heard
    if found.is_stale(patience(settings)):
        warning = f"Warning: the monitor's last word is from {spoken(found.heard)}. It is stopped or behind."
        remark(warning, "yellow")
    if as_json:
        say_json(msgspec.json.encode(found))
        return
    for model in found.failed:
        say(f"A fault has set the model {model} aside, so it is not watched. The log of `run` has the cause.", "red")
    if not found.models:
        say("The monitor has had no events.")
        return
    say_table([("model", "version", "verdict", "up to", ""), *(row for each in found.models for row in _rows(each))], 5)
    say()
    _say_incidents(found)


def _rows(model: "ModelStatus") -> Iterator[tuple[str, ...]]:
    learning = f"{model.reference_progress:.0%} of its reference" if model.reference_progress < 1 else ""
    for each in model.versions:
        remarks = learning, "shadow" if each.shadow else "", "a change is expected" if each.expected else ""
        yield model.model, each.version, each.verdict, spoken(each.until), ", ".join(filter(None, remarks))
    if not model.versions:
        yield model.model, "", "none yet", "", ""


def _say_incidents(found: "MonitorStatus") -> None:
    incidents = [each for model in found.models for each in model.incidents]
    say(f"Open incidents: {len(incidents) or 'none'}.")
    for model in found.models:
        if not model.incidents and any(each.verdict.alarm for each in model.versions):
            say(
                f"The incident of {model.model} was closed after its last window, which keeps its verdict. "
                "The next window gets a new one."
            )
    for each in sorted(incidents, key=lambda each: (list(SEVERITY_COLOURS).index(each.severity), each.since)):
        state = f"{each.severity}, acknowledged" if each.acknowledged else each.severity
        say()
        say(f"{each.id}  {each.verdict} ({state}) since {spoken(each.since)}", SEVERITY_COLOURS[each.severity])
        say(f"  {each.summary}")
