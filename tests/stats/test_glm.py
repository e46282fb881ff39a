"""The binomial GLM against scikit-learn, and on data that an undamped Newton's method cannot fit."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from streamdrift.stats.glm import fit_binomial


@pytest.mark.parametrize("level", [0, -4, -9])
def test_it_agrees_with_scikit_learn(level):
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=(200, 3)), rng.integers(0, 2000, 200)
    successes = rng.binomial(trials, expit(level + x @ [1.5, -0.7, 0]))
    oracle = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10)
    oracle.fit(np.vstack([x, x]), np.repeat([1, 0], 200), np.r_[successes, trials - successes])
    found = fit_binomial(np.column_stack([np.ones(200), x]), successes, trials, np.array([0, 2, 2, 2]))
    assert found == pytest.approx(np.r_[oracle.intercept_, oracle.coef_[0]], abs=1e-4)


def test_groups_whose_shares_are_far_apart_each_get_their_own():
    terms, successes, trials = np.array([[1.0, 0], [1, 1]]), np.array([10, 90]), np.array([10**8, 100])
    found = fit_binomial(terms, successes, trials, np.zeros(2))
    assert expit(terms @ found) == pytest.approx(successes / trials, rel=1e-3)


def test_classes_that_a_term_separates_stay_finite_under_a_penalty():
    terms = np.column_stack([np.ones(4), [-2, -1, 1, 2]])
    level, slope = fit_binomial(terms, np.array([0, 0, 50, 50]), np.full(4, 50), np.array([1e-3, 0.1]))
    assert level == pytest.approx(0, abs=1e-3)
    # At the optimum the likelihood's gradient equals the penalty's.
    assert 100 * expit(-slope) + 200 * expit(-2 * slope) == pytest.approx(0.1 * slope, rel=1e-2)
