"""What labels can still show after an `accept`."""

import pytest

from benchmarks.tasks import regression
from benchmarks.traffic import Traffic
from streamdrift.outputs import Window
from tests.verdicts.replays import ONSET
from tests.verdicts.test_commands import Operated


def test_harm_after_an_accept_does_not_wait_for_the_earlier_windows_to_mature():
    traffic = Traffic(11, 150, rate=300)
    traffic.truth += 2 * traffic.after(125)
    events = traffic.labelled(traffic.positive == 1, delay=3, flagged=traffic.risk > 1)
    monitor = Operated(events, labels__maturity="30d", labels__absent="negative").until(ONSET)
    monitor.command("accept")
    letters = monitor.until(149).letters
    assert ("C" in letters[:125], letters[-1]) == (False, "C")


@pytest.mark.parametrize("fault", ["bias", None])
def test_a_regression_keeps_the_windows_that_await_labels_and_then_takes_a_new_reference(fault):
    events = regression(Traffic(12, 180, rate=100), fault, 85, delay=20)
    monitor = Operated(events, task="regression").until(100)
    monitor.command("accept")
    assert "C" not in monitor.letters
    assert ("C" in monitor.until(115).letters) == bool(fault)
    if not fault:
        monitor.command("ack", incident="none")  # for its restart
        assert monitor.until(116).of(Window)[-1].errors.estimated
        assert not monitor.until(130).of(Window)[-1].errors.estimated
        assert monitor.until(179).of(Window)[-1].errors.estimated
