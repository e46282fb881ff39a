"""The forecast and the size of its errors, on statistics that are drawn from a known model."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from benchmarks.traffic import HOUR, START
from streamdrift.baseline import rhythm
from streamdrift.baseline.expectation import Expectation, learned_from
from streamdrift.baseline.history import History, Pace, Rows
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.baseline.variability import DOWN, UP, Variability
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.stats.shares import root_deviance
from streamdrift.times import DAY, Span, millis

PACE, LEARNED = Pace(day=24, block=24, kept=1008), 672


def layout(columns, mix):
    """Every statistic is a share and a subject of its own. The second stands in for the shape of the scores."""
    none = np.zeros(columns, bool)
    return SimpleNamespace(
        subject=np.arange(columns),
        aspect=np.full(columns, Aspect.CATEGORY),
        dispersion=np.ones(columns),
        shows_mix=(np.arange(columns) > 1) & mix,
        shape=np.array([1]),
        context=none,
        is_tail=none,
        only_falls=none,
        of=lambda subjects: np.isin(np.arange(columns), list(subjects)),
    )


def drawn(rng, shares, events=800, clustered=1):
    """Rows from four weeks before window 0 on. Events come in groups of `clustered` that are all alike."""
    spans = [Span(at, at + HOUR) for at in millis(START) + HOUR * np.arange(len(shares))]
    observed = rng.binomial(events // clustered, shares) / (events // clustered)
    return Rows.of(-LEARNED, spans, Measurement(observed, np.full(shares.shape, events)), [0] * len(spans))


def fitted(rows, mix=False, unusable=()):
    columns = rows.observed.shape[1]
    rows = rows.between(-LEARNED, 0)
    expectation = Expectation(rows, layout(columns, mix), PACE, "UTC", unusable)
    return expectation, Variability.of(expectation, learned_from(rows, PACE), np.ones(columns), PACE.pools)


def with_level(expectation, rows):
    forecast = expectation.forecast(rows)
    return forecast.regression + forecast.level()


def test_between_fits_the_level_follows_each_day_as_a_new_fit_would():
    rng = np.random.default_rng(0)
    level = np.cumsum(rng.normal(0, 0.05, LEARNED // 24 + 3)).repeat(24) + 0.15 * (np.arange(LEARNED + 72) >= LEARNED)
    rows = drawn(rng, np.tile(expit(level)[:, None], 3), events=20_000)
    stale, third_day = fitted(rows)[0], rows.between(48, 72)
    followed = stale.forgetting(-72).following(rows.between(0, 48))
    refitted = Expectation(rows.between(-LEARNED, 48), layout(3, False), PACE, "UTC")

    old, new, best = (with_level(each, third_day)[:, 2].mean() for each in (stale, followed, refitted))
    assert abs(new - best) < abs(old - best) / 5
    earlier = rows.between(-72, 0)
    assert np.array_equal(with_level(followed, earlier), with_level(stale, earlier))


def test_each_weekday_gets_its_own_rhythm():
    hour = np.arange(LEARNED + 168)
    friday_night = np.isin((hour - 4) // 24 % 7, [4]) * (1 + np.cos(2 * np.pi * (hour - 22) / 24)) / 2
    shares = np.tile(expit(-1 + 0.3 * np.sin(2 * np.pi * hour / 24) + 0.5 * friday_night)[:, None], 3)
    rows = drawn(np.random.default_rng(0), shares, events=5000)
    predicted = fitted(rows)[0].forecast(rows.between(0, 168)).regression[:, 2]
    assert np.abs(predicted - shares[LEARNED:, 2]).max() < 0.035  # Friday night is 0.1 above the others


def test_a_holiday_is_explained_by_the_mix_and_a_fault_is_not():
    rng, hour = np.random.default_rng(1), np.arange(LEARNED + 24)
    off = (hour // 24 % 7 >= 5) | (hour >= LEARNED)  # the last day is a Monday
    shares = 0.3 + np.outer(off + rng.normal(0, 0.1, len(hour)), rng.choice([-0.1, 0.1], 10))
    shares[LEARNED:, 5] += 0.15
    rows = drawn(rng, shares)
    holiday = rows.between(0, 24)
    expectation = fitted(rows, mix=True, unusable=[5])[0]
    _, by_mix = expectation.other_forecasts(holiday, expectation.forecast(holiday).regression)
    errors = (holiday.observed - by_mix).mean(axis=0)
    assert np.abs(np.delete(errors, [1, 5])).max() < 0.02  # the clock alone is out by 0.1
    assert errors[5] == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize(("clustered", "movement"), [(1, 0), (4, 0), (1, 0.1), (2, 0.2)])
def test_thresholds_cover_later_errors_at_about_their_stated_rate(clustered, movement):
    rng, days, columns = np.random.default_rng(2), LEARNED // 24 + 60, 60
    shares = expit(np.linspace(-4, 0, columns) + rng.normal(0, movement, (days, columns)).repeat(24, 0))
    rows = drawn(rng, shares, clustered=clustered)
    expectation, variability = fitted(rows)
    assert np.median(variability.per_event) == pytest.approx(clustered, rel=0.2)
    assert np.sqrt(np.median(variability.movement[:, PACE.pools == 12])) == pytest.approx(movement, abs=0.04)

    later, sizes = rows.between(0, 60 * 24), PACE.pools[:, None]
    expected, limits = expectation.forecast(later).regression, variability.limits(np.array(0.01))
    beyond = []
    for first in range(0, len(later) - 72, 29):
        pools = [slice(first, first + size) for size in PACE.pools]
        seen, due = (np.array([each[pool].mean(axis=0) for pool in pools]) for each in (later.observed, expected))
        z = root_deviance(seen, due, 800.0 * sizes) / np.sqrt(variability.of_pools(800.0 * sizes, due, seen))
        beyond.append((z > limits[UP]) | (z < -limits[DOWN]))
    by_pool = np.mean(beyond, axis=(0, 2))
    assert by_pool.max() < 0.025
    assert by_pool.mean() > 0.001


def test_bursts_in_the_history_change_neither_the_forecast_nor_the_thresholds():
    rows = drawn(np.random.default_rng(3), np.full((LEARNED, 20), 0.015))
    calm, calm_variability = fitted(rows)
    rows.observed[[40, 41, 300, 555]] = 0.9
    expectation, variability = fitted(rows)
    assert expectation.usual == pytest.approx(calm.usual, rel=0.02)
    events, usual = 800.0 * PACE.pools[:, None], np.full(20, 0.015)
    widths = [np.sqrt(each.of_pools(events, usual, 2 * usual)) for each in (calm_variability, variability)]
    assert np.median(widths[1] / widths[0], axis=1).max() < 1.2


def test_few_errors_to_go_by_make_a_wider_threshold():
    _, variability = fitted(
        drawn(np.random.default_rng(4), expit(np.random.default_rng(5).normal(0, 0.3, (28, 4))).repeat(24, 0))
    )
    limits = variability.limits(np.array(1e-4))[UP].mean(axis=1)
    assert norm.isf(5e-5) < limits[0] < limits[-1]


def test_a_history_keeps_six_weeks_and_rewrites_only_what_changes():
    rows = drawn(np.random.default_rng(6), np.full((LEARNED + 500, 2), 0.2))
    history = History.of(PACE, rows.between(-LEARNED, 0))
    for number in range(500):
        before = dict(history.blocks)
        history.append(rows.between(number, number + 1))
        assert [at for at, block in history.blocks.items() if block is not before.get(at)] == [number // 24]
    assert 1008 <= len(history.since(-LEARNED)) <= 1008 + 48
    history.set_aside(np.array([False, True]), np.full((30, 2), 0.25))
    assert (~history.since(400).normal).sum(axis=0).tolist() == [0, 30]


def test_the_terms_of_a_long_span_are_the_mean_of_those_of_its_hours():
    start = millis(START) + 4 * DAY + 20 * HOUR
    hours = start + HOUR * np.column_stack([np.arange(6), np.arange(1, 7)])
    daily = slice(17)  # the constant and the waves of every day
    whole = rhythm.terms(np.array([[start, start + 6 * HOUR]]), "UTC")[0, daily]
    assert whole == pytest.approx(rhythm.terms(hours, "UTC").mean(axis=0)[daily], abs=1e-9)
