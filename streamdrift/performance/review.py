"""What labels say about one version at one time."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import logit

from streamdrift.config import ModelSettings
from streamdrift.labels.bands import CENTRES, FLAGGED
from streamdrift.labels.shift import FLAG_RATE, ScoreShift
from streamdrift.labels.window import LabelledWindow
from streamdrift.outputs import Harm, LabelState, Performance, Realised, rounded
from streamdrift.performance.calibration import Calibration, performance
from streamdrift.performance.harm import HarmScan, HarmState
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import Span, instant

_REALISED_POSITIVES = 300  # that the latest mature windows are pooled to, which gives a recall to within 0.03
_SLIGHT = 0.15  # a change in log odds that labels need not account for; a third of one in the flag rate that pages
_NOTICEABLE_Z = 3  # standard errors from which the flag rate of pooled windows has moved
_UNKNOWN = Performance(None, None, None)


class PerformanceReview:
    """One version's labelled windows beside the reference: whether they show harm, rule it out, or neither."""

    def __init__(
        self,
        windows: Sequence[LabelledWindow],
        outcomes: Outcomes,
        reference: LabelledReference | None,
        tested: Span,
        settings: ModelSettings,
    ) -> None:
        """Only the windows that start in `tested` are tested against the reference."""
        self._outcomes, self._reference, self._settings = outcomes, reference, settings
        later = slice(*np.searchsorted(outcomes.start, tested).tolist())
        self._tested_windows, self._tested = windows[later], outcomes.take(later)
        # Only a calibration on labels of all kinds of score can estimate or clear.
        self._calibration = reference.calibration if reference and reference.calibration.representative else None

    def advance(self, state: HarmState) -> HarmState:
        return self._scan.advance(state) if self._scan else state

    def clears(self, scores: ScoreShift, since: int, lenient: bool) -> bool:
        """Whether mature windows, which had drifted as the present one has, show that no harm came of it."""
        if not self._calibration or not self._scan:
            return False
        rows = self._tested.mature & (self._tested.start >= since)
        offsets = np.array([window.events.offsets for window in self._tested_windows])
        rows &= scores.is_like(offsets)
        pooled = self._tested.take(rows)
        if not pooled.representative or not self._scan.rules_out(rows, lenient):
            return False
        noticeable = max(_SLIGHT, _NOTICEABLE_Z * scores.errors[FLAG_RATE] / np.sqrt(rows.sum()))
        flag_rate_moved = scores.flag_change > _SLIGHT or abs(offsets[rows, FLAG_RATE].mean()) > noticeable
        return not flag_rate_moved or _positives_followed(pooled, self._calibration)

    def estimate(self) -> Performance | None:
        """For the latest window."""
        return self._calibration.estimate(self._outcomes.events[-1]) if self._calibration else None

    def state(self, harm: Harm | None, latest: int) -> LabelState:
        outcomes = self._outcomes
        coverage = outcomes.labels.sum() / max(1, outcomes.eligible.sum())
        mature = np.flatnonzero(outcomes.mature)
        until = instant(outcomes.end[mature[-1]]) if len(mature) else None
        return LabelState(rounded(coverage), until, instant(latest), self._realised(mature[::-1]), harm)

    @cached_property
    def _scan(self) -> HarmScan | None:
        if not self._reference or not len(self._tested):
            return None
        return HarmScan(self._tested, self._reference, self._settings.alerts.false_alarm_rate)

    def _realised(self, newest_first: np.ndarray) -> Realised | None:
        positives = np.cumsum(self._outcomes.positives.sum(axis=(1, 2))[newest_first])
        pooled = self._outcomes.take(newest_first[: np.searchsorted(positives, _REALISED_POSITIVES) + 1])
        if not pooled.negatives.any():
            return None
        events = pooled.events.sum(axis=0)
        weight = events / np.maximum(pooled.known.sum(axis=0), 1)  # labels may reach some scores more than others
        found = performance(pooled.negatives.sum(axis=0) * weight, pooled.positives.sum(axis=0) * weight)
        if not pooled.representative or (self._reference and not self._calibration):
            found = Performance(auc=None, precision=found.precision, recall=None)
        estimated = self._calibration.estimate(events) if self._calibration else _UNKNOWN
        start, end = instant(pooled.start[-1]), instant(pooled.end[0])
        return Realised(start, end, round(pooled.positives.sum()), found, estimated)


def _positives_followed(pooled: Outcomes, calibration: Calibration) -> bool:
    """Whether the share of positives moved at least half as far as the scores say it should have."""
    if not pooled.known[:, FLAGGED].any():
        return False

    def predicted_share(outcomes: Outcomes) -> float:
        return float((outcomes.events * calibration.p_positive).sum() / outcomes.events.sum())

    reference = calibration.fitted_on
    before, predicted = predicted_share(reference), predicted_share(pooled)
    if abs(logit(predicted) - logit(before)) <= _SLIGHT:
        # The scores call for no change in positives, so these cannot vouch for flags that the scores do not explain.
        return _flagged_alike(pooled, reference)
    observed = predicted * pooled.positives.sum() / (pooled.known * calibration.p_positive).sum()
    return bool((observed - before) * (predicted - before) >= (predicted - before) ** 2 / 2)


def _flagged_alike(pooled: Outcomes, reference: Outcomes) -> bool:
    """Whether about as many events were flagged as the reference would have flagged at these scores."""
    then, now = reference.events.sum(axis=0), pooled.events.sum(axis=0)
    seen = then.any(axis=0)
    flag_rate = np.interp(CENTRES, CENTRES[seen], then[FLAGGED, seen] / then[:, seen].sum(axis=0))
    expected, flagged = now.sum(axis=0) @ flag_rate, now[FLAGGED].sum()
    return bool(abs(flagged - expected) <= _SLIGHT * expected)
