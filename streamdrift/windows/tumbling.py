"""Places events in tumbling windows, and summarises the events of one."""

from typing import NamedTuple

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.columns import UNKNOWN, YES
from streamdrift.ingest.hashing import hash_events, hash_texts
from streamdrift.ingest.table import Table
from streamdrift.stats.ties import has_ties
from streamdrift.tasks import task_of
from streamdrift.times import NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.ids import NO_IDS, EventIds, IdSample
from streamdrift.windows.sample import STRATA, Sample, chosen, strata
from streamdrift.windows.summary import Slot, Summary, label_keys, segment_codes, segment_keys
from streamdrift.windows.tally import NO_COUNTS, Tally


def place(time: np.ndarray, settings: ModelSettings, counted: int) -> tuple[np.ndarray, np.ndarray]:
    """The window and the period of each event of a model, after `counted` earlier ones."""
    size, period = int(settings.window.size), settings.retraining.period
    window = (counted + np.arange(len(time))) // size if settings.window.counted else time // size * size
    return window, time // period * period if period else window


def known_from(label_time: np.ndarray, time: np.ndarray, settings: ModelSettings) -> np.ndarray:
    """When labels count as known. Verdicts fall at the ends of windows, so nothing finer than a window is kept."""
    size = 1 if settings.window.counted else int(settings.window.size)
    return np.where(label_time // size <= time // size, NO_TIME, label_time // size * size)


class Keys(NamedTuple):
    """What each of some events is counted and sampled by."""

    cell: np.ndarray
    known: np.ndarray  # by `known_from`
    stratum: np.ndarray
    hash: np.ndarray

    @classmethod
    def of(cls, batch: Batch, settings: ModelSettings, first_plan: int = NO_TIME) -> "Keys":
        """`first_plan` is a time before which no plan will be made, if that is known."""
        cell, known = grid.cells(batch.score, batch.flag), known_from(batch.label_time, batch.time, settings)
        # A label may shape the sample only if no plan can be made between its event and its arrival.
        period = settings.retraining.period or 1
        at_once = (known == NO_TIME) & (batch.label_time // period == batch.time // period)
        stratum = strata(cell, (batch.label == YES) & (at_once | (batch.label_time < first_plan)))
        return cls(cell, known, stratum, hash_events(batch.id, batch.time, batch.score))

    def take(self, rows: slice) -> "Keys":
        return Keys(*(column[rows] for column in self))


class Draft:
    """The events of one batch in one slot: counted, and waiting for the features of those that are sampled."""

    def __init__(
        self, slot: Slot, batch: Batch, rejected: int, settings: ModelSettings, keys: Keys | None = None
    ) -> None:
        self.slot, self._batch, self._rejected = slot, batch, rejected
        self._settings = settings
        self._outcome_width = task_of(settings).outcome_width  # a batch has that of its widest model
        self._cell, self._known, self._stratum, self._hash = keys or Keys.of(batch, settings)
        if len(nameless := np.flatnonzero(batch.id == 0)):  # their times and scores may tie by the thousand
            self._hash[nameless] ^= batch.features(nameless).digest()

    def entrants(self, hashes: np.ndarray, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that enter a sample which holds these hashes and strata, and what it then holds."""
        hashes, stratum = np.concatenate([hashes, self._hash]), np.concatenate([stratum, self._stratum])
        order = np.argsort(hashes)
        kept = order[chosen(stratum[order])]
        earlier = len(hashes) - len(self._hash)
        tied = has_ties(hashes[order])  # a tie is broken by the features, so both sides need theirs
        rows = np.flatnonzero(np.isin(self._hash, hashes[kept])) if tied else kept[kept >= earlier] - earlier
        return rows, hashes[kept], stratum[kept]

    def summary(self, rows: np.ndarray, features: Table, joins: bool = False) -> Summary:
        """`joins` says that labels have a source of their own, and must find their events by id."""
        batch, cell = self._batch, self._cell
        labelled = batch.label != UNKNOWN
        segments, segment_names = self._segments()
        sample = Sample(
            self._hash[rows],
            self._stratum[rows],
            batch.id[rows],
            batch.entity[rows],
            batch.time[rows],
            cell[rows].astype(np.int16),
            batch.label[rows],
            batch.label_time[rows],
            segments[0][rows] if segments else np.zeros(len(rows), np.uint64),
            features,
            np.column_stack(segments[1:])[rows] if segments[1:] else None,
            batch.outcome[rows, : self._outcome_width] if self._outcome_width else None,
        )
        positive, by_id = batch.label == YES, IdSample.of(batch.id, cell, NO_IDS.known)
        keys = label_keys(self._known[positive], np.array(YES), cell[positive])
        return Summary(
            self.slot,
            int(batch.time.min()),
            int(batch.time.max()),
            self._rejected,
            Tally.of(cell),
            Tally.of(label_keys(self._known[labelled], batch.label[labelled], cell[labelled])),
            Tally.join([Tally.of(segment_keys(segment_codes(each), cell)[each > 0]) for each in segments]),
            segment_names,
            np.bincount(self._stratum, minlength=STRATA),
            sample.trimmed(),
            id_texts=self._id_texts(rows, by_id),
            money=_sums(cell, batch.amount),
            label_money=_sums(keys, batch.amount[positive]),
            by_id=by_id,
            positives_by_id=IdSample.of(batch.id[positive], cell[positive], self._known[positive]),
            ids=EventIds.of(batch, cell, batch.amount, batch.id != 0) if joins else None,
        )

    def _segments(self) -> tuple[list[np.ndarray], dict[int, str]]:
        """The hashed segments by each field, up to the last that any event has, and their names by code."""
        hashes, names, by_field = [], dict[int, str](), self._batch.segments
        if not any(any(each.names) for each in by_field):
            return [], {}
        for each in by_field:
            present = np.bincount(each.codes).nonzero()[0]
            spelled = [each.names[code] for code in present.tolist()]
            own = np.zeros(len(each.names), np.uint64)
            if any(spelled):
                own[present] = hash_texts(spelled)
                names |= dict(zip(segment_codes(own[present]).tolist(), spelled, strict=True))
            hashes.append(own[each.codes])
        while hashes and not hashes[-1].any():  # the batch has fields for other models too
            hashes.pop()
        return hashes, {code: name for code, name in names.items() if name}

    def _id_texts(self, rows: np.ndarray, by_id: IdSample) -> dict[int, str]:
        if not self._settings.alerts.examples:
            return {}
        rows = np.union1d(rows[self._batch.id[rows] != 0], np.flatnonzero(np.isin(self._batch.id, by_id.id)))
        return dict(sorted(zip(self._batch.id[rows].tolist(), self._batch.id_texts(rows), strict=True)))


def _sums(keys: np.ndarray, amounts: np.ndarray) -> Tally:
    return Tally.of(keys[amounts > 0], amounts[amounts > 0]) if amounts.any() else NO_COUNTS
