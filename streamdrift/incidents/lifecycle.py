"""The life of an incident, as one table: which judgement, in which phase, makes which drift event."""

from collections.abc import Sequence
from enum import Enum
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec.structs import replace

from streamdrift.drift.findings import Cause, FlagChange
from streamdrift.incidents import wording
from streamdrift.incidents.verdict import MATERIAL, Judgement, Need
from streamdrift.outputs import DriftEvent, Severity, Verdict, Window
from streamdrift.signals import RISK, ScoreTerms
from streamdrift.stored import Stored
from streamdrift.times import instant, millis

Type = Literal["opened", "updated", "resolved"]


class Phase(Enum):
    """The verdict and the severity of an incident's latest event."""

    CLOSED = None
    INFO = Verdict.VIRTUAL, "info"
    TICKET = Verdict.SUSPECTED, "ticket"
    PAGE = Verdict.SUSPECTED, "page"
    HARM = Verdict.CONFIRMED, "page"
    PAST_HARM = Verdict.CONFIRMED, "ticket"


class Transition(NamedTuple):
    """The next phase, and the drift event that tells of it."""

    phase: Phase
    event: Type | Literal["if_news"] | None  # news is a new cause, or a material worsening


def _to(phase: Phase) -> Transition:
    return Transition(phase, "updated")


_SCORES = Cause("scores", "", 0).key
_BY_GRAVITY = Phase.INFO, Phase.TICKET, Phase.PAST_HARM, Phase.PAGE, Phase.HARM
_RESOLVE = Transition(Phase.CLOSED, "resolved")

TRANSITIONS: dict[Phase, dict[Need, Transition]] = {
    Phase.CLOSED: {
        Need.NOTHING: Transition(Phase.CLOSED, None),
        Need.INFO: Transition(Phase.INFO, "opened"),
        Need.TICKET: Transition(Phase.TICKET, "opened"),
        Need.PAGE: Transition(Phase.PAGE, "opened"),
        Need.HARM: Transition(Phase.HARM, "opened"),
        Need.PAST_HARM: Transition(Phase.PAST_HARM, "opened"),
    },
    Phase.INFO: {
        Need.NOTHING: _RESOLVE,
        Need.INFO: Transition(Phase.INFO, None),
        Need.TICKET: _to(Phase.TICKET),
        Need.PAGE: _to(Phase.PAGE),
        Need.HARM: _to(Phase.HARM),
        Need.PAST_HARM: _to(Phase.PAST_HARM),
    },
    Phase.TICKET: {
        Need.NOTHING: _RESOLVE,
        Need.INFO: _to(Phase.INFO),
        Need.TICKET: Transition(Phase.TICKET, "if_news"),
        Need.PAGE: _to(Phase.PAGE),
        Need.HARM: _to(Phase.HARM),
        Need.PAST_HARM: _to(Phase.PAST_HARM),
    },
    Phase.PAGE: {
        Need.NOTHING: _RESOLVE,
        Need.INFO: _to(Phase.INFO),
        Need.TICKET: Transition(Phase.PAGE, "if_news"),  # a suspicion that has paged goes on paging, and cannot flap
        Need.PAGE: Transition(Phase.PAGE, "if_news"),
        Need.HARM: _to(Phase.HARM),
        Need.PAST_HARM: _to(Phase.PAST_HARM),
    },
    Phase.HARM: {
        Need.NOTHING: _RESOLVE,
        Need.INFO: _to(Phase.INFO),
        Need.TICKET: _to(Phase.TICKET),
        Need.PAGE: _to(Phase.PAGE),
        Need.HARM: Transition(Phase.HARM, "if_news"),
        Need.PAST_HARM: _to(Phase.PAST_HARM),
    },
    Phase.PAST_HARM: {
        Need.NOTHING: _RESOLVE,
        Need.INFO: _to(Phase.INFO),
        Need.TICKET: _to(Phase.TICKET),
        Need.PAGE: _to(Phase.PAGE),
        Need.HARM: _to(Phase.HARM),
        Need.PAST_HARM: Transition(Phase.PAST_HARM, None),
    },
}


class Incident(Stored, frozen=True):
    """An open incident, and what has been said of it."""

    latest: DriftEvent
    causes: list[str] = []  # the keys of those that are known and still hold
    blamed: bool = False  # whether a feature has been named as one
    flag_changes: tuple[float, float] = 0.0, 0.0  # the furthest fall and rise that have been told, in log odds
    acknowledged: bool = False

    @property
    def phase(self) -> Phase:
        return Phase((self.latest.verdict, self.latest.severity))

    def of_scores_before(self, time: int) -> bool:
        """Whether it is an alarm about the scores that had begun before this time."""
        return _SCORES in self.causes and millis(self.latest.since) < time

    def standing_causes(self) -> list[Cause]:
        """Those that only a judged window could end."""
        parts = (key.split("/", 1) for key in self.causes if not key.startswith("limit/"))
        return [Cause(kind, name, millis(self.latest.since)) for kind, name in parts]  # type: ignore[arg-type]


