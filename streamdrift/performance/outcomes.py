"""What is known of the outcomes in some windows, once the rule of maturity has been applied."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from streamdrift.labels.bands import PASSED
from streamdrift.labels.counts import BandCounts

# The share of events that must lie in bands which labels reach. Reviews of alerts alone reach a few percent, and
# labels of a random sample miss only the thin bands at either end.
REACH = 0.9


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A row for each window. The counts are by flag and band, and leave out events that can have no outcome."""

    start: np.ndarray
    end: np.ndarray
    age: np.ndarray  # from its start until the last label of any window; FOREVER once mature
    mature: np.ndarray
    labels: np.ndarray  # how many it has had
    counted: np.ndarray  # by flag: whether its events can have an outcome
    assumed: np.ndarray  # by flag: whether an event without a label is taken as negative
    entities: np.ndarray  # its `EntityCounts`, or None
    money: np.ndarray  # its `WindowMoney`, or None
    events: np.ndarray
    eligible: np.ndarray  # the events that labels can be joined to
    negatives: np.ndarray
    positives: np.ndarray
    entity_counts: BandCounts | None = None  # the last four by entity, if any window has had entities

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: np.ndarray | slice) -> "Outcomes":
        *columns, counts = (getattr(self, name) for name in _FIELDS)
        by_entity = BandCounts(*(each[rows] for each in counts)) if counts else None
        return Outcomes(*(column[rows] for column in columns), entity_counts=by_entity)  # type: ignore[misc]

    def by_entity(self) -> "Outcomes":
        """With the events of each entity in a window sharing the weight of one."""
        return replace(self, **self.entity_counts._asdict(), entity_counts=None) if self.entity_counts else self

    def capped(self, rows: np.ndarray, kept: np.ndarray) -> "Outcomes":
        """These windows, with only the `kept` share of each one's missed positives, as if the rest had never been."""
        own, kept = self.take(rows), kept[rows]
        over = np.flatnonzero(kept < 1)
        gone = own.positives[over, PASSED] * (1 - kept[over, None])
        for counts in (own.events, own.eligible, own.positives):
            counts[over, PASSED] = np.maximum(counts[over, PASSED] - gone, 0)
        return own

    def with_labels(self, negatives: np.ndarray, positives: np.ndarray) -> "Outcomes":
        """With fewer labelled events. The others are taken out, as if they had never been."""
        gone = self.known - negatives - positives
        events, eligible = np.maximum(self.events - gone, 0), np.maximum(self.eligible - gone, 0)
        return replace(self, events=events, eligible=eligible, negatives=negatives, positives=positives)

    @cached_property
    def known(self) -> np.ndarray:
        return self.negatives + self.positives

    @property
    def representative(self) -> bool:
        """Whether labels reach all kinds of score, as those of reviewed events alone do not."""
        events, known = self.events.sum(axis=0), self.known.sum(axis=0)
        return bool(known.any() and events[known > 0].sum() >= REACH * events.sum())


_FIELDS = [field.name for field in fields(Outcomes)]
