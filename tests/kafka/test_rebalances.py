"""A rebalance restores only the judges that moved, and still publishes everything once."""

import logging
import re

import pytest

from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.messages import model_key
from streamdrift.kafka.runtime import judge_stage
from streamdrift.kafka.runtime.judge_stage import JudgeStage
from streamdrift.outputs import Window
from streamdrift.times import HOUR, MINUTE
from tests.kafka.memory import Simulation
from tests.kafka.payments import SMALL, START, payments, replayed
from tests.kafka.rig import until

MODELS = "cards", "loans"  # each has a partition of its own, of two
RESTORED = re.compile(r"restored (\d+) models of summaries partition (\d+)")


def restored(caplog):
    """The models and the partition of each judge that has been restored since the last call."""
    found = sorted((int(models), int(number)) for models, number in RESTORED.findall(caplog.text))
    caplog.clear()
    return found


class Rebalancing(Simulation):
    """One copy, whose judges commit seldom, and so have work in hand at a rebalance."""

    def __init__(self):
        super().__init__("reference.windows=24", "kafka.partitions=2", "kafka.commit_interval=30m", tick=30 * MINUTE)
        self._unsent = payments(hours=40, models=MODELS, per_hour=60, drift=lambda hour: hour >= 28)

    @property
    def judge(self):
        return self._stages[1]

    def until(self, hour):
        self.run(START + int(hour * HOUR) - self.now, self._send_due)
        return self

    def assign(self, *numbers):
        """The last poll is lost, as it is when the group moves on during one."""
        client = self.judge._client
        client.pause_only(())
        client.poll(0)
        client.partitions = [(self.layout.summaries, number) for number in numbers]
        self._stages[1] = JudgeStage(client, self.settings, BootstrapData(), before=self.judge)

    def another(self, number):
        """The judge stage of another copy."""
        client = self._client("judge", [self.layout.summaries], 0, 10**6)
        client.partitions = [(self.layout.summaries, number)]
        return JudgeStage(client, self.settings, BootstrapData())

    def said(self):
        self.until(39.5).judge.commit()
        drift = [record.value for record in self.kafka.topics[self.topics.drift][0].records]
        return sorted(self.published(Window), key=lambda window: (window.model, window.start)), sorted(drift)

    def _send_due(self):
        self.send(event for event in self._unsent if event["ts"] < self.now)
        self._unsent = [event for event in self._unsent if event["ts"] >= self.now]


@pytest.fixture(scope="module")
def undisturbed():
    assert [model_key(model) % 2 for model in MODELS] in ([0, 1], [1, 0])
    windows, drift = Rebalancing().said()
    assert (len(windows), len(drift) >= 2) == (78, True)
    return windows, drift


@pytest.fixture
def sim(caplog):
    caplog.set_level(logging.INFO, "streamdrift")
    caplog.clear()  # of what other fixtures have logged
    sim = Rebalancing().until(28)
    assert all(task.held for task in sim.judge._tasks.values())
    assert restored(caplog) == [(0, 0), (0, 1)]
    sim._stages[0].commit()  # so that there is something to poll
    return sim


def test_a_judge_that_stays_keeps_its_uncommitted_work(sim, undisturbed, caplog):
    sim.assign(0, 1)
    sim.until(31).assign(0, 1)
    assert (restored(caplog), sim.said()) == ([], undisturbed)


def test_only_the_judge_that_moves_is_restored(sim, undisturbed, caplog):
    sim.assign(0)
    sim._stages.append(sim.another(1))
    assert restored(caplog) == [(1, 1)]
    sim.until(33)._stages.pop()
    sim.assign(0, 1)
    assert (restored(caplog), sim.said()) == ([(1, 1)], undisturbed)


@pytest.mark.parametrize("steps", [0, 1], ids=["at the same offset", "further on"])
def test_a_judge_is_restored_if_another_copy_committed_unseen(steps, sim, undisturbed, caplog):
    other = sim.another(1)
    for _ in range(steps):
        other.step()
    other.commit()
    restored(caplog)
    sim.assign(0, 1)
    assert (restored(caplog), sim.said()) == ([(1, 1)], undisturbed)


def test_judges_whose_commit_failed_are_restored(sim, undisturbed, caplog, monkeypatch):
    with monkeypatch.context() as failing:
        failing.setattr(sim.judge._client, "commit", lambda *_: None)
        sim.judge.commit()
    sim.assign(0, 1)
    assert (restored(caplog), sim.said()) == ([(1, 0), (1, 1)], undisturbed)


def test_judges_with_much_to_write_commit_apart(sim, undisturbed, caplog, monkeypatch):
    client = sim.judge._client
    outcomes = iter([client.commit, lambda *_: None])  # the second transaction is lost
    with monkeypatch.context() as failing:
        failing.setattr(judge_stage, "_TRANSACTION_BYTES", 1)
        failing.setattr(client, "commit", lambda *given: next(outcomes)(*given))
        sim.judge.commit()
    sim.assign(0, 1)
    assert (restored(caplog), sim.said()) == ([(1, 1)], undisturbed)


def test_a_new_judge_leaves_its_note_at_once():
    sim = Simulation("kafka.commit_interval=30m")
    sim.run(MINUTE)
    assert sim.kafka.committed["judge"][sim.layout.summaries, 0][1]


def test_one_judges_news_does_not_make_the_others_store_their_open_windows():
    sim = Rebalancing()
    sim._unsent = [event for event in sim._unsent if event["model"] == "cards" or event["ts"] < START + 27 * HOUR]
    committed, drift = sim.until(27).kafka.committed["judge"], sim.kafka.topics[sim.topics.drift][0].records
    sim.judge.commit()
    before = dict(committed)
    sim.until(33)
    assert drift
    assert [number for topic, number in committed if committed[topic, number] != before[topic, number]] == [
        model_key("cards") % 2
    ]


def test_copies_that_come_and_go_on_a_broker_move_few_judges(rig, caplog):
    caplog.set_level(logging.INFO, "streamdrift")
    settings, models = [*SMALL, "kafka.partitions=4"], MODELS
    events = payments(hours=34, models=models, per_hour=100, drift=lambda hour: hour >= 27)
    rig.create(2)

    def shared(*copies):
        """Waits until the copies have committed for all four partitions, evenly, and gives those of each."""
        every = [copy.collector._judge for copy in copies]
        until(lambda: sum(len(each.lag) for each in every) == 4 and all(each.lag for each in every))
        until(lambda: all(each.judged_until.keys() == {number for _, number in each.lag} for each in every))
        return [set(each.judged_until) for each in every]

    def only_restored(numbers):
        """Or a copy lost touch with Kafka, as it may on a slow machine, and had to begin again."""
        found = sorted(number for _, number in restored(caplog))
        return found == sorted(numbers) or any(copy.collector._judge.failures for copy in (first, second))

    rig.send(events[:3000])
    shared(first := rig.start(*settings))
    assert {number for _, number in restored(caplog)} == {0, 1, 2, 3}
    rig.send(events[3000:4500])
    _, taken = shared(first, second := rig.start(*settings))
    assert (len(taken), only_restored(taken)) == (2, True)
    rig.send(events[4500:])
    second.stop()
    shared(first)
    assert only_restored(taken)
    rig.settle()
    assert all(expected := replayed(events, SMALL, rig.folder))
    assert rig.outputs() == expected
