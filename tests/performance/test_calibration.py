"""The calibration and the delay curve, against the truth that their data were drawn from."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import expon
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from streamdrift.ingest.columns import YES
from streamdrift.labels import bands
from streamdrift.labels.bands import PASSED
from streamdrift.labels.window import Arrivals
from streamdrift.performance.calibration import Calibration, performance, smoothed_share
from streamdrift.performance.delays import DelayCurve, PooledArrivals
from streamdrift.times import HOUR
from tests.performance.outcomes import LOGIT, MIX, at_once, drawn


def error(share, logit):
    """The mean absolute error for an event, as a share of the rate of positives."""
    return (MIX * np.abs(share - expit(logit))).sum() / (MIX * expit(logit)).sum()


def test_few_labels_give_a_curve_that_beats_each_bands_own_share():
    outcomes = drawn(np.random.default_rng(0), 1, events=2000)
    positives, events = outcomes.positives[0], outcomes.events[0]
    assert error(smoothed_share(positives, events), LOGIT) < error(positives / np.maximum(events, 1), LOGIT) / 2


def test_many_labels_follow_a_bump_that_the_curve_cannot():
    bumpy = LOGIT + 1.5 * (np.abs(bands.CENTRES) < 0.25)
    outcomes = drawn(np.random.default_rng(1), 1, events=2_000_000, logit=bumpy)
    assert error(smoothed_share(outcomes.positives[0], outcomes.events[0]), bumpy) < 0.02


def test_performance_is_scikit_learns():
    outcomes = drawn(np.random.default_rng(2), 1, events=5000)
    counts = np.array([outcomes.negatives[0], outcomes.positives[0]])
    label, flag, band = (np.repeat(each.ravel(), counts.ravel().astype(int)) for each in np.indices(counts.shape))
    found = performance(*counts)
    expected = roc_auc_score(label, band), precision_score(label, flag), recall_score(label, flag)
    assert (found.auc, found.precision, found.recall) == pytest.approx(expected, abs=1e-6)


def test_an_estimate_follows_a_new_mix_of_events():
    reference = drawn(np.random.default_rng(3), 200)
    riskier = 1e6 * MIX * np.exp(0.5 * bands.CENTRES)
    found = Calibration(reference, at_once(reference)).estimate(riskier)
    truth = performance(riskier * expit(-LOGIT), riskier * expit(LOGIT))
    assert (found.auc, found.precision, found.recall) == pytest.approx(
        (truth.auc, truth.precision, truth.recall), abs=0.01
    )


def young(rng, delay):
    """A hundred windows, of which the newest is an hour old, and the unflagged positives that have come."""
    outcomes, arrivals = drawn(rng, 100, events=5000), []
    positives = outcomes.positives.copy()
    for at, start in enumerate(outcomes.start):
        time = delay(start, int(positives[at, PASSED].sum()))
        come = time[time < 100 * HOUR]
        positives[at, PASSED] *= len(come) / len(time)
        arrivals.append(Arrivals(come, np.full(len(come), YES), np.full(len(come), PASSED), np.ones(len(come))))
    age = 100 * HOUR - 1 - outcomes.start
    return replace(outcomes, positives=positives, age=age, mature=np.zeros(100, bool)), PooledArrivals.of(arrivals)


def test_the_delay_curve_allows_for_young_windows():
    rng = np.random.default_rng(4)
    outcomes, arrivals = young(rng, lambda start, count: start + rng.exponential(25 * HOUR, count).astype(int))
    ages = np.array([5, 10, 25, 50, 75])
    truth = expon.cdf(ages, scale=25) / expon.cdf(100, scale=25)
    assert DelayCurve(outcomes, arrivals, YES, PASSED).share(ages * HOUR) == pytest.approx(truth, abs=0.015)


def test_the_gap_is_the_time_between_batches():
    day = 24 * HOUR
    outcomes, arrivals = young(np.random.default_rng(5), lambda start, count: np.full(count, (start // day + 1) * day))
    assert DelayCurve(outcomes, arrivals, YES, PASSED).gap == day
