"""One feature's bins: the reference's deciles of a number, or its commonest categories."""

import numpy as np

from streamdrift.baseline.sample.columns import NULL, OTHER_TYPE, narrowed, quantiles
from streamdrift.detectors.feature_ranks import Feature
from streamdrift.stored import Stored

DECILES = np.arange(1, 10) / 10


class Bins(Stored, frozen=True):
    """The last two are for any other value, be it of another type, and for nulls."""

    name: str
    textual: bool
    ranked: bool  # whether `values` are the upper ends of bins, after which comes one with no end
    values: np.ndarray

    @classmethod
    def of(cls, feature: Feature, column: np.ndarray, weights: np.ndarray, categories: int) -> "Bins":
        """`column` and `weights` are the reference's. At most so many `categories` get a bin of their own."""
        if feature.textual or len(feature.familiar):
            return cls(feature.name, feature.textual, False, narrowed(feature.familiar[:categories], feature.textual))
        return cls(feature.name, False, True, np.unique(quantiles(column, weights, DECILES)))

    def __len__(self) -> int:
        return len(self.values) + self.ranked + 2

    def count(self, column: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        other, null = len(self) - 2, len(self) - 1
        if self.ranked:
            at = np.where(column == OTHER_TYPE, other, np.searchsorted(self.values, column))
        else:
            values = np.r_[self.values, np.float32(NULL)]  # so that every search ends on one
            order = np.argsort(values, kind="stable")
            nearest = order[np.searchsorted(values[order], column)]
            at = np.where(values[nearest] == column, nearest, other)
        return np.bincount(np.where(column == NULL, null, at), weights, len(self))
