"""A judge that is rebuilt from its stored state, at any point, goes on as if nothing had happened."""

from collections import Counter

import pytest

from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.messages import Progress
from streamdrift.engine.state.formats import decode_message
from streamdrift.errors import UserError
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import DriftEvent
from tests.engine.stages import applied, summarised
from tests.kafka.payments import SMALL, payments


def stream(settings, events, batch):
    return map(decode_message, summarised(settings, events, batch)[0])


def judged(settings, received, every):
    """The outputs of a judge that is restored after every so many messages and steps."""
    judge, stored, outputs, turns = Judge(settings, BootstrapData(), {}), {}, [], 0
    received, steps = iter(received), iter(())
    while True:
        if (step := next(steps, None)) is not None:
            outputs += step
        elif (message := next(received, None)) is None:
            return outputs
        else:
            judge.receive(message)
            steps = judge.advance() if isinstance(message, Progress) else steps
        if (turns := turns + 1) % every == 0:
            stored = applied(stored, judge.changes())
            judge = Judge(settings, BootstrapData(), stored)
            steps = judge.advance()


@pytest.mark.parametrize("size", ["1h", "120"])
def test_restoring_between_any_two_steps_changes_no_output(size):
    settings = load(None, [*SMALL, f"window.size={size}"])
    received = list(stream(settings, payments(hours=56, models=("cards", "wallets")), batch=1000))
    expected = judged(settings, received, every=10**9)
    assert any(isinstance(output, DriftEvent) for output in expected)
    assert judged(settings, received, every=3) == expected


def test_restoring_between_two_summaries_of_a_window_does_not_make_the_second_late():
    settings = load(None, ["retraining.period=null"])
    judge = Judge(settings, BootstrapData(), {})
    for message in stream(settings, payments(hours=5, models=("cards",)), batch=1000):
        judge.receive(message)
    list(judge.advance())
    newcomer = next(stream(settings, payments(hours=1, models=("wallets",)), batch=1000))
    judge.receive(newcomer)
    judge = Judge(settings, BootstrapData(), judge.changes())
    assert list(judge.advance()) == []
    judge.receive(newcomer)
    assert judge.events == Counter({("wallets", Reason.NONE): newcomer.events})


def test_state_of_another_format_is_refused():
    settings = load()
    stored = {key: b"\x09" + value[1:] for key, value in Judge(settings, BootstrapData(), {}).changes().items()}
    with pytest.raises(UserError, match="format 9"):
        Judge(settings, BootstrapData(), stored)
