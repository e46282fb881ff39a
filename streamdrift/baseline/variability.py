"""How far each statistic normally strays from its forecast, measured from the stream's own errors.

An error is an angle (see `stats.shares`). For a pool of windows with N events, in which a statistic is about p, it
has the variance

    design effect * dispersion / N  +  movement * p * (1 - p)

The design effect is 1 for independent events, and more where they come in clusters. The movement is the variance
component between pools, in log odds, which no number of events shrinks. It is measured upward and downward apart, as
real traffic has more surges than lulls. All come from quantiles, so a burst changes none.
"""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from scipy.special import ndtri, stdtrit

from streamdrift.baseline.expectation import Expectation, Forecast
from streamdrift.baseline.history import Rows
from streamdrift.stats.columns import spread_out
from streamdrift.stats.ranks import column_quantile
from streamdrift.stats.shares import TINY, angle, at_least, between, root_deviance, share_at

DOWN, UP = range(2)
CLIP = 3  # standard errors of one window, beyond which it adds no more to a pool
_TAIL = (
    0.05  # of the errors on each side: far enough out to feel a heavy tail, and not so far as to feel a few bad days
)
_NORMAL_SQUARE = ndtri(_TAIL) ** 2
_PRIOR_POOLS = 3  # the weight of each assumption: that a pool moves as the next shorter one does, and both ways alike
_MOST_OF_TYPICAL = 4  # a window larger than that is trusted no further: movement may hide under the usual noise


