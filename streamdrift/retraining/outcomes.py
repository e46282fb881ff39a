"""What is known of the outcomes in stored periods, once labels are joined and the rule of maturity is applied."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.ingest.columns import UNKNOWN, YES
from streamdrift.labels import maturity
from streamdrift.labels.join import LabelIndex, last_of_each
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME


class LateLabels(Stored, frozen=True):
    """Labels from the labels topic: the last for each id and version, in the order in which they came."""

    id: np.ndarray
    version: np.ndarray
    label: np.ndarray
    known: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["LateLabels"]) -> "LateLabels":
        every = cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__struct_fields__))
        return every.take(last_of_each(every.id, every.version))

    def take(self, rows: np.ndarray) -> "LateLabels":
        return LateLabels(self.id[rows], self.version[rows], self.label[rows], self.known[rows])


NO_LATE_LABELS = LateLabels(*(np.empty(0, kind) for kind in (np.uint64, np.uint64, np.int8, np.int64)))


class LabelledPeriod(NamedTuple):
    """A mature period."""

    rows: PeriodSample
    used: np.ndarray  # the rows whose outcome is known; the next two are for these alone
    positive: np.ndarray
    weight: np.ndarray


class PeriodOutcomes(NamedTuple):
    """Where a model's periods stand at one time. Each is named by its start."""

    mature: dict[int, LabelledPeriod]
    waiting: list[int]  # those that may yet mature


def period_outcomes(
    samples: Mapping[int, PeriodSample], late: Mapping[int, LateLabels], period: int, now: int, settings: LabelSettings
) -> PeriodOutcomes:
    """`samples` are oldest first. A period is not used before it is mature: its first labels are no fair sample."""
    starts = np.array(list(samples), np.int64)
    joined = {start: _joined(rows, late.get(start, NO_LATE_LABELS), now) for start, rows in samples.items()}
    known = np.concatenate([np.empty(0, np.int64), *(time[label != UNKNOWN] for label, time in joined.values())])
    labels_until = maturity.labels_until(known, period) if len(known) else NO_TIME

    labels, eligible = np.zeros(len(starts), int), np.zeros(len(starts), int)
    for at, (start, (label, _)) in enumerate(joined.items()):
        awaited = maturity.awaits_label(samples[start].flagged, settings)
        labels[at], eligible[at] = (label[awaited] != UNKNOWN).sum(), awaited.sum()
    mature = maturity.is_mature(starts + period, labels == eligible, labels_until, settings)

    usable = {}
    for start in starts[mature & ~maturity.in_outage(mature, labels, eligible)].tolist():
        rows, (label, _) = samples[start], joined[start]
        used = np.flatnonzero((label != UNKNOWN) | maturity.absent_is_negative(rows.flagged, settings))
        usable[start] = LabelledPeriod(rows, used, label[used] == YES, rows.weights()[used])
    # A feed that has stopped may yet deliver what it owes. With no labels at all, a period waits only until it is due.
    waiting = ~mature if len(known) else now < starts + period + settings.maturity
    return PeriodOutcomes(usable, starts[waiting].tolist())


def _joined(rows: PeriodSample, late: LateLabels, now: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's last label before `now`, inline or from the topic, and when it came."""
    label, known = np.where(rows.label_time < now, rows.label, UNKNOWN), rows.label_time.copy()
    index = LabelIndex(late.id, late.version)
    for version in np.unique(rows.version).tolist() if len(late.id) else []:
        own = np.flatnonzero(rows.version == version)
        found, at = index.find(rows.id[own], version)
        row = own[found]
        later = (label[row] == UNKNOWN) | (late.known[at] >= known[row])
        label[row[later]], known[row[later]] = late.label[at[later]], late.known[at[later]]
    return label, known
