"""Tests one version's windows without labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.history import Rows
from streamdrift.baseline.moving import MovingBaseline
from streamdrift.baseline.statistics.layout import SCORES, Subject
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.baseline.version import VersionScale
from streamdrift.detectors.encoding import Distinct
from streamdrift.drift import effects
from streamdrift.drift.blame.changes import appearance
from streamdrift.drift.blame.evidence import evidence
from streamdrift.drift.blame.subjects import Blame
from streamdrift.drift.domain import DomainState, measure_domain
from streamdrift.drift.findings import Cause, Findings, FlagChange
from streamdrift.drift.new_fields import new_fields
from streamdrift.drift.releases import vet
from streamdrift.drift.rules.calibrated import CalibratedRule
from streamdrift.drift.rules.classic import ClassicRule
from streamdrift.drift.rules.rule import Decision, Rule
from streamdrift.drift.sensitivity import sensitivity
from streamdrift.drift.sequential import runs as x_of_y
from streamdrift.drift.sequential.pools import ONE, Pools
from streamdrift.drift.sequential.runs import Runs
from streamdrift.drift.sequential.tracker import Level, Tracker, TrackerState
from streamdrift.drift.slices.findings import located
from streamdrift.drift.slices.stretch import KeptWindow, Stretch, latest
from streamdrift.outputs import DriftEvent, Evidence, MovedFeature, Sensitivity, Signal
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows.counts import WindowCounts, entity_weights, one_for_each_entity
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

NAMED = 20  # features at most in one window
_TWICE = 2, 4  # of how many of the last windows a failed vetting, or a new field, must be in
_BLAMED = 0.05  # standard deviations of the score that a feature's change must account for, to be a cause
_BASE_INFLUENCE = 0.05  # that every feature is granted, so that those with none are still in order of their change


class DriftState(Stored, frozen=True):
    """All that one version's tests remember, besides their history."""

    definition: str = ""  # the settings that the history was measured under
    tracker: TrackerState = TrackerState()
    rule: Runs = {}
    vetting: Runs = {}
    new_fields: Runs = {}
    known_fields: list[str] = []  # new ones that have been there long enough to be normal
    domain: DomainState = DomainState()
    stirring: bool = False  # whether the last window called for a new forest
    sensitivity: Sensitivity | None = None
    kept: list[KeptWindow] = []  # the latest windows since the last change began; none while all is in line


@dataclass(frozen=True)
class Release:
    """A version whose scale is not yet known. It answers for the features that scores follow."""

    inherited: Collection[str]  # except these, which had moved harmlessly before it came


