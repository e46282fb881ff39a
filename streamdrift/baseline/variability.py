"""How far each statistic normally strays from its forecast, measured from the stream's own errors.

An error is an angle (see `stats.shares`). For a pool of windows with N events, in which a statistic is about p, it
has the variance

    design effect * dispersion / N  +  movement * p * (1 - p)

The design effect is 1 for independent events, and more where they come in clusters. The movement is the variance
component between pools, in log odds, which no number of events shrinks. It is measured upward and downward apart, as
real traffic has more surges than lulls. All come from quantiles, so a burst changes none.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtri, stdtrit

from streamdrift.baseline.expectation import Expectation
from streamdrift.baseline.history import Rows
from streamdrift.stats.ranks import column_quantile
from streamdrift.stats.shares import TINY, angle, root_deviance, share_at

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
        forecast, normal = expectation.forecast(rows), rows.normal
        events = np.where(normal, rows.events, 0).astype(float)
        expected = expectation.possible(forecast.regression + forecast.level)
        errors, sampling = (
            np.where(normal, root_deviance(rows.observed, expected, events), np.nan),
            1 / np.maximum(events, TINY),
        )

        # Successive differences cancel whatever lasts longer than a window (von Neumann).
        differences = np.diff(errors, axis=0) ** 2 / (sampling[1:] + sampling[:-1])
        per_event = np.fmax(dispersion, column_quantile(differences, 1 - 2 * _TAIL) / _NORMAL_SQUARE)
        windows = normal.sum(axis=0)
        freedom = windows / pools[:, None]
        movement = [_movement(errors, per_event * sampling, _slope(rows.observed, expected), freedom[0])]
        variance = per_event * sampling + movement[0].max(axis=0) * expected * (1 - expected)
        observed = clipped(rows.observed, expected, CLIP * np.sqrt(variance))

        sums = _running(np.stack([normal, events, events * observed, events * forecast.regression], axis=1))
        for size, pools_seen in zip(pools[1:], freedom[1:], strict=True):
            first = np.arange(len(rows) - size, -1, -max(min(size, 3), size // 3))
            counted, total, seen, predicted = (sums[first + size] - sums[first]).swapaxes(0, 1)
            total = np.maximum(total, TINY)
            seen, predicted = seen / total, expectation.possible(predicted / total + forecast.level[first])
            errors = np.where(2 * counted > size, root_deviance(seen, predicted, total), np.nan)
            measured = _movement(errors, per_event / total, _slope(seen, predicted), pools_seen)
            movement.append(_weighed(measured, movement[-1], pools_seen if len(first) else np.zeros(1)))
        # What moves a long pool moves each of its windows too, even where their noise hid it.
        by_pool = np.maximum.accumulate(movement[::-1])[::-1].swapaxes(0, 1)
        return cls(
            pools, per_event, by_pool, freedom + _PRIOR_POOLS, expectation.typical_events, expectation.usual, windows
        )

    def otherwise(self, other: "Variability", columns: np.ndarray) -> "Variability":
        """With the other's figures for these statistics."""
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
        return self.per_event / np.maximum(np.minimum(events, _MOST_OF_TYPICAL * self.typical_events * windows), TINY)


def clipped(observed: np.ndarray, expected: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Winsorised at this angle from what was expected."""
    step = angle(observed) - angle(expected)
    beyond, winsorised = np.abs(step) > reach, observed.astype(float)
    winsorised[beyond] = share_at(angle(expected[beyond]) + np.copysign(reach[beyond], step[beyond]))
    return winsorised


def _slope(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """p * (1 - p), the square of the angle's slope by the log odds. A fall toward 0 or 1 is measured midway."""
    at_expected = expected * (1 - expected)
    midway = (np.sqrt(at_expected) + np.sqrt(np.maximum(observed * (1 - observed), 0))) ** 2 / 4
    return np.minimum(at_expected, midway)


def _movement(errors: np.ndarray, sampling: np.ndarray, slope: np.ndarray, pools_seen: np.ndarray) -> np.ndarray:
    """For each side, what to add to `sampling` for the errors to have the quantile that normal ones would."""
    needed = np.copysign(np.maximum(errors**2 / _NORMAL_SQUARE - sampling, 0) / slope, errors)
    sides = np.nan_to_num(np.abs(column_quantile(needed, np.array([_TAIL, 1 - _TAIL]))))
    return _weighed(sides, sides.mean(axis=0), pools_seen / 2)


def _weighed(measured: np.ndarray, assumed: np.ndarray, pools_seen: np.ndarray) -> np.ndarray:
    return (pools_seen * measured + _PRIOR_POOLS * assumed) / (pools_seen + _PRIOR_POOLS)


def _running(values: np.ndarray) -> np.ndarray:
    """The sum of the rows before each, and of all. `numpy.cumsum` goes down one column at a time, which is slower."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    for at, row in enumerate(values):
        np.add(sums[at], row, out=sums[at + 1])
    return sums
