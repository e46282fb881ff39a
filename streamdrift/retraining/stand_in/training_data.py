"""The periods that one plan draws on, made ready for fitting."""

from collections.abc import Mapping

import numpy as np

from streamdrift.ingest.columns import slices
from streamdrift.retraining.ddgda import resampler
from streamdrift.retraining.ddgda.proxy import Moments
from streamdrift.retraining.ddgda.resampler import Resampler
from streamdrift.retraining.ddgda.tasks import rolling
from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.stand_in import logistic
from streamdrift.retraining.stand_in.encoding import Encoding
from streamdrift.retraining.stand_in.logistic import Examples

TASKS = 56  # that the resampler learns from: eight turns of a weekly pattern in daily periods


class TrainingData:
    """A plan's periods, encoded, with the sums that DDG-DA's proxy needs."""

    def __init__(
        self, start: int, periods: Mapping[int, LabelledPeriod], listed: bool, like: "TrainingData | None" = None
    ) -> None:
        """`start` is the number of the plan's period. `periods` are by number, oldest first, and hold both classes.

        `like` has the same rows with other outcomes, and lends its encoding of them.
        """
        self.start, self.periods = start, periods
        self.lags = start - np.array(list(periods))
        self.trust = np.array([period.trust for period in periods.values()])
        self.encoding: Encoding = like.encoding if like else Encoding.of(list(periods.values()), listed)
        # Rows stand for many events but carry the evidence of one, and it is the positives that are scarce.
        # So weights are scaled until the positives add up to Kish's effective sample size.
        positives = np.concatenate([period.training_weight[period.positive > 0] for period in periods.values()])
        self._scale = positives.sum() / (positives @ positives)
        own = periods.values()
        self.examples: Examples = Examples(
            like.examples.x if like else np.concatenate([self.encoding(each.rows, each.used) for each in own]),
            np.concatenate([each.positive for each in own]),
            np.concatenate([each.training_weight for each in own]) * self._scale,
        )
        self._sizes = [len(period.used) for period in periods.values()]
        self.rows = slices(self._sizes)  # of each period
        self._pooled = logistic.plain_fit(self.examples)
        self._moments = Moments.of(map(self.examples.take, self.rows), self._pooled)

    def learn(self, earlier: Mapping[int, LabelledPeriod], horizon: int) -> Resampler:
        """A resampler, from the retrainings that these periods and those before them can replay."""
        moments = self._moments
        if earlier:
            older = Moments.of(map(self._examples, earlier.values()), self._pooled)
            moments = Moments(*map(np.concatenate, zip(older, moments, strict=True)))
        numbers = np.array([*earlier, *self.periods])
        tasks = rolling(numbers, len(self.periods), horizon, delay=int(self.lags[-1]) - 1)[-TASKS:]
        # At the start of a task, a period is taken to have had the share of labels that one of its age has now.
        lags = np.array([task.start for task in tasks])[:, None] - numbers
        then = np.interp(lags, self.lags[::-1], np.maximum.accumulate(self.trust[::-1]))
        now = np.r_[[period.trust for period in earlier.values()], self.trust]
        return resampler.learn(tasks, numbers, moments, moments.skill(self._pooled), np.minimum(then / now, 1))

    def learned_weights(self, learned: Resampler) -> np.ndarray:
        return learned.weights(self.lags, self._moments.skill(self._pooled))

    def weighted(self, weights: np.ndarray) -> Examples:
        """With a weight for each period, scaled so that the ridge meets the effective sample size."""
        events = np.array([self.examples.weight[rows].sum() for rows in self.rows])
        scaled = weights * (weights @ events) / (weights**2 @ events)
        return self.examples._replace(weight=self.examples.weight * np.repeat(scaled, self._sizes))

    def fit(self, weights: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """The coefficients of a model that is trained with a weight for each period, on the `wanted` rows."""
        examples = self.weighted(weights)
        first = [rows.start for rows in self.rows]
        curvature = np.tensordot(examples.weight[first] / self.examples.weight[first], self._moments.a, 1)
        return logistic.fit(examples._replace(weight=examples.weight * wanted), self._pooled, curvature)

    def _examples(self, period: LabelledPeriod) -> Examples:
        return Examples(self.encoding(period.rows, period.used), period.positive, period.training_weight * self._scale)
