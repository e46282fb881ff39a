"""Starting, stopping and starting again, with the same settings or others."""

import subprocess

import pytest

from scripts.broker import free_port
from streamdrift.errors import UserError
from streamdrift.kafka.topics import Topic, create
from tests.kafka.payments import command, payments
from tests.kafka.rig import PATIENCE, until


def refusal(copy):
    with pytest.raises(UserError) as raised:
        copy.outcome.result(PATIENCE)
    return str(raised.value)


def test_an_open_incident_outlives_a_restart_and_a_changed_threshold(rig):
    rig.create(2)
    rig.send(payments(hours=58, models=("cards",)))
    first = rig.start()
    rig.settle()
    until(lambda: first.metric("incident_open", model="cards", feature="amount"))
    first.stop()
    before = rig.outputs()

    second = rig.start("alerts.false_alarm_rate=0.002", "models.new.window.size=1d")
    until(lambda: not second.collector.unready())
    assert second.metric("incident_open", model="cards", feature="amount") == 1
    assert second.metric("reference_progress_ratio") == 1
    second.stop()
    assert rig.outputs() == before
    assert second.metric("events_read_total") == 0


def test_settings_that_reshape_the_state_stop_it_before_anything_is_written(rig):
    events = payments(hours=3, models=("cards",))
    rig.create(1)
    rig.send(events[:100])
    first = rig.start("retraining.period=1d")
    until(lambda: first.metric("events_read_total") == 100)
    first.stop()
    rig.send(events[100:])
    before = rig.read(rig.layout.summaries)

    assert "window.size is 2h, but the state of model 'cards' was built with 1h" in refusal(rig.start("window.size=2h"))
    assert "models.cards.window.size is 1d" in refusal(rig.start("models.cards.window.size=1d"))
    assert "retraining.period is 12h" in refusal(rig.start("retraining.period=12h"))
    assert "has 2 partitions, but kafka.partitions is 3" in refusal(rig.start("kafka.partitions=3"))
    assert rig.read(rig.layout.summaries) == before


def test_a_model_that_moves_to_another_copy_leaves_no_series_behind(rig):
    models = [f"model-{n}" for n in range(20)]
    rig.create(6)
    rig.send(events := payments(hours=3, models=models, per_hour=40))
    first = rig.start()
    until(lambda: first.metric("events_summarised_total") == len(events))
    copies = first, rig.start()

    def shown(copy):
        return [model for model in models if copy.metric("model_events_total", model=model) is not None]

    until(lambda: all(map(shown, copies)) and sorted(shown(first) + shown(copies[1])) == sorted(models))
    first.stop()
    until(lambda: shown(copies[1]) == models)


def test_count_windows_are_refused_on_several_partitions(rig):
    rig.create(2)
    assert "Use a duration" in refusal(rig.start("window.size=1000"))


def test_a_state_topic_that_would_forget_is_refused_with_the_command_that_mends_it(rig):
    rig.create(2, rig.layout.state)
    assert f"--topic {rig.layout.state} --add-config cleanup.policy=compact" in refusal(rig.start())


def test_a_topic_that_cannot_be_created_gets_its_command_printed(rig):
    topic = Topic(rig.topics.drift, 1, {"retention.ms": "for ever"})
    with pytest.raises(UserError, match=f"--create --topic {topic.name} --partitions 1 --config retention.ms="):
        create(rig.admin, [topic], rig.cluster.address)


def test_an_unreachable_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    overrides = [f"kafka.bootstrap_servers={address}", "kafka.client.bootstrap_timeout_ms=500", "metrics.listen=null"]
    done = subprocess.run(command("run", overrides), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: Cannot connect to Kafka at {address}")
    assert len(done.stderr.splitlines()) == 1
