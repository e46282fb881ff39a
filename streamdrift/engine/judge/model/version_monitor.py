"""One version of a model: its tests, its verdict and its incident."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamdrift.baseline.history import Rows
from streamdrift.baseline.reference import Reference
from streamdrift.baseline.statistics.scores import MEAN, SD_PER_LOGIT
from streamdrift.drift.findings import Cause, Findings, FlagChange
from streamdrift.drift.limits import OpenBreach
from streamdrift.drift.monitor import DriftMonitor, DriftState, Release
from streamdrift.drift.succession import carried_on, first_state, widened
from streamdrift.engine.judge.model.warmup import VersionWarmup, Warmup
from streamdrift.incidents import lifecycle, wording
from streamdrift.incidents.lifecycle import Incident
from streamdrift.incidents.verdict import Circumstances, Judgement, judge
from streamdrift.outputs import DriftEvent, Pairing, Verdict, Window
from streamdrift.performance.choice import Review
from streamdrift.performance.figures.pairing import Disagreement
from streamdrift.performance.harm.findings import HarmState
from streamdrift.stored import Stored
from streamdrift.tasks import task_of
from streamdrift.times import DAY, NO_TIME, Span, instant
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

_DOUBTS = 2  # windows in a row, unlike those that labels cleared, which bring a suspicion back
# A change that does no harm is taken as normal once it has lasted this long, and this many windows.
_HARMLESS_FOR, _HARMLESS_WINDOWS = 3 * DAY, 5
# A version is out of service after this many windows with no events, or with too few, while another is judged.
_ABSENT, _UNJUDGED = 3, 24


class VersionState(Stored, frozen=True):
    """What is kept of a version, besides its history and its scale."""

    latest: Window  # of any verdict
    judged: Window | None = None
    incident: Incident | None = None
    number: int = 0  # windows judged
    absent: int = 0  # windows in a row in which others were judged and it had no events
    unjudged: int = 0  # the same, counting those in which it had too few
    drift: DriftState = DriftState()
    harm: HarmState = HarmState()
    cleared: int = 0  # `_DOUBTS` while labels clear its drift, counting down
    recovered_at: np.ndarray | None = None  # the offsets of its scores when labels showed a harm to be over
    cleared_since: int = NO_TIME
    accepted: bool = False  # whether a change was taken as normal after its last window
    shift: float = 0.0  # of its scores while they have moved, in standard deviations
    has_flagged: bool = False  # whether any of its events has said that it was flagged
    expected_since: int | None = None  # if an operator's `expect` covered its last judged window, when that began

    @property
    def retired(self) -> bool:
        return self.absent >= _ABSENT or self.unjudged >= _UNJUDGED


class VersionMonitor:
    """Brings one version's findings and labels to a verdict, and keeps its incident."""

    def __init__(
        self, reference: Reference, warmup: VersionWarmup, state: VersionState, history: Mapping[int, Rows]
    ) -> None:
        self._reference, self.warmup, self.state = reference, Warmup(reference, warmup), state
        self.drift: DriftMonitor | None = None
        if history and reference.complete and state.drift.definition == reference.baseline.definition:
            self.drift = DriftMonitor(reference.baseline, state.drift, history, reference.until != NO_TIME)

    @property
    def harmless_features(self) -> list[str]:
        """Those that have moved under it without an alarm."""
        judged = self.state.judged
        return [] if judged and judged.verdict.alarm else self._moved_features

    @property
    def population(self) -> float:
        """How far the population has moved, for a successor's labels to be judged by.

        Until labels clear it, a change may be this version's own fault. It is then believed only if upward, which
        errs towards expecting missed positives.
        """
        shift = self.state.shift
        return self.warmup.state.shift + (shift if self.state.cleared else max(0.0, shift))

    def note(self, line: Window | None, judged: bool, others_judged: bool) -> None:
        """Counts one window, in which it had the events of `line` or none."""
        state = replace(self.state, latest=line) if line else self.state
        if judged:
            state = replace(state, absent=0, unjudged=0)
        elif others_judged and not state.retired:
            state = replace(state, absent=0 if line else state.absent + 1, unjudged=state.unjudged + 1)
            if state.retired:
                state, self.drift = replace(state, drift=DriftState(), cleared=0), None
        self.state = state

    def start(self, span: Span, serving: "VersionMonitor | None") -> None:
        """Begins its tests, with the history of a version that is in service or else with the reference."""
        fixed, live = self._reference.baseline, self._reference.until != NO_TIME
        if serving and serving.drift:
            state = carried_on(serving.drift)
            history = {at: rows.without(fixed.layout.later) for at, rows in serving.drift.history.items()}
        else:
            # It has been judged before only if the state is of an older format, or a setting has changed.
            days = (span.start - self._reference.until) / DAY if live else self.state.number / fixed.pace.day
            state, history = first_state(self.state.drift, fixed, days), {}
        self.drift = DriftMonitor(fixed, state, history, live)

    def evaluate(
        self,
        span: Span,
        summary: Summary,
        sample: Sample,
        expected_since: int | None,
        disagreement: Disagreement | None,
    ) -> Findings:
        """`expected_since` is the start of an `expect` that covers this window. `disagreement` is for a shadow."""
        assert self.drift
        if self.state.expected_since is not None and expected_since is None:
            self.drift.forget_expected(scores=self._expects)
        self.state = replace(self.state, expected_since=expected_since)
        state, counts = self.state, WindowCounts.of(span, summary)
        release = None if self.warmup.ready else Release(self.warmup.state.inherited)
        findings = self.drift.evaluate(
            counts, summary, sample, self.warmup.scale, release, learn=expected_since is None
        )
        if expected_since is not None:
            findings = dataclasses.replace(findings, unusual=True)
        if disagreement:
            findings = _with_disagreement(findings, disagreement)
        moved = any(cause.kind == "scores" for cause in findings.causes)
        shift = float(findings.shift.offsets[MEAN]) * SD_PER_LOGIT if moved else 0.0
        shift = (shift + state.shift) / 2 if shift and state.shift else shift  # one window alone is noisy
        self.state = replace(state, number=state.number + 1, drift=self.drift.state, shift=shift)
        if (state.cleared or findings.quiet) and not state.harm.harm and expected_since is None:
            self.warmup = self.warmup.after(counts, self.drift.beyond_reference)
        return findings

    def conclude(
        self,
        span: Span,
        findings: Findings | None,
        review: Review | None,
        breaches: Sequence[OpenBreach],
        paired: Pairing | None,
        last_label: int,
    ) -> DriftEvent | None:
        """Writes the verdict into its window, and moves its incident on. Without findings it had too few events."""
        if review:
            self._weigh(review, findings, span, last_label)
        if findings:
            cleared = self._cleared(findings, review)
            self.state = replace(self.state, cleared=cleared)
        state, limits = self.state, [Cause("limit", each.latest.figure, each.since) for each in breaches]
        circumstances = Circumstances(state.cleared > 0, self._expects, not state.retired and not state.latest.shadow)
        judgement = judge(findings, span.start, limits, state.harm.harm, circumstances)
        if not judgement:
            return self._without_judgement(span.end)

        window = state.latest if findings else state.judged or state.latest
        window = replace(
            window,
            verdict=judgement.verdict,
            rests_on_labels=judgement.rests_on_labels,
            labels=review.state(state.harm.harm, last_label) if review and last_label != NO_TIME else window.labels,
            breaches=[each.latest for each in breaches],
        )
        if findings:
            window = replace(
                window,
                signals=findings.signals,
                features=findings.features,
                segments=findings.segments,
                estimated=review.estimate() if review else None,
                errors=review.errors() if review else UNSET,
                burst=findings.burst,
                paired=paired,
                slices=findings.slices,
                examples=findings.examples,
            )
            self.state = replace(self.state, latest=window, judged=window)
        elif review:
            self.state = replace(self.state, judged=window)
        event = self._move_incident(judgement, window, findings, span.end)
        if findings and state.expected_since is None:
            self._accept_harmless(judgement, findings, span)
        return event

    def withdraw(self, now: int) -> DriftEvent | None:
        """Ends the incident of a retired version, if it has one."""
        state = self.state
        if not state.incident:
            return None
        self.state = replace(state, incident=None, harm=HarmState(closed_until=now) if state.harm.harm else state.harm)
        window = state.judged or state.incident.latest.window
        return lifecycle.resolve(state.incident.latest, window, now, wording.retired(window))

    def acknowledge(self, incident: str | None) -> None:
        if (own := self.state.incident) and own.latest.incident == incident:
            self.state = replace(self.state, incident=replace(own, acknowledged=True))

    def accept(self, since: int, now: int, operator: str) -> DriftEvent | None:
        """Takes its behaviour since that time as normal, and ends its incident."""
        state = self.state
        if self.drift:
            self.drift.accept_all(since)
        self.warmup = self.warmup.changed(inherited=sorted({*self.warmup.state.inherited, *self._moved_features}))
        self.state = replace(
            state,
            incident=None,
            drift=self.drift.state if self.drift else state.drift,
            harm=HarmState(closed_until=now) if state.harm.harm else state.harm,
            cleared=0,
            recovered_at=None,
            shift=0.0,
        )
        if not state.incident:
            return None
        window = replace(state.judged or state.incident.latest.window, verdict=Verdict.STABLE)
        return lifecycle.resolve(state.incident.latest, window, now, wording.accepted_by(window, operator))

    def renewed(self, reference: Reference) -> "VersionMonitor":
        """The same version under another reference. It keeps its incident, and what labels have shown."""
        state = replace(self.state, number=0, drift=DriftState(), cleared=0, recovered_at=None, shift=0.0)
        return VersionMonitor(reference, VersionWarmup(self.warmup.state.first), state, {})

    def widened(self, at: int, columns: int) -> "VersionMonitor":
        """The same version, once the reference has gained so many statistics before the one `at` this place."""
        history = self.drift.history if self.drift else {}
        history = {block: rows.widened(at, columns) for block, rows in history.items()}
        state = replace(self.state, drift=widened(self.state.drift, at, columns))
        return VersionMonitor(self._reference, self.warmup.state, state, history)

    @property
    def _expects(self) -> bool:
        """Whether a change in its scores is expected. One that was in alarm beforehand is not."""
        since, incident = self.state.expected_since, self.state.incident
        return since is not None and not (incident and incident.of_scores_before(since))

    @property
    def _moved_features(self) -> list[str]:
        return [feature.name for feature in self.state.judged.features] if self.state.judged else []

    def _move_incident(
        self, judgement: Judgement, window: Window, findings: Findings | None, now: int
    ) -> DriftEvent | None:
        last = self.state.incident
        if last and not findings:  # what the last judged window showed still stands
            judgement = judgement._replace(causes=[*judgement.causes, *last.standing_causes()])
        terms = task_of(self._reference.settings).terms
        incident, event = lifecycle.advance(
            last, judgement, window, findings.flag_change if findings else FlagChange(), now, terms
        )
        if event and event.type == "resolved" and event.severity == "info" and self.state.accepted:
            event = replace(event, summary=wording.accepted(window))
        self.state = replace(self.state, incident=incident)
        return event

    def _without_judgement(self, now: int) -> DriftEvent | None:
        """Without a window to judge, an incident ends only with its version, or with the breach that was its cause."""
        incident, window = self.state.incident, self.state.latest
        if self.state.retired:
            return self.withdraw(now)
        if (
            incident
            and incident.latest.verdict == Verdict.SUSPECTED
            and incident.causes
            and not incident.standing_causes()
        ):
            self.state = replace(self.state, incident=None)
            return lifecycle.resolve(incident.latest, window, now, wording.within_limits(window))
        return None

    def _weigh(self, review: Review, findings: Findings | None, span: Span, last_label: int) -> None:
        before, after = self.state.harm, review.advance(self.state.harm)
        self.state = replace(self.state, harm=after)
        if findings and before.harm and not after.harm and after.closed_until > before.closed_until:
            # Where labels come at once, those that ended the harm are about windows like this one, drift and all.
            mature_until = review.state(None, last_label).mature_until
            if mature_until and mature_until >= instant(span.start):
                self.state = replace(self.state, recovered_at=findings.shift.offsets)

    def _cleared(self, findings: Findings, review: Review | None) -> int:
        cleared, starts = self.state.cleared, [cause.since for cause in findings.causes if cause.kind != "segment"]
        shift, recovered_at = findings.shift, self.state.recovered_at
        if recovered_at is not None:
            broke_since = any(
                cause.kind == "broken" and cause.since > self.state.harm.closed_until for cause in findings.causes
            )
            as_then = shift.is_like(recovered_at) and not broke_since
            if as_then and starts and min(starts) <= self.state.harm.closed_until and not self.state.harm.harm:
                return _DOUBTS
            self.state = replace(self.state, recovered_at=None)
        unrelated = (found := findings.signals.get("version_disagreement")) and found.exceeded
        if not starts or self.state.harm.harm or unrelated:
            return 0
        # Labels of the whole say little about a feature that is broken in some events, or that broke after they came.
        if any(cause.kind == "broken" for cause in findings.causes):
            starts = [cause.since for cause in findings.causes if cause.kind == "broken"]
        if review and review.clears(findings.shift, min(starts), lenient=cleared > 0):
            return _DOUBTS
        return cleared - 1 if cleared and (findings.unusual or not self.warmup.ready) else cleared

    def _accept_harmless(self, judgement: Judgement, findings: Findings, span: Span) -> None:
        assert self.drift
        cleared_since = self.state.cleared_since if self.state.cleared_since != NO_TIME else span.end
        cleared_since = cleared_since if self.state.cleared and not judgement.verdict.alarm else NO_TIME
        before = span.end - max(_HARMLESS_FOR, _HARMLESS_WINDOWS * (span.end - span.start))
        long_cleared = cleared_since != NO_TIME and cleared_since <= before
        accepted = self.drift.accept(before, [] if long_cleared else findings.causes, long_cleared)
        self.state = replace(self.state, cleared_since=cleared_since, accepted=accepted, drift=self.drift.state)


def _with_disagreement(findings: Findings, disagreement: Disagreement) -> Findings:
    """Scores that may be unrelated to the serving version's are never learned, however steady they are."""
    causes = findings.causes
    if disagreement.signal.exceeded and not any(cause.kind == "scores" for cause in causes):
        causes = [Cause("scores", "", disagreement.since), *causes]
    return dataclasses.replace(
        findings,
        signals=findings.signals | {"version_disagreement": disagreement.signal},
        causes=causes,
        unusual=findings.unusual or disagreement.doubtful,
        testable=True,
    )
