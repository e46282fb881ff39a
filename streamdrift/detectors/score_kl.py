"""Score divergence, as in Confidence Distribution Batch Detection (Lindstrom, Mac Namee and Delany, 2013)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from streamdrift.detectors.histogram import Histogram


class ScoreKL:
    """KL(reference ‖ window) of the binned scores, in nats.

    The bins are the reference's quantiles, because fraud scores crowd near zero. Ties leave some of them empty.

    >>> rng = np.random.default_rng(0)
    >>> detector = ScoreKL(rng.beta(1, 20, 5000))
    >>> round(detector.measure(rng.beta(1, 20, 5000)), 2), round(detector.measure(rng.beta(1, 10, 5000)), 2)
    (0.0, 0.19)
    """

    def __init__(self, reference: ArrayLike | Histogram, bins: int = 16) -> None:
        histogram = Histogram.of(reference)
        if not histogram.total:
            raise ValueError("the reference holds no scores")
        self.cuts = histogram.cuts(np.arange(1, bins) / bins)
        self.shares = histogram.between(self.cuts) / histogram.total

    def measure(self, window: ArrayLike | Histogram) -> float:
        return float(divergence(self.shares, Histogram.of(window).between(self.cuts)))


def divergence(shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Along the last axis. Half an event a bin, spread as `shares` are, keeps an empty bin from giving infinity."""
    smoothed = counts + shares * shares.shape[-1] / 2
    return np.maximum(rel_entr(shares, smoothed / smoothed.sum(axis=-1, keepdims=True)).sum(axis=-1), 0)
