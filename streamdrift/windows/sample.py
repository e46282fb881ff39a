"""The events kept from a window: those with the smallest hash, so that any split of the input keeps the same ones."""

from collections.abc import Sequence

import numpy as np

from streamdrift.ingest.table import Table
from streamdrift.stored import Stored
from streamdrift.windows import grid

UNIFORM = 2000  # events kept whatever their score; they give any share to about a percentage point
PER_BAND = 250  # and from each band of scores, since the top ones are thin and are where rare positives will be
POSITIVES = 500  # and of those known to be positive before their summary ends, which are what a fit is short of
_BAND_FLOORS = np.searchsorted(grid.LOGITS, [-5, -3, -1, 1])  # scores of 0.007, 0.05, 0.27 and 0.73
BANDS = len(_BAND_FLOORS) + 1
STRATA = 2 * BANDS  # a stratum is band * 2 + positive


class Sample(Stored, frozen=True):
    """Rows in order of hash, so the first `UNIFORM` are a simple random sample."""

    hash: np.ndarray
    stratum: np.ndarray
    id: np.ndarray  # hashed; zero for none
    entity: np.ndarray  # the same
    time: np.ndarray
    cell: np.ndarray  # flag and score, on the grid
    label: np.ndarray  # NO, YES or UNKNOWN
    label_time: np.ndarray  # a label must not be used before this
    segment: np.ndarray  # hashed; zero for none
    features: Table

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        """All their rows, one sample after another."""
        if len(samples) == 1:
            return samples[0]
        columns = {name: np.concatenate([getattr(s, name) for s in samples]) for name in cls.__struct_fields__[:-1]}
        return cls(**columns, features=Table.join([sample.features for sample in samples]))

    def __len__(self) -> int:
        return len(self.hash)

    def take(self, rows: np.ndarray | slice) -> "Sample":
        columns = {name: getattr(self, name)[rows].copy() for name in self.__struct_fields__[:-1]}
        return Sample(**columns, features=self.features.take(rows))

    def trimmed(self) -> "Sample":
        """The rows that belong in the sample, in order."""
        order = np.argsort(self.hash)
        if (np.diff(self.hash[order]) == 0).any():  # events that differ in nothing that is hashed
            order = np.lexsort(
                (self.entity, self.features.digest(), self.segment, self.label_time, self.label, self.cell, self.hash)
            )
        return self.take(order[chosen(self.stratum[order])])

    def uniform(self, most: int = UNIFORM) -> "Sample":
        most = min(most, UNIFORM)
        return self if len(self) <= most else self.take(slice(most))


def strata(cells: np.ndarray, positive: np.ndarray) -> np.ndarray:
    return (np.searchsorted(_BAND_FLOORS, cells % grid.BINS, side="right") * 2 + positive).astype(np.uint8)


def chosen(stratum: np.ndarray, positives: int = POSITIVES) -> np.ndarray:
    """Which rows to keep, given the strata of rows in order of hash."""
    keep = np.arange(len(stratum)) < UNIFORM
    if not keep.all():
        for band in range(BANDS):
            keep[np.flatnonzero(stratum >> 1 == band)[:PER_BAND]] = True
        keep[np.flatnonzero(stratum & 1)[:positives]] = True
    return keep
