"""Encodes events as the columns of `FeatureRanks`, by looking up where each value lies among the reference's."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array

from streamdrift.config import limits
from streamdrift.detectors.feature_ranks import NULL, OTHER_TYPE, Aspect, FeatureRanks
from streamdrift.ingest.columns import slices
from streamdrift.ingest.table import Table
from streamdrift.stats.places import Places
from streamdrift.stats.ranks import sort_rows
from streamdrift.stats.ties import tie_bounds


class Distinct(NamedTuple):
    """The distinct values of some events' features: one feature after another, and each in rising order."""

    values: np.ndarray
    places: np.ndarray
    first: np.ndarray  # where each feature begins
    which: np.ndarray  # a row for each feature, with the position of each event's value
    counts: np.ndarray  # of the events that have each value

    def weigh(self, of_events: np.ndarray) -> np.ndarray:
        """For each value, the sum over the events that have it."""
        if (of_events == 1).all():
            return self.counts.astype(float)
        return np.bincount(self.which.ravel(), np.concatenate([[], *[of_events] * len(self.first)]), len(self.values))


class Encoder:
    """A column depends only on its feature's place, so it is worked out once for each place and not for each event."""

    def __init__(self, ranks: FeatureRanks) -> None:
        features, self._names = ranks.features, ranks.names
        self.owner, self.aspect = ranks.layout()
        self.places = Places([np.concatenate([each.knots, each.familiar], dtype=float) for each in features])
        self._textual = [each.textual for each in features]
        # Many places are encoded alike, such as those of thousands of merchants, and share a pattern of columns.
        patterns = [_patterns(each.columns(values)) for each, values in zip(features, self.places.values, strict=True)]
        tables, sizes = [table for table, _ in patterns], np.array([table.shape[1] for table, _ in patterns], int)
        self._first = sizes.cumsum() - sizes
        self._pattern = np.concatenate([np.empty(0, int), *(own for _, own in patterns)])
        self._pattern += self._first[self.places.variable]
        self._bytes = [(np.where(np.isnan(table), 0.5, table) * 255).astype(np.uint8, order="C") for table in tables]
        self._columns = block_diag([csr_array((0, 0)), *(np.fmax(table, 0) for table in tables)], "csr", np.float32)
        self._columns.eliminate_zeros()
        self._always_defined = self.aspect < Aspect.RANK

    def distinct(self, table: Table) -> Distinct:
        own = own_values(table, self._names, self._textual)
        starts = len(table) * np.arange(len(own))
        ordered, order = (each.ravel() for each in sort_rows(own))
        bounds, which = tie_bounds(ordered, starts), np.empty(own.size, np.intp)
        values, counts, first = ordered.take(bounds[:-1]), bounds[1:] - bounds[:-1], bounds.searchsorted(starts)
        which[order] = np.arange(len(counts)).repeat(counts)
        return Distinct(values, self.places.find(values, first), first, which.reshape(own.shape), counts)

    def sums(self, events: Distinct, weights: np.ndarray, power: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the sum of this power of it, and the weight of the events for which it is defined.

        `weights` is from `events.weigh`.
        """
        whole, present = np.add.reduceat([weights, weights * np.isfinite(events.values)], events.first, axis=1)
        defined = np.where(self._always_defined, whole[self.owner], present[self.owner])
        columns = self._columns if power == 1 else self._columns.power(power, float)
        return columns @ np.bincount(self._pattern.take(events.places), weights, columns.shape[1]), defined

    def as_bytes(self, events: Distinct, wanted: np.ndarray) -> np.ndarray:
        """A row for each event that the mask picks, with every column from 0 to 255. One not defined is halfway."""
        which = events.which if wanted.all() else events.which.compress(wanted, axis=1)
        patterns = self._pattern.take(events.places).take(which) - self._first[:, None]
        columns = np.empty((len(self.owner), patterns.shape[1]), np.uint8)
        for table, own, rows in zip(self._bytes, patterns, slices(map(len, self._bytes)), strict=True):
            table.take(own, axis=1, out=columns[rows], mode="wrap")  # the default mode would write to a copy first
        return columns.T  # all who read it go by column


def _patterns(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its distinct columns, and where each column is among those."""
    columns = np.ascontiguousarray(table.T).view(np.dtype((np.void, table.itemsize * len(table)))).ravel()
    _, first, which = np.unique(columns, return_index=True, return_inverse=True)
    return table[:, first], which


def own_values(table: Table, names: Sequence[str], textual: Sequence[bool]) -> np.ndarray:
    """A row for each of these features, with its numbers or the codes of its texts, or else NULL or OTHER_TYPE."""
    numbers, texts, by_kind = _by_kind(tuple(names), tuple(textual))
    own = table.select(numbers, texts).T[by_kind]
    if (absent := np.isnan(own)).any():
        of_other_kind = table.select(texts, numbers).T[by_kind - len(numbers)]
        own[absent] = np.where(np.isnan(of_other_kind[absent]), NULL, OTHER_TYPE)
    return own


@lru_cache(limits.MODELS)
def _by_kind(names: tuple[str, ...], textual: tuple[bool, ...]) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """The numbers, the texts, and where each name is among the two."""
    numbers = tuple(name for name, is_text in zip(names, textual, strict=True) if not is_text)
    return numbers, tuple(compress(names, textual)), np.argsort(np.argsort(textual, kind="stable"))
