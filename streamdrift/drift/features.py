"""Which features have moved, how, and which is most to blame."""

from dataclasses import dataclass

import numpy as np

from streamdrift.baseline.expectation import effect
from streamdrift.baseline.features import FeatureReference, means
from streamdrift.baseline.seasonal import Baseline
from streamdrift.config import AlertSettings, FieldSettings
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.drift import alarms, classic
from streamdrift.drift.alarms import AlarmStates
from streamdrift.drift.changes import appearance, compare, describe, with_nulls
from streamdrift.drift.domain import DomainState, judge_domain
from streamdrift.drift.readings import Recent, read
from streamdrift.drift.scores import ScoreFindings
from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.selection import feature_names
from streamdrift.outputs import Change, Comparison, MovedFeature, Signal, rounded
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows.sample import Sample

FEATURES_ALPHA = 3  # times alerts.false_alarm_rate, shared among all the statistics of all features
BLAME_ALPHA = 0.02  # shared among those that the score follows, once it has moved: something has caused that
MATTERS = 0.1  # the influence from which the score is said to follow a feature
NAMED = 20  # features at most in one window
_APPEARED = 0.01, 5  # the share and the number of sampled events in which a new field must be
_DOMAIN = "domain_auc"


class FeatureState(Stored, frozen=True):
    recent: Recent | None = None
    moved: AlarmStates = {}
    joint: AlarmStates = {}
    domain: DomainState = DomainState()


@dataclass(frozen=True)
class FeatureFindings:
    signals: dict[str, Signal]
    moved: list[MovedFeature]
    since: dict[str, int]  # when each began to move
    joint_since: int | None  # when the forest began to tell the windows from the reference

    @property
    def first(self) -> int | None:
        return min([*self.since.values(), *[self.joint_since] * (self.joint_since is not None)], default=None)  # type: ignore[type-var]


