"""A model's labelled periods, made ready for fitting."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logit

from streamdrift.retraining import logistic
from streamdrift.retraining.ddgda import resampler
from streamdrift.retraining.ddgda.proxy import Moments
from streamdrift.retraining.ddgda.resampler import Resampler
from streamdrift.retraining.ddgda.tasks import Task
from streamdrift.retraining.encoding import Encoding
from streamdrift.retraining.logistic import Examples
from streamdrift.retraining.outcomes import LabelledPeriod


class TrainingData:
    """Labelled periods, encoded, with the sums that DDG-DA's proxy needs. It runs the guard's trials."""

    def __init__(self, periods: Mapping[int, LabelledPeriod], history: int, listed: bool) -> None:
        """`periods` are by number, oldest first, and the last `history` of them hold both classes."""
        self.numbers = np.array(list(periods))
        self._periods = list(periods.values())
        self._encode = Encoding(self._periods, listed)
        # Rows stand for many events but carry the evidence of one, and it is the positives that are scarce.
        # So weights are scaled until the positives add up to Kish's effective sample size.
        positives = np.concatenate([period.weight[period.positive] for period in self._periods])
        self._scale = positives.sum() / (positives @ positives)
        self._pooled = _plain_fit(self._joined(slice(-history, None)))
        self._moments = Moments.of(map(self._examples, self._periods), self._pooled)
        self._skill = self._moments.skill()

    def learn(self, tasks: Sequence[Task]) -> Resampler:
        return resampler.learn(tasks, self.numbers, self._moments, self._skill)

    def weights(self, learned: Resampler, start: int, train: slice) -> np.ndarray:
        return learned.weights(start - self.numbers[train], self._skill[train, train])

    def losses(self, task: Task, candidates: Mapping[str, np.ndarray]) -> tuple[dict[str, float], float]:
        """The summed log loss on the task's horizon of a model trained with each weighting, and the events there."""
        train, test = self._joined(task.train), self._joined(task.test)
        rows = [len(period.used) for period in self._periods[task.train]]
        period = np.repeat(np.arange(len(rows)), rows)
        events, losses = np.bincount(period, train.weight), {}
        for method, given in candidates.items():
            weights = given * (given @ events) / (given**2 @ events)  # the ridge meets the effective sample size
            curvature = np.tensordot(weights, self._moments.a[task.train], 1)
            fit = logistic.fit(train._replace(weight=train.weight * weights[period]), self._pooled, curvature)
            losses[method] = test.loss(fit)[0] / self._scale
        return losses, test.weight.sum() / self._scale

    def _examples(self, period: LabelledPeriod) -> Examples:
        return Examples(self._encode(period), period.positive, period.weight * self._scale)

    def _joined(self, periods: slice) -> Examples:
        return Examples.join([self._examples(period) for period in self._periods[periods]])


def _plain_fit(examples: Examples) -> np.ndarray:
    start = np.zeros(examples.x.shape[1])
    start[0] = logit(np.average(examples.y, weights=examples.weight))
    return logistic.fit(examples, start, examples.curvature(start))