@dataclass(frozen=True)
class Variability:
    """The last axis of each array, except `pools`, has an entry for each statistic."""

    pools: np.ndarray
    per_event: np.ndarray  # the design effect times the dispersion
    movement: np.ndarray  # for `DOWN` and `UP`, a row for each size of pool
    freedom: np.ndarray  # for each size, about how many independent pools the movement was measured from
    typical_events: np.ndarray  # in one window
    usual: np.ndarray  # the statistic's mean
    windows: np.ndarray  # that showed it

    @classmethod
    def of(cls, expectation: Expectation, rows: Rows, dispersion: np.ndarray, pools: np.ndarray) -> "Variability":
        """`rows` are those that `expectation` has learned from."""
        normal = rows.normal
        windows, seen = normal.sum(axis=0), (normal & (rows.observed > 0)).any(axis=0)  # a share of 0 has no errors
        freedom = windows / pools[:, None]
        forecast = expectation.forecast(rows)
        series = rows.observed, rows.events * normal, forecast.regression, forecast.levels, *expectation.bounds
        observed, events, regression, levels, low, high = (each.compress(seen, axis=-1) for each in series)
        errors = _Errors(
            observed.astype(float), events.astype(float), Forecast(regression, levels, forecast.block), (low, high)
        )
        per_event = dispersion.copy()
        per_event[seen] = np.fmax(dispersion[seen], errors.per_event())
        movement = spread_out(errors.movement(per_event[seen], pools, freedom[:, seen]), seen)
        return cls(
            pools, per_event, movement, freedom + _PRIOR_POOLS, expectation.typical_events, expectation.usual, windows
        )

    def otherwise(self, other: "Variability", columns: np.ndarray) -> "Variability":
        """With the other's figures for these statistics."""
        if other is self or not columns.any():
            return self
        names = [field.name for field in fields(self)[1:]]
        return Variability(
            self.pools, *(np.where(columns, getattr(other, name), getattr(self, name)) for name in names)
        )

    def of_one(self, column: int) -> "Variability":
        return Variability(self.pools, *(getattr(self, field.name)[..., [column]] for field in fields(self)[1:]))

    def of_windows(self, events: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The variance of single windows, a row each, on the side where it is larger."""
        return self._sampling(events, 1) + self.movement[:, 0].max(axis=0) * expected * (1 - expected)

    def of_pools(self, events: np.ndarray, expected: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The variance of a pool of each size, a row each, on the side of what was observed."""
        movement = np.where(observed > expected, self.movement[UP], self.movement[DOWN])
        return self._sampling(events, self.pools[:, None]) + movement * _slope(observed, expected)

    def limits(self, alpha: np.ndarray) -> np.ndarray:
        """The standard errors that a pool of each size exceeds with half the probability `alpha`, by side.

        It is Student's t with Satterthwaite's degrees of freedom, as the movement is less well known than the rest.
        """
        moving = self.movement * self.usual * (1 - self.usual)
        share = moving / (moving + self._sampling(self.typical_events * self.pools[:, None], self.pools[:, None]))
        uncertainty = share**2 / self.freedom + (1 - share) ** 2 / self.freedom[0]
        return -stdtrit(1 / uncertainty + _PRIOR_POOLS, alpha / 2)

    def _sampling(self, events: np.ndarray, windows: int | np.ndarray) -> np.ndarray:
        return self.per_event / at_least(np.minimum(events, _MOST_OF_TYPICAL * self.typical_events * windows), TINY)


class _Errors:
    """Those of a forecast, with a row for each window. A statistic that was not normal in one has no `events` there."""

    def __init__(
        self, observed: np.ndarray, events: np.ndarray, forecast: Forecast, bounds: tuple[np.ndarray, np.ndarray]
    ) -> None:
        self._observed, self._events, self._forecast, self._bounds = observed, events, forecast, bounds
        self._expected, self._sampling = (
            between(forecast.regression + forecast.level(), *bounds),
            1 / at_least(events, TINY),
        )
        self._errors = root_deviance(observed, self._expected, events)
        self._errors[events == 0] = np.nan

    def per_event(self) -> np.ndarray:
        """Successive differences cancel whatever lasts longer than a window (von Neumann)."""
        differences = np.diff(self._errors, axis=0) ** 2 / (self._sampling[1:] + self._sampling[:-1])
        return column_quantile(differences, 1 - 2 * _TAIL) / _NORMAL_SQUARE

    def movement(self, per_event: np.ndarray, pools: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        expected, events, sampling = self._expected, self._events, per_event * self._sampling
        movement = [_movement(self._errors, sampling, _slope(self._observed, expected), freedom[0])]
        variance = sampling + movement[0].max(axis=0) * expected * (1 - expected)
        observed = clipped(self._observed, expected, CLIP * np.sqrt(variance))

        sums = _running([events > 0, events, events * observed, events * self._forecast.regression])
        for size, pools_seen in zip(pools[1:], freedom[1:], strict=True):
            first = np.arange(len(events) - size, -1, -max(min(size, 3), size // 3))
            counted, total, seen, predicted = (each[first + size] - each[first] for each in sums)
            total = at_least(total, TINY)
            seen, predicted = seen / total, between(predicted / total + self._forecast.level(first), *self._bounds)
            errors = root_deviance(seen, predicted, total)
            errors[2 * counted <= size] = np.nan
            measured = _movement(errors, per_event / total, _slope(seen, predicted), pools_seen)
            movement.append(_weighed(measured, movement[-1], pools_seen if len(first) else np.zeros(1)))
        # What moves a long pool moves each of its windows too, even where their noise hid it.
        return np.maximum.accumulate(movement[::-1])[::-1].swapaxes(0, 1)


def clipped(observed: np.ndarray, expected: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Winsorised at this angle from what was expected."""
    step = angle(observed) - angle(expected)
    beyond, winsorised = np.flatnonzero(np.abs(step) > reach), observed.astype(float, order="C")
    winsorised.put(beyond, share_at(angle(expected.take(beyond)) + np.copysign(reach.take(beyond), step.take(beyond))))
    return winsorised


def _slope(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """p * (1 - p), the square of the angle's slope by the log odds. A fall toward 0 or 1 is measured midway."""
    at_expected, at_observed = expected * (1 - expected), at_least(observed * (1 - observed), 0.0)
    midway = (at_expected + at_observed) / 4 + np.sqrt(at_expected * at_observed) / 2  # the square of their mean root
    return np.minimum(at_expected, midway)


def _movement(errors: np.ndarray, sampling: np.ndarray, slope: np.ndarray, pools_seen: np.ndarray) -> np.ndarray:
    """For each side, what to add to `sampling` for the errors to have the quantile that normal ones would."""
    needed = np.copysign(at_least(errors**2 * (1 / _NORMAL_SQUARE) - sampling, 0.0) / slope, errors)
    sides = np.nan_to_num(np.abs(column_quantile(needed, np.array([_TAIL, 1 - _TAIL]))))
    return _weighed(sides, sides.mean(axis=0), pools_seen / 2)


def _weighed(measured: np.ndarray, assumed: np.ndarray, pools_seen: np.ndarray) -> np.ndarray:
    return (pools_seen * measured + _PRIOR_POOLS * assumed) / (pools_seen + _PRIOR_POOLS)


def _running(series: list[np.ndarray]) -> np.ndarray:
    """The sum of the rows before each, and of all. `numpy.cumsum` goes down one column at a time, which is slower."""
    sums = np.zeros((len(series[0]) + 1, len(series), series[0].shape[1]))
    np.stack(series, axis=1, out=sums[1:])
    for before, row in pairwise(sums):
        row += before
    return sums.swapaxes(0, 1)
