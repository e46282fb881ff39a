"""A model's labelled periods, made ready for fitting."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamdrift.retraining import logistic, resampler
from streamdrift.retraining.encoding import Encoding
from streamdrift.retraining.logistic import Examples
from streamdrift.retraining.outcomes import Labelled
from streamdrift.retraining.proxy import Moments
from streamdrift.retraining.resampler import Resampler
from streamdrift.retraining.tasks import Task


class Study:
    def __init__(self, periods: Mapping[int, Labelled], history: int, listed: bool) -> None:
        """`periods` are by number, oldest first, and hold some positives."""
        self.numbers = np.array(list(periods))
        self._periods = list(periods.values())
        self._encode = Encoding(self._periods, listed)
        # Rows stand for many events but carry the evidence of one, and it is the positives that are scarce.
        positives = np.concatenate([period.weight[period.positive] for period in self._periods])
        self._scale = positives.sum() / (positives @ positives)
        recent = [self._examples(period) for period in self._periods[-history:]]
        self._pooled = logistic.fit(recent, np.ones(len(recent)))
        self._moments = Moments.of(map(self._examples, self._periods), self._pooled)
        self._skill = self._moments.skill()

    def learn(self, tasks: Sequence[Task]) -> Resampler:
        return resampler.learn(tasks, self.numbers, self._moments, self._skill)

    def weights(self, learned: Resampler, start: int, train: slice) -> np.ndarray:
        return learned.weights(start - self.numbers[train], self._skill[train, train])

    def losses(self, task: Task, candidates: Mapping[str, np.ndarray]) -> tuple[dict[str, float], float]:
        """The summed log loss on the task's horizon of a model trained with each weighting, and the events there."""
        train, test = ([self._examples(period) for period in self._periods[part]] for part in (task.train, task.test))
        fits = {name: logistic.fit(train, weights, self._pooled) for name, weights in candidates.items()}
        losses = {name: sum(period.loss(fit) for period in test) / self._scale for name, fit in fits.items()}
        return losses, sum(period.weight.sum() for period in test) / self._scale

    def _examples(self, period: Labelled) -> Examples:
        return Examples(self._encode(period), period.positive, period.weight * self._scale)
