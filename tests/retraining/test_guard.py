import numpy as np
import pytest

from streamdrift.retraining import guard
from streamdrift.retraining.trials import Trial

CANDIDATES, TRUST = guard.simple(30) | {"ddg-da": np.resize([1.0, 2.0], 30)}, np.ones(30)


def choice(method, losses, covered=True):
    """When this method had these losses, and every other always 10."""
    trials = [Trial(0, dict.fromkeys(CANDIDATES, 10) | {method: loss}, 20) for loss in losses]
    return guard.choose(trials, 1, CANDIDATES, TRUST, covered)


def test_ddg_da_is_used_only_while_its_recent_record_is_better():
    assert choice("ddg-da", [8] * 20)[::2] == ({"ddg-da": 1}, 0.2)
    assert choice("ddg-da", [8] * 20 + [12] * 20).shares == {"uniform": 1}
    assert choice("ddg-da", [8] * 20, covered=False).shares == {"uniform": 1}
    assert choice("ddg-da", [8, 8])[::2] == ({"uniform": 1}, None)


def test_a_method_that_uses_little_of_the_data_must_win_by_more():
    methods = [choice(method, [9.9] * 40).method for method in ("half-life-8", "half-life-1")]
    assert methods == ["half-life-8", "uniform"]
    assert choice("half-life-1", [9.5] * 40).method == "half-life-1"


def test_methods_are_blended_when_the_evidence_is_mixed():
    mixed = choice("ddg-da", [8, 11.8] * 10)
    assert 0.3 < mixed.shares["ddg-da"] < 0.7
    assert "not sure" in mixed.reason
    odd_to_even = np.divide(*guard.blend(mixed.shares, CANDIDATES, TRUST)[[1, 0]])
    assert 1.2 < odd_to_even < 1.7
    assert sum(mixed.shares.values()) == pytest.approx(1, abs=0.002)
