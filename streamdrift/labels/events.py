"""One version's window while it waits for labels, and the labels that it has had."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.counts import by_flag
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import chosen
from streamdrift.windows.summary import Summary, label_keys
from streamdrift.windows.tally import NO_COUNTS, Tally

JOINABLE = 4000  # sampled events that an entry keeps the ids of
POSITIVES = 2000  # other positives that it keeps the ids of, so as to know a repeat or a correction


class WindowEvents(Stored, frozen=True):
    """The part that labels do not change, and so is stored once."""

    span: Span
    version: str
    quiet: bool  # whether its scores were in line
    offsets: np.ndarray  # of its scores' statistics from their expectation
    scores: Tally
    inline: Tally  # by `label_keys`
    ids: np.ndarray  # of sampled events; none unless there is a labels topic
    cells: np.ndarray
    said: np.ndarray  # their inline labels

    @classmethod
    def of(cls, span: Span, summary: Summary, joins: bool, quiet: bool, offsets: np.ndarray) -> "WindowEvents":
        sample = summary.sample
        rows = chosen(sample.stratum, positives=0) & (sample.id > 0) & joins
        said = np.where(sample.label_time < span.end, sample.label, UNKNOWN).astype(np.int8)
        joinable = sample.id[rows], sample.cell[rows], said[rows]
        return cls(span, summary.slot.version, quiet, offsets, summary.scores, summary.labels, *joinable)

    def extended(self, later: "WindowEvents") -> "WindowEvents":
        sampled = [np.r_[getattr(self, name), getattr(later, name)][:JOINABLE] for name in ("ids", "cells", "said")]
        return WindowEvents(
            Span(self.span.start, later.span.end),
            self.version,
            self.quiet and later.quiet,
            later.offsets,
            Tally.join([self.scores, later.scores]),
            Tally.join([self.inline, later.inline]),
            *sampled,
        )

    def cells_of(self, labels: Labels) -> np.ndarray:
        """A label need not repeat its event's flag, and then takes the commonest at its score."""
        flag, bins = np.divmod(labels.cell.astype(np.int64), grid.BINS)
        counts = by_flag(self.scores)[:, bins]
        guessed = (flag == UNKNOWN) | (counts[UNKNOWN] == counts.sum(axis=0))
        return np.where(guessed & counts.any(axis=0), counts.argmax(axis=0), flag) * grid.BINS + bins  # type: ignore[no-any-return]


class JoinedLabels(Stored, frozen=True):
    """What the labels topic has said about an entry. The last word on an event is the one that counts."""

    said: np.ndarray  # about each sampled event, at first its inline label
    positive_ids: np.ndarray = np.empty(0, np.uint64)  # of events outside the sample
    positive_cells: np.ndarray = np.empty(0, np.int64)
    others: Tally = NO_COUNTS  # the remaining labels, by label * CELLS + cell
    arrivals: Tally = NO_COUNTS  # of the positives, by `label_keys`
    sampled: bool = False  # labels have come bare, so only the sample is sure to have had all of its own

    def joined(
        self, entry: WindowEvents, rows: np.ndarray, label: np.ndarray, known: int, counts: Counter[str]
    ) -> "JoinedLabels":
        """With a label for each of these rows of the sample."""
        said = self.said.copy()
        said[rows] = label
        counts["repeated"] += int((self.said[rows] != UNKNOWN).sum())
        counts["joined"] += int((self.said[rows] == UNKNOWN).sum())
        fresh = entry.cells[(said == YES) & (self.said != YES)]
        return replace(self, said=said, arrivals=self._arrived(fresh, known))

    def counted(self, entry: WindowEvents, labels: Labels, known: int, counts: Counter[str]) -> "JoinedLabels":
        """With full labels of events outside the sample, at most one for each."""
        cells, positive = entry.cells_of(labels), labels.label == YES
        repeated = np.isin(labels.id, self.positive_ids)
        counts["repeated"] += int(repeated.sum())
        counts["joined"] += int((~repeated).sum())
        kept, fresh = ~np.isin(self.positive_ids, labels.id[~positive]), positive & ~repeated
        named = fresh & (labels.id > 0)
        named &= np.cumsum(named) <= POSITIVES - kept.sum()
        others = (np.where(positive, YES, NO) * grid.CELLS + cells)[~positive | (fresh & ~named)]
        return replace(
            self,
            positive_ids=np.r_[self.positive_ids[kept], labels.id[named]],
            positive_cells=np.r_[self.positive_cells[kept], cells[named]],
            others=Tally.join([self.others, Tally.of(others)]),
            arrivals=self._arrived(cells[fresh], known),
        )

    def _arrived(self, cells: np.ndarray, known: int) -> Tally:
        keys = label_keys(np.array(known), np.array(YES), cells.astype(np.int64))
        return Tally.join([self.arrivals, Tally.of(keys)]) if len(keys) else self.arrivals
