"""Silence from the label feed is no news, good or bad."""

import numpy as np
import pytest

from benchmarks.traffic import Traffic
from tests.performance.reviews import REFERENCE, Reviews, payments

KEPT = 24


@pytest.fixture(autouse=True)
def _few_windows_are_kept(monkeypatch):
    monkeypatch.setattr("streamdrift.performance.monitor.KEPT", KEPT)


def harmed(hours, until=None):
    traffic = Traffic(0, hours, rate=500, bias=-3)
    traffic.truth += 1.2 * (traffic.after(60) & (traffic.hour < (until or hours)))
    return traffic


def test_a_finding_outlasts_a_dead_feed_and_what_is_kept_is_bounded():
    traffic = harmed(200)
    run = Reviews(payments(traffic, traffic.hour < 80, delay=1), "labels.maturity=6h")
    assert set(run.letters[70:]) == {"C"}
    assert run.harms[-1].observed == pytest.approx(run.harms[81].observed, rel=0.15)
    assert run.kept <= REFERENCE + 2 * KEPT + 2 * 7


def test_an_early_finding_is_not_diluted_by_chargebacks_that_never_come():
    traffic = harmed(220)
    delay = traffic.rng.uniform(1, 40, traffic.n)
    events = payments(traffic, traffic.positive & (traffic.hour + delay < 85), delay)
    run = Reviews(events, "labels.absent=negative", "labels.maturity=2d")
    assert not run.harms[86].mature
    assert set(run.letters[86:]) == {"C"}
    assert run.harms[-1].expected == pytest.approx(run.harms[86].expected, rel=0.15)


@pytest.mark.parametrize("absent", ["unknown", "negative"])
def test_windows_whose_labels_were_lost_do_not_end_a_finding(absent):
    traffic = harmed(170)
    reported = (traffic.hour < 80) | (traffic.hour >= 160)
    events = payments(traffic, reported & (traffic.positive | (absent == "unknown")), delay=1)
    run = Reviews(events, "labels.maturity=6h", f"labels.absent={absent}")
    assert set(run.letters[70:]) == {"C"}


def test_windows_whose_labels_were_lost_do_not_make_every_flag_false():
    traffic = Traffic(1, 120, rate=1000, bias=-3)
    reported = traffic.positive & ~np.isin(traffic.hour, range(70, 90))
    run = Reviews(payments(traffic, reported, delay=1), "labels.absent=negative", "labels.maturity=4h")
    assert "C" not in run.letters


def test_a_finding_ends_when_labels_return_and_are_normal():
    traffic = harmed(190, until=100)
    run = Reviews(payments(traffic, (traffic.hour < 80) | (traffic.hour >= 160), delay=1), "labels.maturity=6h")
    assert set(run.letters[70:163]) == {"C"}
    assert set(run.letters[170:]) == {"-"}
