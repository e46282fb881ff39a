"""Logistic regression of many statistics at once, and the movement that is left around it."""

import numpy as np
from scipy.special import expit, logit

TINY = 1e-9  # keeps a share off 0 and 1, and a divisor off 0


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