class DriftMonitor:
    """Measures a version's windows, has them tested, and gathers the findings."""

    def __init__(
        self, fixed: FixedBaseline, state: DriftState, history: Mapping[int, Rows], sees_new_fields: bool
    ) -> None:
        """A reference file may lack fields that the events have always had, so against one no field is new."""
        self._fixed, self._state, self._sees_new_fields = fixed, state, sees_new_fields
        self.tracker, self._blame = Tracker(MovingBaseline(fixed, history), state.tracker), Blame(fixed)
        alerts = fixed.settings.alerts
        self._rule: Rule = ClassicRule(alerts) if alerts.rule == "classic" else CalibratedRule()
        self._owner = fixed.features.ranks.layout()[0]
        self._unread = ~fixed.layout.measured[fixed.layout.features][: len(self._owner)]
        self._forest_rows = fixed.features.forest_rows and fixed.features.forest_rows.blind_to(self._unread)
        self.beyond_reference = np.zeros(
            fixed.layout.in_reference.stop
        )  # the latest forecast, less what the reference predicts

    @property
    def state(self) -> DriftState:
        if self._state.tracker is not self.tracker.state:
            self._state = replace(self._state, tracker=self.tracker.state)
        return self._state

    @property
    def history(self) -> dict[int, Rows]:
        return self.tracker.baseline.history.blocks

    def evaluate(
        self,
        window: WindowCounts,
        summary: Summary,
        sample: Sample,
        scale: VersionScale,
        release: Release | None,
        learn: bool,
    ) -> Findings:
        """`window` and `sample` are of `summary`. Unless `learn`, its forecast is learned in its place."""
        features = self._fixed.features.statistics.encoder.distinct(sample.features)
        rows = Rows.of(
            self.tracker.baseline.history.end,
            [window.span],
            self._measure(window, sample, features, scale, release),
            [window.largest_entity],
        )
        pools = self.tracker.test(rows, self._level(scale, release))
        # The classic rule has no signal that holds on any scale, so a release begins under the other.
        decision = (CalibratedRule() if release else self._rule).decide(
            self._state.rule, window, scale, pools, self.tracker
        )

        if not learn:
            self.tracker.baseline.history.set_aside(pools.fit.known, pools.window_expected[:1])

        vetted = vet(window, sample, features, self._fixed) if release else {}
        appeared = self._new_fields(sample)
        failed = [name for name, each in vetted.items() if each.exceeded]
        self._state = replace(
            self._state,
            rule=decision.runs,
            vetting=x_of_y.advance(self._state.vetting, failed, window.span.start, *_TWICE),
            new_fields=x_of_y.advance(self._state.new_fields, appeared, window.span.start, *_TWICE),
            stirring=pools.stirring,
        )
        due = not self._state.sensitivity or rows.end % self._fixed.pace.day == 0
        has_flags = not self._fixed.task.top_share  # sensitivity is told in terms of their rate
        if due and has_flags and not release and isinstance(self._rule, CalibratedRule):
            self._state = replace(self._state, sensitivity=sensitivity(pools, self._fixed.window_hours))
        scores = self._fixed.layout.in_reference
        if not scale.primary:
            self.beyond_reference = (pools.window_expected[0] - self._fixed.expectation.by_clock(rows.spans)[0])[scores]
        self._keep(window.span, summary, sample, decision, vetted, pools)
        stretch = Stretch(self._state.kept, scale)
        findings = self._findings(decision, vetted, appeared, pools, stretch, release)
        return located(findings, stretch, summary, self._blame.influence, scale_known=not release)

    def accept(self, before: int, causes: Collection[Cause], scores: bool) -> bool:
        """Takes as normal each change of the inputs that began `before` that time and is none of these causes.

        With `scores`, it takes their change as normal too. Returns whether there was any.
        """
        end, kept = self.tracker.baseline.history.end, {cause.name for cause in causes if cause.is_feature}
        kinds = ("feature", "joint", "scores") if scores else ("feature", "joint")
        subjects = [
            subject
            for subject, alarm in self.tracker.alarms.items()
            if subject.kind in kinds and subject.name not in kept and alarm.since <= before and end - alarm.first >= 3
        ]
        if subjects:
            self.tracker.accept(subjects)
        fields = [name for name, since in x_of_y.running(self._state.new_fields).items() if since <= before]
        if not fields:
            return bool(subjects)
        self._state = replace(
            self._state,
            known_fields=sorted({*self._state.known_fields, *fields}),
            new_fields={name: run for name, run in self._state.new_fields.items() if name not in fields},
        )
        return True

    def accept_all(self, since: int) -> None:
        """Takes as normal all that has changed, at its level since that time."""
        self.tracker.accept_all(since)
        known = sorted({*self._state.known_fields, *x_of_y.running(self._state.new_fields)})
        self._state = replace(self._state, rule={}, vetting={}, new_fields={}, known_fields=known)

    def forget_expected(self, scores: bool) -> None:
        """After a stretch in which a change was expected, tests afresh all but broken features.

        Unless `scores`, an alarm about the scores goes on too.
        """
        alarms = self.tracker.alarms
        self.tracker.begin_again([each for each in alarms if alarms[each].broken or (each == SCORES and not scores)])
        if scores:
            self._state = replace(self._state, rule={}, vetting={})

    def evidence(self, event: DriftEvent, summary: Summary | None, scale: VersionScale) -> Evidence | None:
        """What is drawn for an event that does not end its incident. All that it needs of `summary` has been kept."""
        if event.type == "resolved":
            return None
        history, stretch = self.tracker.baseline.history, Stretch(self._state.kept, scale)
        return evidence(event, history.since(history.first), self.tracker.alarms, stretch, scale)

    def _keep(
        self, span: Span, summary: Summary, sample: Sample, decision: Decision, vetted: dict[str, Signal], pools: Pools
    ) -> None:
        """Keeps events from the first window that is unusual, since an alarm comes some windows after its change."""
        starts: list[int | None] = [alarm.since for alarm in self.tracker.alarms.values()]
        starts += [*x_of_y.running(self._state.vetting).values(), decision.scores_since, decision.forest_since]
        since = max((start for start in starts if start is not None), default=None)
        unusual = pools.unusual.any() or any(each.exceeded for each in (decision.signals | vetted).values())
        kept = []
        if since is not None or unusual:
            kept = latest([*self._state.kept, KeptWindow.of(span, summary, sample, self._fixed)], since, self._fixed)
        self._state = replace(self._state, kept=kept)

    def _measure(
        self, window: WindowCounts, sample: Sample, features: Distinct, scale: VersionScale, release: Release | None
    ) -> Measurement:
        fixed, scores = self._fixed, scale.measure(window)
        comparable = fixed.on_any_scale if release else np.ones(len(fixed.on_any_scale), bool)
        if fixed.settings.cutoff == "auto" and not scale.statistics.has_flags:  # its cutoff is then a guess
            comparable = comparable & ~(fixed.on_any_scale & (fixed.layout.signal[fixed.layout.scores] == "flag_rate"))
        of_features = fixed.features.statistics.measure(features, entity_weights(sample))
        auc = Measurement(np.full(1, 0.5), np.zeros(1))
        rows = fixed.features.statistics.encoder.as_bytes(features, one_for_each_entity(sample))
        if self._forest_rows and len(rows) >= 2:
            rows[:, self._unread] = 0
            domain, found = measure_domain(
                self._state.domain, self._forest_rows, rows, self._owner, window.span, self._state.stirring
            )
            self._state, auc = (
                replace(self._state, domain=domain),
                Measurement(np.array([found.auc]), np.array([found.events])),
            )
        observed, events = Measurement.join(Measurement(scores.observed, scores.events * comparable), of_features, auc)
        return Measurement(observed, events * fixed.layout.measured)

    def _level(self, scale: VersionScale, release: Release | None) -> Level:
        variance, learned = np.zeros((2, len(self._fixed.layout)))
        if not release:
            variance[self._fixed.layout.scores], learned[self._fixed.layout.scores] = (
                scale.offset_variance,
                scale.learned,
            )
        return Level(variance, learned)

    def _new_fields(self, sample: Sample) -> dict[str, float]:
        found = new_fields(sample, self._fixed.features, self._fixed.listed) if self._sees_new_fields else {}
        return {name: share for name, share in found.items() if name not in self._state.known_fields}

    def _findings(
        self,
        decision: Decision,
        vetted: dict[str, Signal],
        appeared: dict[str, float],
        pools: Pools,
        stretch: Stretch,
        release: Release | None,
    ) -> Findings:
        alarms = self.tracker.alarms
        importance = {} if decision.forest_since is None else self._state.domain.importance
        moved = self._blame.features(alarms, pools, stretch, importance)
        causes = self._causes(decision, moved, release)
        fields = x_of_y.running(self._state.new_fields)
        moved += [appearance(name, appeared.get(name, 0.0)) for name in fields]
        moved = moved or self._blame.jointly(importance)

        blamed = {cause.name for cause in causes if cause.kind in ("release", "broken")}

        def order(feature: MovedFeature) -> tuple[bool, float]:
            influence = self._blame.influence.get(feature.name, 0) + _BASE_INFLUENCE if causes else 1
            return feature.name not in blamed, -feature.effect * influence

        starts = [alarm.since for subject, alarm in alarms.items() if subject.kind == "feature"] + [*fields.values()]
        starts += [] if decision.forest_since is None else [decision.forest_since]
        published = self._fixed.task.published
        signals = {published(name): each for name, each in (decision.signals | vetted).items()}
        segments = self._blame.segments(alarms, pools) if decision.judges_inputs else []
        flag_change = effects.flag_change(pools) if causes else FlagChange()
        if not any(cause.kind == "scores" for cause in causes):
            flag_change = flag_change._replace(least=0.0)
        return Findings(
            shift=effects.score_shift(pools, flag_change),
            signals=signals,
            features=sorted(moved, key=order)[:NAMED],
            segments=[replace(each, signal=published(each.signal)) for each in segments],
            causes=causes,
            inputs_since=min(starts, default=None),
            burst=effects.burst(self.tracker.baseline.history, pools),
            flag_change=flag_change,
            broken_share=max(
                (alarms[Subject("feature", c.name)].broken for c in causes if c.kind == "broken"), default=0
            ),
            unusual=any(each.exceeded for name, each in signals.items() if name != "domain_auc")
            or (release is not None and self._is_suspect(pools, release)),
            testable=bool(signals),
        )

    def _causes(self, decision: Decision, moved: list[MovedFeature], release: Release | None) -> list[Cause]:
        alarms, causes = self.tracker.alarms, []
        starts = [*x_of_y.running(self._state.vetting).values()]
        if starts := starts + ([] if decision.scores_since is None else [decision.scores_since]):
            causes.append(Cause("scores", "", min(starts)))
        if decision.judges_inputs:
            causes += [
                Cause("segment", each.name, alarm.since) for each, alarm in alarms.items() if each.kind == "segment"
            ]
        scores_moved = bool(causes)
        for feature in (feature for feature in moved if feature.matters):
            since = alarms[Subject("feature", feature.name)].since
            if feature.broken and decision.judges_inputs:
                causes.append(Cause("broken", feature.name, since))
            elif release and feature.name not in release.inherited:
                causes.append(Cause("release", feature.name, since))
            elif scores_moved and (effect := feature.effect * self._blame.influence[feature.name]) >= _BLAMED:
                causes.append(Cause("feature", feature.name, since, effect < self._fixed.settings.alerts.min_effect))
        return causes

    def _is_suspect(self, pools: Pools, release: Release) -> bool:
        """Whether this one window has a feature out of line that the release would answer for."""
        layout = self._fixed.layout
        unusual = (layout.subjects[at] for at in np.unique(layout.subject[pools.unusual[ONE]]))
        return any(
            each.kind == "feature" and self._blame.matters(each.name) and each.name not in release.inherited
            for each in unusual
        )
