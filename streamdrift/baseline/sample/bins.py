"""One feature's bins: the reference's deciles of a number, or its commonest categories."""

from collections.abc import Sequence

import numpy as np

from streamdrift.baseline.sample.columns import narrowed, quantiles
from streamdrift.detectors.feature_ranks import NULL, OTHER_TYPE, Feature
from streamdrift.stats.places import Places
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

    def count(self, column: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.find(column), weights, len(self))

    def find(self, column: np.ndarray) -> np.ndarray:
        """The bin of each value."""
        other, null = len(self) - 2, len(self) - 1
        if self.ranked:
            at = np.where(column == OTHER_TYPE, other, np.searchsorted(self.values, column))
        else:
            values = np.r_[self.values, np.float32(NULL)]  # so that every search ends on one
            order = np.argsort(values, kind="stable")
            nearest = order[np.searchsorted(values[order], column)]
            at = np.where(values[nearest] == column, nearest, other)
        return np.where(column == NULL, null, at)


class BinCounter:
    """Counts many windows in the bins of several features, which are numbered on from one feature to the next."""

    def __init__(self, bins: Sequence[Bins]) -> None:
        self._places, self._size, of_places = Places([each.values for each in bins]), 0, [np.empty(0, int)]
        for each, values in zip(bins, self._places.values, strict=True):
            of_places.append(self._size + each.find(values))
            self._size += len(each)
        self._bin = np.concatenate(of_places)

    def count(self, columns: np.ndarray) -> np.ndarray:
        return np.bincount(self._bin, self._places.count(np.sort(columns, axis=1)), self._size)
