"""What is stored of one version's window while it waits for labels: its events, and the labels joined to them."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.entities import EntitySample
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.counts import by_flag
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import chosen
from streamdrift.windows.summary import Summary, label_keys
from streamdrift.windows.tally import NO_COUNTS, Tally

JOINABLE = 4000  # sampled events whose ids are kept; one window's whole sample fits, in 32 kB
POSITIVES = 2000  # other positives whose ids are kept, so as to know a repeat or a correction; 32 kB more


class WindowEvents(Stored, frozen=True):
    """The part of a window that labels do not change, and so is stored once."""

    span: Span
    version: str
    quiet: bool  # whether its scores were in line
    offsets: np.ndarray  # of its scores' statistics from their expectation
    scores: Tally
    inline: Tally  # labels that came in the events' own records, by `label_keys`
    ids: np.ndarray  # of sampled events; none unless there is a labels topic
    cells: np.ndarray  # of the same events
    sample_labels: np.ndarray  # their inline labels, as known when the window ended
    entities: EntitySample | None = None
    sequence: int = 0  # tells apart count windows of one version that start at the same instant

    @classmethod
    def of(cls, span: Span, summary: Summary, joins: bool, quiet: bool, offsets: np.ndarray) -> "WindowEvents":
        sample = summary.sample
        joinable = chosen(sample.stratum, positives=0) & (sample.id > 0) & joins
        labels = np.where(sample.label_time < span.end, sample.label, UNKNOWN).astype(np.int8)
        return cls(
            span=span,
            version=summary.slot.version,
            quiet=quiet,
            offsets=offsets,
            scores=summary.scores,
            inline=summary.labels,
            ids=sample.id[joinable],
            cells=sample.cell[joinable],
            sample_labels=labels[joinable],
            entities=EntitySample.of(summary, joinable),
        )

    def extended(self, later: "WindowEvents") -> "WindowEvents":
        """This window and the next, as one."""
        entities = later.entities.moved(len(self.ids), JOINABLE) if later.entities else None
        if self.entities:
            entities = self.entities.extended(entities) if entities else self.entities
        return replace(
            self,
            span=Span(self.span.start, later.span.end),
            quiet=self.quiet and later.quiet,
            offsets=later.offsets,
            scores=Tally.join([self.scores, later.scores]),
            inline=Tally.join([self.inline, later.inline]),
            ids=np.r_[self.ids, later.ids][:JOINABLE],
            cells=np.r_[self.cells, later.cells][:JOINABLE],
            sample_labels=np.r_[self.sample_labels, later.sample_labels][:JOINABLE],
            entities=entities,
        )

    def cells_of(self, labels: Labels) -> np.ndarray:
        """A label need not repeat its event's flag, and then takes the commonest at its score."""
        flag, bins = np.divmod(labels.cell.astype(np.int64), grid.BINS)
        counts = by_flag(self.scores)[:, bins]
        guessed = (flag == UNKNOWN) | (counts[UNKNOWN] == counts.sum(axis=0))
        return np.where(guessed & counts.any(axis=0), counts.argmax(axis=0), flag) * grid.BINS + bins


class JoinedLabels(Stored, frozen=True):
    """The labels that the labels topic has given to one window. An event's last label is the one that counts."""

    sample_labels: np.ndarray  # of each sampled event, at first its inline label
    positive_ids: np.ndarray = np.empty(0, np.uint64)  # of events outside the sample
    positive_cells: np.ndarray = np.empty(0, np.int64)
    others: Tally = NO_COUNTS  # the remaining labels, by label * CELLS + cell
    arrivals: Tally = NO_COUNTS  # when the positives and the flagged negatives came, by `label_keys`
    sample_only: bool = False  # labels have come bare, so only the sample is sure to have had all of its own

    def with_sampled(
        self, events: WindowEvents, rows: np.ndarray, label: np.ndarray, known: int, counts: Counter[str]
    ) -> "JoinedLabels":
        """With a label for each of these rows of the sample. Adds to `counts` what became of them."""
        labels = self.sample_labels.copy()
        labels[rows] = label
        repeated = self.sample_labels[rows] != UNKNOWN
        counts["repeated"] += int(repeated.sum())
        counts["joined"] += int((~repeated).sum())
        new = labels != self.sample_labels
        return replace(self, sample_labels=labels, arrivals=self._arrived(labels[new], events.cells[new], known))

    def with_unsampled(self, events: WindowEvents, labels: Labels, known: int, counts: Counter[str]) -> "JoinedLabels":
        """The same for full labels of events outside the sample, at most one for each."""
        cells, positive = events.cells_of(labels), labels.label == YES
        repeated = np.isin(labels.id, self.positive_ids)
        counts["repeated"] += int(repeated.sum())
        counts["joined"] += int((~repeated).sum())
        still_positive = ~np.isin(self.positive_ids, labels.id[~positive])
        new = ~positive | ~repeated
        by_id = positive & new & (labels.id > 0)
        by_id &= np.cumsum(by_id) <= POSITIVES - still_positive.sum()
        others = (np.where(positive, YES, NO) * grid.CELLS + cells)[new & ~by_id]
        return replace(
            self,
            positive_ids=np.r_[self.positive_ids[still_positive], labels.id[by_id]],
            positive_cells=np.r_[self.positive_cells[still_positive], cells[by_id]],
            others=Tally.join([self.others, Tally.of(others)]),
            arrivals=self._arrived(labels.label[new], cells[new], known),
        )

    def _arrived(self, label: np.ndarray, cells: np.ndarray, known: int) -> Tally:
        """Negatives that were not flagged are left out: they are nearly all events, and no test needs their times."""
        timed = (label == YES) | (cells // grid.BINS == YES)
        keys = label_keys(np.array(known), label[timed].astype(np.int64), cells[timed].astype(np.int64))
        return Tally.join([self.arrivals, Tally.of(keys)]) if len(keys) else self.arrivals
