"""Weighted logistic regression, which stands in for the model that will be retrained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

RIDGE = 1.0  # on scaled columns, against a log loss that is summed over events
_STEPS = 30
_CLOSE = 1e-2  # of summed log loss that one more step would save


class Examples(NamedTuple):
    """One period's labelled rows."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def loss(self, coefficients: np.ndarray) -> float:
        """The summed log loss."""
        logit = self._logit(coefficients)
        return float(self.weight @ (np.log1p(np.exp(-abs(logit))) + np.maximum(np.where(self.y, -logit, logit), 0)))

    def expansion(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature of the loss at these coefficients, and the direction in which it falls."""
        chance = expit(self._logit(coefficients))
        root = self.x * np.sqrt(self.weight * chance * (1 - chance), dtype=self.x.dtype)[:, None]
        return root.T @ root, (self.weight * (self.y - chance)).astype(self.x.dtype) @ self.x

    def _logit(self, coefficients: np.ndarray) -> np.ndarray:
        return (self.x @ coefficients.astype(self.x.dtype)).astype(np.float64)


def fit(periods: Sequence[Examples], weights: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Coefficients by Newton's method, given a weight for each period. The scale of the weights does not matter."""
    events = np.array([period.weight.sum() for period in periods])
    weights = weights * (weights @ events) / (weights**2 @ events)  # so that the ridge meets the effective sample size
    used = [(weight, period) for weight, period in zip(weights, periods, strict=True) if weight > 1e-3 * weights.max()]

    def loss(at: np.ndarray) -> float:
        return float(sum(weight * period.loss(at) for weight, period in used) + RIDGE * at @ at / 2)

    coefficients = np.zeros(periods[0].x.shape[1]) if start is None else start
    least = loss(coefficients)
    for _ in range(_STEPS):
        curvature, descent = RIDGE * np.eye(len(coefficients)), -RIDGE * coefficients
        for weight, period in used:
            own_curvature, own_descent = period.expansion(coefficients)
            curvature += weight * own_curvature
            descent += weight * own_descent
        step = np.linalg.solve(curvature, descent)
        # A full step can overshoot when positives are rare.
        while step @ descent > _CLOSE and (reached := loss(coefficients + step)) > least:
            step /= 2
        if step @ descent <= _CLOSE:
            break
        coefficients, least = coefficients + step, reached
    return coefficients
