"""An incident as a reader meets it: its worst moment, and the window that shows it best."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from streamdrift.backtest.result import Result
from streamdrift.outputs import DriftEvent, Evidence, Verdict, Window

Versions = Mapping[str, Sequence[Window]]  # one model's windows, by version


@dataclass(frozen=True)
class Incident:
    """An incident as the report tells it."""

    number: int
    events: list[DriftEvent]
    worst: DriftEvent  # the first to have its worst verdict and severity
    exhibit: DriftEvent  # the one whose window is drawn
    evidence: Evidence | None
    windows: Sequence[Window]  # those that closed while it was open

    @property
    def since(self) -> datetime:
        return min(event.since for event in self.events)

    @property
    def resolved(self) -> datetime | None:
        return self.events[-1].time if self.events[-1].type == "resolved" else None

    @property
    def blamed(self) -> list[tuple[str, int]]:
        """The features that most of its windows named, with how many did."""
        return Counter(feature.name for window in self.windows for feature in window.features).most_common(5)


def gravest_first(result: Result, models: Mapping[str, Versions]) -> list[Incident]:
    """They are numbered in the order in which they opened."""
    found = []
    for number, events in enumerate(result.incidents, 1):
        first, last = events[0], events[-1]
        live = [event for event in events if event.type != "resolved"]
        exhibit = max(live, key=lambda e: (e.id in result.evidence, e.verdict.alarm, bool(e.window.features)))
        windows = models[first.model].get(first.version, ())
        start = bisect_left(windows, first.window.start, key=_start)
        stop = bisect_right(windows, last.window.start, key=_start) if last.type == "resolved" else None
        worst, evidence = worst_of(events), result.evidence.get(exhibit.id)
        found.append(Incident(number, events, worst, exhibit, evidence, windows[start:stop]))
    return sorted(found, key=lambda incident: gravity(incident.worst), reverse=True)


def worst_of(events: Sequence[DriftEvent]) -> DriftEvent:
    return max((event for event in events if event.type != "resolved"), key=gravity)


def gravity(event: DriftEvent) -> tuple[int, bool]:
    return list(Verdict).index(event.verdict), event.severity == "page"


def _start(window: Window) -> datetime:
    return window.start
