"""The sampled events of one version's window, and their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import UNKNOWN
from streamdrift.ingest.hashing import hash_text
from streamdrift.labels.joining.join import LabelIndex
from streamdrift.stored import Stored
from streamdrift.times import FOREVER, NO_TIME, Span
from streamdrift.windows import grid
from streamdrift.windows.counts import one_for_each_entity
from streamdrift.windows.summary import Summary

# A thousand events give a mean error to 3% of its standard deviation. With many classes, fewer fit in 32 kB.
_MOST_ROWS, _FEWEST_ROWS, _VALUES = 1000, 200, 5000


class Cases(NamedTuple):
    """Events that have a label."""

    bins: np.ndarray  # of the score, on the grid
    predictions: np.ndarray
    targets: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Cases"]) -> "Cases":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Cases":
        return Cases(*(column[rows] for column in self))


class SampledEvents(Stored, frozen=True):
    """A simple random sample, with one event of each entity."""

    span: Span
    version: str
    quiet: bool  # whether it may enter a reference
    offsets: np.ndarray  # see `ScoreShift`
    from_file: bool
    id: np.ndarray
    bins: np.ndarray
    predictions: np.ndarray


class Targets(Stored, frozen=True):
    """The labels of those events. They are stored apart, since they change."""

    target: np.ndarray
    known: np.ndarray  # from when each may be used; FOREVER for none


class SampledWindow:
    """A window's events with their labels."""

    def __init__(self, events: SampledEvents, targets: Targets) -> None:
        self.events, self.span, self.version = events, events.span, events.version
        self.size = len(events.id)
        self._counted: tuple[int, int, int]  # two times, and the number of labels that were known between them
        self._take(targets)

    @classmethod
    def of(cls, span: Span, summary: Summary, quiet: bool, offsets: np.ndarray, from_file: bool) -> "SampledWindow":
        sample = summary.sample.uniform()
        assert sample.outcome is not None
        most = int(np.clip(_VALUES // sample.outcome.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        rows = np.flatnonzero(one_for_each_entity(sample))[:most]
        target, predictions = sample.outcome[rows, 0], sample.outcome[rows, 1:]
        labelled = (sample.label[rows] != UNKNOWN) & ~np.isnan(target)
        known = np.where(labelled, NO_TIME if from_file else sample.label_time[rows], FOREVER)
        bins = sample.cell[rows] % grid.BINS
        events = SampledEvents(
            span, summary.slot.version, quiet, offsets, from_file, sample.id[rows], bins, predictions
        )
        return cls(events, Targets(target, known))

    def labels(self, now: int) -> int:
        """How many were known before this time."""
        after, until, labels = self._counted
        if not after < now <= until:
            known = self.targets.known
            come = known < now
            after, until = int(known[come].max(initial=NO_TIME - 1)), int(known[~come].min(initial=FOREVER))
            labels = int(come.sum())
            self._counted = after, until, labels
        return labels

    def cases(self, now: int) -> Cases:
        return Cases(self.events.bins, self.events.predictions, self.targets.target).take(self.targets.known < now)

    def join(self, index: LabelIndex, targets: np.ndarray, now: int) -> np.ndarray:
        """Takes its own among some labels that have come by `now`, and returns their positions. The last one wins."""
        rows, found = index.find(self.events.id, hash_text(self.version))
        if len(rows):
            target, known = self.targets.target.copy(), self.targets.known.copy()
            target[rows], known[rows] = targets[found], np.minimum(known[rows], now - 1)
            self._take(Targets(target, known))
        return found

    def _take(self, targets: Targets) -> None:
        self.targets = targets
        self._counted = NO_TIME, NO_TIME, 0
        self.summed: tuple[object, int, np.ndarray] | None = None  # its sums, with the reference and labels behind them
