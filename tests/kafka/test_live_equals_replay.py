"""The same events give the same drift events and plans on a real broker as in `replay`."""

import subprocess
from uuid import uuid4

import pytest

from streamdrift.times import HOUR
from tests.kafka.payments import MODELS, SMALL, START, command, payments, replayed, written
from tests.kafka.rig import until

EVENTS = payments(hours=72, models=MODELS[:2])
LABELLED = [*SMALL, "labels.maturity=4h"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    events, plans = replayed(EVENTS, SMALL, tmp_path_factory.mktemp("replay"))
    assert {event["model"] for event in events} == {plan["model"] for plan in plans} == set(MODELS[:2])
    assert {event["type"] for event in events} >= {"opened", "resolved"}
    return [events, plans]


def test_a_published_backlog_on_three_partitions(rig_with, expected, tmp_path):
    rig = rig_with(*SMALL)
    publish = command("publish", rig.overrides, written(EVENTS, tmp_path), "--partitions", 3)
    assert f"{len(EVENTS):,} events" in subprocess.run(publish, check=True, capture_output=True, text=True).stdout
    copy = rig.spawn()
    rig.settle()
    assert rig.outputs() == expected
    until(lambda: copy.metric("events_summarised_total") == copy.metric("events_read_total") == len(EVENTS))
    copy.stop()

    record = rig.read(rig.topics.drift)[0]
    headers = {name: value.decode() for name, value in record.headers}
    event = next(event for event in expected[0] if event["id"] == headers["ce_id"])
    assert record.key.decode() == headers["ce_subject"] == event["model"]
    assert (headers["ce_specversion"], headers["ce_type"]) == ("1.0", "streamdrift.incident.opened")
    assert headers["ce_time"] == event["window"]["end"]
    assert event["summary"] in copy.log


def test_events_that_trickle_in_while_copies_come_and_go(rig_with, expected):
    rig = rig_with(*SMALL)
    rig.create(3)
    copies = [rig.start()]
    for turn, at in enumerate(range(0, len(EVENTS), 431)):
        rig.send(EVENTS[at : at + 431])
        commits = copies[-1].metric("commits_total", stage="summarise")
        until(lambda: copies[-1].metric("commits_total", stage="summarise") > commits)  # noqa: B023
        if turn % 12 == 6:
            copies.append(rig.start())
        if turn % 12 == 11:
            copies.pop(0).stop()
    rig.settle()
    assert rig.outputs() == expected


@pytest.fixture(scope="module")
def late_labels(tmp_path_factory):
    """Each label comes three hours after its event. From the third day, payments that score low turn out bad."""
    events = [
        event | {"label": int(event["label"] or (event["ts"] > START + 48 * HOUR and event["features"]["age"] < 0))}
        for event in payments(hours=72, models=MODELS[:1], per_hour=200, drift=lambda _: False)
    ]
    events = [event | {"label_ts": event["ts"] + 3 * HOUR} for event in events]
    outputs = replayed(events, LABELLED, tmp_path_factory.mktemp("replay"))
    assert "confirmed" in {event["verdict"] for event in outputs[0]}
    assert outputs[1]
    return events, outputs


@pytest.mark.parametrize("repeated", [("ts", "score", "model"), ()], ids=["full", "bare"])
def test_labels_on_their_own_topic_equal_a_file_with_label_times(rig_with, late_labels, repeated):
    events, expected = late_labels
    rig = rig_with(*LABELLED, f"topics.labels=labels-{uuid4().hex}")
    rig.create(3)
    rig.create(2, rig.topics.labels)
    rig.send({key: value for key, value in event.items() if not key.startswith("label")} for event in events)
    labels = [{key: event[key] for key in ("id", "label", "label_ts", *repeated)} for event in events]
    rig.send(labels, topic=rig.topics.labels)
    copy = rig.start()
    until(lambda: (copy.metric("event_time_timestamp_seconds") or 0) * 1000 > START + 71.5 * HOUR)
    rig.settle()
    assert rig.outputs() == expected
    assert copy.metric("labels_read_total") == len(labels)