class Features:
    def __init__(
        self,
        profile: FeatureReference,
        timed: bool,
        whole: bool,
        zone: str,
        fields: FieldSettings,
        alerts: AlertSettings,
    ) -> None:
        """A reference that is not `whole`, such as a file, may lack fields that the events have always had."""
        self._whole = whole
        self.profile, self._listed, self._alerts = profile, fields.features != "auto", alerts
        self._names, (self._owner, self._aspect) = profile.ranks.names, profile.ranks.layout()
        spans = profile.spans if timed else None
        self._baseline = Baseline(spans, zone, profile.observed, profile.n, profile.dispersion)
        # A feature that was excluded after the reference was made is no longer read, and has not vanished.
        wanted = feature_names([f"features.{name}" for name in self._names], fields).values()
        self._watched = np.isin(self._names, list(wanted))[self._owner] & ~profile.clocked
        self._pool = profile.pool and profile.pool.blind_to(~self._watched)
        # A large shift widens the spread about the old median too, and a few values are better named than ranked.
        few = np.isin(self._owner, self._owner[self._aspect == Aspect.CATEGORY])
        self._plainness = np.where((self._aspect == Aspect.SPREAD) | (few & (self._aspect == Aspect.RANK)), 0.5, 1)
        self._influence = np.zeros(len(self._names))
        np.maximum.at(self._influence, self._owner, profile.influence)

    def judge(
        self, state: FeatureState, sample: Sample, span: Span, number: int, scores: ScoreFindings
    ) -> tuple[FeatureState, FeatureFindings]:
        alerts, columns = self._alerts, self.profile.ranks.encode(sample.features)
        observed, n = means(columns)
        alpha = np.full(len(n), alerts.false_alarm_rate * FEATURES_ALPHA / max(1, len(n)))
        if scores.moved and (suspects := self.profile.influence >= MATTERS).any():
            alpha[suspects] = np.maximum(alpha[suspects], BLAME_ALPHA / suspects.sum())
        recent = None if scores.recovered else state.recent
        readings = read(
            observed, n * self._watched, self._baseline.expect(span), recent, alpha.clip(max=0.01), alerts.min_effect
        )
        new = self._new_fields(sample)
        flagged, held = ({self._names[at] for at in self._owner[test]} for test in (readings.flagged, readings.held))
        moved = alarms.advance(state.moved, flagged | new.keys(), held, number, span.start)
        if scores.recovered:  # what is not out of line now is over too, and must not linger as virtual drift
            moved = {name: streak for name, streak in moved.items() if name in flagged or name in new}
        since = alarms.running(moved)
        ended = [at for at, name in enumerate(self._names) if name in alarms.running(state.moved).keys() - since.keys()]

        signals, joint, domain = {}, state.joint, state.domain
        if (pool := self._pool) and len(sample) >= 2:
            columns[:, ~self._watched] = 0
            stirred = bool(flagged) or scores.flagged
            domain, found = judge_domain(domain, pool, columns, self._owner, span, stirred, alerts)
            signals[_DOMAIN], exceeded = found.signal, [_DOMAIN] * found.signal.exceeded
            if alerts.rule == "classic":
                joint = classic.advance(joint, exceeded, number, span.start, alerts)
            else:
                joint = alarms.advance(joint, exceeded, [_DOMAIN] * found.held, number, span.start)
            joint = {} if scores.recovered and not exceeded else joint
        joint_since = alarms.running(joint).get(_DOMAIN)
        importance = {} if joint_since is None else domain.importance

        # As an alarm begins, a feature is named at its first flag: that is the time to say it.
        named = since.keys() | (flagged if scores.began else set())
        size = effect(readings.observed, readings.expected)
        telling = np.abs(size) * np.where(readings.held, 1, 0.1) * np.where(size > 0, 1.1, 1) * self._plainness
        blamed = [(0.0, appearance(name, new.get(name, 0.0))) for name in sorted(named - set(self._names))]
        for at, feature in enumerate(self.profile.ranks.features):
            if feature.name in named:
                own = np.flatnonzero(self._owner == at)
                column = int(own[telling[own].argmax()])
                shares = readings.observed[column], readings.expected.mean[column]
                change, detail = describe(feature, column - own[0], size[column], *shares, sample.features)
                blamed.append(self._blame(at, change, abs(size[column]), detail, importance))
        if not blamed:
            top = max(importance.values(), default=0)
            blamed = [
                self._blame(at, "joint", loss / 0.28, "changed in how it goes with other features", importance)
                for at, loss in importance.items()
                if loss > max(0.005, top / 3)
            ]
        blamed.sort(key=lambda pair: -pair[1].effect * (pair[0] + 0.05 if scores.moved else 1))
        return (
            FeatureState(readings.recent.without(np.isin(self._owner, ended)), moved, joint, domain),
            FeatureFindings(signals, [feature for _, feature in blamed[:NAMED]], since, joint_since),
        )

    def matters(self, name: str) -> bool:
        return name in self._names and bool(self._influence[self._names.index(name)] >= MATTERS)

    def compare(self, name: str, sample: Sample) -> Comparison | None:
        """None for a field that the reference lacked."""
        if name not in self._names:
            return None
        at = self._names.index(name)
        feature, absent = self.profile.ranks.features[at], (self._owner == at) & (self._aspect < Aspect.RANK)
        before = np.average(self.profile.observed[:, absent], 0, self.profile.n[:, absent]).sum()
        return with_nulls(compare(feature, sample.features), before, np.isnan(feature.values(sample.features)).mean())

    def _blame(
        self, at: int, change: Change, size: float, detail: str, importance: dict[int, float]
    ) -> tuple[float, MovedFeature]:
        name, loss = self._names[at], rounded(importance[at]) if at in importance else None
        return self._influence[at], MovedFeature(name, change, rounded(size), self.matters(name), detail, loss)

    def _new_fields(self, sample: Sample) -> dict[str, float]:
        """The share of events that have each field which the reference lacked."""
        table = sample.features
        names = [name for name in table.names if name not in self._names and name not in self.profile.left_out]
        if not names or not self._whole:
            return {}
        present = (~np.isnan(table.select(names, names))).sum(axis=0).reshape(2, -1).sum(axis=0)
        left_out = {} if self._listed else not_features(table, sample.time)
        return {
            name: count / len(table)
            for name, count in zip(names, present.tolist(), strict=True)
            if name not in left_out and count >= max(_APPEARED[0] * len(table), _APPEARED[1])
        }
