"""The proxy model: a weighted ridge regression, solved in closed form from a few sums for each period."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamdrift.retraining.stand_in.logistic import RIDGE, Examples


class Moments(NamedTuple):
    """A = XᵀWX and b = XᵀWz for each period, where W and z are the weights and response of a Newton step.

    The squared error φᵀAφ/2 - bᵀφ is then the log loss to second order, up to a constant. Least squares on the
    labels themselves would spend its effort on the plain negatives, which are nearly all the events.
    """

    a: np.ndarray
    b: np.ndarray
    loss: np.ndarray  # at the coefficients expanded around

    @classmethod
    def of(cls, periods: Iterable[Examples], around: np.ndarray) -> "Moments":
        sums = [(period.curvature(around), *period.loss(around)) for period in periods]
        a, loss, gradient = (np.array(column, np.float64) for column in zip(*sums, strict=True))
        return cls(a, a @ around - gradient, loss)

    def summed(self, weights: np.ndarray) -> "Moments":
        """One weighted sum of the periods for each row of `weights`."""
        return Moments(*(np.tensordot(weights, part, 1) for part in self))

    def solve(self, right: np.ndarray) -> np.ndarray:
        """(A + λI)⁻¹ times a vector, for each period. With b, that is the ridge fit."""
        return np.linalg.solve(self.a + RIDGE * np.eye(self.b.shape[1]), right[..., None])[..., 0]

    def cross(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """[i, j] is left[i]ᵀ A[j] right[i]."""
        outer = left[:, :, None] * right[:, None, :]
        return outer.reshape(len(left), -1) @ self.a.reshape(len(self.a), -1).T

    def skill(self, around: np.ndarray) -> np.ndarray:
        """[i, j] is how well the fit on period i predicts period j, up to a constant for each j.

        Each fit is drawn towards `around` by as much evidence as an average period holds. Otherwise a young period,
        with its few labels, would seem unlike every other.
        """
        steps = self._replace(a=self.a + self.a.mean(axis=0)).solve(self.b - self.a @ around)
        fits = around + steps
        return fits @ self.b.T - self.cross(fits, fits) / 2


def similarity(skill: np.ndarray) -> np.ndarray:
    """Makes the columns of a square block of `skill` comparable."""
    if len(skill) < 2:
        return np.zeros_like(skill)
    own = np.eye(len(skill), dtype=bool)
    # A fit flatters the period it was made on, so that entry takes the best of the others.
    fair = np.where(own, np.where(own, -np.inf, skill).max(axis=0), skill)
    centred = fair - fair.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-6)
