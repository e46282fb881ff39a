"""The events kept from a window: those with the smallest hash, so that any split of the input keeps the same ones."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import lean, stacked
from streamdrift.ingest.table import Table
from streamdrift.stats.ties import has_ties
from streamdrift.stored import Stored
from streamdrift.windows import grid

UNIFORM = 2000  # events kept whatever their score; they give any share to about a percentage point
PER_BAND = 250  # and from each band of scores, since the top ones are thin and are where rare positives will be
POSITIVES = 500  # and of those known to be positive before their summary ends, which are what a fit is short of
_BAND_FLOORS = np.searchsorted(grid.LOGITS, [-5, -3, -1, 1])  # scores of 0.007, 0.05, 0.27 and 0.73
_BAND_OF_CELL = np.searchsorted(_BAND_FLOORS, np.arange(grid.CELLS) % grid.BINS, side="right").astype(np.uint8)
BANDS = len(_BAND_FLOORS) + 1
STRATA = 2 * BANDS  # a stratum is band * 2 + positive


class Sample(Stored, frozen=True, omit_defaults=True):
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
    more_segments: np.ndarray | None = None  # hashed, with a column for each further field of `fields.segment`
    outcome: np.ndarray | None = None  # as in `Batch`

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        """All their rows, one sample after another."""
        if len(samples) == 1:
            return samples[0]
        columns = {name: np.concatenate([getattr(s, name) for s in samples]) for name in _COLUMNS}
        columns |= {name: table for name in _TABLES if (table := _stacked(samples, name)) is not None}
        return cls(**columns, features=Table.join([sample.features for sample in samples]))

    def __len__(self) -> int:
        return len(self.hash)

    def take(self, rows: np.ndarray | slice) -> "Sample":
        places = np.arange(len(self))[rows]  # a slice would keep the whole of each column in memory
        columns = {name: getattr(self, name)[places] for name in _COLUMNS}
        columns |= {name: table[places] for name, table in self._tables.items()}
        return Sample(**columns, features=self.features.take(places))

    def trimmed(self) -> "Sample":
        """The rows that belong in the sample, in order."""
        if (self.hash[1:] > self.hash[:-1]).all() and chosen(self.stratum).all():
            return self
        order = self.hash.argsort(kind="stable")  # which is quick to merge what is sorted in parts
        if has_ties(self.hash[order]):  # events that differ in nothing that is hashed
            more = [column for table in self._tables.values() for column in table.T]
            order = np.lexsort(
                (
                    *more,
                    self.entity,
                    self.features.digest(),
                    self.segment,
                    self.label_time,
                    self.label,
                    self.cell,
                    self.hash,
                )
            )
        kept = self.take(order[chosen(self.stratum[order])])
        return kept if len(kept) == len(self) else kept.with_own_words()

    def with_own_words(self) -> "Sample":
        """As it is to be stored."""
        return replace(self, features=self.features.with_own_words())

    def lean(self) -> "Sample":
        """For keeping in memory. Many models have no entities, segments or inline labels."""
        label_time = lean(self.label_time, like=self.time)
        return replace(self, entity=lean(self.entity), segment=lean(self.segment), label_time=label_time)

    def uniform(self, most: int = UNIFORM) -> "Sample":
        most = min(most, UNIFORM)
        return self if len(self) <= most else self.take(slice(most))

    @property
    def _tables(self) -> dict[str, np.ndarray]:
        return {name: table for name in _TABLES if (table := getattr(self, name)) is not None}


_FEATURES = Sample.__struct_fields__.index("features")
_COLUMNS, _TABLES = Sample.__struct_fields__[:_FEATURES], Sample.__struct_fields__[_FEATURES + 1 :]


def _stacked(samples: Sequence[Sample], name: str) -> np.ndarray | None:
    """Samples that were taken under other settings may have fewer columns of a table, or none."""
    tables = [getattr(sample, name) for sample in samples]
    widest = max((table for table in tables if table is not None), key=lambda table: table.shape[1], default=None)
    if widest is None:
        return None
    tables = [np.empty((len(s), 0), widest.dtype) if t is None else t for s, t in zip(samples, tables, strict=True)]
    return np.asarray(stacked(tables))


def strata(cells: np.ndarray, positive: np.ndarray) -> np.ndarray:
    return (_BAND_OF_CELL[cells] * 2 + positive).astype(np.uint8)


def chosen(stratum: np.ndarray, positives: int = POSITIVES) -> np.ndarray:
    """Which rows to keep, given the strata of rows in order of hash."""
    keep = np.arange(len(stratum)) < UNIFORM
    if not keep.all():
        for band in range(BANDS):
            keep[np.flatnonzero(stratum >> 1 == band)[:PER_BAND]] = True
        keep[np.flatnonzero(stratum & 1)[:positives]] = True
    return keep
