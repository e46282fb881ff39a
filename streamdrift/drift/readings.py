"""Tests a window's statistics against their expectation: alone, and pooled with the windows before it."""

from dataclasses import dataclass, replace

import numpy as np

from streamdrift.baseline.expectation import TINY, Expectation, negligible
from streamdrift.stored import Stored

POOLS = np.array([1, 4, 16])  # windows; the longer ones see thin tails and small segments
# The share of a statistic's false-alarm rate that each pool may flag. A pooled flag tends to repeat, so it gets less.
_SHARES = np.array([1, 0.1, 0.1])
HOLD_ALPHA = 0.004  # the chance that a statistic which is back to normal still seems moved


class Recent(Stored, frozen=True):
    """The latest windows' statistics, the newest first, a row each."""

    observed: np.ndarray
    expected: np.ndarray
    n: np.ndarray

    def without(self, statistics: np.ndarray) -> "Recent":
        return Recent(self.observed, self.expected, np.where(statistics, 0, self.n))


@dataclass(frozen=True)
class Readings:
    """An entry for each statistic, from the shortest pool that flags it, else from the window alone."""

    observed: np.ndarray
    expected: Expectation
    bound: np.ndarray  # on the side of `observed`
    windows: np.ndarray
    flagged: np.ndarray
    held: np.ndarray  # beyond the lower bar that keeps a streak going
    recent: Recent


def read(
    observed: np.ndarray,
    n: np.ndarray,
    expected: Expectation,
    recent: Recent | None,
    alpha: float | np.ndarray,
    min_effect: float,
    tail: np.ndarray | bool = False,
) -> Readings:
    """`alpha` is the chance that a statistic is flagged in a harmless window. One with an `n` of zero is not tested."""
    rows = [np.where(n > 0, observed, expected.mean)[None], expected.mean[None], n[None]]
    if recent and recent.n.shape[1] == len(n):
        rows = [np.concatenate(pair) for pair in zip(rows, (recent.observed, recent.expected, recent.n), strict=True)]
    values, means, counts = rows
    last = np.minimum(POOLS, len(counts)) - 1
    total = np.cumsum(counts, axis=0)[last]
    value, mean = (np.cumsum(each * counts, axis=0)[last] / np.maximum(total, TINY) for each in (values, means))
    pooled = replace(expected, mean=np.where(total > 0, mean, expected.mean))
    value = np.where(total > 0, value, expected.mean)
    change = value - pooled.mean

    def limits(chance: float | np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        (low, high), (slight_low, slight_high) = pooled.bounds(total, chance), negligible(pooled, size, tail)
        return np.minimum(low, slight_low), np.maximum(high, slight_high)

    low, high = limits(alpha * _SHARES[:, None], min_effect)
    hold_low, hold_high = limits(np.maximum(HOLD_ALPHA, alpha), min_effect * 2 / 3)
    # A pool speaks only while the shorter ones agree that its change is still going on.
    error = np.sqrt(expected.dispersion * pooled.mean * (1 - pooled.mean) / np.maximum(total, TINY))
    going = np.array(
        [(np.sign(own) * (change[:at] - own) > -2 * error[:at]).all(axis=0) for at, own in enumerate(change)]
    ) & (n > 0)
    flagged = going & ((value < low) | (value > high)) & (np.sign(change) == np.sign(change[0]))
    held = going & ((value < hold_low) | (value > hold_high))

    pick = np.where(flagged.any(axis=0), flagged.argmax(axis=0), 0), np.arange(len(n))
    values[0] = np.clip(values[0], low[0], high[0])  # so that one wild window cannot carry a pool
    return Readings(
        value[pick],
        replace(expected, mean=pooled.mean[pick]),
        np.where(change > 0, high, low)[pick],
        last[pick[0]] + 1,
        flagged.any(axis=0),
        (held | flagged).any(axis=0),
        Recent(*(each[: POOLS[-1] - 1].astype(np.float32) for each in rows)),
    )
