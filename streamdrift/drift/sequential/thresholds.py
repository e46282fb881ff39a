"""How unlikely and how large a change must be, as the `alerts` settings ask."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from streamdrift.baseline.statistics.layout import Layout
from streamdrift.baseline.statistics.scores import FLAG_RATE, SHORTFALL
from streamdrift.baseline.variability import DOWN
from streamdrift.config import AlertSettings
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.signals import SCORE_MEANS
from streamdrift.stats.shares import TINY, angle, share_at

_DEFAULT_RATE = AlertSettings().false_alarm_rate
# Each kind of subject may err at this multiple of alerts.false_alarm_rate, shared among all its tests (Bonferroni).
# Scores and segments raise alarms, so theirs add up to less than 1. A feature that moves gives only `virtual`.
_BUDGETS = {"scores": 0.4, "segment": 0.3, "feature": 2.0, "joint": 0.5}
# The least change that counts, as a multiple of alerts.min_effect. A feature can move further than the score before
# that matters, as it is one of several inputs. A forest's AUC also varies with the luck of its fit.
_EFFECTS = {"scores": 1.0, "segment": 1.3, "feature": 1.3, "joint": 2.5}
TAIL_EFFECT = 1.6  # the same for a tail; at the default, half as many flags again where 1% are flagged
_RESTLESS = 1.6  # and again for a tail so thin that a few stolen cards can double it, and what any new mix moves
_SURGE = 2.6  # for one value that takes over: about 5% of the events, where a card that pays often has 2%
# A fall in the flag rate is how evasion shows, and no burst can fake one. It has a budget of its own, shared among
# the three or so pools that are long enough to show it and differ enough to err apart.
_FALL_BUDGET, _FALL_POOLS = 0.3, 3


@dataclass(frozen=True)
class Thresholds:
    """Each array has an entry for each statistic."""

    alpha: np.ndarray  # twice the chance of being out of line in a harmless window, for each side and pool
    fall_alpha: float  # the same for a fall of the flag rate in a long pool
    effect: np.ndarray  # the least change that counts, in standard deviations
    layout: Layout
    tolerance: np.ndarray  # what is added to that for now

    @classmethod
    def of(cls, layout: Layout, pools: np.ndarray, alerts: AlertSettings) -> "Thresholds":
        kinds = np.array([subject.kind for subject in layout.subjects])[layout.subject]
        alpha, effect = np.empty(len(layout)), np.empty(len(layout))
        for kind, budget in _BUDGETS.items():
            own = kinds == kind
            alpha[own] = _budget(alerts) * budget / (max(1, (own & layout.tested_alone).sum()) * (len(pools) - 1))
            effect[own] = alerts.min_effect * _EFFECTS[kind]
        effect[np.isin(layout.signal, ["tail_99_5", "tail_99_9", "score_spread", "margin_density"])] *= _RESTLESS
        effect[layout.aspect == Aspect.SURGE] *= _SURGE
        return cls(alpha, 2 * _budget(alerts) * _FALL_BUDGET / _FALL_POOLS, effect, layout, np.zeros(len(layout)))

    def alphas(self, pools: np.ndarray) -> np.ndarray:
        """By side, pool and statistic."""
        alphas = np.tile(self.alpha, (2, len(pools), 1))
        for column in (FLAG_RATE, SHORTFALL):
            alphas[DOWN, pools >= max(6, pools[-1] / 3), column] = self.fall_alpha
        return alphas

    def widened(self, by: np.ndarray) -> "Thresholds":
        return Thresholds(self.alpha, self.fall_alpha, self.effect, self.layout, by)

    def negligible(self, expected: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Both ends of the range around each expected value, of these statistics, in which a change is too small."""
        effect = self.effect * np.where(self.layout.is_tail, TAIL_EFFECT, 1) + self.tolerance
        return self._around(expected, effect[columns], columns)

    def tolerated(self, expected: np.ndarray) -> np.ndarray:
        """The same for what the tolerance alone allows."""
        return self._around(expected, self.tolerance, np.arange(len(self.layout)))

    def _around(self, expected: np.ndarray, deviations: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """In a tail a fraction of a percent matters, so its change goes by how far all scores would have to move."""
        probit, centre = ndtri(expected.clip(TINY, 1 - TINY)), angle(expected)
        is_tail, scale = self.layout.is_tail[columns], np.sqrt(self.layout.dispersion[columns])
        steps = np.array([-deviations, deviations]).reshape(2, *[1] * (expected.ndim - 1), -1)
        return np.where(is_tail, ndtr(probit + steps), share_at(centre + steps * scale))


def flag_rate_alphas(alerts: AlertSettings) -> np.ndarray:
    """`Thresholds.alphas` for the flag rate, with the seven pools of hourly windows."""
    return _budget(alerts) * np.array([2 * _FALL_BUDGET / _FALL_POOLS, _BUDGETS["scores"] / len(SCORE_MEANS) / 7])


def _budget(alerts: AlertSettings) -> float:
    """The chance of a flag. Lax thresholds begin alarms on weak evidence, which are the slowest to end.

    So above the default rate it grows only as the square root, which keeps the time in alarm under the setting.
    """
    return min(alerts.false_alarm_rate, float(np.sqrt(alerts.false_alarm_rate * _DEFAULT_RATE)))
