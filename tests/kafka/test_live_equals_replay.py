"""The same events give the same drift events and plans on a real broker as in `replay`, and so does a recording."""

from uuid import uuid4

import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.times import HOUR
from tests.kafka.payments import LABELLED, SMALL, START, outputs_in, outputs_of, written
from tests.kafka.rig import until


def test_a_published_backlog_on_three_partitions(rig_with, drifting, tmp_path):
    (events, expected), rig = drifting, rig_with(*SMALL)
    assert f"{len(events):,} events" in rig.call("publish", written(events, tmp_path), "--partitions", 3)
    copy = rig.spawn()
    rig.settle()
    assert rig.outputs() == expected
    until(lambda: copy.metric("events_summarised_total") == copy.metric("events_read_total") == len(events))
    copy.stop()

    record = rig.read(rig.topics.drift)[0]
    headers = {name: value.decode() for name, value in record.headers}
    event = next(event for event in expected[0] if event["id"] == headers["ce_id"])
    assert record.key.decode() == headers["ce_subject"] == event["model"]
    assert (headers["ce_specversion"], headers["ce_type"]) == ("1.0", "streamdrift.incident.opened")
    assert headers["ce_time"] == event["window"]["end"]
    assert event["summary"] in copy.log

    source = f"kafka:{rig.topics.scored}"
    assert f"from {source}, in 3 partitions" in rig.call("replay", source, "--out", tmp_path / "topic")
    assert outputs_in(tmp_path / "topic") == expected


def test_events_that_trickle_in_while_copies_come_and_go(rig_with, drifting):
    (events, expected), rig = drifting, rig_with(*SMALL)
    rig.create(3)
    copies = [rig.start()]
    for turn, at in enumerate(range(0, len(events), 431)):
        rig.send(events[at : at + 431])
        commits = copies[-1].metric("commits_total", stage="summarise")
        until(lambda: copies[-1].metric("commits_total", stage="summarise") > commits)  # noqa: B023
        if turn % 12 == 6:
            copies.append(rig.start())
        if turn % 12 == 11:
            copies.pop(0).stop()
    rig.settle()
    assert rig.outputs() == expected


@pytest.mark.parametrize("repeated", [("ts", "score", "model"), ()], ids=["full", "bare"])
def test_labels_on_their_own_topic_equal_a_file_with_label_times(rig_with, late_labels, repeated, tmp_path):
    events, expected = late_labels
    rig = rig_with(*LABELLED, f"topics.labels=labels-{uuid4().hex}")
    rig.create(3)
    rig.create(2, rig.topics.labels)
    rig.send({key: value for key, value in event.items() if not key.startswith("label")} for event in events)
    labels = [
        {key: event[key] for key in ("label", "label_ts", *repeated)} | {"id": str(event["id"])} for event in events
    ]
    rig.send(labels, topic=rig.topics.labels)
    copy = rig.start()
    until(lambda: (copy.metric("event_time_timestamp_seconds") or 0) * 1000 > START + 71.5 * HOUR)
    rig.settle()
    assert rig.outputs() == expected
    until(lambda: copy.metric("labels_read_total") == len(labels))
    copy.stop()

    rig.call("record", rig.topics.scored, file := tmp_path / "both.rec")
    assert outputs_of(replay(file, load(None, LABELLED))) == expected
