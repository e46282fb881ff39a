"""Weighted logistic regression, which stands in for the model that will be retrained."""

from typing import NamedTuple

import numpy as np

from streamdrift.stats.shares import log_odds

RIDGE = 1.0  # on scaled columns, against a log loss that is summed over events; scikit-learn's default
# L-BFGS stops at this gradient, in whitened units, where it is the distance from the optimum in standard errors.
_TOLERANCE = 0.03
_MAX_ITERATIONS = 60  # a bound on the cost; a whitened fit needs far fewer


class Examples(NamedTuple):
    """Encoded rows, whether each is positive, and their weights. Rows are worked on in the precision of `x`."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.x[rows], self.y[rows], self.weight[rows])

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        return self.x @ coefficients.astype(self.x.dtype)

    def loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log loss and its gradient."""
        logit, y = self.logits(coefficients), self.y.astype(self.x.dtype, copy=False)
        if_negative = _softplus(logit)
        residual = np.exp(logit - if_negative) - y
        residual *= self.weight.astype(self.x.dtype, copy=False)
        return float(self.weight @ (if_negative - y * logit).astype(np.float64)), residual @ self.x

    def curvature(self, coefficients: np.ndarray) -> np.ndarray:
        """The Hessian of the loss."""
        odds = np.exp(-abs(self.logits(coefficients)))  # of the less likely outcome
        root = self.x * (np.sqrt(self.weight * odds, dtype=self.x.dtype) / (1 + odds))[:, None]
        return (root.T @ root).astype(np.float64)


def log_loss(logit: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return _softplus(logit) - outcome * logit


def _softplus(logit: np.ndarray) -> np.ndarray:
    """log(1 + exp(logit)), which `np.logaddexp` takes many times as long for."""
    return np.log1p(np.exp(-abs(logit))) + np.maximum(logit, 0)


def plain_fit(examples: Examples) -> np.ndarray:
    """With nothing to start from. The first column must be the intercept."""
    start = np.zeros(examples.x.shape[1])
    start[0] = log_odds(np.average(examples.y, weights=examples.weight))
    return fit(examples, start, examples.curvature(start))


def fit(examples: Examples, start: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The coefficients. `curvature`, that of the loss near `start`, sets the scale so that a few steps suffice."""
    from scipy.optimize import minimize  # slow to import, and not needed without labels

    examples = examples._replace(y=examples.y.astype(examples.x.dtype))
    spread, axes = np.linalg.eigh(curvature)
    whiten = axes / np.sqrt(abs(spread) + RIDGE)

    def penalised(step: np.ndarray) -> tuple[float, np.ndarray]:
        at = start + whiten @ step
        loss, gradient = examples.loss(at)
        return loss + RIDGE * at @ at / 2, (gradient + RIDGE * at) @ whiten

    options = {"gtol": _TOLERANCE, "ftol": 1e-7, "maxiter": _MAX_ITERATIONS}
    found = minimize(penalised, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return start + whiten @ found.x
