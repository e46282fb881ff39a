"""Labels are compared in bands of the score's rank, which mean the same for every version, and by flag."""

import numpy as np

from streamdrift.stats import ranks
from streamdrift.windows import grid

COUNT, STEP, LOWEST = 64, 0.125, -3.5  # in standard deviations
CENTRES = LOWEST + STEP * (np.arange(COUNT) + 0.5)
PASSED, FLAGGED = range(2)


class Bands:
    """The band and the flag of each cell of the grid, for one version."""

    def __init__(self, counts: np.ndarray, probits: np.ndarray, flagged: np.ndarray) -> None:
        """`counts` and `probits` hold the version's usual scores and their ranks by bin; `flagged` is by cell."""
        # Ranks end where the reference's scores do. Past that the logit goes on, lest such scores all tie.
        seen = grid.LOGITS[counts > 0]
        spread = np.sqrt(np.cov(grid.LOGITS, aweights=counts, ddof=0)) + grid.STEP
        probits = probits + (grid.LOGITS - np.clip(grid.LOGITS, seen[0], seen[-1])) / spread
        band = np.clip((probits - LOWEST) // STEP, 0, COUNT - 1).astype(np.int64)
        self._of_cell = flagged * COUNT + np.tile(band, grid.FLAGS)

    def count(self, cells: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """A row for `PASSED` and one for `FLAGGED`."""
        return np.bincount(self._of_cell[cells], counts, 2 * COUNT).reshape(2, COUNT)

    def passed(self, cells: np.ndarray) -> np.ndarray:
        return self._of_cell[cells] < COUNT  # type: ignore[no-any-return]


def auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """From counts by flag and band, in the last two axes; 0.5 where a class is missing."""
    return ranks.auc(negatives.sum(axis=-2), positives.sum(axis=-2))
