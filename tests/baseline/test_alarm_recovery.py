"""When an alarm ends, by simulation of its CUSUM test."""

import numpy as np
import pytest

from streamdrift.drift.sequential import runs
from streamdrift.drift.sequential.alarms import Alarm, Step
from streamdrift.stats.shares import angle


def windows_until_gone(rng, events, usual, stepped, actual, most=400):
    alarm = Alarm(0, 0, 0, Step(0, float(angle(np.array(stepped)) - angle(np.array(usual)))))
    for number, count in enumerate(rng.binomial(events, actual, most)):
        alarm = alarm.after(number, count / events, usual, 1 / events)
        if alarm.gone:
            return number + 1
    return np.inf


@pytest.mark.parametrize(
    ("events", "usual", "stepped", "soon"), [(800, 0.015, 0.003, 5), (400, 0.0025, 0, 12), (500, 0.5, 0.6, 4)]
)
def test_it_holds_while_the_step_lasts_and_ends_soon_after(events, usual, stepped, soon):
    rng = np.random.default_rng(0)
    lasting, mended = (
        [windows_until_gone(rng, events, usual, stepped, now) for _ in range(20)] for now in (stepped, usual)
    )
    assert np.isinf(lasting).sum() >= 17
    assert 3 <= min(mended) <= np.median(mended) <= soon


def test_it_ends_when_most_of_the_step_is_gone_though_the_old_level_never_returns():
    rng = np.random.default_rng(1)
    assert windows_until_gone(rng, 5000, 0.5, 0.7, 0.56) == 3
    assert windows_until_gone(rng, 5000, 0.5, 0.7, 0.64) == np.inf


def test_a_signal_is_on_while_x_of_the_last_y_windows_exceed():
    state, on = {}, []
    for start, exceeded in enumerate("x.x.x....xx.x"):
        state = runs.advance(state, ["kl"] if exceeded == "x" else [], start, needed=3, of_last=5)
        on.append(runs.running(state).get("kl"))
    assert on == [None] * 4 + [0] + [None] * 7 + [9]
