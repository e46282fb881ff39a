"""What is known of the outcomes in stored periods, once labels are joined and the rule of maturity is applied."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.config import LabelSettings
from streamdrift.ingest.columns import UNKNOWN, YES
from streamdrift.labels import maturity
from streamdrift.labels.joining.join import LabelIndex, last_of_each
from streamdrift.outputs.plans import Omission
from streamdrift.retraining.periods.label_shares import Joined, LabelShares
from streamdrift.retraining.periods.period_sample import PeriodSample
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME
from streamdrift.windows.labels import joined_targets, targets_of

MIN_SHARE = 0.05  # of its labels that a young period needs; below it, the share itself is too unsure to divide by
MAX_LOST = 0.5  # of a period's labels. The loss of fewer is made up for, like labels that are still to come


class LateLabels(Stored, frozen=True):
    """Labels from the labels topic: the last for each id and version, in the order in which they came."""

    id: np.ndarray
    version: np.ndarray
    label: np.ndarray
    known: np.ndarray
    target: np.ndarray | None = None

    @classmethod
    def join(cls, parts: Sequence["LateLabels"]) -> "LateLabels":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.__struct_fields__[:-1]}
        every = cls(**columns, target=joined_targets(parts))
        return every.take(last_of_each(every.id, every.version))

    def take(self, rows: np.ndarray) -> "LateLabels":
        target = None if self.target is None else self.target[rows]
        return LateLabels(self.id[rows], self.version[rows], self.label[rows], self.known[rows], target)


NO_LATE_LABELS = LateLabels(*(np.empty(0, kind) for kind in (np.uint64, np.uint64, np.int8, np.int64)))


class LabelledPeriod(NamedTuple):
    """A period that can be trained on.

    Its labels are divided by the share that is in, which multiplies their variance by as much. So the whole period is
    trusted in proportion to that share, which is inverse-variance weighting.
    """

    rows: PeriodSample
    used: np.ndarray  # the rows that have an outcome, for now; the next three are for these alone
    positive: np.ndarray
    weight: np.ndarray  # the events that each stands for
    presumed: np.ndarray  # whether it would be negative without a label
    trust: float = 1.0
    row_weight: float = 1.0  # the trust, over the share of negatives that is in
    positive_weight: float = 1.0
    target: np.ndarray | None = None  # of the used rows, for other tasks than binary, in which none is `positive`

    @property
    def training_weight(self) -> np.ndarray:
        """What a plan that favours no period gives each row."""
        return self.weight * self.row_weight * np.where(self.positive, self.positive_weight, 1)

    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Outcomes and weights on which a log loss is unbiased.

        A positive stands for others that still pass for negatives. An outcome above 1 takes those back, which a
        training weight cannot.
        """
        outcome = self.positive * np.where(self.presumed, self.positive_weight, 1)
        return outcome, self.training_weight / np.maximum(outcome, 1)


class PeriodOutcomes(NamedTuple):
    """Where a model's periods stand at one time. Each is named by its start."""

    usable: dict[int, LabelledPeriod]
    unusable: dict[int, Omission]
    waiting: list[int]  # those that may yet mature


def period_outcomes(
    samples: Mapping[int, PeriodSample], late: Mapping[int, LateLabels], period: int, now: int, settings: LabelSettings
) -> PeriodOutcomes:
    """From the labels that were known before `now`. `samples` are oldest first."""
    starts = np.array(list(samples), np.int64)
    joined = [_joined(rows, late.get(start), now) for start, rows in samples.items()]
    known = np.concatenate([np.empty(0, np.int64), *(each.known for each in joined)])
    labels_until = maturity.labels_until(known, period) if len(known) else NO_TIME

    labels, eligible = np.zeros(len(starts), int), np.zeros(len(starts), int)
    for at, each in enumerate(joined):
        awaited = maturity.awaits_label(each.rows.flagged, settings)
        labels[at], eligible[at] = np.count_nonzero(awaited[each.labelled]), np.count_nonzero(awaited)
    complete = labels == eligible
    mature = maturity.is_mature(starts + period, complete, labels_until, settings)

    presumed = settings.absent != "unknown"
    shares = LabelShares.estimate(joined, starts // period, mature, settings.maturity, period, presumed)
    trust = np.where(complete, 1, shares.least)
    lost = ~complete & (shares.lost > MAX_LOST)
    outage = lost | maturity.in_outage(mature | (trust >= MIN_SHARE), labels, eligible * np.where(mature, 1, trust))

    # A feed that has stopped may yet deliver what it owes. With no labels at all, a period waits only until it is due.
    waiting = ~mature if len(known) else now < starts + period + settings.maturity
    outcomes = PeriodOutcomes({}, {}, starts[waiting].tolist())
    for at, start in enumerate(samples):
        if outage[at]:
            outcomes.unusable[start] = "label_outage"
        elif trust[at] < MIN_SHARE:
            outcomes.unusable[start] = "awaiting_labels"
        elif len((own := _with_outcomes(joined[at], settings)).used):
            positives, negatives = (1, 1) if complete[at] else (shares.positive[at], shares.negative[at])
            outcomes.usable[start] = own._replace(
                trust=float(trust[at]),
                row_weight=float(trust[at] / negatives),
                positive_weight=float(negatives / positives) if own.target is None else 1.0,
            )
        elif not mature[at]:
            outcomes.unusable[start] = "awaiting_labels"
    return outcomes


def _with_outcomes(period: Joined, settings: LabelSettings) -> LabelledPeriod:
    """As if it had all its labels."""
    rows, target = period.rows, period.target
    presumed = maturity.absent_is_negative(rows.flagged, settings)
    has_outcome, positive = presumed.copy(), np.zeros(len(rows), bool)
    has_outcome[period.labelled], positive[period.labelled] = True, period.label == YES
    used = np.flatnonzero(has_outcome if target is None else has_outcome & ~np.isnan(target))
    target = None if target is None else target[used]
    return LabelledPeriod(rows, used, positive[used], rows.weights(used), presumed[used], target=target)


def _joined(rows: PeriodSample, late: LateLabels | None, now: int) -> Joined:
    """Each row's last label before `now`, inline or from the topic."""
    if late:
        rows = _relabelled(rows, late.take(late.known < now), now)
    labelled = np.flatnonzero((rows.label != UNKNOWN) & (rows.label_time < now))
    return Joined(rows, labelled, rows.label[labelled], rows.label_time[labelled], rows.target)


def _relabelled(rows: PeriodSample, late: LateLabels, now: int) -> PeriodSample:
    """As if these labels had come inline, except where a later one did before `now`."""
    label, known = rows.label.copy(), rows.label_time.copy()
    target, index = None if rows.target is None else rows.target.copy(), LabelIndex(late.id, late.version)
    for version in np.unique(rows.version).tolist():
        own = np.flatnonzero(rows.version == version)
        found, at = index.find(rows.id[own], version)
        row = own[found]
        later = (label[row] == UNKNOWN) | (known[row] >= now) | (late.known[at] >= known[row])
        row, at = row[later], at[later]
        label[row], known[row] = late.label[at], late.known[at]
        if target is not None:
            target[row] = targets_of(late)[at]
    return replace(rows, label=label, label_time=known, target=target)
