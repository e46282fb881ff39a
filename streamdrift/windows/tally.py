"""Sparse counts by integer key. Being integers, they add up the same in any order."""

from collections.abc import Sequence

import numpy as np

from streamdrift.stats.ties import tie_bounds
from streamdrift.stored import Stored


class Tally(Stored, frozen=True):
    """A count for each key that has occurred."""

    keys: np.ndarray  # sorted and distinct
    counts: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray | None = None) -> "Tally":
        if not len(keys):
            return NO_COUNTS
        if counts is None:
            keys = np.sort(keys)
        else:  # a stable sort is quick to merge what is sorted in parts
            keys, counts = keys[order := keys.argsort(kind="stable")], counts[order]
        bounds = tie_bounds(keys)
        sums = bounds[1:] - bounds[:-1] if counts is None else np.add.reduceat(counts, bounds[:-1], dtype=np.int64)
        return cls(keys[bounds[:-1]].astype(np.int64, copy=False), sums)

    @classmethod
    def of_dense(cls, counts: np.ndarray) -> "Tally":
        keys = np.flatnonzero(counts != 0)  # several times quicker than on the integers themselves
        return cls(keys, counts[keys])

    @classmethod
    def join(cls, tallies: Sequence["Tally"]) -> "Tally":
        if len(tallies := [each for each in tallies if len(each)] or [NO_COUNTS]) == 1:
            return tallies[0]
        return cls.of(np.concatenate([t.keys for t in tallies]), np.concatenate([t.counts for t in tallies]))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def take(self, entries: np.ndarray | slice) -> "Tally":
        return Tally(self.keys[entries], self.counts[entries])

    def dense(self, size: int) -> np.ndarray:
        counts = np.zeros(size, np.int64)
        counts[self.keys] = self.counts
        return counts


NO_COUNTS = Tally(np.empty(0, np.int64), np.empty(0, np.int64))
