"""What is known of the outcomes in some windows, once the rule of maturity has been applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.labels import bands, maturity
from streamdrift.labels.bands import FLAGGED, PASSED, Bands
from streamdrift.labels.counts import BandCounts
from streamdrift.labels.window import LabelledWindow
from streamdrift.times import FOREVER

_IS_FLAGGED = np.array([PASSED, FLAGGED]) == FLAGGED
# The share of events that must lie in bands which labels reach. Reviews of alerts alone reach a few percent, and
# labels of a random sample miss only the thin bands at either end.
REACH = 0.9


@dataclass(frozen=True)
class Outcomes:
    """A row for each window. The counts are by flag and band, and leave out events that can have no outcome."""

    start: np.ndarray
    end: np.ndarray
    age: np.ndarray  # from its start until the last label of any window; FOREVER once mature
    mature: np.ndarray
    labels: np.ndarray  # how many it has had
    counted: np.ndarray  # by flag: whether its events can have an outcome
    assumed: np.ndarray  # by flag: whether an event without a label is taken as negative
    burst: np.ndarray  # whether many of its positives have been taken out as a burst
    entities: np.ndarray  # its `EntityCounts`, or None
    money: np.ndarray  # its `WindowMoney`, or None
    events: np.ndarray
    eligible: np.ndarray  # the events that labels can be joined to
    negatives: np.ndarray
    positives: np.ndarray

    @classmethod
    def of(
        cls,
        windows: Sequence[LabelledWindow],
        banding: Mapping[str, Bands],
        now: int,
        labels_until: int,
        settings: LabelSettings,
    ) -> "Outcomes":
        """Windows age only up to `labels_until`, so a feed that has stopped changes no test."""
        each_counted = [window.counted(banding[window.version], now) for window in windows]
        counts = _stacked([each.counts for each in each_counted])
        entities = np.fromiter((each.entities for each in each_counted), object, len(windows))
        money = np.fromiter((each.money for each in each_counted), object, len(windows))
        start = np.array([window.span.start for window in windows], np.int64)
        end = np.array([window.span.end for window in windows], np.int64)

        awaited = maturity.awaits_label(_IS_FLAGGED, settings)
        labels = (counts.negatives.sum(axis=2) + counts.positives.sum(axis=2)) @ awaited
        eligible = counts.eligible.sum(axis=2) @ awaited
        complete = np.array([window.from_file for window in windows], bool)
        for at in np.flatnonzero(~complete & (labels > eligible - 0.5)).tolist():
            complete[at] = not windows[at].may_count_repeats
        mature = maturity.is_mature(end, complete, labels_until, settings)

        counted = np.outer(~maturity.in_outage(mature, labels, eligible), awaited)
        assumed = np.outer(mature, maturity.absent_is_negative(_IS_FLAGGED, settings))
        age = np.where(mature, FOREVER, labels_until - 1 - start)
        burst, counts = np.zeros(len(windows), bool), _resolved(counts, counted, assumed)
        return cls(start, end, age, mature, labels, counted, assumed, burst, entities, money, *counts)

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: np.ndarray | slice) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_entity(self) -> "Outcomes":
        """With the events of each entity in a window sharing the weight of one."""
        rows = [at for at, each in enumerate(self.entities) if each]
        if not rows:
            return self
        counts = _stacked([self.entities[at].counts for at in rows])
        changed = {}
        for name, values in _resolved(counts, self.counted[rows], self.assumed[rows])._asdict().items():
            changed[name] = getattr(self, name).copy()
            changed[name][rows] = values
        return replace(self, **changed)

    def with_labels(self, negatives: np.ndarray, positives: np.ndarray) -> "Outcomes":
        """With fewer labelled events. The others are taken out, as if they had never been."""
        gone = self.known - negatives - positives
        events, eligible = np.maximum(self.events - gone, 0), np.maximum(self.eligible - gone, 0)
        return replace(self, events=events, eligible=eligible, negatives=negatives, positives=positives)

    @property
    def known(self) -> np.ndarray:
        return self.negatives + self.positives

    @property
    def representative(self) -> bool:
        """Whether labels reach all kinds of score, as those of reviewed events alone do not."""
        events, known = self.events.sum(axis=0), self.negatives.sum(axis=0) + self.positives.sum(axis=0)
        return bool(known.any() and events[known > 0].sum() >= REACH * events.sum())


def _stacked(windows: Sequence[BandCounts]) -> BandCounts:
    shape = len(windows), len(_IS_FLAGGED), bands.COUNT
    if not windows:
        return BandCounts(*(np.zeros(shape) for _ in BandCounts._fields))
    return BandCounts(*(np.concatenate(each).reshape(shape) for each in zip(*windows, strict=True)))


def _resolved(counts: BandCounts, counted: np.ndarray, assumed: np.ndarray) -> BandCounts:
    """Changes `counts` in place, since they are large and have just been stacked."""
    counts.negatives[assumed] = np.maximum(counts.eligible[assumed] - counts.positives[assumed], 0)
    for each in counts:
        each[~counted] = 0
    return counts
