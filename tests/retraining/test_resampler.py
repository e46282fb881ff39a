import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from streamdrift.retraining.ddgda.proxy import Moments, similarity
from streamdrift.retraining.ddgda.resampler import Objective, learn
from streamdrift.retraining.ddgda.tasks import Task, rolling
from streamdrift.retraining.stand_in import logistic
from streamdrift.retraining.stand_in.logistic import Examples

POOLED = np.array([-1.0, 1, 0.5])


def examples(coefficients, rng, rows=200):
    x = np.c_[np.ones(rows), rng.normal(size=(rows, 2))]
    return Examples(x, rng.random(rows) < expit(x @ coefficients), rng.uniform(0.5, 2, rows))


def every_third_differs(numbers):
    rng = np.random.default_rng(0)
    periods = [examples([-1, 2, 0] if number % 3 else [-1, 0, 2], rng) for number in numbers]
    return Moments.of(periods, POOLED)


@pytest.mark.parametrize(("horizon", "delay"), [(1, 0), (3, 2)])
def test_gradient_matches_finite_differences(horizon, delay):
    numbers = np.delete(np.arange(24), [5, 11, 12])
    moments = every_third_differs(numbers)
    objective = Objective(
        rolling(numbers, 6, horizon, delay), numbers, moments, moments.skill(POOLED), np.linspace(1, 0.2, len(numbers))
    )
    theta = np.random.default_rng(1).normal(0, 0.2, 2 * len(objective.lags) + 1)
    steps = 1e-6 * np.eye(len(theta))
    differences = [(objective(theta + step)[0] - objective(theta - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(objective(theta)[1], differences, rtol=1e-5, atol=1e-7)


def test_resampler_finds_the_periods_like_the_next():
    numbers = np.arange(30)
    moments = every_third_differs(numbers)
    skill = moments.skill(POOLED)
    resampler = learn(rolling(numbers, 9, 1, 0), numbers, moments, skill)
    weights = resampler.weights(30 - numbers[-9:], skill[-9:, -9:])
    alike = numbers[-9:] % 3 == 0
    assert weights[alike].min() > 5 * weights[~alike].max()
    assert 0.1 <= weights.min() < weights.max() <= 10


def test_tasks_keep_the_label_delay_and_wait_for_the_whole_horizon():
    tasks = rolling(np.arange(12), history=5, horizon=3, delay=2)
    assert tasks[0] == Task(6, slice(0, 4), slice(6, 9))
    assert tasks[-1] == Task(9, slice(2, 7), slice(9, 12))


def test_similarity_ignores_how_well_a_period_fits_itself():
    skill = np.random.default_rng(0).normal(size=(5, 5))
    np.testing.assert_array_equal(similarity(skill), similarity(skill + 100 * np.eye(5)))
    np.testing.assert_allclose(similarity(skill).mean(axis=0), 0, atol=1e-12)
    assert not similarity(np.ones((5, 5))).any()


@pytest.mark.parametrize("bias", [0, -6])
def test_logistic_fit_agrees_with_scikit_learn(bias):
    data, start = examples([bias, 2, -1], np.random.default_rng(0), 5000), np.zeros(3)
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(data.x, data.y, data.weight).coef_[0]
    np.testing.assert_allclose(logistic.fit(data, start, data.curvature(start)), theirs, atol=0.03)


def test_proxy_is_a_newton_step_towards_the_logistic_fit():
    data, start = examples([-3, 2, -1], np.random.default_rng(0), 5000), np.zeros(3)
    best = logistic.fit(data, start, data.curvature(start))
    moments = Moments.of([data], best + 0.1)
    np.testing.assert_allclose(moments.solve(moments.b)[0], best, atol=0.03)
