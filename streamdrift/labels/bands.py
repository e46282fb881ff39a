"""Labels are compared in bands of the score's rank, which mean the same for every version, and by flag."""

import numpy as np

from streamdrift.stats import ranks
from streamdrift.windows import grid

# In standard deviations. Risk changes little within an eighth of one, and the bands run up to 4.5 because the top of
# the ranking is where rare positives are.
COUNT, STEP, LOWEST = 64, 0.125, -3.5
CENTRES = LOWEST + STEP * (np.arange(COUNT) + 0.5)
PASSED, FLAGGED = range(2)


class Bands:
    """The band and the flag of each cell of the grid, for one version."""

    def __init__(self, of_cell: np.ndarray) -> None:
        self.of_cell = of_cell  # flag * COUNT + band

    @classmethod
    def of(cls, counts: np.ndarray, probits: np.ndarray, flagged: np.ndarray) -> "Bands":
        """`counts` and `probits` hold the version's usual scores and their ranks by bin; `flagged` is by cell."""
        # Ranks end where the reference's scores do. Past that the logit goes on, lest such scores all tie.
        seen = grid.LOGITS[counts > 0]
        spread = np.sqrt(np.cov(grid.LOGITS, aweights=counts, ddof=0)) + grid.STEP
        probits = probits + (grid.LOGITS - np.clip(grid.LOGITS, seen[0], seen[-1])) / spread
        band = np.clip((probits - LOWEST) // STEP, 0, COUNT - 1).astype(np.int64)
        return cls(flagged * COUNT + np.tile(band, grid.FLAGS))

    @classmethod
    def by_cutoff(cls, cutoff: int) -> "Bands":
        """Even steps of the grid, for a version whose ranks are not yet known."""
        cells = np.arange(grid.CELLS)
        return cls(grid.is_flagged(cells, cutoff) * COUNT + cells % grid.BINS * COUNT // grid.BINS)

    @property
    def flagged(self) -> np.ndarray:
        """By cell."""
        return self.of_cell >= COUNT

    def count(self, cells: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """A row for `PASSED` and one for `FLAGGED`."""
        return np.bincount(self.of_cell[cells], counts, 2 * COUNT).reshape(2, COUNT)

    def locate(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flag, `PASSED` or `FLAGGED`, and the band of each of these cells."""
        flag, band = np.divmod(self.of_cell[cells], COUNT)
        return flag, band


def total(counts: np.ndarray, each: np.ndarray | None = None) -> np.ndarray:
    """For each window, its counts summed over flags and bands, or the sum of a value for `each` of them."""
    return counts.reshape(len(counts), 2 * COUNT) @ (np.ones(2 * COUNT) if each is None else each.ravel())


def by_flag(counts: np.ndarray) -> np.ndarray:
    """For each window and flag, its counts summed over bands."""
    return (counts.reshape(-1, COUNT) @ np.ones(COUNT)).reshape(-1, 2)


def subtract(counts: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """Counts by band, in the last axis, less an estimate from a sample. What a band cannot give, the others do."""
    left = np.maximum(counts - removed, 0)
    total = np.maximum((counts - removed).sum(axis=-1, keepdims=True), 0)
    return left * (total / np.maximum(left.sum(axis=-1, keepdims=True), 1e-12))


def auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """From counts by flag and band, in the last two axes; 0.5 where a class is missing."""
    return ranks.auc(*(counts[..., PASSED, :] + counts[..., FLAGGED, :] for counts in (negatives, positives)))
