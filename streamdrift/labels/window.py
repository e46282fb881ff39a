"""One version's window and its labels, as they stand at some time."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.bands import FLAGGED, Bands
from streamdrift.labels.counts import BandCounts, EntityCounts, SampledRows, by_entity, without_copies
from streamdrift.labels.entities import NOT_JOINABLE, EntitySample
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.times import NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.summary import label_parts

FOREVER = -NO_TIME
FILE_PREFIX = "file/"


class Arrivals(NamedTuple):
    """When a window's labels became known. Each row is some labels of one class and flag."""

    time: np.ndarray
    label: np.ndarray
    flag: np.ndarray
    labels: np.ndarray  # how many


class _Counted(NamedTuple):
    """Counts that hold for these bands until the next inline label is due."""

    bands: Bands
    until: int
    counts: BandCounts
    entities: EntityCounts | None


class LabelledWindow:
    """A window's events, with the labels that came inline and those joined from the labels topic."""

    def __init__(self, events: WindowEvents, joined: JoinedLabels, from_file: bool = False) -> None:
        """A window `from_file` is mature, and all its labels are known, whatever its times."""
        self.events, self.joined, self.from_file = events, joined, from_file
        self.span, self.version = events.span, events.version
        known = np.unique(label_parts(events.inline.keys)[0])
        self._inline_times: list[int] = np.maximum(known, events.span.end - 1).tolist()
        self.labelled_at_once = events.inline.total == events.scores.total and known.tolist() == [NO_TIME]
        self._counted: _Counted | None = None
        start = f"{events.span.start}+{events.sequence}" if events.sequence else events.span.start
        self.key = f"{FILE_PREFIX if from_file else ''}{start}/{events.version}"

    def update(self, joined: JoinedLabels) -> None:
        self.joined, self._counted = joined, None

    def has_inline_label(self, since: int, now: int) -> bool:
        """Whether an inline label became known from `since` until `now`."""
        return bisect_left(self._inline_times, since) < bisect_left(self._inline_times, now)

    @property
    def may_count_repeats(self) -> bool:
        """Labels outside the sample are mostly kept without their ids, so their number alone does not show that every
        event has one. It does once the sample has all of its own."""
        return bool(len(self.joined.others)) and bool((self.joined.sample_labels == UNKNOWN).any())

    def counts(self, bands: Bands, now: int) -> tuple[BandCounts, EntityCounts | None]:
        """By event and, if its events have entities, by entity."""
        if not self._counted or bands is not self._counted.bands or now > self._counted.until:
            self._counted = self._count(bands, FOREVER if self.from_file else now)
        return self._counted.counts, self._counted.entities

    def arrivals(self, bands: Bands, now: int) -> Arrivals:
        """Of its positives and its flagged negatives."""
        inline, joined = self.events.inline, self.joined.arrivals
        known, label, cell = label_parts(np.concatenate([inline.keys, joined.keys]))
        flag, _ = bands.locate(cell)
        due = ((label == YES) | (flag == FLAGGED)) & ((known < now) | self.from_file)
        counts = np.concatenate([inline.counts, joined.counts])
        return Arrivals(np.maximum(known[due], self.span.start), label[due], flag[due], counts[due])

    def _count(self, bands: Bands, now: int) -> _Counted:
        events = bands.count(self.events.scores.keys, self.events.scores.counts).astype(float)
        eligible = bands.count(self.events.cells).astype(float) if self.joined.sample_only else events
        positives = np.clip(self._labelled(YES, bands, now), 0, eligible)
        negatives = np.clip(self._labelled(NO, bands, now), 0, eligible - positives)
        counts, entities = BandCounts(events, eligible, negatives, positives), None
        if self.events.entities:
            rows = self._rows(self.events.entities, now)
            counts = without_copies(counts, rows, bands)
            entities = by_entity(counts, rows, bands)
        known, _, _ = label_parts(self.events.inline.keys)
        return _Counted(bands, int(known[known >= now].min(initial=FOREVER)), counts, entities)

    def _labelled(self, outcome: int, bands: Bands, now: int) -> np.ndarray:
        events, joined = self.events, self.joined
        in_sample = bands.count(events.cells[joined.sample_labels == outcome])
        if joined.sample_only:
            return in_sample
        known, label, cell = label_parts(events.inline.keys)
        counts = bands.count(cell, events.inline.counts * ((label == outcome) & (known < now)))
        counts = counts + in_sample - bands.count(events.cells[events.sample_labels == outcome])
        label, cell = np.divmod(joined.others.keys, grid.CELLS)
        counts = counts + bands.count(cell, joined.others.counts * (label == outcome))
        if outcome == YES:
            counts = counts + bands.count(joined.positive_cells)
        return counts

    def _rows(self, sample: EntitySample, now: int) -> SampledRows:
        joinable = sample.position != NOT_JOINABLE
        label = np.full(len(joinable), UNKNOWN)
        label[joinable] = self.joined.sample_labels[sample.position[joinable]]
        weight = sample.weight.astype(float)
        if self.joined.sample_only:
            return SampledRows(sample.entity, sample.superseded, sample.cell, label, weight, joinable.astype(float))
        label = np.where((label == UNKNOWN) & (sample.label_time < now), sample.label, label)
        return SampledRows(sample.entity, sample.superseded, sample.cell, label, weight, weight)
