"""Labels are compared in bands of the score's rank, which mean the same for every version, and by flag."""

import numpy as np

from streamdrift.baseline.scores import VersionBaseline
from streamdrift.windows import grid

COUNT, STEP, LOWEST = 64, 0.125, -3.5  # in standard deviations
CENTRES = LOWEST + STEP * (np.arange(COUNT) + 0.5)
PASSED, FLAGGED = range(2)


class Bands:
    def __init__(self, level: VersionBaseline) -> None:
        self.level = level
        # Ranks end where the reference's scores do. Past that the logit goes on, lest such scores all tie.
        counts = level.scale.histogram.counts
        seen = grid.LOGITS[counts > 0]
        spread = np.sqrt(np.cov(grid.LOGITS, aweights=counts, ddof=0)) + grid.STEP
        probits = level.probits + (grid.LOGITS - np.clip(grid.LOGITS, seen[0], seen[-1])) / spread
        band = np.clip((probits - LOWEST) // STEP, 0, COUNT - 1).astype(np.int64)
        self._of_cell = level.scale.flagged(np.arange(grid.CELLS)) * COUNT + np.tile(band, grid.FLAGS)

    def count(self, cells: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """A row for `PASSED` and one for `FLAGGED`."""
        return np.bincount(self._of_cell[cells], counts, 2 * COUNT).reshape(2, COUNT)

    def passed(self, cells: np.ndarray) -> np.ndarray:
        return self._of_cell[cells] < COUNT  # type: ignore[no-any-return]


def auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """From counts by flag and band, in the last two axes; 0.5 where a class is missing."""
    negatives, positives = negatives.sum(axis=-2), positives.sum(axis=-2)
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    won = ((np.cumsum(negatives, axis=-1) - negatives / 2) * positives).sum(axis=-1)
    return np.where(pairs > 0, won / np.maximum(pairs, 1e-300), 0.5)
