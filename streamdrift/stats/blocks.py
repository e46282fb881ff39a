"""Judges forecasts by blocks of rows as well as by rows, since a small error that lasts all day matters as much."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from streamdrift.stats.ridge import RidgeFit
from streamdrift.stats.shares import TINY, at_least
from streamdrift.stats.ties import tie_bounds

_GAINS = np.array([0, 0.25, 0.6])  # of exponential smoothing: none, or following a level in four blocks, or in two
_PRIOR_BLOCKS = 10  # of independent errors, added to the real ones, since a few blocks would choose by chance
_WORTH_FOLLOWING = 0.85  # of the squared error; noise alone seldom lets smoothing get below it


class Blocks:
    """Rows in consecutive blocks, with a weight for each row and response."""

    def __init__(self, block: np.ndarray, weights: np.ndarray) -> None:
        self._members = _members(tuple(tie_bounds(block).tolist()))
        self._weights, self._totals = weights, self._members @ weights

    def choose(self, values: np.ndarray, fits: Sequence[RidgeFit]) -> np.ndarray:
        """For each response, the place of the fit with the least product of its squared errors by row and by block."""
        losses = []
        for fit in fits:
            errors = values - fit.held_out
            weighted = self._weights * errors
            by_row = np.einsum("ij,ij->j", weighted, errors)
            by_block = ((self._members @ weighted) ** 2 / at_least(self._totals, TINY)).sum(axis=0)
            losses.append(by_row * (by_block + by_row * _PRIOR_BLOCKS / len(values)))
        return np.argmin(losses, axis=0)

    def squared(self, errors: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij,ij->j", self._weights, errors, errors)

    def best(self, values: np.ndarray, fits: Sequence[RidgeFit]) -> RidgeFit:
        """The chosen fits as one. The last must have every term."""
        chosen = self.choose(values, fits)
        coefficients, held_out = np.zeros_like(fits[-1].coefficients), np.empty_like(values)
        for at, fit in enumerate(fits):
            own = chosen == at
            coefficients[: len(fit.coefficients), own] = fit.coefficients[:, own]
            held_out[:, own] = fit.held_out[:, own]
        return RidgeFit(coefficients, held_out)

    def levels(self, errors: np.ndarray, judged: "Blocks") -> tuple[np.ndarray, np.ndarray]:
        """The exponentially smoothed error before each block and after the last, and each response's gain.

        Both are zero for a response that it predicts no better, by the weights of `judged`.
        """
        means = self._means(errors)
        levels = self.smoothed(errors, np.zeros((len(_GAINS), errors.shape[1])), _GAINS[:, None])
        losses = (judged._totals[:, None] * (means[:, None] - levels[:-1]) ** 2).sum(axis=0)
        losses[0] *= _WORTH_FOLLOWING
        chosen = losses.argmin(axis=0)
        return levels[:, chosen, np.arange(errors.shape[1])], _GAINS[chosen]

    def smoothed(self, errors: np.ndarray, level: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The same for known gains, going on from `level`."""
        levels = [level]
        for mean, total in zip(self._means(errors), self._totals, strict=True):
            levels.append(levels[-1] + gains * (total > 0) * (mean - levels[-1]))
        return np.array(levels)

    def _means(self, errors: np.ndarray) -> np.ndarray:
        return self._members @ (self._weights * errors) / at_least(self._totals, TINY)


@lru_cache(maxsize=64)  # a fit asks several times, and each model asks for the same
def _members(bounds: tuple[int, ...]) -> csr_array:
    """A row for each block, with ones for its rows."""
    return csr_array((np.ones(bounds[-1]), np.arange(bounds[-1]), bounds))
