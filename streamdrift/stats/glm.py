"""The binomial GLM with a logit link, fitted by iteratively reweighted least squares (IRLS)."""

import numpy as np
from scipy.special import expit, logit

TINY = 1e-9  # keeps a share off 0 and 1, and a divisor off 0
_MAX_STEP = 3  # logits by which one step may move a fitted value; Newton's method overshoots where shares are tiny
_TOLERANCE = 1e-3  # logits, which is a thousandth of a small share
_MAX_ITERATIONS = 25  # enough damped steps to cross every logit that `TINY` allows, and then converge


def fit_binomial(terms: np.ndarray, successes: np.ndarray, trials: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The coefficients β that maximise the log likelihood less Σ penalty · β² / 2, by damped IRLS.

    `terms` has a row for each group of trials, and its first column is the intercept. Counts need not be whole.
    """
    coefficients = np.zeros(terms.shape[1])
    coefficients[0] = log_odds((successes.sum() + 0.5) / (trials.sum() + 1))
    observed = successes / np.maximum(trials, TINY)
    for _ in range(_MAX_ITERATIONS):
        fitted = terms @ coefficients
        residual, variance = linearised(fitted, observed, trials)
        (target,), _ = newton_step(terms, (fitted + residual)[:, None], 1 / variance[:, None], penalty[None])
        step = np.abs(terms @ (target - coefficients)).max()
        coefficients += (target - coefficients) / max(1, step / _MAX_STEP)
        if step < _TOLERANCE:
            break
    return coefficients


def newton_step(
    terms: np.ndarray, response: np.ndarray, weight: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted ridge regression of each column of `response`. Returns the coefficients and their covariance."""
    size = terms.shape[1]
    products = (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
    covariance = np.linalg.inv((weight.T @ products).reshape(-1, size, size) + penalty[:, :, None] * np.eye(size))
    return np.einsum("kij,kj->ki", covariance, (weight * response).T @ terms), covariance


def linearised(fitted: np.ndarray, observed: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residual and its sampling variance, both in logits. `n` counts events as if each were a coin toss."""
    mean = np.clip(expit(fitted), TINY, 1 - TINY)
    slope = mean * (1 - mean)
    return (observed - mean) / slope, 1 / np.maximum(n * slope, TINY**2)


def movement(residual: np.ndarray, noise: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The variance to add to each column's noise for its residuals to be as large as expected (Paule and Mandel)."""
    squares, added = residual**2, np.zeros(residual.shape[1])
    for _ in range(12):
        total = (squares / (noise + added)).sum(axis=0)
        slope = (squares / (noise + added) ** 2).sum(axis=0)
        # Newton's method on the reciprocal of the total, which is nearly straight.
        added = np.clip(added + total * (total / freedom - 1) / np.maximum(slope, TINY**4), 0, 100)
    return added


def log_odds(share: np.ndarray) -> np.ndarray:
    return logit(np.clip(share, TINY, 1 - TINY))  # type: ignore[no-any-return]
