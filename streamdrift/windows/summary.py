"""What is kept of a window: counts over all its events and a sample of them. Summaries merge exactly."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import UNKNOWN, YES
from streamdrift.stored import Stored
from streamdrift.windows import grid
from streamdrift.windows.ids import NO_IDS, EventIds, IdSample
from streamdrift.windows.sample import STRATA, Sample
from streamdrift.windows.tally import NO_COUNTS, Tally

COARSE = 16  # bins of the grid in one bin of a segment's histogram; a quarter of a logit is detail enough
SEGMENT_CELLS = grid.CELLS // COARSE


class Slot(NamedTuple):
    """Where an event is summarised. A window that spans periods has a summary for each."""

    model: str
    window: int  # its start or, for count windows, its number
    period: int  # its start; the window's own where retraining is off
    version: str


class OffsetRange(NamedTuple):
    """The stretch of a partition of the scored topic that holds so many of a summary's events, among others."""

    partition: int
    first: int
    last: int
    events: int


class Summary(Stored, frozen=True, tag="Summary", omit_defaults=True):
    """All or part of one slot's events. Counts cover every event, and `sample` holds the features of some."""

    slot: Slot
    first: int  # the earliest and latest event times
    last: int
    rejected: int  # records that would have been in it
    scores: Tally  # by cell
    labels: Tally  # inline ones, by `label_keys`
    segments: Tally  # by `segment_keys`
    segment_names: dict[int, str]  # by `segment_codes`
    strata: np.ndarray  # events in each stratum
    sample: Sample
    offsets: tuple[OffsetRange, ...] = ()  # only on its way to a judge, which names them if it refuses it
    id_texts: dict[int, str] = {}  # with `alerts.examples`, the ids of sampled events by their hashes
    money: Tally = NO_COUNTS  # sums of amounts in hundredths, by cell
    label_money: Tally = NO_COUNTS  # the same of inline positives, by `label_keys`
    by_id: IdSample = NO_IDS
    positives_by_id: IdSample = NO_IDS  # inline ones
    ids: EventIds | None = None  # only where labels have a source of their own

    @classmethod
    def merge(cls, parts: Sequence["Summary"]) -> "Summary":
        if len(parts) == 1:
            return parts[0]
        sample = Sample.join([part.sample for part in parts]).trimmed()
        by_id, ids = IdSample.join([part.by_id for part in parts]), [part.ids for part in parts if part.ids]
        return cls(
            min(part.slot for part in parts),
            min(part.first for part in parts),
            max(part.last for part in parts),
            sum(part.rejected for part in parts),
            Tally.join([part.scores for part in parts]),
            Tally.join([part.labels for part in parts]),
            Tally.join([part.segments for part in parts]),
            {code: name for part in parts for code, name in part.segment_names.items()},
            np.sum([part.strata for part in parts], axis=0),
            sample,
            id_texts=_texts_of(np.r_[sample.id, by_id.id], ChainMap(*(part.id_texts for part in parts))),
            money=Tally.join([part.money for part in parts]),
            label_money=Tally.join([part.label_money for part in parts]),
            by_id=by_id,
            positives_by_id=IdSample.join([part.positives_by_id for part in parts]),
            ids=EventIds.join(ids) if ids else None,
        )

    @property
    def events(self) -> int:
        return sum(self.strata.tolist())

    def weights(self) -> np.ndarray:
        """How many events each row of the sample stands for."""
        stratum = self.sample.stratum
        return (self.strata / np.maximum(np.bincount(stratum, minlength=STRATA), 1)).take(stratum)

    @property
    def has_flagged(self) -> bool:
        return bool((self.scores.keys // grid.BINS == YES).any())

    def without_flags(self) -> "Summary":
        """As if its events had not said whether they were flagged."""

        def cells(keys: np.ndarray, bins: int = grid.BINS) -> np.ndarray:
            return keys + (UNKNOWN - keys // bins % grid.FLAGS) * bins

        def tally(counts: Tally, bins: int = grid.BINS) -> Tally:
            return Tally.of(cells(counts.keys, bins), counts.counts)

        return replace(
            self,
            scores=tally(self.scores),
            labels=tally(self.labels),
            segments=tally(self.segments, grid.BINS // COARSE),
            money=tally(self.money),
            label_money=tally(self.label_money),
            sample=replace(self.sample, cell=cells(self.sample.cell)),
            ids=replace(self.ids, cell=cells(self.ids.cell)) if self.ids else None,
        )

    def halves(self) -> tuple["Summary", "Summary"]:
        """Two smaller summaries that merge into this one."""

        def half(which: int) -> Summary:
            alternate = slice(which, None, 2)
            segments = self.segments.take(alternate)
            return replace(
                self,
                rejected=self.rejected * which,
                offsets=self.offsets if which else (),
                scores=self.scores.take(alternate),
                labels=self.labels.take(alternate),
                segments=segments,
                segment_names={code: self.segment_names[code] for code in (segments.keys // SEGMENT_CELLS).tolist()},
                strata=(self.strata + which) // 2,
                sample=self.sample.take(alternate),
                id_texts=_texts_of(np.r_[self.sample.id[alternate], self.by_id.id[alternate]], self.id_texts),
                money=self.money.take(alternate),
                label_money=self.label_money.take(alternate),
                by_id=self.by_id.take(alternate),
                positives_by_id=self.positives_by_id.take(alternate),
                ids=self.ids.take(alternate) if self.ids else None,
            )

        return half(0), half(1)


def _texts_of(ids: np.ndarray, texts: Mapping[int, str]) -> dict[int, str]:
    return {each: texts[each] for each in sorted(set(ids.tolist())) if each in texts} if texts else {}


def label_keys(known: np.ndarray, label: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """`known` is when the label may first be used, or NO_TIME if it came with its event."""
    return (known * 2 + label) * grid.CELLS + cell


def label_parts(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `known`, `label` and `cell` in each of these keys."""
    rest, cell = np.divmod(keys, grid.CELLS)
    return rest >> 1, rest & 1, cell


def segment_codes(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(12)).astype(np.int64)


def segment_keys(codes: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return codes * SEGMENT_CELLS + cell // COARSE
