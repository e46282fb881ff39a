"""What labels say about one version at one time."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.labels.bands import FLAGGED
from streamdrift.labels.shift import FLAG_RATE, ScoreShift
from streamdrift.outputs import Harm, LabelState, Performance, Realised, rounded
from streamdrift.performance.calibration import performance
from streamdrift.performance.harm import HarmScan, HarmState
from streamdrift.performance.losses import losses
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.performance.window import LabelledWindow
from streamdrift.times import instant

_REALISED = 300  # positives that the latest mature windows are pooled to, for figures to be read
_SLIGHT = 0.15  # a change in the log odds of being flagged that labels need not account for
_ALIKE = 5  # standard errors within which two windows have drifted in the same way


class PerformanceReview:
    def __init__(
        self,
        pages: Sequence[LabelledWindow],
        outcomes: Outcomes,
        standard: LabelledReference | None,
        until: int,
        settings: ModelSettings,
    ) -> None:
        """Windows before `until` belong to the standard, and are not tested against it."""
        self._outcomes, self._standard, self._settings = outcomes, standard, settings
        later = slice(int(np.searchsorted(outcomes.start, until)), None)
        self._pages, self._tested = pages[later], outcomes.take(later)

    def advance(self, case: HarmState) -> HarmState:
        return self._inquiry.advance(case) if self._inquiry else case

    def clears(self, scores: ScoreShift, since: int, lenient: bool) -> bool:
        """Whether mature windows, which had drifted as the present one has, show that no harm came of it."""
        if not (self._standard and self._standard.calibration.representative and self._inquiry):
            return False
        rows = self._tested.mature & (self._tested.start >= since)
        offsets = np.array([page.entry.offsets for page in self._pages])
        rows &= (np.abs(offsets - scores.offsets) <= _ALIKE * scores.errors).all(axis=1)
        pooled = self._tested.take(rows)
        if not pooled.representative or not self._inquiry.rules_out(rows, lenient):
            return False
        noticeable = max(_SLIGHT, 3 * scores.errors[FLAG_RATE] / np.sqrt(rows.sum()))
        flag_rate_moved = scores.flag_change > _SLIGHT or abs(offsets[rows, FLAG_RATE].mean()) > noticeable
        return not flag_rate_moved or self._positives_followed(pooled, self._standard)

    def estimate(self) -> Performance | None:
        """For the latest window."""
        return self._estimate(self._outcomes.events[-1])

    def state(self, harm: Harm | None, latest: int) -> LabelState:
        outcomes = self._outcomes
        coverage = outcomes.labels.sum() / max(1, outcomes.scope.sum())
        mature = np.flatnonzero(outcomes.mature)
        until = instant(outcomes.end[mature[-1]]) if len(mature) else None
        return LabelState(rounded(coverage), until, instant(latest), self._realised(mature[::-1]), harm)

    @cached_property
    def _inquiry(self) -> HarmScan | None:
        if not self._standard or not len(self._tested):
            return None
        table = losses(self._tested, self._standard.calibration, self._settings.labels.absent == "unknown")
        return HarmScan(self._tested, table, self._standard.yardstick, self._settings.alerts.false_alarm_rate)

    def _estimate(self, events: np.ndarray) -> Performance | None:
        usable = self._standard and self._standard.calibration.representative
        return self._standard.calibration.estimate(events) if self._standard and usable else None

    def _realised(self, newest_first: np.ndarray) -> Realised | None:
        positives = np.cumsum(self._outcomes.positives.sum(axis=(1, 2))[newest_first])
        pooled = self._outcomes.take(newest_first[: np.searchsorted(positives, _REALISED) + 1])
        if not pooled.negatives.any():
            return None
        events = pooled.events.sum(axis=0)
        weight = events / np.maximum(pooled.known.sum(axis=0), 1)  # labels may reach some scores more than others
        found = performance(pooled.negatives.sum(axis=0) * weight, pooled.positives.sum(axis=0) * weight)
        if not pooled.representative or not (self._standard is None or self._standard.calibration.representative):
            found = Performance(None, found.precision, None)
        estimated = self._estimate(events) or Performance(None, None, None)
        return Realised(
            instant(pooled.start[-1]), instant(pooled.end[0]), int(pooled.positives.sum()), found, estimated
        )

    @staticmethod
    def _positives_followed(pooled: Outcomes, standard: LabelledReference) -> bool:
        """Whether the share of positives moved at least half as far as the scores say it should have."""
        if not pooled.known[:, FLAGGED].any():
            return False
        chance, basis = standard.calibration.chance, standard.calibration.basis
        before, predicted = ((each.events * chance).sum() / each.events.sum() for each in (basis, pooled))
        observed = predicted * pooled.positives.sum() / (pooled.known * chance).sum()
        return bool((observed - before) * (predicted - before) >= (predicted - before) ** 2 / 2)
