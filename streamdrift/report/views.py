"""What the templates show of one model, and of one incident."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import ceil
from typing import NamedTuple, get_args

from streamdrift.outputs import DriftEvent, Evidence, Harm, Realised, RealisedErrors, Severity, Window
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.report import words
from streamdrift.report.charts import Course
from streamdrift.report.history import History, ModelHistory, in_order
from streamdrift.report.incidents import Incident
from streamdrift.report.monthly import VersionMonths, by_version
from streamdrift.report.timeline import Timeline
from streamdrift.times import DAY, FOREVER, Span, instant, millis

POINTS = 240  # in one chart; at more, the daily rhythm of a band hides the line in it
_INCIDENT_POINTS = 80  # fewer, so that a step stands out from the noise of single windows
_STEPS = 1, 2, 3, 4, 6, 12, 24  # windows in a point, so that hourly ones do not beat against the day
_SHADED = 30  # incidents, or expected stretches
_BEFORE = 2 * DAY  # the least that is drawn of the time before an incident
_SIGNALS = 3  # on an incident's page


class SignalCount(NamedTuple):
    """In how many windows a signal was tested, and exceeded."""

    name: str
    exceeded: int
    tested: int


@dataclass(frozen=True)
class ModelView:
    """One model over one stretch of time."""

    history: History
    model: ModelHistory
    span: Span
    points: int = POINTS

    @property
    def name(self) -> str:
        return self.model.name

    @cached_property
    def versions(self) -> dict[str, Timeline]:
        """Those with windows in the stretch."""
        return {name: own for name, own in self.model.versions.items() if len(own.windows(self.span))}

    @cached_property
    def course(self) -> Course:
        windows = sum(len(timeline.windows(self.span)) for timeline in self.versions.values())
        alarms = [
            Span(millis(raised.window.start), millis(incident.resolved) if incident.resolved else FOREVER)
            for incident in self.model.incidents
            if not incident.latest.window.shadow or len(self.versions) == 1
            if (raised := next((event for event in incident.events if event.verdict.alarm), None))
        ]
        expected = [_stretch(answer) for answer in self.expects]
        least = windows / self.points
        step = next((step for step in _STEPS if step >= least), _STEPS[-1] * ceil(least / _STEPS[-1]))
        return Course(self.versions, self.span, self._shaded(alarms), self._shaded(expected), step)

    @property
    def expects(self) -> list[Applied]:
        return [
            each for each in self.history.commands_to(self.name) if each.command.kind == "expect" and not each.refused
        ]

    @property
    def events(self) -> int:
        return sum(int(timeline.windows(self.span)["events"].sum()) for timeline in self.versions.values())

    @property
    def signals(self) -> list[SignalCount]:
        names = {name for timeline in self.versions.values() for name in timeline.signals}
        counts = [_count(name, self.versions.values(), self.span) for name in sorted(names, key=words.signal_order)]
        return [each for each in counts if each.tested]

    @property
    def labelled(self) -> list[Window]:
        """The latest word on labels of each version that is still in service."""
        return [own.labelled for own in self._serving if own.labelled]

    @property
    def paired(self) -> list[Window]:
        return [own.judged for own in self._serving if own.judged and own.judged.paired]

    @property
    def measurements(self) -> list[tuple[str, Realised]]:
        """The first and the latest stretch that labels measured, each with its version."""
        found = [(name, each) for name, own in self.versions.items() if not own.latest.shadow for each in own.measured]
        found.sort(key=lambda pair: pair[1].end)
        return found[:1] + found[1:][-1:]

    @property
    def errors(self) -> list[tuple[str, RealisedErrors]]:
        """For other tasks than binary, the latest stretch that labels measured of each version."""
        return [(name, own.latest_errors) for name, own in self.versions.items() if own.latest_errors]

    @property
    def plans(self) -> list[Plan]:
        return self.history.plans(self.name)

    @property
    def months(self) -> list[VersionMonths]:
        return by_version(self.model)

    @property
    def _serving(self) -> list[Timeline]:
        """Those heard from in the model's last day."""
        end = max((own.end for own in self.versions.values()), default=0)
        return [own for own in self.versions.values() if own.end > end - DAY]

    def _shaded(self, spans: Sequence[Span]) -> list[Span]:
        seen = [Span(max(start, self.span.start), min(end, self.span.end)) for start, end in spans]
        seen = [span for span in seen if span.start < span.end]
        return seen if len(seen) <= _SHADED else []


