"""How large a change must be before it is seen."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from streamdrift.baseline.statistics.scores import FLAG_RATE, MEAN
from streamdrift.config import AlertSettings
from streamdrift.drift.sequential.pools import Pools
from streamdrift.drift.sequential.thresholds import TAIL_EFFECT, flag_rate_alphas
from streamdrift.outputs import Detectable, Sensitivity, rounded
from streamdrift.signals import SCORE_MEANS, TAILS
from streamdrift.stats.shares import TINY, root_deviance

HOURS = 1, 24, 72
_POWER = ndtri(0.8)  # standard errors beyond the threshold at which a change is seen four times in five
_RISES, _FALLS = np.geomspace(1.01, 1000, 700), np.linspace(0.99, 0, 100)  # the factors that are tried
_PLAIN_SHIFT = 0.5  # standard deviations: a change of the scores that nobody would want to miss


def sensitivity(pools: Pools, window_hours: float) -> Sensitivity:
    """From the thresholds that are in force. `window_hours` is the usual time from one judged window to the next."""
    variability = pools.fit.variability
    usual = pools.fit.expectation.usual
    events = np.maximum(variability.typical_events * pools.sizes[:, None], TINY)
    low, high = pools.thresholds.negligible(usual, np.arange(len(usual)))

    def seen(column: int, values: np.ndarray) -> np.ndarray:
        """Whether each pool, a row each, would show each of these values."""
        own = variability.of_one(column)
        variance = own.of_pools(events[:, [column]], usual[[column]], values) + pools.level_variance[column]
        z = np.abs(root_deviance(values, usual[column], events[:, [column]])) / np.sqrt(variance)
        down, up = pools.limits[:, :, [column]]
        stands_out = z >= np.where(values > usual[column], up, down) + _POWER
        return stands_out & ((values <= low[column]) | (values >= high[column]))

    rate, detectable = float(usual[FLAG_RATE]), []
    tried = [(factors, seen(FLAG_RATE, np.minimum(1, rate * factors))) for factors in (_RISES, _FALLS)]
    for hours in HOURS:
        if (windows := round(hours / window_hours + 0.25)) >= 1 and hours >= 0.6 * window_hours:
            rises, falls = (factors[shown[pools.sizes <= windows].any(axis=0)] for factors, shown in tried)
            detectable.append(_detectable(hours, rises, falls))

    shifts = np.array([-_PLAIN_SHIFT, _PLAIN_SHIFT])
    blind = [
        name
        for column, name in enumerate(SCORE_MEANS)
        if name in ("score_mean", "flag_rate", *TAILS)
        and not seen(column, ndtr(ndtri(usual[column]) + shifts / (np.sqrt(2) if column == MEAN else 1))).any()
    ]
    return Sensitivity(rounded(rate), detectable, blind)


def sensitivity_at_best(
    events_an_hour: float, flag_rate: float, window_hours: float, alerts: AlertSettings
) -> Sensitivity:
    """From the traffic alone, before there is a reference: as if events were independent and nothing ever moved."""
    down, up = _POWER - ndtri(flag_rate_alphas(alerts) / 2)
    low, high = ndtr(ndtri(flag_rate) + TAIL_EFFECT * alerts.min_effect * np.array([-1, 1]))

    def seen(factors: np.ndarray, events: float) -> np.ndarray:
        values = np.minimum(1, flag_rate * factors)
        distance = np.abs(root_deviance(values, np.array(flag_rate), np.array(events))) * np.sqrt(events)
        return factors[(distance >= np.where(factors > 1, up, down)) & ((values <= low) | (values >= high))]

    detectable = [
        _detectable(hours, *(seen(factors, events_an_hour * hours) for factors in (_RISES, _FALLS)))
        for hours in HOURS
        if hours >= 0.6 * window_hours
    ]
    blind = ["flag_rate"] if detectable and detectable[-1].rise is None else []
    return Sensitivity(rounded(flag_rate), detectable, blind)


def _detectable(hours: int, rises: Sequence[float] | np.ndarray, falls: Sequence[float] | np.ndarray) -> Detectable:
    rise, fall = (round(float(factors[0]), 2) if len(factors) else None for factors in (rises, falls))
    return Detectable(hours, rise, fall)
