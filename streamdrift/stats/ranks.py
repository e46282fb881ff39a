"""Rank statistics of counts in ordered bins."""

import numpy as np


def midranks(counts: np.ndarray) -> np.ndarray:
    """The share of the events below each bin, plus half of those in it."""
    return (np.cumsum(counts) - counts / 2) / (counts.sum() or 1)  # type: ignore[no-any-return]


def auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """The area under the ROC curve: the Mann-Whitney U over the number of pairs, with a tie counted as half.

    The last axis holds each class's counts in bins of rising score. Where a class is missing, the AUC is 0.5.
    """
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    won = ((np.cumsum(negatives, axis=-1) - negatives / 2) * positives).sum(axis=-1)
    return np.where(pairs > 0, won / np.maximum(pairs, 1e-300), 0.5)
