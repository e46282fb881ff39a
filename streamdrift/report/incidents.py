"""An incident as its drift events tell it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from streamdrift.outputs import DriftEvent, Verdict


@dataclass(frozen=True)
class Incident:
    """It has at least one event."""

    number: int  # from 1, in the order in which incidents opened
    events: list[DriftEvent] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.events[0].incident

    @property
    def told(self) -> list[DriftEvent]:
        """The events that say what was wrong, unless retention has left only the resolution."""
        return [event for event in self.events if event.type != "resolved"] or self.events

    @property
    def latest(self) -> DriftEvent:
        return self.told[-1]

    @property
    def worst(self) -> DriftEvent:
        """The first to have its worst verdict and severity."""
        return max(self.told, key=gravity)

    @property
    def since(self) -> datetime:
        return min(event.since for event in self.events)

    @property
    def resolved(self) -> datetime | None:
        return self.events[-1].time if self.events[-1].type == "resolved" else None


def gravest_first(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda incident: gravity(incident.worst), reverse=True)


def worst_of(events: Sequence[DriftEvent]) -> DriftEvent:
    return Incident(0, list(events)).worst


def gravity(event: DriftEvent) -> tuple[int, bool]:
    return list(Verdict).index(event.verdict), event.severity == "page"
