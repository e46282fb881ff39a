"""Starting, stopping and starting again, with the same settings or others."""

import subprocess

import pytest

from scripts.broker import free_port
from streamdrift.errors import UserError
from streamdrift.kafka.client.topics import Topic, create, partition_counts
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


def test_nothing_is_read_twice_once_kafka_has_forgotten_the_groups_offsets(rig):
    def read_by_a_new_copy(expected):
        copy = rig.start()
        until(lambda: copy.metric("events_summarised_total") >= expected)
        rig.settle()
        copy.stop()
        return copy.metric("events_read_total"), copy.metric("events_summarised_total")

    events, groups = (
        payments(hours=6, models=("cards",)),
        [f"{rig.settings.kafka.group}-{stage}" for stage in ("summarise", "judge")],
    )
    rig.create(2)
    rig.send(events[:200])
    assert read_by_a_new_copy(200) == (200, 200)
    until(lambda: rig.admin.delete_groups(groups) and not any(rig.admin.list_group_offsets(groups).values()))
    rig.send(events[200:250])
    assert read_by_a_new_copy(50) == (50, 50)

    rig.admin.delete_topics([rig.topics.scored])
    until(lambda: all(topic != rig.topics.scored for topic, _ in rig.admin.list_group_offsets(groups[:1])[groups[0]]))
    until(lambda: not partition_counts(rig.admin, [rig.topics.scored]))
    rig.create(2)
    rig.send(events[250:550])  # to offsets past the old ones
    assert read_by_a_new_copy(300) == (300, 300)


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


@pytest.mark.parametrize("where", ["a stage", "another thread"])
def test_running_out_of_memory_ends_the_process(rig, where):
    rig.create(1)
    rig.send(payments(hours=1))
    program = f"""
import threading
from streamdrift.cli import main
from streamdrift.engine.summarise.summariser import Summariser

def exhaust(*_):
    raise MemoryError

def hang(*_):
    threading.Thread(target=exhaust).start()
    threading.Event().wait()

Summariser.add_shared = {"exhaust" if where == "a stage" else "hang"}
main()
"""
    python, _, _, *arguments = command("run", rig.overrides)
    done = subprocess.run([python, "-c", program, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "MemoryError" in done.stderr


def test_a_signal_that_goes_to_a_stage_stops_the_process(rig):
    rig.create(1)
    rig.send(payments(hours=1))
    program = """
import signal, threading
from streamdrift.cli import main
from streamdrift.kafka.runtime.summarise_stage import SummariseStage

SummariseStage.step = lambda _: signal.pthread_kill(threading.get_ident(), signal.SIGTERM) or threading.Event().wait(1)
main()
"""
    python, _, _, *arguments = command("run", rig.overrides)
    done = subprocess.run([python, "-c", program, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr.split()[-1]) == (0, "Stopped.")
