"""What is known of a period's outcomes at a given time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.ingest.columns import UNKNOWN, YES
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.stored import Stored


class LateLabels(Stored, frozen=True):
    """Labels from the labels topic: the last word on each id, in order of id."""

    id: np.ndarray
    label: np.ndarray
    known: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["LateLabels"]) -> "LateLabels":
        newest_first = cls(*(np.concatenate([getattr(p, name) for p in parts])[::-1] for name in cls.__struct_fields__))
        return newest_first.take(np.unique(newest_first.id, return_index=True)[1])

    def take(self, rows: np.ndarray) -> "LateLabels":
        return LateLabels(self.id[rows], self.label[rows], self.known[rows])


NO_REPORTS = LateLabels(np.empty(0, np.uint64), np.empty(0, np.int8), np.empty(0, np.int64))


class Labelled(NamedTuple):
    """A period that awaits no more labels."""

    rows: PeriodSample
    used: np.ndarray  # the rows whose outcome is known; the next two are for these alone
    positive: np.ndarray
    weight: np.ndarray


def find(ids: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `ids` of those that are in `ordered`, and their positions there."""
    at = np.searchsorted(ordered, ids)
    inside = np.flatnonzero(at < len(ordered))
    found = inside[ordered[at[inside]] == ids[inside]]
    return found, at[found]


def settle(rows: PeriodSample, reports: LateLabels, end: int, now: int, settings: LabelSettings) -> Labelled | None:
    """None while the period that ended at `end` awaits labels: the first to come are no fair sample of the rest."""
    label = np.where(rows.label_time < now, rows.label, UNKNOWN)
    row, report = find(rows.id, reports.id)
    later = (label[row] == UNKNOWN) | (reports.known[report] >= rows.label_time[row])
    label[row[later]] = reports.label[report[later]]
    absent = label == UNKNOWN
    blocked = absent & rows.flagged & (settings.absent == "negative_unless_flagged")
    if now < end + settings.maturity and (absent & ~blocked).any():
        return None
    used = np.flatnonzero(~absent if settings.absent == "unknown" else ~blocked)
    return Labelled(rows, used, label[used] == YES, rows.weights()[used])
