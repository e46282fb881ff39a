"""Small statistics, against numpy, scipy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.metrics import roc_auc_score

from streamdrift.stats.ranks import auc, auc_of_scores, column_quantile, sort_rows
from streamdrift.stats.shares import angle, moved_alike, root_deviance, share_at
from streamdrift.stats.ties import tie_bounds, tie_sizes


@pytest.mark.parametrize(("events", "share"), [(800, 0.015), (20_000, 0.001), (60, 0.1), (500, 0.5)])
@pytest.mark.parametrize("tail", [1e-3, 1e-5])
def test_the_root_deviance_has_the_binomials_tail_probabilities(events, share, tail):
    counts = np.arange(events + 1)
    z = root_deviance(counts / events, np.array(share), np.array(events)) * np.sqrt(events)
    chances = binom.pmf(counts, events, share)
    for beyond in (z > norm.isf(tail), z < norm.ppf(tail)):
        assert chances[beyond].sum() < 1.3 * tail
    assert chances[z > norm.isf(tail)].sum() > tail / 5


def test_angles_go_there_and_back():
    shares = np.array([0, 1e-6, 0.3, 1])
    assert share_at(angle(shares)) == pytest.approx(shares)


def test_a_share_is_moved_as_replacing_events_would_move_it():
    before, after = np.array([0.0, 0.4]), np.array([0.3, 0.1])
    assert moved_alike(before, before, after) == pytest.approx(after)
    assert moved_alike(np.array([0.5, 0.0]), before, after) == pytest.approx([0.65, 0])


def test_column_quantiles_are_numpys():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((50, 6)) < 0.4, np.nan, rng.normal(size=(50, 6)))
    levels = np.array([0, 0.05, 0.5, 1])
    assert column_quantile(values, levels) == pytest.approx(np.nanquantile(values, levels, axis=0), abs=1e-6)
    assert np.isnan(column_quantile(np.full((3, 2), np.nan), 0.5)).all()
    assert np.isnan(column_quantile(np.empty((0, 2)), 0.5)).all()


def test_the_auc_of_counts_is_scikit_learns():
    rng = np.random.default_rng(1)
    bins = rng.integers(0, 8, 400)
    positive = rng.random(400) < bins / 10
    counts = (np.bincount(bins[side], minlength=8) for side in (~positive, positive))
    assert auc(*counts) == pytest.approx(roc_auc_score(positive, bins))


def test_the_auc_of_tied_scores_is_scikit_learns():
    rng = np.random.default_rng(0)
    negatives, positives = rng.integers(0, 8, 200) / 8, rng.integers(2, 9, 70) / 8
    expected = roc_auc_score(np.arange(270) >= 200, np.r_[negatives, positives])
    assert auc_of_scores(negatives, positives) == pytest.approx(expected)
    assert auc_of_scores(negatives, positives[:0]) == 0.5


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (1, 1), (6, 1024), (6, 2000)])
def test_rows_are_sorted_as_numpy_sorts_them(shape):
    rng, largest = np.random.default_rng(0), np.finfo(float).max
    odd = [0.0, 5e-324, -5e-324, 0.3, 0.1 + 0.2, np.inf, -np.inf, largest, -largest, 2.0**52 + 1, 2.0**52 + 2]
    values = rng.normal(size=shape).round(2) + 0.0
    values[::2] = rng.choice(odd, values[::2].shape)
    for table in (values, np.asfortranarray(values)):
        ordered, order = sort_rows(table)
        assert np.array_equal(ordered, np.sort(values))
        assert np.array_equal(values.take(order), ordered)
        assert np.array_equal(np.sort(order).ravel(), np.arange(values.size))


@pytest.mark.parametrize("size", [0, 1, 300])
def test_ties_are_those_that_numpy_counts(size):
    ordered = np.sort(np.random.default_rng(0).integers(40, size=size))
    _, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    assert (tie_bounds(ordered).tolist(), tie_sizes(ordered).tolist()) == ([*first, size], counts.tolist())
