"""The chain ladder, with which insurers estimate the share of each period's claims that has been reported by now.

It compares each period only with itself at an earlier age, so a change in the rate of claims does not bend it.
"""

from typing import NamedTuple

import numpy as np

# A pause lost its reports if it is longer than nine in ten, which spares a feed that always rests at weekends, and the
# delivery that ends it brings well under what was owed, by more reports than chance could explain.
_USUAL_PAUSE, _DELIVERED, _MISSING = 0.9, 0.6, 20


class Development(NamedTuple):
    """For each period, shares of all the reports that it will ever be owed."""

    due: np.ndarray  # by the latest delivery
    lost: np.ndarray  # those of them that fell in a pause and never came


def development(triangle: np.ndarray, numbers: np.ndarray, unit: float) -> Development:
    """`triangle[i, a]` is the weight of the reports on period `numbers[i]` that came `a` periods after it.

    It must not be all zero. `unit` is the weight of one report. None is expected later than any has yet been seen.
    """
    ages = np.arange(triangle.shape[1])
    calendar = numbers[:, None] + ages
    deliveries = np.unique(calendar[triangle > 0])
    pauses = np.diff(deliveries, prepend=deliveries[0] - 1)
    passed = calendar <= deliveries[-1]
    delivery = np.searchsorted(deliveries, calendar).clip(max=len(deliveries) - 1)  # the next, for each cell

    spread = _spread(triangle, pauses[delivery])
    # Of the reports that are in by an age, the share that came at that age. One more keeps a lone report from ruling.
    hazard = spread.sum(axis=0) / ((spread.cumsum(axis=1) * passed).sum(axis=0) + unit)
    curve = np.r_[np.cumprod(1 - hazard[:0:-1])[::-1], 1]
    steps = np.diff(curve, prepend=0) * passed
    due = steps.sum(axis=1)

    ultimate = triangle.sum(axis=1) / np.maximum(due, 1e-9)
    owed = np.bincount(delivery.ravel(), (ultimate[:, None] * steps).ravel())
    brought = np.bincount(delivery.ravel(), triangle.ravel())
    short = (brought < _DELIVERED * owed) & (owed - brought >= _MISSING * unit)
    failed = short & (pauses > np.quantile(pauses, _USUAL_PAUSE))
    return Development(due, (steps * (failed[delivery] & (calendar < deliveries[delivery]))).sum(axis=1))


def _spread(triangle: np.ndarray, pause: np.ndarray) -> np.ndarray:
    """Shares each cell among the ages of the pause before it, since a batch holds what arose at any time in that."""
    period, age = np.nonzero(triangle)
    first = np.maximum(age - pause[period, age] + 1, 0)
    each = triangle[period, age] / (age - first + 1)
    changes = np.zeros((len(triangle), triangle.shape[1] + 1))
    np.add.at(changes, (period, first), each)
    np.add.at(changes, (period, age + 1), -each)
    return changes.cumsum(axis=1)[:, :-1].clip(min=0)
