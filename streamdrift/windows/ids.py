"""What a summary keeps of its events' ids: all for labels to find, and a sample to pair versions by."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.batch import Batch
from streamdrift.ingest.hashing import mix
from streamdrift.stats.ties import has_ties
from streamdrift.stored import Stored
from streamdrift.times import SECOND
from streamdrift.windows.sample import Sample

NO_CEILING = 2**64 - 1
PAIRED = 2000  # events in a sample by id; they give a rank correlation to within 0.05
_AMOUNT_STEP = 0.001  # of the logarithm, so that any amount fits in 16 bits


class EventIds(Stored, frozen=True):
    """A row for each event that has an id, in no order. It is the one part of a summary that grows with traffic."""

    id: np.ndarray  # hashed
    time: np.ndarray  # 16 bits of its hash, which tell a copy of an event from another scoring of its id
    cell: np.ndarray
    amount: np.ndarray  # by `amount_codes`
    entity: np.ndarray  # 32 bits of its hash; zero for none
    label: np.ndarray  # inline
    label_delay: np.ndarray  # in seconds, to tell which copy has the last label
    ceiling: int = NO_CEILING  # the events whose hashed id is this or more have been left out

    @classmethod
    def of(cls, events: Batch | Sample, cell: np.ndarray, hundredths: np.ndarray, wanted: np.ndarray) -> "EventIds":
        ids = cls(
            id=events.id.copy(),  # as the events may be a slice of many more
            time=mix(events.time).astype(np.uint16),
            cell=cell.astype(np.int16),
            amount=amount_codes(hundredths),
            entity=events.entity.astype(np.uint32),
            label=events.label.copy(),
            label_delay=np.clip((events.label_time - events.time) // SECOND, 0, 2**32 - 1).astype(np.uint32),
        )
        return ids if wanted.all() else ids.take(wanted)

    @classmethod
    def join(cls, parts: Sequence["EventIds"]) -> "EventIds":
        if len(parts) == 1:
            return parts[0]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        joined = replace(parts[0], ceiling=NO_CEILING, **columns)
        return joined.below(min(part.ceiling for part in parts))

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: np.ndarray | slice) -> "EventIds":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def below(self, ceiling: int) -> "EventIds":
        return self if ceiling >= self.ceiling else replace(self.take(self.id < ceiling), ceiling=ceiling)

    def smallest(self, most: int) -> "EventIds":
        """At most so many rows. They are the same however the events were split up before."""
        return self if len(self) <= most else self.below(int(np.partition(self.id, most)[most]))


_COLUMNS = [name for name in EventIds.__struct_fields__ if name != "ceiling"]


class IdSample(Stored, frozen=True):
    """The events with the smallest hashed ids, in that order. Two versions that score the same events keep the same."""

    id: np.ndarray
    cell: np.ndarray
    known: np.ndarray  # in a sample of positives, when each became known; empty in any other

    @classmethod
    def of(cls, ids: np.ndarray, cell: np.ndarray, known: np.ndarray) -> "IdSample":
        """Of the events that share an id, it keeps the one in the highest cell."""
        if not len(rows := np.flatnonzero(ids)):
            return NO_IDS
        if len(rows) > 2 * PAIRED:  # most need no sorting
            ceiling = np.partition(ids[rows], 2 * PAIRED)[2 * PAIRED]
            few = np.flatnonzero((ids <= ceiling) & (ids > 0))
            rows = few if np.count_nonzero(np.diff(np.sort(ids[few]))) >= PAIRED else rows
        rows = rows[np.argsort(ids[rows])]
        if has_ties(ids[rows]):
            ties = [known[rows]] if len(known) else []
            rows = rows[np.lexsort((*ties, -cell[rows], ids[rows]))]
            rows = rows[np.r_[True, np.diff(ids[rows]) != 0]]
        rows = rows[:PAIRED]
        return cls(ids[rows], cell[rows].astype(np.int16), known[rows] if len(known) else known)

    @classmethod
    def join(cls, parts: Sequence["IdSample"]) -> "IdSample":
        if len(parts := [each for each in parts if len(each)] or [NO_IDS]) == 1:
            return parts[0]
        return cls.of(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__struct_fields__))

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: slice) -> "IdSample":
        return IdSample(self.id[rows], self.cell[rows], self.known[rows])


NO_IDS = IdSample(np.empty(0, np.uint64), np.empty(0, np.int16), np.empty(0, np.int64))


def amount_codes(hundredths: np.ndarray) -> np.ndarray:
    """Amounts in 16 bits, to within a twentieth of a percent."""
    return np.rint(np.log1p(hundredths) / _AMOUNT_STEP).astype(np.uint16)


def amounts_of(codes: np.ndarray) -> np.ndarray:
    """In hundredths."""
    return np.expm1(codes * _AMOUNT_STEP)
