"""The index by which a label finds its event. It has no features, and takes 8 to 14.5 bytes an event."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.entities import group_sizes
from streamdrift.stored import Stored
from streamdrift.windows.ids import EventIds, amount_codes, amounts_of

# A key holds the cell in its low 13 bits, and 51 bits of the hashed id. Among 50 million events, one label in 45
# million then finds one that is not its own.
CELLS = 2**13
_CELL = np.uint64(CELLS - 1)
_ENTITIES = 2**16 - 1  # an entity serves only to find the worst among the errors, where a few collisions are harmless
_SINGLED_OUT = 5000  # rows of a summed index that stay as they are


class RowLabels(Stored, frozen=True):
    """A label for each row of an index, as two bitmaps. One that would be all zeros is empty."""

    negative: np.ndarray = np.empty(0, np.uint8)
    positive: np.ndarray = np.empty(0, np.uint8)

    @classmethod
    def of(cls, labels: np.ndarray) -> "RowLabels":
        masks = labels == NO, labels == YES
        return cls(*(np.packbits(mask if mask.any() else mask[:0]) for mask in masks))

    def __bool__(self) -> bool:
        return bool(len(self.negative) or len(self.positive))

    def unpacked(self, rows: int) -> np.ndarray:
        labels = np.full(rows, UNKNOWN, np.int8)
        for label, bitmap in ((NO, self.negative), (YES, self.positive)):
            if len(bitmap):
                labels[np.unpackbits(bitmap, count=rows).view(bool)] = label
        return labels


class EventIndex(Stored, frozen=True):
    """A window's events in order of hashed id. A column that would say nothing is empty."""

    keys: np.ndarray
    inline: RowLabels = RowLabels()
    amount: np.ndarray = np.empty(0, np.uint16)  # by `amount_codes`
    entity: np.ndarray = np.empty(0, np.uint16)  # zero for none
    share: np.ndarray = np.empty(0, np.float16)  # one over the events of its entity; zero for a copy of an event
    weight: np.ndarray = np.empty(0, np.float32)  # the events that a row stands for, once the index is summed

    @classmethod
    def of(cls, events: EventIds) -> "EventIndex":
        events = events.take(_in_order(events))
        copy = np.r_[(events.id[:-1] == events.id[1:]) & (events.time[:-1] == events.time[1:]), False][: len(events)]
        share = np.zeros(len(events))
        share[~copy] = 1 / group_sizes(events.entity[~copy])
        keys = keys_of(events.id, events.cell)
        order = np.argsort(keys, kind="stable")
        entity = np.where(events.entity == 0, 0, events.entity % _ENTITIES + 1)
        return cls._tidy(keys[order], events.label[order], events.amount[order], entity[order], share[order])

    @classmethod
    def join(cls, parts: Sequence["EventIndex"]) -> tuple["EventIndex", np.ndarray]:
        """Also gives the order in which it has the rows of its parts."""
        columns = [np.concatenate(each) for each in zip(*(part._columns() for part in parts), strict=True)]
        order = np.argsort(columns[0], kind="stable")
        return cls._tidy(*(column[order] for column in columns)), order

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def is_summed(self) -> bool:
        return bool(len(self.weight))

    @property
    def events(self) -> int:
        return round(self.weight.sum(dtype=float)) if self.is_summed else len(self)

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """As `short_ids` gives them; zero for a row that stands for several events."""
        return short_ids(self.keys[rows])

    def cells(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return (self.keys[rows] & _CELL).astype(np.int64)

    def weights(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.weight[rows].astype(float) if self.is_summed else np.ones(len(self.keys[rows]))

    def find(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have one of these hashed ids, and the position of each one's id."""
        if not len(self):
            return np.empty(0, int), np.empty(0, int)
        first = self.keys.searchsorted(wanted := short_ids(ids))
        found = np.flatnonzero(short_ids(self.keys.take(first, mode="clip")) == wanted)
        if not len(found):
            return found, found
        counts = self.keys.searchsorted(wanted[found] | _CELL, side="right") - first[found]
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(first[found], counts) + within, np.repeat(found, counts)

    def head(self, rows: int) -> "EventIndex":
        """Its first rows, which are a simple random sample of the ids."""
        return self._tidy(*(column[:rows].copy() for column in self._columns()))

    def summed(self, labels: np.ndarray, notable: np.ndarray) -> tuple["EventIndex", np.ndarray]:
        """A small index that gives the same counts, and its rows' labels. Only `notable` rows can still be found."""
        keys, inline, amount, entity, share = self._columns()
        singled_out = notable & (np.cumsum(notable) <= _SINGLED_OUT)
        single, rest = np.flatnonzero(singled_out), np.flatnonzero(~singled_out)
        # Rows are summed that agree in all that is counted. A group has no id, and its key sorts before the others.
        kind = ((self.cells(rest) * 3 + labels[rest]) * 3 + inline[rest]) * 2 + (share[rest] == 0)
        _, first, group, sizes = np.unique(kind, return_index=True, return_inverse=True, return_counts=True)
        rows = np.r_[rest[first], single]
        index = self._tidy(
            keys=np.r_[keys[rest[first]] & _CELL, keys[single]],
            inline=inline[rows],
            amount=np.r_[amount_codes(np.bincount(group, amounts_of(amount[rest])) / sizes), amount[single]],
            entity=np.r_[np.zeros(len(first), int), entity[single]],
            share=np.r_[np.bincount(group, share[rest]) / sizes, share[single]],
        )
        return replace(index, weight=np.r_[sizes, np.ones(len(single))].astype(np.float32)), labels[rows]

    def _columns(self) -> tuple[np.ndarray, ...]:
        """The arguments of `_tidy`, each with a value for every row."""
        defaults = (self.amount, 0), (self.entity, 0), (self.share, 1)
        filled = (column if len(column) else np.full(len(self), usual, column.dtype) for column, usual in defaults)
        return self.keys, self.inline.unpacked(len(self)), *filled

    @classmethod
    def _tidy(
        cls, keys: np.ndarray, inline: np.ndarray, amount: np.ndarray, entity: np.ndarray, share: np.ndarray
    ) -> "EventIndex":
        return cls(
            keys,
            RowLabels.of(inline),
            (amount if amount.any() else amount[:0]).astype(np.uint16),
            (entity if entity.any() else entity[:0]).astype(np.uint16),
            (share if entity.any() or (share != 1).any() else share[:0]).astype(np.float16),
        )


NO_INDEX = EventIndex(np.empty(0, np.uint64))


def short_ids(ids: np.ndarray) -> np.ndarray:
    """Hashed ids with only the bits that an index keeps."""
    return ids & ~_CELL


def keys_of(ids: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return short_ids(ids) | cells.astype(np.uint64)


def _in_order(events: EventIds) -> np.ndarray:
    """One order for any order of arrival, in which the copy of an event that has the last label comes last."""
    order = np.argsort(events.id)
    if (np.diff(events.id[order]) != 0).all():
        return order
    labelled, positive = events.label != UNKNOWN, events.label == YES
    return np.lexsort(
        (events.entity, events.amount, events.cell, positive, events.label_delay, labelled, events.time, events.id)
    )
