"""The statistics of a window's features, against the same worked out event by event."""

import numpy as np
import pytest

from streamdrift.baseline.statistics.features import CHECKS, FeatureStatistics, far_outside, risks_of
from streamdrift.detectors.encoding import own_values
from streamdrift.detectors.feature_ranks import Aspect, FeatureRanks
from streamdrift.ingest.table import Table

LARGEST = np.finfo(float).max


def table(rng, rows, odd=()):
    """Each `odd` value takes the place of about one value in twenty, in every feature."""
    columns = {
        "amount": rng.lognormal(3, 1, rows).round(2),
        "items": rng.poisson(1, rows).clip(0, 4),
        "channel": rng.choice(["web", "app", "store"], rows),
        "merchant": np.char.add("m", (rng.zipf(1.3, rows) % 500).astype(str)),
        "version": np.full(rows, 7),
    }
    columns = {name: column.tolist() for name, column in columns.items()}
    for column in columns.values():
        for value in odd:
            for row in np.flatnonzero(rng.random(rows) < 0.05):
                column[row] = value
    return Table.of(columns, rows)


@pytest.fixture(scope="module")
def reference():
    rng = np.random.default_rng(0)
    events = table(rng, 5000)
    ranks = FeatureRanks.of(events)
    risks = risks_of(ranks, events, rng.random(5000) < 0.1)
    return ranks, risks, FeatureStatistics(ranks, risks)


def by_event(ranks, window):
    values = own_values(window, ranks.names, [each.textual for each in ranks.features])
    return values, np.concatenate([each.columns(own) for each, own in zip(ranks.features, values, strict=True)])


def mean(values, weights):
    return np.average(values, weights=weights) if len(weights) else 0


@pytest.mark.parametrize("odd", [(), (None,), (None, "n/a", 7, -1, 1e9, LARGEST, -LARGEST)])
@pytest.mark.parametrize("rows", [1, 2, 700])
def test_each_statistic_is_a_weighted_mean_over_the_events_that_it_applies_to(reference, rows, odd):
    (ranks, risks, statistics), rng = reference, np.random.default_rng(rows)
    window, weights = table(rng, rows, odd), 1 / rng.integers(1, 4, rows)
    observed, events = statistics.measure(statistics.encoder.distinct(window), weights)

    values, columns = by_event(ranks, window)
    defined = ~np.isnan(columns)
    assert events[: len(columns)] == pytest.approx(defined @ weights)
    assert observed[: len(columns)] == pytest.approx(
        [mean(column[own], weights[own]) for column, own in zip(columns, defined, strict=True)]
    )
    checks = observed[len(columns) :].reshape(-1, len(CHECKS))
    for feature, own, found in zip(ranks.features, values, checks, strict=True):
        own, weight = own[np.isfinite(own)], weights[np.isfinite(own)]
        if feature.textual:
            by_check = {Aspect.RISK: risks[feature.name][feature.places(own)]}
        else:
            low, high = feature.knots[[0, -1]]
            by_check = {Aspect.LOW: own < low, Aspect.HIGH: own > high, Aspect.FAR: far_outside(own, low, high)}
            if low < high:
                by_check[Aspect.LEVEL] = np.interp(own, [2 * low - high, 2 * high - low], [0, 1])
        for check, each in by_check.items():
            assert found[CHECKS.index(check)] == pytest.approx(mean(each, weight)), (feature.name, check)


def test_a_value_that_takes_over_is_a_surge_of_about_its_share(reference):
    ranks, _, statistics = reference
    window = table(np.random.default_rng(1), 2000)
    window.values[:600, window.numbers.index("amount")] = 19.99
    observed = statistics.measure(statistics.encoder.distinct(window), np.ones(2000)).observed
    surges = observed[-len(CHECKS) * len(ranks.names) :].reshape(-1, len(CHECKS))[:, CHECKS.index(Aspect.SURGE)]
    assert dict(zip(ranks.names, surges, strict=True)) == pytest.approx(
        dict.fromkeys(ranks.names, 0) | {"amount": 0.3}, abs=0.01
    )


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_the_forest_gets_the_chosen_events_in_their_order(reference, rows):
    (ranks, _, statistics), rng = reference, np.random.default_rng(2)
    window, wanted = table(rng, rows, (None, "n/a", 3)), rng.random(rows) < 0.8
    expected = (np.nan_to_num(by_event(ranks, window)[1], nan=0.5) * 255).astype(np.uint8).T[wanted]
    assert np.array_equal(statistics.encoder.as_bytes(statistics.encoder.distinct(window), wanted), expected)
