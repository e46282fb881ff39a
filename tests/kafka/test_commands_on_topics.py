"""Commands, windows and the status on their way through both stages. Kafka and the clock are simulated."""

import json
from datetime import timedelta, timezone

import msgspec
import pytest

from streamdrift.kafka.runtime.judge_stage import JudgeStage
from streamdrift.outputs import DriftEvent, Evidence, Window
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied, Command
from streamdrift.times import HOUR, MINUTE, SECOND, instant
from tests.kafka.memory import MemoryClient, Simulation
from tests.kafka.payments import START, payments


class Operated(Simulation):
    """Payments that drift from hour 26, sent as they happen."""

    def __init__(self, *overrides, **options):
        super().__init__("reference.windows=24", *overrides, tick=30 * MINUTE, **options)
        self._unsent = payments(hours=40, models=["cards"], drift=lambda hour: hour >= 26)

    def until(self, hour):
        self.run(START + int(hour * HOUR) - self.now, self._send_due)
        return self

    def give(self, kind, id=None, model="cards", **fields):
        command = Command(id or kind, kind, model, "kim", instant(self.now), **fields)
        self.send([msgspec.json.encode(command)], topic=self.layout.commands)

    def drift(self):
        return [msgspec.json.decode(r.value, type=DriftEvent) for r in self.kafka.topics[self.topics.drift][0].records]

    def _send_due(self):
        self.send(event for event in self._unsent if event["ts"] < self.now)
        self._unsent = [event for event in self._unsent if event["ts"] >= self.now]


@pytest.mark.parametrize(("copies", "partitions"), [(1, 1), (2, 1)], ids=["one copy", "a copy with only the commands"])
def test_commands_are_applied_once_through_crashes_and_a_replay_follows_them(copies, partitions, tmp_path, monkeypatch):
    sim = Operated("kafka.partitions=2", copies=copies, partitions=partitions).until(31)
    ((incident,),) = (model.incidents for model in sim.status().models)
    sim.give("ack", incident=incident.id, note="Looking.")
    sim.give("ack", incident=incident.id, note="Looking.")  # as a producer's retry would
    with monkeypatch.context() as failing:  # the judge applies it, and dies before its commit
        failing.setattr(JudgeStage, "_commit", lambda *_: None)
        sim.until(32)
    assert sim.published(Applied) == []
    sim.crash()
    sim.until(33)
    assert [each.acknowledged for each in sim.status().models[0].incidents] == [True]
    assert sim.metric("incident_acknowledged", incident=incident.id) == 1

    sim.give("accept")
    sim.give("accept", id="mistaken", model="loans")
    sim.until(34).crash()
    sim.until(39.5)
    answers = {answer.command.id: answer for answer in sim.published(Applied)}
    assert len(answers) == len(sim.published(Applied)) == 3
    assert [name for name, answer in answers.items() if answer.refused] == ["mistaken"]
    assert sim.status().models[0].incidents == []
    windows = sim.published(Window)
    assert [window.start for window in windows] == [instant(START + hour * HOUR) for hour in range(len(windows))]
    assert {window.verdict for window in windows if window.start >= answers["accept"].time} == {"stable"}

    assert (
        {each.month for each in sim.published(Cohort)}
        == {each.month for each in sim.published(Stability)}
        == {"2024-10"}
    )

    result = sim.replayed(tmp_path)
    assert (result.events, result.windows[: len(windows)]) == (sim.drift(), windows)
    assert result.commands == [answers["ack"], answers["accept"]]
    assert list(result.evidence.values()) == sim.published(Evidence) != []
    assert sim.replayed(tmp_path, follow=False).events != sim.drift()


def test_an_expect_from_an_open_incidents_start_stops_its_paging():
    """That is the line that its page offers."""
    sim = Operated().until(31)
    (incident,) = sim.status().models[0].incidents
    sim.give("expect", since=incident.since, until=instant(START + 60 * HOUR))
    assert (incident.severity, [each.severity for each in sim.until(34).status().models[0].incidents]) == (
        "page",
        ["info"],
    )


def test_what_another_tool_wrote_is_checked_and_fails_no_model(caplog):
    sim = Operated().until(3)
    east = timezone(timedelta(hours=9))
    sound = {"id": "a", "kind": "expect", "model": "cards", "by": "kim", "issued": "2024-10-04T00:00:00Z"}
    sound |= {
        name: instant(START + hour * HOUR).astimezone(east).isoformat() for name, hour in [("since", 5), ("until", 6)]
    }
    faulty = (
        {"since": "2024-10-04T05:00:00"},
        {"until": "9999-12-31T23:00:00-09:00"},
        {"kind": "x"},
        {"note": "x" * 10**5},
    )
    sim.send([None, b"\xff", b"[]", *(sound | each for each in faulty), sound], topic=sim.layout.commands)
    sim.until(8)
    (answer,) = sim.published(Applied)
    assert answer.summary.startswith("From 2024-10-04 05:00 UTC")
    assert caplog.text.count("is no command") == 7
    assert len(sim.published(Window)) == 7
    assert (sim.status().failed, sim.account().rejected) == ([], 0)


def test_windows_wait_for_a_lazy_commit_and_an_answer_does_not(monkeypatch):
    commits, commit = [], MemoryClient.commit

    def watched(client, records, offsets):
        records = list(records)
        if client._group == "judge":
            commits.append([record.topic for record in records])
        commit(client, records, offsets)

    monkeypatch.setattr(MemoryClient, "commit", watched)
    sim = Operated(start=START + 40 * HOUR)
    sim.tick, backlog = 2 * SECOND, payments(hours=14, models=["cards"])
    for hour in range(14):
        sim.send(backlog[120 * hour : 120 * (hour + 1)])
        sim.run(sim.tick)
    assert len(commits) == 1  # a new group's first, without which its judges could not outlive a rebalance
    sim.give("accept")
    sim.run(sim.tick)
    _, topics = commits
    assert {sim.layout.windows, sim.layout.state} <= set(topics)
    assert len(sim.published(Window)) >= 12
    assert json.loads(sim.kafka.topics[sim.layout.windows][0].records[0].value)["verdict"] == "reference"
