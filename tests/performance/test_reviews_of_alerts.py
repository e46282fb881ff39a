"""Only flagged events are ever labelled, so no window is mature before `labels.maturity`."""

import numpy as np
import pytest

from benchmarks.traffic import Traffic
from tests.performance.reviews import Reviews, payments

CUTOFF = -2.9  # about an eighth of the alerts are true


def reviewed(traffic, true_delay=6, false_delay=6):
    delay = traffic.rng.exponential(np.where(traffic.positive, true_delay, false_delay))
    return payments(traffic, traffic.risk > CUTOFF, delay, CUTOFF)


@pytest.mark.parametrize("true_delay", [6, 18], ids=["as fast as false ones", "slower"])
def test_a_fall_in_precision_is_confirmed_before_maturity(true_delay):
    traffic = Traffic(0, 160, rate=400, bias=-5)
    traffic.truth -= 1.3 * traffic.after(110)
    run = Reviews(reviewed(traffic, true_delay))
    first = run.letters.index("C")
    assert 110 < first < 160
    assert (run.harms[first].kind, run.harms[first].mature) == ("precision", False)


@pytest.mark.parametrize(("true_delay", "false_delay"), [(30, 1), (1, 30), (6, 6)])
def test_alerts_that_take_longer_to_settle_one_way_confirm_nothing(true_delay, false_delay):
    assert "C" not in Reviews(reviewed(Traffic(1, 130, rate=1500, bias=-5), true_delay, false_delay)).letters


def test_true_alerts_that_are_reported_in_batches_confirm_nothing():
    traffic = Traffic(2, 160, rate=1500, bias=-5)
    delay = np.where(traffic.positive, (traffic.hour // 36 + 1) * 36 - traffic.hour, 1)
    assert "C" not in Reviews(payments(traffic, traffic.risk > CUTOFF, delay, CUTOFF)).letters


def test_a_window_whose_only_review_was_true_counts():
    traffic = Traffic(3, 250, rate=60, bias=-4)
    run = Reviews(payments(traffic, traffic.risk > -0.5, cutoff=-0.5), "labels.maturity=1h")
    assert "C" not in run.letters
