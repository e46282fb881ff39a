"""A window's counts of scores, without its labels: what the tests for drift need of it."""

from collections.abc import Sequence

import numpy as np

from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary, segment_codes, segment_keys
from streamdrift.windows.tally import Tally

_SCALED_FROM = 4  # sampled rows of one entity; fewer say too little about its events that were not sampled


class Repeats(Stored, frozen=True):
    """What to take off a window's counts for each entity to count once. It has an entry for each sampled repeat."""

    cell: np.ndarray
    segment_key: np.ndarray  # for one field of `fields.segment` after another
    events: np.ndarray
    largest: int  # the events of the busiest entity

    @classmethod
    def of(cls, summary: Summary) -> "Repeats | None":
        """Exact where the sample holds every event. In a larger window it is an estimate, good for large bursts."""
        sample = summary.sample
        if not sample.entity.any():
            return None
        _, entity, rows = np.unique(sample.entity, return_inverse=True, return_counts=True)
        stands_for = np.where(rows[entity] >= _SCALED_FROM, summary.weights(), 1)
        of_entity = np.where(sample.entity == 0, 1, np.bincount(entity, stands_for)[entity])
        repeated = of_entity > 1
        by_field = [sample.segment, *(() if sample.more_segments is None else sample.more_segments.T)]
        cell = sample.cell[repeated]
        keys = np.concatenate([segment_keys(segment_codes(each[repeated]), cell) for each in by_field])
        surplus = stands_for * (1 - 1 / of_entity)
        return cls(cell, keys, surplus[repeated].astype(np.float32), round(of_entity.max()))


class WindowCounts(Stored, frozen=True):
    """One version's scores in one window, as a whole and by segment."""

    span: Span
    version: str
    scores: Tally
    segments: Tally
    segment_names: dict[int, str]
    sample: Sample | None = None  # kept only by a reference, until it is complete
    repeats: Repeats | None = None

    @classmethod
    def of(cls, span: Span, summary: Summary, sample: Sample | None = None) -> "WindowCounts":
        version, names = summary.slot.version, summary.segment_names
        return cls(span, version, summary.scores, summary.segments, names, sample, Repeats.of(summary))

    @property
    def largest_entity(self) -> int:
        return self.repeats.largest if self.repeats else 0

    def cells_by_entity(self) -> tuple[np.ndarray, np.ndarray]:
        """Cells of the grid, which may recur, and counts that add up to one for each entity."""
        if not self.repeats:
            return self.scores.keys, self.scores.counts
        return np.r_[self.scores.keys, self.repeats.cell], np.r_[self.scores.counts, -self.repeats.events]

    def segments_by_entity(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the keys of `segments`."""
        if not self.repeats:
            return self.segments.keys, self.segments.counts
        keys = self.repeats.segment_key
        return np.r_[self.segments.keys, keys], np.r_[self.segments.counts, -np.resize(self.repeats.events, len(keys))]


def by_flag(scores: Tally) -> np.ndarray:
    """A histogram for each of NO, YES and UNKNOWN."""
    return scores.dense(grid.CELLS).reshape(grid.FLAGS, grid.BINS)


def all_by_flag(windows: Sequence[WindowCounts]) -> np.ndarray:
    return by_flag(Tally.join([window.scores for window in windows]))


def entity_weights(sample: Sample) -> np.ndarray:
    """Weights for the rows that add up to one for each entity."""
    if not sample.entity.any():
        return np.ones(len(sample))
    _, entity, rows = np.unique(sample.entity, return_inverse=True, return_counts=True)
    return np.where(sample.entity == 0, 1, 1 / rows[entity])


def one_for_each_entity(sample: Sample) -> np.ndarray:
    """The first row of each entity, and every row that has none."""
    kept = sample.entity == 0
    if not kept.all():
        kept[np.unique(sample.entity, return_index=True)[1]] = True
    return kept
