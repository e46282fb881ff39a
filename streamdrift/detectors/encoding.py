"""Encodes events as the columns of `FeatureRanks`, by looking up where each value lies among the reference's."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array

from streamdrift.detectors.feature_ranks import NULL, OTHER_TYPE, Aspect, FeatureRanks
from streamdrift.ingest.table import Table
from streamdrift.stats.places import Places


class Sorted(NamedTuple):
    """Some events' features. Each array has a row for each feature, in which its values are in rising order."""

    values: np.ndarray
    places: np.ndarray
    event: np.ndarray  # that had each value

    def in_order(self, of_events: np.ndarray) -> np.ndarray:
        return of_events.take(self.event)


class Encoder:
    """A column depends only on its feature's place, so it is worked out once for each place and not for each event."""

    def __init__(self, ranks: FeatureRanks) -> None:
        features, self._names = ranks.features, ranks.names
        self.owner, self.aspect = ranks.layout()
        self.places = Places([np.concatenate([each.knots, each.familiar], dtype=float) for each in features])
        self._textual = np.array([each.textual for each in features], bool)
        self.has_value = np.isfinite(np.concatenate([[], *self.places.values]))  # by place: not NULL or OTHER_TYPE
        tables = [each.columns(values) for each, values in zip(features, self.places.values, strict=True)]
        self._bytes = [np.ascontiguousarray(np.nan_to_num(table.T, nan=0.5) * 255, np.uint8) for table in tables]
        self._columns = block_diag(
            [np.empty((0, 0)), *(csr_array(np.nan_to_num(table)) for table in tables)], "csr", float
        )
        self._always_defined = self.aspect < Aspect.RANK

    def sort(self, table: Table) -> Sorted:
        values = own_values(table, self._names, self._textual)
        event = values.argsort(axis=1)
        values = values.take(event + len(table) * np.arange(len(values))[:, None])
        return Sorted(values, self.places.find(values), event)

    def count(self, events: Sorted, weights: np.ndarray) -> np.ndarray:
        """The weight in each place. `weights` is from `events.in_order`."""
        return np.bincount(events.places.ravel(), weights.ravel(), len(self.places))

    def present(self, counts: np.ndarray) -> np.ndarray:
        """For each feature, the weight of the events that have a value of its kind."""
        return self.by_feature(counts * self.has_value)

    def by_feature(self, of_places: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_places, self.places.first)

    def sums(self, counts: np.ndarray, power: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the sum of this power of it, and the weight of the events for which it is defined."""
        defined = np.where(self._always_defined, self.by_feature(counts)[self.owner], self.present(counts)[self.owner])
        return (self._columns if power == 1 else self._columns.power(power)) @ counts, defined

    def as_bytes(self, events: Sorted) -> np.ndarray:
        """A row for each event, with every column from 0 to 255. One that is not defined is halfway."""
        count = events.places.shape[1]
        places = np.empty_like(events.places)
        places.ravel()[events.event + count * np.arange(len(places))[:, None]] = events.places
        places -= self.places.first[:, None]
        columns = [table.take(own, axis=0) for table, own in zip(self._bytes, places, strict=True)]
        return np.concatenate([np.empty((count, 0), np.uint8), *columns], axis=1)


def own_values(table: Table, names: Sequence[str], textual: np.ndarray) -> np.ndarray:
    """A row for each of these features, with its numbers or the codes of its texts, or else NULL or OTHER_TYPE."""
    numbers, texts = list(compress(names, ~textual)), list(compress(names, textual))
    by_kind = np.argsort(np.argsort(textual, kind="stable"))
    own = table.select(numbers, texts).T[by_kind]
    if (absent := np.isnan(own)).any():
        own[absent] = np.where(
            np.isnan(table.select(texts, numbers).T[by_kind - len(numbers)][absent]), NULL, OTHER_TYPE
        )
    return own
