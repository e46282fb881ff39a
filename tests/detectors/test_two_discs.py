"""The two-disc experiment of examples/two_discs.py. docs/methods.md reports its figures."""

from examples.two_discs import experiment


def test_the_score_detectors_tell_real_drift_from_virtual_and_the_forest_cannot():
    outcomes = experiment(seeds=200, forests=2)
    real, virtual = ([found for move, found in outcomes.items() if kind in move] for kind in ("real", "virtual"))
    assert max(found.accuracy for found in real) < 0.65 < 0.85 < min(found.accuracy for found in virtual)
    assert min(found.margin_alarm for found in real) > 1.5 * max(found.margin_alarm for found in virtual)
    assert min(found.kl_alarm for found in real) > 0.95 > 0.05 > max(found.kl_alarm for found in virtual)
    assert min(found.forest_auc for found in outcomes.values()) > 0.6
