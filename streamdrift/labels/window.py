"""One version's window and its labels, as they stand at some time."""

from collections.abc import Sequence
from copy import copy
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.bands import FLAGGED, PASSED, Bands
from streamdrift.labels.counts import BandCounts, DependentRows, EntityCounts, by_entity, without_copies
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.joining.index import EventIndex, RowLabels, short_ids
from streamdrift.times import FOREVER, NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.ids import amounts_of
from streamdrift.windows.summary import label_parts

FILE_PREFIX = "file/"
_NO_ROWS = np.empty(0, np.int64)
_serials = count(1)


class Arrivals(NamedTuple):
    """When a window's labels became known. Each row is some labels of one class and flag."""

    time: np.ndarray
    label: np.ndarray
    flag: np.ndarray
    labels: np.ndarray  # how many


class CellCounts(NamedTuple):
    """Cells of the grid, which may recur, and a count for each. A correction may make one negative."""

    cells: np.ndarray
    counts: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["CellCounts"]) -> "CellCounts":
        if len(parts) < 2:
            return parts[0] if parts else cls(_NO_ROWS, _NO_ROWS)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class WindowMoney(NamedTuple):
    """In hundredths."""

    passed: np.ndarray  # by band
    missed: float
    blocked: float


class Counted(NamedTuple):
    """All that is counted of a window. It holds for these bands until the next inline label is due."""

    bands: Bands
    since: int
    until: int
    counts: BandCounts
    positives: CellCounts  # copies too
    entities: EntityCounts | None
    money: WindowMoney | None
    positive_ids: np.ndarray  # of the positives whose ids are kept, as `short_ids` gives them
    positive_cells: np.ndarray


