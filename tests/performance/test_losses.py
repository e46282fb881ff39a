"""Each loss against scikit-learn, and its null distribution by simulation."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.harm.loss_null import CRITERIA, LossNull, size_of_ratio
from streamdrift.performance.harm.losses import Capped, Loss, Losses
from tests.performance.outcomes import at_once, drawn


@cache
def calibration():
    reference = drawn(np.random.default_rng(0), 100, events=100_000)
    return Calibration(reference, at_once(reference))


def losses(outcomes):
    return Losses(outcomes, calibration(), absent_is_unknown=True).by_kind(Capped.none(len(outcomes)))


def test_observed_losses_are_scikit_learns():
    outcomes = drawn(np.random.default_rng(1), 1, events=5000)
    found = losses(outcomes)
    counts = np.array([outcomes.negatives[0], outcomes.positives[0]])
    label, flag, band = (np.repeat(each.ravel(), counts.ravel().astype(int)) for each in np.indices(counts.shape))
    assert found["missed"].observed == ((label == 1) & (flag == PASSED)).sum()
    assert found["precision"].observed == ((label == 0) & (flag == FLAGGED)).sum()
    assert 1 - found["auc"].observed / found["auc"].units == pytest.approx(roc_auc_score(label, band))
    mean = found["log_loss"].observed / found["log_loss"].units
    assert mean == pytest.approx(log_loss(label, calibration().p_positive[flag, band]))


@pytest.mark.parametrize("kind", CRITERIA)
def test_a_loss_has_the_mean_and_variance_that_it_claims(kind):
    loss = losses(drawn(np.random.default_rng(2), 3000))[kind]
    z = (loss.observed - loss.predicted) / np.sqrt(loss.variance)
    assert z.mean() == pytest.approx(0, abs=0.1)
    assert z.std() == pytest.approx(1, abs=0.1)


def counts(observed, mean):
    """A Poisson loss."""
    mean = np.full(len(observed), float(mean))
    return Loss(observed.astype(float), mean, mean, mean, mean, np.ones(len(observed)), observed.astype(float))


NULLS = {
    "independent": lambda rng, size: rng.poisson(20, size),
    "in clusters of four": lambda rng, size: 4 * rng.poisson(5, size),
    "moving from day to day": lambda rng, size: rng.poisson(20 * rng.gamma(16, 1 / 16, size // 24).repeat(24)),
}


@pytest.mark.parametrize("length", [4, 24, 96])
@pytest.mark.parametrize("name", NULLS)
def test_z_is_near_standard_normal_under_a_null_learned_from_a_reference(name, length):
    rng, z = np.random.default_rng(length), []
    for _ in range(200):
        reference, later = NULLS[name](rng, 336), NULLS[name](rng, 96)[:length]
        null = LossNull("missed", counts(reference, reference.mean()))
        z.append(null.excess(counts(later, reference.mean()).total(), np.array([length])).z().item())
    assert 0.7 < np.std(z) < 1.35
    assert np.mean(np.array(z) > 2.33) <= 0.04


def test_dispersion_is_the_size_of_clusters():
    assert LossNull("missed", counts(NULLS["in clusters of four"](np.random.default_rng(3), 5000), 20)).dispersion == (
        pytest.approx(4, rel=0.1)
    )


@pytest.mark.parametrize(
    ("kind", "rate", "harmed"), [("missed", 0.3, 0.375), ("precision", 0.8, 0.82), ("auc", 0.1, 0.12)]
)
def test_a_material_change_is_the_documented_one(kind, rate, harmed):
    null = LossNull(kind, counts(np.full(10, rate), rate))
    assert null.material == pytest.approx(size_of_ratio(harmed / rate))
