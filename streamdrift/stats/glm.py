"""The binomial GLM with a logit link, fitted by iteratively reweighted least squares (IRLS)."""

import numpy as np
from scipy.special import expit, logit

from streamdrift.stats.shares import TINY

_MAX_STEP = 3  # logits by which one step may move a fitted value; Newton's method overshoots where shares are tiny
_TOLERANCE = 1e-3  # logits, which is a thousandth of a small share
_MAX_ITERATIONS = 25  # enough damped steps to cross every logit that `TINY` allows, and then converge


def fit_binomial(terms: np.ndarray, successes: np.ndarray, trials: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The coefficients β that maximise the log likelihood less Σ penalty · β² / 2, by damped IRLS.

    `terms` has a row for each group of trials, and its first column is the intercept. Counts need not be whole.
    """
    coefficients = np.zeros(terms.shape[1])
    coefficients[0] = logit((successes.sum() + 0.5) / (trials.sum() + 1))
    ridge = np.diag(penalty)
    for _ in range(_MAX_ITERATIONS):
        share = expit(terms @ coefficients).clip(TINY, 1 - TINY)
        weight = np.maximum(trials * share * (1 - share), TINY**2)
        gradient = terms.T @ (successes - trials * share) - penalty * coefficients
        information = (terms.T * weight) @ terms + ridge
        change = np.linalg.solve(information, gradient)
        step = np.abs(terms @ change).max()
        coefficients += change / max(1, step / _MAX_STEP)
        if step < _TOLERANCE:
            break
    return coefficients
