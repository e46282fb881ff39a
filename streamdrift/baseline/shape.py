"""The forecast of the shape of the scores: the flag rate, the tails, the margin density and the spread.

These are not predicted from the features directly. Evasion changes those a little too, and would explain itself away.
The mix may only shift the scores as a whole, and their shape follows from that.
"""

import numpy as np
from scipy.special import expit

from streamdrift.baseline import rhythm
from streamdrift.baseline.history import FOLDS
from streamdrift.stats.blocks import Blocks
from streamdrift.stats.glm import fit_binomial
from streamdrift.stats.ridge import RidgeFit, RidgeProblem

_PENALTY = np.array([1e-6, 0.01, 0.01])  # slight, since a slope of 10 is usual: ranks move little


class ShapeModel:
    """A logistic curve through the mean rank for each statistic, times a factor that depends on the clock."""

    def __init__(
        self,
        mean_rank: np.ndarray,
        values: np.ndarray,
        events: np.ndarray,
        clock: np.ndarray,
        weights: np.ndarray,
        block: np.ndarray,
    ) -> None:
        """All have a row for each window. `mean_rank` is by statistic too, and `events` is 0 where one was not seen."""
        self._centre = np.average(mean_rank, 0, weights)
        rank, trials = self._centred(mean_rank), weights * max(1, np.median(events.max(axis=1)))
        terms = np.stack([np.ones_like(rank), rank, rank * rank], axis=-1)
        self._coefficients = np.array(
            [fit_binomial(terms[:, at], own * trials, trials, _PENALTY) for at, own in enumerate(values.T)]
        )
        curve = self.by_mean(mean_rank)
        # The factor is fitted to what the curve leaves, relative to the curve or to its mean, whichever is larger.
        self._usual = np.average(curve, 0, weights)
        problem = RidgeProblem(clock, (values - curve) / np.maximum(curve, self._usual), weights, block % FOLDS)
        fits = [problem.fit(each) for each in rhythm.PENALTIES]
        whole = [RidgeFit(fit.coefficients, self._times(curve, fit.held_out)) for fit in fits]
        self._factor = Blocks(block, (events > 0) * weights[:, None]).best(values, whole)
        self.held_out = self._factor.held_out

    def predict(self, mean_rank: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """`terms` begin with those of the clock."""
        return self._times(self.by_mean(mean_rank), self._factor.predict(terms))

    def _times(self, curve: np.ndarray, factor: np.ndarray) -> np.ndarray:
        return curve + np.maximum(curve, self._usual) * factor

    def by_mean(self, mean_rank: np.ndarray) -> np.ndarray:
        rank, (constant, slope, curvature) = self._centred(mean_rank), self._coefficients.T
        return expit(constant + rank * slope + rank * rank * curvature)

    def _centred(self, mean_rank: np.ndarray) -> np.ndarray:
        return mean_rank.clip(0.0, 1.0) - self._centre
