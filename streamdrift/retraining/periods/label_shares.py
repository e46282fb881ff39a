"""How much of each period's labels is in, and so how its rows must be weighted to stand for all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import NO, YES
from streamdrift.retraining.periods.period_sample import PeriodSample
from streamdrift.stats.chain_ladder import Development, development

FEW_OF_A_CLASS = 10  # labels that a class needs for a fit or a delay curve: the rule of thumb for even one coefficient


class Joined(NamedTuple):
    """A period's rows, and the last label of each that has one."""

    rows: PeriodSample
    labelled: np.ndarray  # those rows; the next two are for them alone
    label: np.ndarray
    known: np.ndarray  # when it came
    target: np.ndarray | None = None

    @property
    def undated(self) -> bool:
        """Whether it has labels, and none says when it came. They then tell nothing of how many are still to come."""
        return bool(len(self.labelled) and (self.known <= self.rows.time[self.labelled]).all())


class LabelShares(NamedTuple):
    """For each period, the share of its labels that is in."""

    positive: np.ndarray
    negative: np.ndarray  # 1 where an event with no label counts as negative
    least: np.ndarray  # of those two, and of the same among passed events, whose labels may lag behind reviews
    lost: np.ndarray  # the share of those due by now that the feed lost

    @classmethod
    def estimate(
        cls,
        periods: Sequence[Joined],
        numbers: np.ndarray,
        mature: np.ndarray,
        maturity: int,
        period: int,
        presumed: bool,
    ) -> "LabelShares":
        """`maturity` and `period` are lengths of time. `presumed` says that negatives need no label."""
        dated = np.array([not each.undated for each in periods])
        ages = -(-maturity // period) + 1
        telling = [(at, each) for at, each in enumerate(periods) if dated[at] and len(each.labelled)]

        def shares(label: int, passed_only: bool) -> Development | None:
            triangle, labels = np.zeros((len(periods), ages)), 0
            for at, (rows, labelled, given, known, _) in telling:
                age = np.maximum(known // period - numbers[at], 0)
                counted = (given == label) & (age < ages) & ~(rows.flagged[labelled] & passed_only)
                triangle[at] = np.bincount(age[counted], rows.weights(labelled[counted]), ages)
                labels += counted.sum()
            if labels < FEW_OF_A_CLASS:
                return None
            due, lost = development(triangle, numbers, triangle.sum() / labels)
            return Development(np.where(mature, 1, due * dated), lost * dated)

        by_class, least, lost = {NO: np.ones(len(periods))}, np.ones(len(periods)), np.zeros(len(periods))
        for label in (YES,) if presumed else (YES, NO):
            every = shares(label, passed_only=False) or Development(mature * 1.0, np.zeros(len(periods)))
            passed = shares(label, passed_only=True) or every
            by_class[label] = every.due - every.lost
            least = np.minimum.reduce([least, by_class[label], passed.due - passed.lost])
            lost = np.maximum(lost, passed.lost / np.maximum(passed.due, 1e-9))
        return cls(by_class[YES], by_class[NO], least, lost)
