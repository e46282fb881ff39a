"""The batched ridge regression, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from streamdrift.stats.blocks import Blocks
from streamdrift.stats.ridge import Exclusion, RidgeFit, RidgeProblem


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(90, 6)) @ rng.normal(size=(6, 6))
    responses = terms @ rng.normal(size=(6, 3)) + rng.normal(size=(90, 3))
    return terms, responses, rng.uniform(0.2, 2, 90), np.arange(90) // 9 % 5


def oracle(terms, responses, weights):
    return Ridge(alpha=4, fit_intercept=False).fit(terms, responses, weights)


def test_coefficients_and_held_out_predictions(data):
    terms, responses, weights, folds = data
    fit = RidgeProblem(*data).fit(np.full(6, 4.0))
    assert fit.predict(terms) == pytest.approx(oracle(terms, responses, weights).predict(terms))
    for fold in range(5):
        seen = folds != fold
        expected = oracle(terms[seen], responses[seen], weights[seen]).predict(terms[~seen])
        assert fit.held_out[~seen] == pytest.approx(expected)


def test_a_response_is_fitted_as_if_its_excluded_terms_were_not_there(data):
    terms, responses, weights, folds = data
    fit = RidgeProblem(*data).fit(np.full(6, 4.0), [Exclusion(np.array([1, 4]), np.array([2]))])
    kept, seen = [0, 2, 3, 5], folds != 0
    assert fit.coefficients[kept, 2] == pytest.approx(oracle(terms[:, kept], responses[:, 2], weights).coef_)
    assert fit.coefficients[[1, 4], 2] == pytest.approx(0, abs=1e-9)
    assert fit.coefficients[:, 0] == pytest.approx(oracle(terms, responses[:, 0], weights).coef_)
    without = oracle(terms[seen][:, kept], responses[seen, 2], weights[seen])
    assert fit.held_out[~seen, 2] == pytest.approx(without.predict(terms[~seen][:, kept]))


def test_fewer_penalties_use_the_first_terms_alone(data):
    terms, responses, weights, _ = data
    fit = RidgeProblem(*data).fit(np.full(2, 4.0))
    assert fit.predict(terms) == pytest.approx(oracle(terms[:, :2], responses, weights).predict(terms[:, :2]))


def test_an_error_that_lasts_a_block_weighs_more_than_one_that_cancels():
    rng, block = np.random.default_rng(1), np.arange(480) // 24
    lasting, cancelling = rng.choice([-1.0, 1.0], (20, 1))[block], 1.5 * rng.normal(size=(480, 1))
    fits = [RidgeFit(np.zeros((1, 1)), errors) for errors in (lasting, cancelling)]
    assert Blocks(block, np.ones((480, 1))).choose(np.zeros((480, 1)), fits).tolist() == [1]


def test_a_level_is_followed_only_where_it_wanders():
    rng, block = np.random.default_rng(2), np.arange(600) // 10
    walk = np.cumsum(rng.normal(size=60))
    errors = np.column_stack([walk[block], np.zeros(600)]) + rng.normal(size=(600, 2))
    blocks = Blocks(block, np.ones((600, 2)))
    levels, _ = blocks.levels(errors, blocks)
    assert np.std(levels[1:, 0] - walk) < 0.4 * np.std(walk)
    assert not levels[:, 1].any()


def test_an_infinite_penalty_is_the_limit_of_a_large_one(data):
    problem, exclusions = RidgeProblem(*data), [Exclusion(np.array([4]), np.array([2]))]
    without, nearly = (problem.fit(np.array([4, penalty, 4, penalty, 4, 4]), exclusions) for penalty in (np.inf, 1e12))
    assert not without.coefficients[[1, 3]].any()
    assert without.coefficients == pytest.approx(nearly.coefficients, abs=1e-8)
    assert without.held_out == pytest.approx(nearly.held_out, abs=1e-8)
