"""Scores as counts on the fixed grid, which is all that the score detectors need of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamdrift.windows import grid


@dataclass(frozen=True, eq=False)
class Histogram:
    """Histograms add up, so a window too large for memory can be counted in pieces.

    >>> (Histogram.of([0.1, 0.2]) + Histogram.of([0.9])).total
    3
    """

    counts: np.ndarray

    @classmethod
    def of(cls, scores: "ArrayLike | Histogram") -> "Histogram":
        return scores if isinstance(scores, Histogram) else cls(grid.histogram(np.ravel(scores)))

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram(self.counts + other.counts)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def cuts(self, quantiles: ArrayLike) -> np.ndarray:
        """For each quantile, the first bin above it. A cut never falls inside a tie: it takes the nearer side."""
        below = np.r_[0, np.cumsum(self.counts)]
        wanted = np.asarray(quantiles) * self.total
        after = np.clip(np.searchsorted(below, wanted), 1, len(self.counts))
        return np.where(below[after] - wanted <= wanted - below[after - 1], after, after - 1)

    def between(self, cuts: np.ndarray) -> np.ndarray:
        """The counts in the ranges that these cuts make."""
        below = np.concatenate([[0], self.counts.cumsum()])[np.concatenate([[0], cuts, [len(self.counts)]])]
        return below[1:] - below[:-1]
