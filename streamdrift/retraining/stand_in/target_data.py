"""`TrainingData` for labels that are classes or numbers: one for each of the task's `Outcomes`, used together."""

from collections.abc import Mapping

import numpy as np

from streamdrift.retraining.ddgda.resampler import Resampler
from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.stand_in.training_data import TrainingData
from streamdrift.tasks import SampledTask


class TargetData:
    """A logistic fit to a fraction, such as a rank, is Papke and Wooldridge's fractional logit."""

    def __init__(self, start: int, periods: Mapping[int, LabelledPeriod], listed: bool, task: SampledTask) -> None:
        self.outcomes = task.outcomes(
            np.concatenate([each.target for each in periods.values() if each.target is not None])
        )
        first, *others = self._by_outcome(periods)
        self._each = [data := TrainingData(start, first, listed)]
        self._each += [TrainingData(start, own, listed, like=data) for own in others]
        self.start, self.periods, self.lags, self.trust = start, periods, data.lags, data.trust
        self.encoding = data.encoding

    def learn(self, earlier: Mapping[int, LabelledPeriod], horizon: int) -> Resampler:
        """The mean of those that the outcomes teach, which all have the same lags."""
        learned = [data.learn(own, horizon) for data, own in zip(self._each, self._by_outcome(earlier), strict=True)]
        return Resampler(learned[0].lags, np.mean([each.theta for each in learned], axis=0))

    def learned_weights(self, learned: Resampler) -> np.ndarray:
        return np.asarray(np.exp(np.log([data.learned_weights(learned) for data in self._each]).mean(axis=0)))

    def fit(self, weights: np.ndarray) -> np.ndarray:
        """A column of coefficients for each outcome."""
        return np.column_stack([data.fit(weights) for data in self._each])

    def _by_outcome(self, periods: Mapping[int, LabelledPeriod]) -> list[dict[int, LabelledPeriod]]:
        columns = {number: self.outcomes(each.target).T for number, each in periods.items() if each.target is not None}
        return [
            {number: periods[number]._replace(positive=own[at]) for number, own in columns.items()}
            for at in range(self.outcomes(np.empty(0)).shape[1])
        ]