@dataclass(frozen=True)
class IncidentView:
    """One incident, with what the rest of the history adds to it."""

    history: History
    incident: Incident

    @property
    def model(self) -> ModelHistory:
        return self.history.models[self.incident.latest.model]

    @property
    def timeline(self) -> Timeline | None:
        return self.model.versions.get(self.incident.latest.version)

    @cached_property
    def exhibit(self) -> DriftEvent:
        """The latest of the events that show it best."""

        def worth(event: DriftEvent) -> tuple[bool, ...]:
            return event.id in self.history.evidence, event.verdict.alarm, bool(event.window.features)

        return max(reversed(self.incident.told), key=worth)

    @property
    def evidence(self) -> Evidence | None:
        return self.history.evidence.get(self.exhibit.id)

    @property
    def located(self) -> Window | None:
        """The latest of its windows that says where the change lies."""
        return next((window for window in self._windows if window.slices or window.examples), None)

    @property
    def earlier_slices(self) -> list[Window]:
        """Its windows whose best slice is on other features than any later one's, and so tells of another cause."""
        by_features: dict[frozenset[str], Window] = {}
        for window in self._windows:
            if window.slices:
                by_features.setdefault(frozenset(each.feature for each in window.slices[0].where), window)
        return [window for window in by_features.values() if window is not self.located]

    @property
    def labelled(self) -> Window | None:
        windows = [*self._present, self.incident.events[-1].window, *self._windows]
        return next((window for window in windows if window.labels), None)

    @property
    def harm(self) -> Harm | None:
        return next((w.labels.harm for w in self._present + self._windows if w.labels and w.labels.harm), None)

    @property
    def until(self) -> datetime:
        """Its resolution or, while it is open, how far its model is judged."""
        judged = [each.until for each in self.model.status.versions] if self.model.status else []
        judged += [instant(span.end)] if (span := self.model.span) else []
        return self.incident.resolved or max([self.incident.latest.time, *judged])

    @property
    def acknowledged(self) -> bool:
        incidents = self.model.status.incidents if self.model.status and not self.incident.resolved else []
        return any(each.id == self.incident.id and each.acknowledged for each in incidents)

    @property
    def urgency(self) -> tuple[bool, int, int]:
        """Among open incidents, the least is the most urgent."""
        return self.acknowledged, get_args(Severity).index(self.incident.latest.severity), -millis(self.incident.since)

    @property
    def commands(self) -> list[Applied]:
        """Its acknowledgements, and the model's other commands that bear on the time when it was open."""
        span = Span(millis(self.incident.events[0].time), millis(self.until))

        def bears(answer: Applied) -> bool:
            if answer.command.kind == "ack":
                return answer.command.incident == self.incident.id
            stretch = _stretch(answer)
            return stretch.start <= span.end and span.start <= stretch.end

        return [each for each in self.history.commands_to(self.model.name) if not each.refused and bears(each)]

    @property
    def last_ack(self) -> Applied | None:
        return next((each for each in reversed(self.commands) if each.command.kind == "ack"), None)

    @property
    def story(self) -> list[DriftEvent | Applied]:
        return in_order(self.incident.events, self.commands)

    @property
    def windows(self) -> int:
        """How many closed while it was open."""
        return len(self.timeline.windows(self._open)) if self.timeline else 0

    @property
    def blamed(self) -> list[tuple[str, int]]:
        """The features that most of those windows named, with how many did."""
        return self.timeline.blamed(self._open).most_common(5) if self.timeline else []

    @cached_property
    def around(self) -> ModelView | None:
        """Its own version, from well before it began."""
        if not self.timeline:
            return None
        start, end = millis(self.incident.since), millis(self.until)
        window = self.timeline.latest
        margin = max(end - start, _BEFORE, 14 * (millis(window.end) - millis(window.start)) if window.events else 0)
        span = Span(max(self.timeline.start, start - margin), min(self.timeline.end, end + margin // 2))
        own = ModelHistory(self.model.name, {window.version: self.timeline}, [self.incident])
        return view if (view := ModelView(self.history, own, span, _INCIDENT_POINTS)).versions else None

    @property
    def signals(self) -> list[str]:
        """The flag rate, which is what the business feels, and those that were exceeded most often."""
        counts = [_count(each.name, [self.timeline], self._open) for each in self.around.signals] if self.around else []
        counts.sort(key=lambda each: (each.name != "flag_rate", -each.exceeded))
        return [each.name for each in counts[:_SIGNALS]]

    @property
    def _open(self) -> Span:
        return Span(millis(self.incident.events[0].window.start), millis(self.until))

    @property
    def _windows(self) -> list[Window]:
        return [event.window for event in reversed(self.incident.told)]

    @property
    def _present(self) -> list[Window]:
        """What labels show now, unless it is over, or the history is still being read."""
        window = self.timeline.labelled if self.timeline and not self.incident.resolved else None
        return [window] if window and window.end >= self.incident.latest.window.end else []


def _count(name: str, timelines: Iterable[Timeline | None], span: Span) -> SignalCount:
    tests = [timeline.exceeded(name, span) for timeline in timelines if timeline]
    return SignalCount(name, sum(int(each.sum()) for each in tests), sum(map(len, tests)))


def _stretch(answer: Applied) -> Span:
    """The time that an `expect` covers, or the moment at which another command took effect."""
    command = answer.command
    if command.since and command.until:
        return Span(max(millis(command.since), millis(answer.time)), millis(command.until))
    return Span(millis(answer.time), millis(answer.time))
