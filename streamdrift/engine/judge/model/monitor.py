"""Turns one model's windows into verdicts and incidents."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.statistics.scores import find_cutoff
from streamdrift.config import ModelSettings
from streamdrift.drift.findings import Findings
from streamdrift.drift.limits import LimitState, check_limits
from streamdrift.drift.stability import MonthlyStability
from streamdrift.engine.judge.model import commands, notices, references
from streamdrift.engine.judge.model.monitor_state import MonitorState
from streamdrift.engine.judge.model.references import References
from streamdrift.engine.judge.model.versions import Versions
from streamdrift.engine.state.parts import ModelParts
from streamdrift.incidents import lifecycle, wording
from streamdrift.incidents.lifecycle import Incident
from streamdrift.labels.bands import Bands
from streamdrift.outputs import DriftEvent, Evidence, Finding, Notice, Standing, Verdict, Window
from streamdrift.outputs.operations import Command
from streamdrift.performance import choice
from streamdrift.performance.choice import Review
from streamdrift.performance.figures.pairing import VersionPairs
from streamdrift.performance.monitor import GRACE
from streamdrift.performance.review import PerformanceReview
from streamdrift.retraining.periods.exclusions import Reason
from streamdrift.signals import SCORE_MEANS
from streamdrift.tasks import task_of
from streamdrift.times import DAY, NO_TIME, Span, instant, millis
from streamdrift.windows import grid
from streamdrift.windows.counts import all_by_flag
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

_IN_LINE = np.zeros(len(SCORE_MEANS))
_FOR_A_CUTOFF = 24  # the latest windows of an incomplete reference, which give the cutoff until then


class ModelMonitor:
    """Learns a reference, and then brings each version's tests and the model's labels together."""

    def __init__(self, model: str, settings: ModelSettings, joins: bool, stored: ModelParts) -> None:
        """`joins` says that there is a labels topic, and `stored` is what `parts` last gave."""
        self._model, self._settings = model, settings
        self._state: MonitorState = stored["monitor"]["state"] if stored else MonitorState()
        since, zone = settings.reference.since, ZoneInfo(settings.window.timezone)
        self._since = None if since is None else millis(since.replace(tzinfo=since.tzinfo or zone))
        self._references = References(settings, stored)
        self._versions = Versions(self._reference, stored.get("versions", {}))
        self._performance = choice.monitor_for(model, settings, joins, stored.get("performance", {}))
        self._pairs = VersionPairs(stored.get("pairing", {}))
        self._stability = MonthlyStability(model, settings, stored.get("stability", {}))
        self._unfit: list[tuple[Span, Reason, str]] = []

    @property
    def wants_file(self) -> bool:
        file = self._settings.reference.file
        return file is not None and str(file) != self._state.file

    @property
    def blank(self) -> bool:
        return not self._reference.windows

    @property
    def now(self) -> int:
        """The end of the latest window that was closed."""
        return self._state.now

    @property
    def label_counts(self) -> Counter[str]:
        return self._performance.counts

    def learn_from_file(self, summaries: Sequence[Summary], timed: bool) -> None:
        windows = [
            (references.span_in_file(each, self._settings.window, timed), each) for each in self._deciding(summaries)
        ]
        self._state = replace(self._state, file=str(self._settings.reference.file))
        if windows:
            reference = self._references.blank()
            reference.learn_from_file(windows, timed)
            self._start_afresh(reference, self._state.now, at_once=True)
            for span, summary in windows:
                self._performance.add(span, summary, True, _IN_LINE, from_file=True)
            self._state = replace(self._state, notices=list(notices.learned(self._model, self._reference)))

    def cutoff(self, version: str) -> int:
        """The first flagged bin of the grid, as far as is known by now."""
        if self._settings.fixed_cutoff is not None:
            return int(grid.bins(self._settings.fixed_cutoff))
        if self._reference.complete and version in self._versions.monitors:
            return self._versions.monitors[version].warmup.scale.statistics.cutoff
        seen = self._reference.windows[-_FOR_A_CUTOFF:]
        return find_cutoff(all_by_flag(seen)) if seen else grid.BINS // 2

    def close(self, span: Span, summaries: Sequence[Summary], labels: Labels, final: bool) -> list[Finding]:
        """`summaries` has one for each version with events. A `final` window is partial, and changes no incident."""
        outputs = [*self._gap(span)] if summaries else []
        if self._since is not None and self._since != self._state.since and span.start >= self._since:
            if not self.blank:
                outputs.append(notices.relearning(self._model, span.start))
            self._start_afresh(self._references.blank(), span.start, at_once=self._harmed)
            self._state = replace(self._state, since=self._since)
        outputs += [*self._state.notices, *(_orphaned(each, span.end) for each in self._state.orphans)]

        summaries = [self._versions.as_meant(each) if self._is_shadow(each) else each for each in summaries]
        judged = {summary.slot.version: summary for summary in summaries if self._judgeable(summary)}
        lines = {summary.slot.version: self._line(span, summary) for summary in summaries}
        self._versions.note(span, summaries, lines, judged)
        if not final:
            self._check_limits(span, [each for each in summaries if not self._is_shadow(each)])
        self._pair(span, summaries)
        samples = {summary.slot.version: self._reference.uniform_sample(summary) for summary in summaries}
        findings = self._evaluate(span, judged if self._reference.complete else {}, samples)
        outputs += self._judge(span, summaries, judged, findings, labels)
        self._versions.watch_new_segments(self._deciding(summaries))
        outputs += self._learn(span, self._deciding(summaries))
        for summary in summaries:
            outputs += self._count_for_psi(span, summary, samples[summary.slot.version])
        if span.end // DAY > self._state.now // DAY:
            outputs += self._monthly()
        self._state = replace(
            self._state,
            now=span.end,
            last_events=span.end if summaries else self._state.last_events,
            last_verdict=span.end if judged else self._state.last_verdict,
            orphans=[],
            notices=[],
        )
        outputs += self._forget(span.end)
        return [each for each in outputs if not final or not isinstance(each, DriftEvent | Evidence)]

    def flush(self) -> list[Finding]:
        """The monthly evidence up to the last window. Otherwise that comes once a day."""
        return [*self._stability.flush(), *self._monthly()]

    def unfit_for_training(self) -> list[tuple[Span, Reason, str]]:
        """The stretches that the last window showed to be unfit to train on, each with the reason and the feature."""
        return self._unfit

    def apply(self, command: Command) -> list[Finding]:
        """Between two windows. A command that has come before gives nothing."""
        state, now = self._state.commands, self._state.now
        if command.id in state.seen:
            return []
        incidents = [each.latest.incident for each in self._incidents]
        refused = commands.refusal(command, state, incidents, self._reference.complete, now)
        outputs: list[Finding] = [commands.answer(command, now, refused)]
        if not refused and command.kind == "ack":
            for monitor in self._versions.monitors.values():
                monitor.acknowledge(command.incident)
        elif not refused and command.kind == "accept":
            outputs += self._accept(millis(command.since) if command.since else NO_TIME, command.by)
        elif not refused:
            state = state.expecting(command, now)
        self._state = replace(self._state, commands=state.having(command))
        return outputs

    def standing(self) -> Standing:
        state, reference, busiest = self._state, self._reference, self._versions.busiest
        versions = [monitor.state for monitor in self._versions.monitors.values()]
        windows = [each.latest for each in versions if not each.retired]
        if state.now > state.last_events:
            windows = [self._empty(window.version, state.now) for window in windows]
        return Standing(
            reference_progress=reference.progress,
            windows=windows,
            incidents=[*state.orphans, *(each.latest for each in self._incidents)],
            last_events=state.last_events,
            last_verdict=state.last_verdict,
            last_label=self._performance.latest,
            longest_gap=reference.longest_gap,
            left_out=reference.left_out,
            sensitivity=busiest.state.drift.sensitivity if busiest else None,
            acknowledged=[each.latest.incident for each in self._incidents if each.acknowledged],
        )

    def parts(self) -> dict[str, dict[str, object]]:
        return {
            "monitor": {"state": self._state},
            **self._references.parts(),
            "versions": self._versions.parts(),
            "performance": self._performance.parts(),
            "pairing": self._pairs.parts(),
            "stability": self._stability.parts(),
        }

    @property
    def _reference(self) -> Reference:
        return self._references.current

    @property
    def _incidents(self) -> list[Incident]:
        return [each.state.incident for each in self._versions.monitors.values() if each.state.incident]

    @property
    def _harmed(self) -> bool:
        return any(monitor.state.harm.harm for monitor in self._versions.monitors.values())

    def _accept(self, since: int, operator: str) -> list[DriftEvent]:
        """The tests go on at the new levels, while a new reference is learned beside them."""
        now = self._state.now
        self._performance.renew(now, self._bands(), self._references.until, at_once=self._harmed)
        self._references.begin_next()
        events = (monitor.accept(since, now, operator) for monitor in self._versions.monitors.values())
        return [event for event in events if event]

    def _start_afresh(self, reference: Reference, now: int, at_once: bool) -> None:
        """Takes another reference, and ends the incidents. `at_once` says that labels get a new reference now too."""
        self._performance.renew(now, self._bands(), self._references.until, at_once or not self._reference.complete)
        self._state = replace(self._state, orphans=self.standing().incidents)
        for monitor in self._versions.monitors.values():
            monitor.withdraw(now)
        self._take_reference(reference)

    def _take_reference(self, reference: Reference) -> None:
        self._references.take(reference)
        self._versions.renew(reference)
        self._state = replace(self._state, told=[kind for kind in self._state.told if kind != "blind"])

    def _bands(self) -> dict[str, Bands]:
        return self._versions.bands(self._performance.versions) if self._reference.complete else {}

    def _check_limits(self, span: Span, summaries: Sequence[Summary]) -> None:
        limits, version = LimitState(), None
        if self._settings.alerts.limits:
            cutoffs = {summary.slot.version: self.cutoff(summary.slot.version) for summary in summaries}
            limits = check_limits(self._state.limits, span, summaries, cutoffs, self._settings)
        if limits.breaches and (busiest := self._versions.busiest):
            version = self._state.limited
            if version not in self._versions.monitors or version in self._versions.retired:
                version = busiest.state.latest.version
        self._state = replace(self._state, limits=limits, limited=version)

    def _learn(self, span: Span, summaries: Sequence[Summary]) -> Iterator[Notice]:
        """A reference that is to follow an `accept` learns nothing from a window in alarm."""
        monitors = (self._versions.monitors[summary.slot.version] for summary in summaries)
        in_alarm = any(monitor.state.latest.verdict.alarm for monitor in monitors)
        if (
            summaries
            and self._may_learn(span)
            and not in_alarm
            and (learned := self._references.learn(span, summaries))
        ):
            if learned is not self._reference:
                self._take_reference(learned)
            yield from notices.learned(self._model, learned)

    def _may_learn(self, span: Span) -> bool:
        begun = self._since is None or span.start >= self._since or self._reference.complete
        return begun and self._state.commands.expected_since(span) is None

    def _judge(
        self,
        span: Span,
        summaries: Sequence[Summary],
        judged: Mapping[str, Summary],
        findings: Mapping[str, Findings],
        labels: Labels,
    ) -> Iterator[Finding]:
        performance = self._performance
        for summary in summaries:
            performance.count(span, summary)
            found, usable = findings.get(summary.slot.version), summary.slot.version in judged
            if usable or self._reference.complete:  # by then a window too thin for a verdict still has labels to pool
                quiet = found.quiet if found else usable and self._may_learn(span)
                performance.add(span, summary, quiet, found.shift.offsets if found else _IN_LINE, len(summaries) > 1)
        labelled = performance.receive(labels, span)
        reviews = performance.review(self._bands(), labelled | judged.keys(), self._references.until, self._harmed)
        yield from self._conclude(span, summaries, findings, reviews)

        if labelled and "one_class" not in self._state.told and (outcome := performance.one_class()):
            yield from self._once("one_class", notices.one_class(self._model, outcome))
        if (share := performance.indexed_share) < 1:
            budget = self._settings.labels.budget
            yield from self._once(f"budget/{budget}/{share:.1g}", notices.over_budget(self._model, share, budget))
        if sensitivity := (busiest := self._versions.busiest) and busiest.state.drift.sensitivity:
            yield from self._once("blind", notices.blind(self._model, sensitivity))

    def _pair(self, span: Span, summaries: Sequence[Summary]) -> None:
        if not task_of(self._settings).top_share:  # versions are paired by what they flag
            primary = self._reference.baseline.primary if self._reference.complete else None
            self._pairs.add(span, summaries, self._settings.shadow, primary)

    def _count_for_psi(self, span: Span, summary: Summary, sample: Sample) -> Sequence[Finding]:
        scale = self._versions.monitors[summary.slot.version].warmup.scale if self._reference.complete else None
        return self._stability.add(span, summary, sample.features, self._reference, scale)

    def _evaluate(
        self, span: Span, judged: Mapping[str, Summary], samples: Mapping[str, Sample]
    ) -> dict[str, Findings]:
        expected_since, findings = self._state.commands.expected_since(span), {}
        self._unfit = [] if expected_since is None else [(span, "expected", "")]
        for name, summary in judged.items():
            shadow = self._is_shadow(summary)
            disagreement = self._pairs.disagreement(name) if shadow and self._pairs.other(name) else None
            findings[name] = self._versions.monitors[name].evaluate(
                span, summary, samples[name], expected_since, disagreement
            )
            broken = [cause for cause in findings[name].causes if cause.kind == "broken" and not shadow]
            self._unfit += [(Span(cause.since, span.end), "broken_feature", cause.name) for cause in broken]
        return findings

    def _conclude(
        self,
        span: Span,
        summaries: Sequence[Summary],
        findings: Mapping[str, Findings],
        reviews: Mapping[str, Review],
    ) -> Iterator[Finding]:
        present = {summary.slot.version: summary for summary in summaries}
        for name, monitor in self._versions.monitors.items():
            breaches = self._state.limits.breaches if name == self._state.limited else []
            paired = None
            if name in findings and (other := self._pairs.other(name)):
                flagged = self._versions.monitors[other].warmup.bands.flagged
                counted = {name: each for name, each in reviews.items() if isinstance(each, PerformanceReview)}
                paired = self._pairs.pairing(name, flagged, counted, self._settings.alerts.examples)
            event = monitor.conclude(
                span, findings.get(name), reviews.get(name), breaches, paired, self._performance.latest
            )
            if name in present:
                yield monitor.state.latest
            if event:
                yield event
            if event and monitor.drift:
                shown = monitor.drift.evidence(event, present[name] if name in findings else None, monitor.warmup.scale)
                if shown:
                    yield shown

    def _monthly(self) -> Iterator[Finding]:
        for cohort in self._performance.cohorts(self.cutoff):
            yield cohort
            yield from self._once("inverted", notices.inverted(self._model, cohort))

    def _forget(self, now: int) -> Iterator[Finding]:
        """Lets go of old windows, and of retired versions about which no label is still to come."""
        retired = self._versions.retired
        self._performance.expire(retired, self._references.until, self._harmed, self.cutoff)
        self._pairs.keep(self._versions.monitors.keys() - retired)
        for name in sorted(retired):
            monitor = self._versions.monitors[name]
            if millis(monitor.state.latest.end) + self._settings.labels.maturity + GRACE <= now:
                if event := monitor.withdraw(now):
                    yield event
                if name not in self._performance.versions:
                    del self._versions.monitors[name]

    def _once(self, kind: str, notice: Notice | None) -> Iterator[Notice]:
        if notice and kind not in self._state.told:
            self._state = replace(self._state, told=[*self._state.told, kind])
            yield notice

    def _is_shadow(self, summary: Summary) -> bool:
        return summary.slot.version in self._settings.shadow

    def _judgeable(self, summary: Summary) -> bool:
        return summary.events >= max(self._settings.window.min_events, summary.rejected)

    def _deciding(self, summaries: Sequence[Summary]) -> list[Summary]:
        """Those that a reference may learn from. A shadow is judged as a release, and so is never taken on trust."""
        return [each for each in summaries if self._judgeable(each) and not self._is_shadow(each)]

    def _line(self, span: Span, summary: Summary) -> Window:
        verdict = Verdict.REFERENCE if self._judgeable(summary) else Verdict.INSUFFICIENT
        version, start, end = summary.slot.version, instant(span.start), instant(span.end)
        shadow, expected = self._is_shadow(summary), self._state.commands.expected_since(span) is not None
        return Window(self._model, version, start, end, summary.events, verdict, shadow=shadow, expected=expected)

    def _gap(self, span: Span) -> Iterator[Finding]:
        """A run of empty windows is one line, which can be written only once it has ended."""
        if not self._settings.window.counted and span.start > self._state.last_events:
            for name, monitor in self._versions.monitors.items():
                if millis(monitor.state.latest.end) == self._state.last_events:
                    yield self._empty(name, span.start)

    def _empty(self, version: str, end: int) -> Window:
        return Window(self._model, version, instant(self._state.last_events), instant(end), 0, Verdict.INSUFFICIENT)


def _orphaned(last: DriftEvent, now: int) -> DriftEvent:
    window = replace(last.window, verdict=Verdict.REFERENCE)
    return lifecycle.resolve(last, window, now, wording.relearning(window))
