"""What is stored of one version's window while it waits for labels: its events, and the labels joined to them."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.entities import EntitySample
from streamdrift.labels.joining.index import NO_INDEX, EventIndex, RowLabels
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.counts import by_flag
from streamdrift.windows.ids import NO_IDS, EventIds, IdSample
from streamdrift.windows.labels import Labels
from streamdrift.windows.sample import chosen
from streamdrift.windows.summary import Summary, label_keys
from streamdrift.windows.tally import NO_COUNTS, Tally

POSITIVES = 2000  # outside the index, whose ids are kept so as to know a repeat or a correction; 32 kB


class WindowEvents(Stored, frozen=True):
    """The part of a window that labels do not change, and so is stored once."""

    span: Span
    version: str
    quiet: bool  # whether its scores were in line
    offsets: np.ndarray  # of its scores' statistics from their expectation
    scores: Tally
    inline: Tally  # labels that came in the events' own records, by `label_keys`
    index: EventIndex = NO_INDEX  # empty unless labels have a source of their own
    entities: EntitySample | None = None  # stands in for what an index says of entities and copies
    sequence: int = 0  # tells apart count windows of one version that start at the same instant
    money: Tally = NO_COUNTS  # as in a summary, as are the next two
    inline_money: Tally = NO_COUNTS
    inline_positives: IdSample = NO_IDS  # only if another version had events too

    @classmethod
    def of(
        cls, span: Span, summary: Summary, quiet: bool, offsets: np.ndarray, joins: bool, paired: bool
    ) -> "WindowEvents":
        """`joins` says that labels have a source of their own, and `paired` that another version had events too."""
        index = EventIndex.of(_ids(summary)) if joins else NO_INDEX
        return cls(
            span=span,
            version=summary.slot.version,
            quiet=quiet,
            offsets=offsets,
            scores=summary.scores,
            inline=summary.labels,
            index=index,
            entities=None if len(index) else EntitySample.of(summary),
            money=summary.money,
            inline_money=summary.label_money,
            inline_positives=summary.positives_by_id if paired else NO_IDS,
        )

    def extended(self, later: "WindowEvents", index: EventIndex) -> "WindowEvents":
        """This window and the next as one, given their two indexes as one."""
        entities = later.entities
        if self.entities:
            entities = self.entities.extended(entities) if entities else self.entities
        return replace(
            self,
            span=Span(self.span.start, later.span.end),
            quiet=self.quiet and later.quiet,
            offsets=later.offsets,
            scores=Tally.join([self.scores, later.scores]),
            inline=Tally.join([self.inline, later.inline]),
            index=index,
            entities=entities,
            money=Tally.join([self.money, later.money]),
            inline_money=Tally.join([self.inline_money, later.inline_money]),
            inline_positives=IdSample.join([self.inline_positives, later.inline_positives]),
        )

    def cells_of(self, labels: Labels) -> np.ndarray:
        """A label need not repeat its event's flag, and then takes the commonest at its score."""
        flag, bins = np.divmod(labels.cell.astype(np.int64), grid.BINS)
        counts = by_flag(self.scores)[:, bins]
        guessed = (flag == UNKNOWN) | (counts[UNKNOWN] == counts.sum(axis=0))
        return np.where(guessed & counts.any(axis=0), counts.argmax(axis=0), flag) * grid.BINS + bins


class JoinedLabels(Stored, frozen=True):
    """The labels that the labels topic has given to one window. An event's last label is the one that counts."""

    indexed: RowLabels = RowLabels()
    positive_ids: np.ndarray = np.empty(0, np.uint64)  # of events outside the index
    positive_cells: np.ndarray = np.empty(0, np.int64)
    others: Tally = NO_COUNTS  # the remaining labels, by label * CELLS + cell
    arrivals: Tally = NO_COUNTS  # when the positives and the flagged negatives came, by `label_keys`
    index_only: bool = False  # labels have come bare, so only the events in the index are sure to have had theirs

    def with_indexed(
        self, index: EventIndex, rows: np.ndarray, label: np.ndarray, known: int, counts: Counter[str]
    ) -> "JoinedLabels":
        """With a label for each of these rows of the index. Adds to `counts` what became of them."""
        labels = self.indexed.unpacked(len(index))
        before = np.where(labels[rows] == UNKNOWN, index.inline.unpacked(len(index))[rows], labels[rows])
        labels[rows] = label
        counts["repeated"] += int((before != UNKNOWN).sum())
        counts["joined"] += int((before == UNKNOWN).sum())
        arrivals = self._arrived(label[label != before], index.cells(rows[label != before]), known)
        return replace(self, indexed=RowLabels.of(labels), arrivals=arrivals)

    def with_others(self, events: WindowEvents, labels: Labels, known: int, counts: Counter[str]) -> "JoinedLabels":
        """The same for full labels of events outside the index, at most one for each."""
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

    def for_head(self, index: EventIndex, rows: int) -> "JoinedLabels":
        """For when only the first rows of the index are kept. The labels of the rest are then among the others."""
        labels = self.indexed.unpacked(len(index))
        gone = rows + np.flatnonzero((labels != UNKNOWN)[rows:] & (index.inline.unpacked(len(index)) == UNKNOWN)[rows:])
        others = Tally.of(labels[gone].astype(np.int64) * grid.CELLS + index.cells(gone))
        return replace(self, indexed=RowLabels.of(labels[:rows]), others=Tally.join([self.others, others]))

    def _arrived(self, label: np.ndarray, cells: np.ndarray, known: int) -> Tally:
        """Negatives that were not flagged are left out: they are nearly all events, and no test needs their times."""
        timed = (label == YES) | (cells // grid.BINS == YES)
        keys = label_keys(np.array(known), label[timed].astype(np.int64), cells[timed].astype(np.int64))
        return Tally.join([self.arrivals, Tally.of(keys)]) if len(keys) else self.arrivals


def _ids(summary: Summary) -> EventIds:
    """Events that were summarised before labels had a source, or in format 1, are known only by their sample."""
    ids, sample = summary.ids, summary.sample
    if ids and len(ids) >= summary.events:
        return ids
    rows = chosen(sample.stratum, positives=0) & (sample.id != 0) & ~np.isin(sample.id, ids.id if ids else [])
    return EventIds.join([*([ids] if ids else []), EventIds.of(sample, sample.cell, np.zeros(len(sample)), rows)])
