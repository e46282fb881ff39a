"""Which periods a plan draws on, and which it leaves out."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.outputs.plans import LeftOut, Omission, PeriodWeight
from streamdrift.retraining.periods.label_shares import FEW_OF_A_CLASS
from streamdrift.retraining.periods.outcomes import LabelledPeriod, PeriodOutcomes
from streamdrift.retraining.stand_in.training_data import TASKS
from streamdrift.times import instant

Omissions = Mapping[int, tuple[Omission, str]]  # a reason and its detail, by the period's number


class Standing(NamedTuple):
    """A model's periods at the start of one of them. All go by number, oldest first."""

    start: int
    period: int  # its length
    drawn: dict[int, LabelledPeriod]  # that its plan draws on
    earlier: dict[int, LabelledPeriod]  # that the resampler also learns from
    left_out: Omissions
    waiting: set[int]  # that may yet mature

    @classmethod
    def of(
        cls, start: int, period: int, outcomes: PeriodOutcomes, faults: Omissions, history: int, horizon: int
    ) -> "Standing":
        """A plan draws on `history` periods' worth of labels, so a young period counts as part of one."""
        usable = [(past // period, each) for past, each in outcomes.usable.items() if past // period not in faults]
        worth = np.cumsum([each.trust for _, each in reversed(usable)])
        first = len(usable) - int((worth < history + 0.5).sum())
        delay = start - usable[-1][0] if usable else 0
        earlier = usable[:first][-(delay + TASKS + 2 * horizon) :]
        left_out = {past // period: (reason, "") for past, reason in outcomes.unusable.items()} | dict(faults)
        waiting = {past // period for past in outcomes.waiting}
        return cls(start, period, dict(usable[first:]), dict(earlier), dict(sorted(left_out.items())), waiting)

    @property
    def labelled(self) -> dict[int, LabelledPeriod]:
        return self.earlier | self.drawn

    @property
    def shortage(self) -> str | None:
        """Why the periods are too few to fit on, if they are."""
        hint = "; if only positives are reported, set labels.absent"
        if targets := [each.target for each in self.drawn.values() if each.target is not None]:
            counts = np.unique(np.concatenate(targets), return_counts=True)[1]
            enough = counts.sum() - counts.max() >= FEW_OF_A_CLASS
            return None if enough else "Too few labels differ, so no period is favoured."
        if not self.drawn:
            return f"No period has enough of its labels yet, so all periods count alike{hint}."
        positives = sum(int(each.positive.sum()) for each in self.drawn.values())
        negatives = sum(len(each.used) for each in self.drawn.values()) - positives
        if min(positives, negatives) >= FEW_OF_A_CLASS:
            return None
        both = f"{positives} positive, {negatives} negative"
        return f"Too few labels ({both}), so no period is favoured{'' if negatives else hint}."

    def published_weights(self, weights: Mapping[int, float]) -> list[PeriodWeight]:
        """From a method's weights, which make no allowance for labels that are still to come."""
        by_row, by_positive = dict(weights), dict.fromkeys(weights, 1.0)
        for number, each in self.drawn.items():
            by_row[number], by_positive[number] = weights[number] * each.row_weight, each.positive_weight
        total = sum(by_row.values())
        return [
            PeriodWeight(
                instant(number * self.period),
                instant((number + 1) * self.period),
                float(f"{weight * len(by_row) / total:.4g}"),
                float(f"{by_positive[number]:.4g}"),
            )
            for number, weight in by_row.items()
        ]

    def published_omissions(self, weights: Mapping[int, float], history: int) -> list[LeftOut]:
        """Those within the plan's reach. Consecutive periods with one reason are one item."""
        reach = min(weights) if self.earlier or len(weights) >= history else min(self.left_out, default=0)
        runs: list[LeftOut] = []
        for number, why in self.left_out.items():
            if number < reach or number in weights:
                continue
            start, end = instant(number * self.period), instant((number + 1) * self.period)
            if runs and (runs[-1].end, runs[-1].reason, runs[-1].detail) == (start, *why):
                runs[-1] = replace(runs[-1], end=end)
            else:
                runs.append(LeftOut(start, end, *why))
        return runs
