"""Weighted logistic regression, which stands in for the model that will be retrained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from streamdrift.stats.shares import log_odds

RIDGE = 1.0  # on scaled columns, against a log loss that is summed over events; scikit-learn's default
# L-BFGS stops at this gradient, in whitened units, where it is the distance from the optimum in standard errors.
_TOLERANCE = 0.03
_MAX_ITERATIONS = 60  # a bound on the cost; a whitened fit needs far fewer


class Examples(NamedTuple):
    """Encoded rows, whether each is positive, and their weights."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.x[rows], self.y[rows], self.weight[rows])

    def loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log loss and its gradient."""
        logit = self.x @ coefficients.astype(self.x.dtype)
        return float(self.weight @ log_loss(logit, self.y)), (self.weight * (expit(logit) - self.y)).astype(
            self.x.dtype
        ) @ self.x

    def curvature(self, coefficients: np.ndarray) -> np.ndarray:
        """The Hessian of the loss."""
        logit = self.x @ coefficients.astype(self.x.dtype)
        root = self.x * np.sqrt(self.weight * expit(logit) * expit(-logit), dtype=self.x.dtype)[:, None]
        return (root.T @ root).astype(np.float64)


def log_loss(logit: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.log1p(np.exp(-abs(logit))) + np.maximum(logit, 0) - outcome * logit


def plain_fit(examples: Examples) -> np.ndarray:
    """With nothing to start from. The first column must be the intercept."""
    start = np.zeros(examples.x.shape[1])
    start[0] = log_odds(np.average(examples.y, weights=examples.weight))
    return fit(examples, start, examples.curvature(start))


def fit(examples: Examples, start: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The coefficients. `curvature`, that of the loss near `start`, sets the scale so that a few steps suffice."""
    spread, axes = np.linalg.eigh(curvature)
    whiten = axes / np.sqrt(abs(spread) + RIDGE)

    def penalised(step: np.ndarray) -> tuple[float, np.ndarray]:
        at = start + whiten @ step
        loss, gradient = examples.loss(at)
        return loss + RIDGE * at @ at / 2, (gradient + RIDGE * at) @ whiten

    options = {"gtol": _TOLERANCE, "ftol": 1e-7, "maxiter": _MAX_ITERATIONS}
    found = minimize(penalised, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return start + whiten @ found.x
