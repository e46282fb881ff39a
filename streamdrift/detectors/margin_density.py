"""Margin density, as in MD3 (Sethi and Kantardzic, 2017)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from streamdrift.detectors.histogram import Histogram
from streamdrift.windows import grid


class MarginDensity:
    """How far the share of scores near the cutoff is from the reference's.

    At a cutoff of 0.5 the margin holds the scores with |p - (1 - p)| <= `theta`. At any other it is that
    band moved there in logit space, since a model with rare positives has next to no scores around 0.5.

    >>> detector = MarginDensity([0.1, 0.2, 0.4, 0.9])
    >>> detector.reference, detector.density([0.3, 0.5, 0.6, 0.9]), detector.measure([0.3, 0.5, 0.6, 0.9])
    (0.25, 0.75, 0.5)
    """

    def __init__(self, reference: ArrayLike | Histogram, cutoff: float = 0.5, theta: float = 0.5) -> None:
        if not (0 < cutoff < 1 and 0 < theta < 1):
            raise ValueError("cutoff and theta must lie between 0 and 1")
        if not Histogram.of(reference).total:
            raise ValueError("the reference holds no scores")
        # A bin belongs to the margin if any part of it does, so that a score on the edge is inside.
        inside = np.flatnonzero(np.abs(grid.LOGITS - logit(cutoff)) <= logit((1 + theta) / 2) + grid.STEP / 2)
        self._band = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)
        self.reference = self.density(reference)

    def density(self, scores: ArrayLike | Histogram) -> float:
        counts = Histogram.of(scores).counts
        return float(counts[self._band].sum() / total) if (total := counts.sum()) else self.reference

    def measure(self, window: ArrayLike | Histogram) -> float:
        return abs(self.density(window) - self.reference)
