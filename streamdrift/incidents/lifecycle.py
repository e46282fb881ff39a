"""The life of an incident: which change of verdict makes which drift event."""

from hashlib import sha256
from math import log
from typing import Literal

from streamdrift.outputs import DriftEvent, Severity, Verdict, Window
from streamdrift.times import instant

Type = Literal["opened", "updated", "resolved"]
MATERIAL_ODDS = 1.5  # the factor by which the odds of being flagged must change for someone to be paged
_DRIFTING = Verdict.VIRTUAL, Verdict.SUSPECTED, Verdict.CONFIRMED

# By whether an incident is open, and whether the verdict is one of drift.
_TYPES: dict[tuple[bool, bool], Type | None] = {
    (False, False): None,
    (False, True): "opened",
    (True, True): "updated",
    (True, False): "resolved",
}


def severity(last: DriftEvent | None, verdict: Verdict, flag_change: float, in_service: bool) -> Severity:
    """`flag_change` is in log odds. A suspicion that has paged goes on paging."""
    if not verdict.alarm:
        return "info"
    material = flag_change >= log(MATERIAL_ODDS)
    paged = last is not None and last.verdict == Verdict.SUSPECTED and last.severity == "page"
    return "page" if in_service and (verdict == Verdict.CONFIRMED or material or paged) else "ticket"


def change(last: DriftEvent | None, window: Window, level: Severity, blamed: bool) -> Type | None:
    """`last` is the latest event of the incident that is open. An update needs something new to say."""
    kind = _TYPES[last is not None, window.verdict in _DRIFTING]
    if last and kind == "updated":
        first_blame = window.verdict.alarm and window.features and not blamed
        return kind if (window.verdict, level) != (last.verdict, last.severity) or first_blame else None
    return kind


def event(
    last: DriftEvent | None, kind: Type, window: Window, level: Severity, since: int, now: int, summary: str
) -> DriftEvent:
    """A resolved event keeps the severity of what it ends, so that it reaches whoever was told."""
    incident = last.incident if last else _id(window.model, window.version, now)
    if last and kind == "resolved":
        level, start = last.severity, last.since
    else:
        start = min(last.since, instant(since)) if last else instant(since)
    times = start, instant(now)
    identity = _id(incident, kind, now, window.verdict.value, level)
    return DriftEvent(
        identity, incident, kind, window.verdict, level, window.model, window.version, *times, summary, window
    )


def _id(*content: str | int) -> str:
    return sha256("\0".join(map(str, content)).encode()).hexdigest()[:20]
