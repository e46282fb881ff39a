"""Judges forecasts by blocks of rows as well as by rows, since a small error that lasts all day matters as much."""

from collections.abc import Sequence

import numpy as np

from streamdrift.stats.ridge import RidgeFit
from streamdrift.stats.shares import TINY

_GAINS = np.array([0, 0.25, 0.6])  # of exponential smoothing: none, or following a level in four blocks, or in two
_PRIOR_BLOCKS = 10  # of independent errors, added to the real ones, since a few blocks would choose by chance
_WORTH_FOLLOWING = 0.85  # of the squared error; noise alone seldom lets smoothing get below it


class Blocks:
    """Rows in consecutive blocks, with a weight for each row and response."""

    def __init__(self, block: np.ndarray, weights: np.ndarray) -> None:
        self._starts, self._weights = np.unique(block, return_index=True)[1], weights
        self._totals = np.add.reduceat(weights, self._starts)

    def choose(self, values: np.ndarray, fits: Sequence[RidgeFit]) -> np.ndarray:
        """For each response, the place of the fit with the least product of its squared errors by row and by block."""
        losses = []
        for fit in fits:
            errors = values - fit.held_out
            by_row = self.squared_error(values, fit.held_out)
            by_block = (self._totals * self._means(errors) ** 2).sum(axis=0)
            losses.append(by_row * (by_block + by_row * _PRIOR_BLOCKS / len(values)))
        return np.argmin(losses, axis=0)

    def squared_error(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (self._weights * (values - predicted) ** 2).sum(axis=0)

    def best(self, values: np.ndarray, fits: Sequence[RidgeFit]) -> RidgeFit:
        """The chosen fits as one. The last must have every term."""
        chosen = self.choose(values, fits)
        coefficients, held_out = np.zeros_like(fits[-1].coefficients), np.empty_like(values)
        for at, fit in enumerate(fits):
            own = chosen == at
            coefficients[: len(fit.coefficients), own] = fit.coefficients[:, own]
            held_out[:, own] = fit.held_out[:, own]
        return RidgeFit(coefficients, held_out)

    def levels(self, errors: np.ndarray, judged: "Blocks") -> np.ndarray:
        """The exponentially smoothed error before each block, and after the last.

        It is zero for a response that it predicts no better, by the weights of `judged`.
        """
        means = self._means(errors)
        levels = np.zeros((len(means) + 1, len(_GAINS), errors.shape[1]))
        for at, mean in enumerate(means):
            levels[at + 1] = levels[at] + _GAINS[:, None] * (self._totals[at] > 0) * (mean - levels[at])
        losses = (judged._totals[:, None] * (means[:, None] - levels[:-1]) ** 2).sum(axis=0)
        losses[0] *= _WORTH_FOLLOWING
        return levels[:, losses.argmin(axis=0), np.arange(errors.shape[1])]

    def _means(self, errors: np.ndarray) -> np.ndarray:
        return np.add.reduceat(self._weights * errors, self._starts) / np.maximum(self._totals, TINY)
