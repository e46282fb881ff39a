"""What is stored of a model's monitor."""

from streamdrift.drift import stability
from streamdrift.drift.limits import LimitState
from streamdrift.engine.judge.model import references
from streamdrift.engine.judge.model.commands import CommandState
from streamdrift.engine.judge.model.versions import PARTS as VERSION_PARTS
from streamdrift.outputs import DriftEvent, Notice
from streamdrift.performance import choice
from streamdrift.performance.figures import pairing
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME


class MonitorState(Stored, frozen=True):
    """What is kept of a model as a whole."""

    since: int | None = None  # the reference.since and reference.file that have been acted on
    file: str | None = None
    now: int = NO_TIME
    last_events: int = NO_TIME
    last_verdict: int = NO_TIME
    orphans: list[DriftEvent] = []  # incidents of an earlier reference, to be resolved with the next window
    notices: list[Notice] = []  # to be given with the next window
    told: list[str] = []  # the kinds of notice that have been given, and are given only once
    limits: LimitState = LimitState()
    limited: str | None = None  # the version whose incident tells of the limits that are breached
    commands: CommandState = CommandState()


# The kinds of part that it stores, by owner.
PARTS: dict[str, dict[str, type]] = {
    "monitor": {"state": MonitorState},
    **references.PARTS,
    "versions": VERSION_PARTS,
    "performance": choice.PARTS,
    "pairing": pairing.PARTS,
    "stability": stability.PARTS,
}
