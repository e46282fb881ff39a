"""Rank statistics of counts in ordered bins."""

import numpy as np

_LARGEST = np.finfo(float).max


def midranks(counts: np.ndarray) -> np.ndarray:
    """The share of the events below each bin, plus half of those in it."""
    return (np.cumsum(counts) - counts / 2) / (counts.sum() or 1)


def sort_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row in order, and where each value was in the flattened table. They are double precision, without NaN.

    With its place written into the last bits of each value, a plain sort does in half the time what `argsort` does.
    """
    places, starts = np.arange(values.shape[1]), values.shape[1] * np.arange(len(values))[:, None]
    last_bits, keys = (1 << len(places).bit_length()) - 1, values.clip(-_LARGEST, _LARGEST)
    order = keys.view(np.int64)
    order &= ~last_bits
    order |= places
    keys.sort()
    order &= last_bits
    order += starts
    ordered = values.take(order)
    if (too_close := (ordered[:, 1:] < ordered[:, :-1]).any(axis=1)).any():  # those bits were what told two apart
        order[too_close] = values[too_close].argsort() + starts[too_close]
        ordered = values.take(order)
    return ordered, order


def auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """The area under the ROC curve: the Mann-Whitney U over the number of pairs, with a tie counted as half.

    The last axis holds each class's counts in bins of rising score. Where a class is missing, the AUC is 0.5.
    """
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    won = ((np.cumsum(negatives, axis=-1) - negatives / 2) * positives).sum(axis=-1)
    return np.where(pairs > 0, won / np.maximum(pairs, 1e-300), 0.5)


def auc_of_scores(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The same from the scores themselves."""
    if not len(negatives) or not len(positives):
        return 0.5
    negatives, positives = np.sort(negatives), np.sort(positives)
    twice_won = (negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")).sum()
    return float(twice_won / (2 * len(negatives) * len(positives)))


def column_quantile(values: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """The quantile of each column without its NaNs, and NaN if it has nothing else. Several levels give a row each.

    It is `numpy.nanquantile` in single precision. That takes one column at a time, and is many times slower.
    """
    ordered = np.full((values.shape[1], len(values) + 1), np.nan, np.float32)
    ordered[:, :-1] = values.T
    ordered.sort()
    last, columns = np.maximum(np.isnan(ordered).argmax(axis=1) - 1, 0), np.arange(values.shape[1])
    place = np.multiply.outer(level, last)
    below = place.astype(int)
    lower, upper = ordered[columns, below], ordered[columns, np.minimum(below + 1, last)]
    return lower + (place - below) * (upper - lower)
