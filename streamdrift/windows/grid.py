"""The fixed grid on which scores are counted: equal steps of the logit, so that both tails keep their detail."""

import numpy as np
from scipy.special import expit

from streamdrift.ingest.columns import UNKNOWN, YES

BINS = 2048
STEP = 1 / 64  # logits
LOGITS = (np.arange(BINS) - BINS // 2 + 0.5) * STEP  # the middle of each bin
FLOORS = np.r_[0, expit(LOGITS[1:] - STEP / 2)]  # the lowest score in each bin
FLAGS = 3  # NO, YES and UNKNOWN
CELLS = FLAGS * BINS  # a cell is flag * BINS + bin


def bins(scores: np.ndarray | float) -> np.ndarray:
    """The nearest floor is found by arithmetic, which is quicker than a search, and then decides by comparison."""
    with np.errstate(divide="ignore"):
        logits = np.log(np.divide(scores, 1 - np.asarray(scores, np.float64)))
    nearest = np.clip(logits / STEP + (BINS // 2 + 0.5), 1, BINS - 1).astype(np.int64)
    return np.asarray(nearest - (scores < FLOORS[nearest]))


def cells(scores: np.ndarray, flags: np.ndarray) -> np.ndarray:
    return flags.astype(np.int64) * BINS + bins(scores)


def is_flagged(cells: np.ndarray, cutoff: int) -> np.ndarray:
    """An event that does not say is flagged from the bin `cutoff` on."""
    flag = cells // BINS
    return np.where(flag == UNKNOWN, cells >= UNKNOWN * BINS + cutoff, flag == YES)


def histogram(scores: np.ndarray) -> np.ndarray:
    """How many of these scores fall in each bin."""
    scores = np.asarray(scores, np.float64)
    if not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError("scores must be numbers from 0 to 1")
    return np.bincount(bins(scores), minlength=BINS)
