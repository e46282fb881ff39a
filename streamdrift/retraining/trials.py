"""The record: models trained with each method on what was known at some time, and scored on the horizon after it."""

from collections.abc import Collection, Mapping

import numpy as np
from msgspec.structs import replace
from scipy.special import entr

from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.stand_in.encoding import Encoding
from streamdrift.retraining.stand_in.logistic import log_loss
from streamdrift.retraining.stand_in.target_data import TargetData
from streamdrift.retraining.stand_in.training_data import TrainingData
from streamdrift.stored import Stored
from streamdrift.tasks.task import Outcomes

_GROWTH = 1.1  # of a horizon's labels, after which it is scored again; scoring at every new label would cost too much


class Models(Stored, frozen=True):
    """One for each method."""

    encoding: Encoding
    coefficients: dict[str, np.ndarray]
    outcomes: Outcomes | None = None  # for other tasks than binary

    def losses(self, period: LabelledPeriod) -> np.ndarray:
        """Of each method, summed over the period's events."""
        x, (outcome, weight) = self.encoding(period.rows, period.used), period.targets()
        if not self.outcomes or period.target is None:
            logits = np.array(list(self.coefficients.values())) @ x.T
            return np.asarray(log_loss(logits, outcome.astype(logits.dtype)) @ weight)
        shares = self.outcomes(period.target)
        least = entr(shares) + entr(1 - shares)  # what even a perfect forecast of a fraction would lose
        return np.array(
            [weight @ (log_loss(x @ each, shares) - least).sum(axis=1) for each in self.coefficients.values()]
        )


class Trial(Stored, frozen=True):
    """One horizon, served by a model trained with each method. It is scored again as the horizon's labels come."""

    start: int  # a period's number
    losses: dict[str, float]  # summed over the events
    events: float  # those of a young period count by the share of its labels that is in
    periods: int = 0  # of the horizon, that have been scored; format 1 did not say, and scored them all
    models: Models | None = None  # until the horizon has its labels

    @classmethod
    def begin(cls, data: TrainingData | TargetData, candidates: Mapping[str, np.ndarray]) -> "Trial":
        coefficients = {method: data.fit(weights).astype(np.float32) for method, weights in candidates.items()}
        outcomes = data.outcomes if isinstance(data, TargetData) else None
        return cls(data.start, {}, 0.0, models=Models(data.encoding, coefficients, outcomes))

    def scored(
        self, labelled: Mapping[int, LabelledPeriod], awaited: Collection[int], horizon: int, now: int
    ) -> "Trial":
        """Brought up to date. Periods go by number, and the `awaited` ones have many labels still to come."""
        if not self.models:
            return self
        numbers = range(self.start, self.start + horizon)
        periods = [labelled[number] for number in numbers if number in labelled]
        final = numbers.stop <= now and not any(number in awaited for number in numbers)
        events = float(sum(period.weight.sum() * period.row_weight for period in periods))
        if not final and self.events <= _GROWTH * events and events <= _GROWTH * self.events:
            return self
        losses = sum(map(self.models.losses, periods), np.zeros(len(self.models.coefficients)))
        by_method = dict(zip(self.models.coefficients, losses.tolist(), strict=True))
        return replace(
            self, losses=by_method, events=events, periods=len(periods), models=None if final else self.models
        )
