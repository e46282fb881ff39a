"""Turns one model's windows into verdicts and incidents."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.reference import LearnedReference, Reference
from streamdrift.baseline.score_statistics import SIGNALS, find_cutoff
from streamdrift.config import FieldSettings, ModelSettings
from streamdrift.drift.evidence import evidence
from streamdrift.engine.judge import notices, reporting
from streamdrift.engine.judge.version_monitor import VersionState, VersionWarmup
from streamdrift.engine.judge.versions import Versions
from streamdrift.engine.state.parts import ModelParts
from streamdrift.outputs import DriftEvent, Finding, Notice, Standing, Verdict, Window
from streamdrift.performance.monitor import GRACE, PerformanceMonitor
from streamdrift.performance.monitor import PARTS as PERFORMANCE_PARTS
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, Span, instant, millis
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, by_flag
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import Tally

_IN_LINE = np.zeros(len(SIGNALS))


class MonitorState(Stored, frozen=True):
    since: int | None = None  # the reference.since and reference.file that have been acted on
    file: str | None = None
    now: int = NO_TIME
    last_events: int = NO_TIME
    last_verdict: int = NO_TIME
    orphans: list[DriftEvent] = []  # incidents of an earlier reference, to be resolved with the next window
    notices: list[Notice] = []  # to be given with the next window
    told_of_one_class: bool = False


# The kinds of part that it stores, by owner.
PARTS: dict[str, dict[str, type]] = {
    "monitor": {"state": MonitorState},
    "reference": {"window": WindowCounts, "learned": LearnedReference},
    "versions": {"state": VersionState, "warmup": VersionWarmup},
    "performance": PERFORMANCE_PARTS,
}


class ModelMonitor:
    def __init__(
        self, model: str, settings: ModelSettings, fields: FieldSettings, joins: bool, stored: ModelParts
    ) -> None:
        """`joins` says that there is a labels topic, and `stored` is what `parts` last gave."""
        self._model, self._settings, self._fields, self._joins = model, settings, fields, joins
        self._head: MonitorState = stored["monitor"]["state"] if stored else MonitorState()
        since, zone = settings.reference.since, ZoneInfo(settings.window.timezone)
        self._since = None if since is None else millis(since.replace(tzinfo=since.tzinfo or zone))
        self._load(stored)

    @property
    def wants_file(self) -> bool:
        file = self._settings.reference.file
        return file is not None and str(file) != self._head.file

    @property
    def blank(self) -> bool:
        return not self._reference.lessons

    @property
    def label_counts(self) -> Counter[str]:
        return self._book.counts

    def learn_from_file(self, summaries: Sequence[Summary], timed: bool) -> None:
        windows = [(self._span_in_file(each, timed), each) for each in summaries if self._judgeable(each)]
        self._head = replace(self._head, file=str(self._settings.reference.file))
        if windows:
            self._start_afresh()
            self._reference.learn_from_file(windows, timed)
            for span, summary in windows:
                self._book.add(span, summary, True, _IN_LINE, from_file=True)
            self._head = replace(self._head, notices=list(notices.learned(self._model, self._reference)))

    def cutoff(self, version: str) -> int:
        """The first flagged bin of the grid, as far as is known by now."""
        if self._settings.cutoff != "auto":
            return int(grid.bins(self._settings.cutoff))
        if self._reference.complete and version in self._versions.watches:
            return self._versions.watches[version].level.scale.cutoff
        seen = [lesson.scores for lesson in self._reference.lessons[-24:]]
        return find_cutoff(by_flag(Tally.join(seen))) if seen else grid.BINS // 2

    def close(self, span: Span, summaries: Sequence[Summary], labels: Labels, final: bool) -> list[Finding]:
        """`summaries` has one for each version with events. A `final` window is partial, and changes no incident."""
        findings = [*self._gap(span)] if summaries else []
        if self._since is not None and self._since != self._head.since and span.start >= self._since:
            if not self.blank:
                findings.append(notices.relearning(self._model, span.start))
            self._start_afresh()
            self._head = replace(self._head, since=self._since)
        findings += [*self._head.notices, *(reporting.orphaned(each, span.end) for each in self._head.orphans)]

        judged = {summary.slot.version: summary for summary in summaries if self._judgeable(summary)}
        lines = {summary.slot.version: self._line(span, summary) for summary in summaries}
        self._versions.note(span, summaries, lines, judged)
        if self._reference.complete:
            findings += self._judge(span, summaries, judged, labels)
        else:
            findings += [*lines.values(), *self._learn(span, judged, labels)]
        self._head = replace(
            self._head,
            now=span.end,
            last_events=span.end if summaries else self._head.last_events,
            last_verdict=span.end if judged else self._head.last_verdict,
            orphans=[],
            notices=[],
        )
        findings += self._forget(span.end)
        return [each for each in findings if not final or isinstance(each, Window | Notice)]

    def standing(self) -> Standing:
        head, progress = self._head, [watch.progress for watch in self._versions.watches.values()]
        windows = [each.latest for each in progress if not each.retired]
        if head.now > head.last_events:
            windows = [self._empty(window.version, head.now) for window in windows]
        incidents = [*head.orphans, *(each.incident for each in progress if each.incident)]
        reference = self._reference
        times = head.last_events, head.last_verdict, self._book.latest, reference.longest_gap
        return Standing(reference.progress, windows, incidents, *times, reference.left_out)

    def parts(self) -> dict[str, dict[str, object]]:
        return {
            "monitor": {"state": self._head},
            "reference": self._reference.parts(),
            "versions": self._versions.parts(),
            "performance": self._book.parts(),
        }

    def _load(self, stored: ModelParts) -> None:
        self._reference = Reference(self._settings, self._fields, stored.get("reference", {}))
        self._versions = Versions(self._reference, stored.get("versions", {}))
        self._book = PerformanceMonitor(self._settings, self._joins, stored.get("performance", {}))

    def _start_afresh(self) -> None:
        self._head = replace(self._head, orphans=self.standing().incidents)
        counts = self.label_counts
        self._load({})
        self._book.counts = counts

    def _learn(self, span: Span, judged: Mapping[str, Summary], labels: Labels) -> Iterator[Notice]:
        if judged and (self._since is None or span.start >= self._since):
            self._reference.learn(span, list(judged.values()))
            for summary in judged.values():
                self._book.add(span, summary, True, _IN_LINE)
        self._book.receive(labels, span)
        if self._reference.complete:
            yield from notices.learned(self._model, self._reference)

    def _judge(
        self, span: Span, summaries: Sequence[Summary], judged: Mapping[str, Summary], labels: Labels
    ) -> Iterator[Finding]:
        watches, book = self._versions.watches, self._book
        sightings = {name: watches[name].sight(span, summary) for name, summary in judged.items()}
        for summary in summaries:  # a window too thin for a verdict still has labels to pool
            seen = sightings.get(summary.slot.version)
            book.add(span, summary, bool(seen and seen.quiet), seen.scores.offsets if seen else _IN_LINE)
        heard = book.receive(labels, span)
        banding = {name: level.bands for name, level in self._versions.levels(book.versions).items()}
        reviews = book.review(banding, heard | judged.keys(), self._reference.until)
        present = {summary.slot.version for summary in summaries}
        for name, watch in watches.items():
            if review := reviews.get(name):
                watch.weigh(review)
            if name in judged:
                event = reporting.judged(watch, sightings[name], review, book.latest, span.end)
            else:
                event = reporting.unjudged(watch, review, book.latest, span.end)
            if name in present:
                yield watch.progress.latest
            if event:
                yield event
            if event and name in judged:
                yield evidence(event, judged[name], watch.level, self._reference.features)
        if heard and not self._head.told_of_one_class and (outcome := book.one_class()):
            self._head = replace(self._head, told_of_one_class=True)
            yield notices.one_class(self._model, outcome)

    def _forget(self, now: int) -> Iterator[DriftEvent]:
        """Lets go of old windows, and of retired versions about which no label is still to come."""
        retired = self._versions.retired
        self._book.expire(retired, self._reference.until if self._reference.complete else now)
        for name in sorted(retired):
            watch = self._versions.watches[name]
            if millis(watch.progress.latest.end) + self._settings.labels.maturity + GRACE <= now:
                if event := reporting.withdrawn(watch, now):
                    yield event
                if name not in self._book.versions:
                    del self._versions.watches[name]

    def _judgeable(self, summary: Summary) -> bool:
        return summary.events >= max(self._settings.window.min_events, summary.rejected)

    def _line(self, span: Span, summary: Summary) -> Window:
        verdict = Verdict.REFERENCE if self._judgeable(summary) else Verdict.INSUFFICIENT
        return Window(
            self._model, summary.slot.version, instant(span.start), instant(span.end), summary.events, verdict
        )

    def _gap(self, span: Span) -> Iterator[Finding]:
        """A run of empty windows is one line, which can be written only once it has ended."""
        if not self._settings.window.counted and span.start > self._head.last_events:
            for name, watch in self._versions.watches.items():
                if millis(watch.progress.latest.end) == self._head.last_events:
                    yield self._empty(name, span.start)

    def _empty(self, version: str, end: int) -> Window:
        return Window(self._model, version, instant(self._head.last_events), instant(end), 0, Verdict.INSUFFICIENT)

    def _span_in_file(self, summary: Summary, timed: bool) -> Span:
        start = summary.slot.window
        if not timed:
            return Span(start, start + 1)
        window = self._settings.window
        return Span(summary.first, summary.last + 1) if window.counted else Span(start, start + window.size)
