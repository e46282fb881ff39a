"""The verdict on one version, as one pure function of what is known about it."""

from collections.abc import Sequence
from enum import Enum, auto
from math import log
from typing import NamedTuple

from streamdrift.drift.findings import Cause, Findings
from streamdrift.outputs import Harm, Verdict
from streamdrift.times import NO_TIME, millis

MATERIAL = log(1.5)  # in the log odds of being flagged: half as many alerts again, or a third fewer
_MOST_EVENTS = 0.5


class Need(Enum):
    """What a judgement would ask of people, if no incident were open."""

    NOTHING = auto()
    INFO = auto()
    TICKET = auto()
    PAGE = auto()
    HARM = auto()
    PAST_HARM = auto()  # by a version that decides nothing: one out of service, or a shadow


class Judgement(NamedTuple):
    """A verdict, with its reasons."""

    verdict: Verdict
    need: Need
    since: int = NO_TIME
    rests_on_labels: bool = False
    causes: Sequence[Cause] = ()


class Circumstances(NamedTuple):
    """What bears on a verdict besides the evidence."""

    cleared: bool = False  # labels show the drift to be harmless
    expected: bool = False  # an operator has said that the scores would change
    decides: bool = True  # the version is in service, and is no shadow


def judge(
    findings: Findings | None, start: int, limits: Sequence[Cause], harm: Harm | None, circumstances: Circumstances
) -> Judgement | None:
    """None where nothing can be said. `findings` are those of the window that began at `start`, if it had any."""
    cleared, expected, decides = circumstances
    drift = findings.causes if findings else []
    unexpected = [cause for cause in drift if not expected or cause.kind == "broken"]
    causes = [*limits, *(cause for cause in unexpected if not cleared or cause.kind == "segment")]
    starts = [cause.since for cause in causes]
    if harm:
        need = Need.HARM if decides else Need.PAST_HARM
        return Judgement(Verdict.CONFIRMED, need, min([millis(harm.start), *starts]), True, causes)
    if causes:
        material = findings and (abs(findings.flag_change.least) >= MATERIAL or findings.broken_share > _MOST_EVENTS)
        need = Need.PAGE if decides and (limits or (material and not cleared)) else Need.TICKET
        return Judgement(Verdict.SUSPECTED, need, min(starts), False, causes)
    if not findings:
        return None
    if drift:
        return Judgement(Verdict.VIRTUAL, Need.INFO, min(cause.since for cause in drift), cleared)
    if findings.inputs_since is not None:
        return Judgement(Verdict.VIRTUAL, Need.INFO, findings.inputs_since)
    if findings.burst:
        return Judgement(Verdict.VIRTUAL, Need.INFO, start)
    return Judgement(Verdict.STABLE if findings.testable else Verdict.REFERENCE, Need.NOTHING)
