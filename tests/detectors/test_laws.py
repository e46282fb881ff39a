"""The same laws hold for every detector."""

import numpy as np
import pytest

from streamdrift.detectors import DomainClassifier, Histogram, MarginDensity, ScoreKL
from streamdrift.detectors.forest import Forest, train

MEASURES = {
    "score_kl": lambda reference, window: ScoreKL(reference).measure(window),
    "margin_density": lambda reference, window: MarginDensity(reference).measure(window),
    "domain": lambda reference, window: DomainClassifier({"x": reference}).measure({"x": window}).auc - 0.5,
}
rng = np.random.default_rng(0)
REFERENCE, SAME, MOVED = rng.beta(2, 5, 1500), rng.beta(2, 5, 1500), rng.beta(4, 4, 1500)
every_detector = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)


@every_detector
def test_the_order_of_rows_does_not_matter(measure):
    assert measure(REFERENCE, MOVED) == measure(REFERENCE[::-1], np.sort(MOVED))


@every_detector
def test_drift_measures_far_more_than_none(measure):
    assert measure(REFERENCE, MOVED) > 0.15 > 0.05 > abs(measure(REFERENCE, SAME))


@every_detector
@pytest.mark.parametrize("reference", [REFERENCE, [0.3] * 50, [0, 1] * 20], ids=["spread", "constant", "extreme"])
@pytest.mark.parametrize("window", [[], [0.5], [0] * 40, [1] * 40], ids=["empty", "one", "zeros", "ones"])
def test_the_measure_is_always_a_number(measure, reference, window):
    assert np.isfinite(measure(reference, window))


@every_detector
def test_an_empty_reference_is_refused(measure):
    with pytest.raises(ValueError, match="the reference"):
        measure([], MOVED)


@pytest.mark.parametrize("detector", [ScoreKL, MarginDensity])
def test_a_window_counted_in_pieces_equals_the_whole(detector):
    pieces = Histogram.of(MOVED[:400]) + Histogram.of(MOVED[400:])
    assert detector(REFERENCE).measure(pieces) == detector(REFERENCE).measure(MOVED)


@pytest.mark.parametrize("score", [np.nan, -0.1, 87])
def test_what_is_not_a_probability_is_refused(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        ScoreKL(REFERENCE).measure([0.2, score])


def test_the_margin_follows_a_rare_models_cutoff():
    rare = REFERENCE / 50
    assert MarginDensity(rare).measure(rare * 2) == 0
    assert MarginDensity(rare, cutoff=0.02).measure(rare * 2) > 0.2


def test_the_stored_forest_predicts_what_river_does():
    reference, window = np.random.default_rng(1).integers(0, 200, (2, 800, 4), np.uint8)
    window[:, 2] += 50
    model, rows = train(reference, window, seed=0), np.r_[reference[:50], window[:50]]
    by_river = [model.predict_proba_one(dict(enumerate(row)))[True] for row in rows.astype(float).tolist()]
    assert Forest.of(model).predict(rows) == pytest.approx(by_river)
    assert np.std(by_river) > 0.1