def advance(
    incident: Incident | None,
    judgement: Judgement,
    window: Window,
    change: FlagChange,
    now: int,
    terms: ScoreTerms = RISK,
) -> tuple[Incident | None, DriftEvent | None]:
    """The incident after this judgement, and the event that says so, if there is anything to say."""
    phase, kind = TRANSITIONS[incident.phase if incident else Phase.CLOSED][judgement.need]
    if window.shadow and phase is Phase.PAGE:  # it paged before it was made a shadow
        phase, kind = Phase.TICKET, "updated"
    if incident and kind == "resolved":
        return None, resolve(incident.latest, window, now, wording.recovered(window, incident.latest.verdict))
    if not phase.value:
        return None, None

    new = _new_causes(incident, judgement.causes) if incident and incident.latest.verdict.alarm else []
    worse = incident is not None and incident.latest.verdict.alarm and _is_worse(incident.flag_changes, change)
    keys = [cause.key for cause in judgement.causes]
    # Scores that a broken feature keeps near their threshold are no news each time they pass it.
    broken = any(cause.kind == "broken" for cause in judgement.causes)
    if incident and broken and _SCORES in incident.causes and _SCORES not in keys:
        keys.append(_SCORES)
    if incident:  # nor is a feature that has been blamed once
        keys += [key for key in incident.causes if key.startswith("feature/") and key not in keys]
    blamed = any(cause.is_feature for cause in judgement.causes) or bool(incident and incident.blamed)
    if incident and (kind is None or (kind == "if_news" and not new and not worse)):
        return replace(incident, causes=keys, blamed=blamed), None

    first = {cause.name for cause in new if cause.is_feature}
    window = replace(window, features=sorted(window.features, key=lambda feature: feature.name not in first))
    later = [cause for cause in new if incident and cause.since >= millis(incident.latest.time)]
    summary = wording.drifting(window, judgement, pages=phase.value[1] == "page", new=later, worse=worse, terms=terms)
    last = incident.latest if incident else None
    since = min(last.since, instant(judgement.since)) if last else instant(judgement.since)
    event = _event(last, "updated" if last else "opened", window, phase.value[1], millis(since), now, summary)
    fall, rise = incident.flag_changes if incident else (0.0, 0.0)
    eased = incident and _BY_GRAVITY.index(phase) < _BY_GRAVITY.index(incident.phase) and not new and not worse
    acknowledged = bool(incident and incident.acknowledged and eased)
    return Incident(event, keys, blamed, (min(fall, change.estimate), max(rise, change.estimate)), acknowledged), event


def resolve(last: DriftEvent, window: Window, now: int, summary: str) -> DriftEvent:
    """It keeps the severity of what it ends, so that it reaches whoever was told."""
    return _event(last, "resolved", window, last.severity, millis(last.since), now, summary)


def _new_causes(incident: Incident, causes: Sequence[Cause]) -> list[Cause]:
    told = millis(incident.latest.time)

    def is_news(cause: Cause) -> bool:
        if cause.kind in ("broken", "limit") or (cause.is_feature and not incident.blamed):
            return True
        return cause.since >= told and not cause.slight  # one that is merely found late is part of what was told

    return [cause for cause in causes if cause.key not in incident.causes and is_news(cause)]


def _is_worse(told: tuple[float, float], change: FlagChange) -> bool:
    """Whether the odds of being flagged have moved materially further out than has been told."""
    return not told[0] - MATERIAL < change.least < told[1] + MATERIAL


def _event(
    last: DriftEvent | None, kind: Type, window: Window, severity: Severity, since: int, now: int, summary: str
) -> DriftEvent:
    incident = last.incident if last else _id(window.model, window.version, now)
    return DriftEvent(
        id=_id(incident, kind, now, window.verdict.value, severity),
        incident=incident,
        type=kind,
        verdict=window.verdict,
        severity=severity,
        model=window.model,
        version=window.version,
        since=instant(since),
        time=instant(now),
        summary=summary,
        window=window,
    )


def _id(*content: str | int) -> str:
    return sha256("\0".join(map(str, content)).encode()).hexdigest()[:20]