class LabelledWindow:
    """A window's events, with the labels that came inline and those joined from the labels topic. It never changes."""

    def __init__(self, events: WindowEvents, joined: JoinedLabels, from_file: bool = False) -> None:
        """A window `from_file` is mature, and all its labels are known, whatever its times."""
        self.events, self.joined, self.from_file = events, joined, from_file
        self.span, self.version, self.total = events.span, events.version, events.scores.total
        self.indexed = events.index.events
        self.serial = next(_serials)  # tells it from every other object of its class, so that a change is seen cheaply
        self._inline_times = known = np.unique(label_parts(events.inline.keys)[0])
        self.labelled_at_once = events.inline.total == self.total and known.tolist() == [NO_TIME]
        self._counted: Counted | None = None
        self._arrivals: tuple[Counted, Arrivals] | None = None
        start = f"{events.span.start}+{events.sequence}" if events.sequence else events.span.start
        self.key = f"{FILE_PREFIX if from_file else ''}{start}/{events.version}"

    def with_labels(self, joined: JoinedLabels) -> "LabelledWindow":
        window = copy(self)
        window.joined, window.serial, window._counted = joined, next(_serials), None
        return window

    def extended(self, later: WindowEvents) -> "LabelledWindow":
        """This window and the next, as one."""
        index, order = EventIndex.join([self.events.index, later.index])
        labels = np.r_[self.joined.indexed.unpacked(len(self.events.index)), np.full(len(later.index), UNKNOWN)]
        joined = replace(self.joined, indexed=RowLabels.of(labels[order]))
        return LabelledWindow(self.events.extended(later, index), joined)

    def thinned(self, rows: int) -> "LabelledWindow":
        """With only the first rows of its index."""
        index = self.events.index
        return LabelledWindow(replace(self.events, index=index.head(rows)), self.joined.for_head(index, rows))

    def summed(self) -> "LabelledWindow":
        """With the same counts, and an index in which a label can find only its positives and its flagged events."""
        index = self.events.index
        notable = (self._row_labels() == YES) | (index.cells() // grid.BINS == YES)
        index, labels = index.summed(self.joined.indexed.unpacked(len(index)), notable)
        return LabelledWindow(replace(self.events, index=index), replace(self.joined, indexed=RowLabels.of(labels)))

    def next_inline_label(self, since: int) -> int:
        """When the first is due from this time on, or FOREVER. None is before the window's last instant."""
        return max(self.span.end - 1, self._next_known(since if since >= self.span.end else NO_TIME))

    @property
    def may_count_repeats(self) -> bool:
        """Labels outside the index are mostly kept without their ids, so their number alone does not show that every
        event has one. It does once the index has all of its own."""
        return bool(len(self.joined.others)) and bool((self._row_labels() == UNKNOWN).any())

    def counted(self, bands: Bands, now: int) -> Counted:
        counted, now = self._counted, FOREVER if self.from_file else now
        if not counted or bands is not counted.bands or not counted.since <= now <= counted.until:
            counted = self._counted = self._count(bands, now)
        return counted

    def arrivals(self, bands: Bands, now: int) -> Arrivals:
        """Of its positives and its flagged negatives."""
        counted = self.counted(bands, now)
        if not self._arrivals or self._arrivals[0] is not counted:
            inline, joined = self.events.inline, self.joined.arrivals
            known, label, cell = label_parts(np.concatenate([inline.keys, joined.keys]))
            flag, _ = bands.locate(cell)
            due = ((label == YES) | (flag == FLAGGED)) & ((known < now) | self.from_file)
            time, counts = np.maximum(known[due], self.span.start), np.concatenate([inline.counts, joined.counts])
            self._arrivals = counted, Arrivals(time, label[due], flag[due], counts[due])
        return self._arrivals[1]

    def eligible(self) -> CellCounts:
        """Its events that labels can be joined to."""
        scores, index = self.events.scores, self.events.index
        return (
            CellCounts(index.cells(), index.weights())
            if self.joined.index_only
            else CellCounts(scores.keys, scores.counts)
        )

    def labelled(self, outcome: int, now: int) -> CellCounts:
        """Its events that have this label, copies too."""
        joined, index, inline = self.joined, self.events.index, self.events.inline
        rows, sign = self._changed_rows(outcome)
        parts = [CellCounts(index.cells(rows), index.weights(rows) * sign)] if len(rows) else []
        if not joined.index_only and len(inline):
            known, label, cell = label_parts(inline.keys)
            due = (label == outcome) & (known < now)
            parts.append(CellCounts(cell[due], inline.counts[due]))
        if not joined.index_only and (len(joined.others) or len(joined.positive_cells)):
            parts.append(self._outside_index(outcome))
        return CellCounts.join(parts)

    def _next_known(self, since: int) -> int:
        at = self._inline_times.searchsorted(since)
        return int(self._inline_times[at]) if at < len(self._inline_times) else FOREVER

    def _changed_rows(self, outcome: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the index that add one to the inline labels of this class, or take one away."""
        index, joined = self.events.index, self.joined
        if not joined.indexed and not (joined.index_only and index.inline):
            return _NO_ROWS, _NO_ROWS
        change = (self._row_labels() == outcome).view(np.int8)
        if index.inline and not joined.index_only:
            change = change - (index.inline.unpacked(len(index)) == outcome)
        rows = np.flatnonzero(change)
        return rows, change[rows]

    def _outside_index(self, outcome: int) -> CellCounts:
        joined = self.joined
        label, cell = np.divmod(joined.others.keys, grid.CELLS)
        by_id = joined.positive_cells if outcome == YES else _NO_ROWS
        counts = np.concatenate([joined.others.counts[label == outcome], np.ones(len(by_id), np.int64)])
        return CellCounts(np.concatenate([cell[label == outcome], by_id]), counts)

    def _row_labels(self) -> np.ndarray:
        """For each row of the index, its label from the topic or else its inline one."""
        index = self.events.index
        labels = self.joined.indexed.unpacked(len(index))
        return np.where(labels == UNKNOWN, index.inline.unpacked(len(index)), labels) if index.inline else labels

    def _count(self, bands: Bands, now: int) -> Counted:
        scores = self.events.scores
        events = bands.count(scores.keys, scores.counts).astype(float)
        eligible = bands.count(*self.eligible()).astype(float) if self.joined.index_only else events
        positives = self.labelled(YES, now)
        with_copies = np.minimum(np.maximum(bands.count(*positives), 0), eligible)
        negatives = np.minimum(np.maximum(bands.count(*self.labelled(NO, now)), 0), eligible - with_copies)
        counts, entities, money = BandCounts(events, eligible, negatives, with_copies), None, None
        if rows := self._dependent_rows(bands, now):
            counts = without_copies(counts, rows, bands)
            entities = by_entity(counts, rows, bands)
        if len(self.events.money):
            once = counts.positives[PASSED].sum() / max(1, with_copies[PASSED].sum())
            passed, blocked = bands.count(self.events.money.keys, self.events.money.counts)
            missed = self._missed_money(bands, passed / np.maximum(events[PASSED], 1), now)
            money = WindowMoney(passed, once * missed, float(blocked.sum()))
        return Counted(
            bands, now, self._next_known(now), counts, positives, entities, money, *self._positives_by_id(now)
        )

    def _missed_money(self, bands: Bands, mean_amount: np.ndarray, now: int) -> float:
        """A positive whose own amount is not known counts with the mean amount of its band."""
        index, inline = self.events.index, self.events.inline_money
        rows, sign = self._changed_rows(YES)
        amounts = amounts_of(index.amount[rows]) if len(index.amount) else 0
        missed = bands.count(index.cells(rows), amounts * index.weights(rows) * sign)[PASSED].sum()
        if self.joined.index_only:
            return float(missed * self.total / max(1, self.indexed))
        known, _, cell = label_parts(inline.keys)
        missed += bands.count(cell, inline.counts * (known < now))[PASSED].sum()
        return max(0.0, float(missed + bands.count(*self._outside_index(YES))[PASSED] @ mean_amount))

    def _positives_by_id(self, now: int) -> tuple[np.ndarray, np.ndarray]:
        index, inline = self.events.index, self.events.inline_positives
        if not len(index):
            return short_ids(inline.id[inline.known < now]), inline.cell[inline.known < now]
        rows = np.flatnonzero(self._row_labels() == YES) if self.joined.indexed or index.inline else _NO_ROWS
        return index.ids(rows), index.cells(rows).astype(np.int16)

    def _dependent_rows(self, bands: Bands, now: int) -> DependentRows | None:
        """From the index where there is one, and otherwise from the window's sample."""
        index, sample = self.events.index, self.events.entities
        if len(index.share):
            labels = self._row_labels()
            flagged = bands.locate(index.cells())[0] == FLAGGED
            rows = np.flatnonzero((index.share < 1) | flagged | (labels == YES))
            entity = index.entity[rows] if len(index.entity) else np.zeros(len(rows), np.uint16)
            events = index.weights(rows) * self.total / self.indexed
            eligible = index.weights(rows) if self.joined.index_only else events
            share = index.share[rows].astype(float)
            return DependentRows(entity, share, index.cells(rows), labels[rows], events, eligible)
        if not sample:
            return None
        label, weight = np.where(sample.label_time < now, sample.label, UNKNOWN), sample.weight.astype(float)
        return DependentRows(sample.entity, sample.shares(), sample.cell, label, weight, weight)
