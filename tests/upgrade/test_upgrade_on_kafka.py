"""The present code takes over the topics that a release left in the middle of two incidents."""

import json
from collections import Counter
from contextlib import closing

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import prepare
from streamdrift.kafka.runtime.records.accounts import GroupAccount
from streamdrift.times import HOUR, instant
from tests.kafka.rig import Rig, until
from tests.upgrade import fixture, story

END = story.START + story.HOURS * HOUR


def restore(rig, stored):
    """Writes a fixture to new topics. Its unjudged summaries are the first there, so the judges' offsets are zero."""
    prepare(rig.admin, rig.settings)
    fixture.send(rig, story.START, story.JUDGED_UNTIL)
    fixture.send(rig, story.JUDGED_UNTIL, story.STORED_AT)
    topics, layout = {"scored": rig.topics.scored, "labels": rig.topics.labels}, rig.layout
    ids = {topic["name"]: topic["topic_id"] for topic in rig.admin.describe_topics(list(topics.values()))}
    committed = {}
    with closing(rig.cluster.producer()) as producer:
        for partition, (state, summaries) in enumerate(zip(stored.state, stored.summaries, strict=True)):
            for key, value in (state | {fixture.OFFSET_KEY: b"0"}).items():
                producer.send(layout.state, value, key, partition=partition)
            for value in summaries:
                producer.send(layout.summaries, value, partition=partition)
        for key, value in stored.shapes.items():
            producer.send(layout.shapes, value, key)
        for role, partition, value in stored.offsets:
            producer.send(layout.offsets, value, f"{topics[role]} {ids[topics[role]]} {partition}".encode())
            committed[TopicPartition(topics[role], partition)] = OffsetAndMetadata(*json.loads(value), -1)
        producer.flush()
    with closing(rig.cluster.consumer(group_id=f"{rig.settings.kafka.group}-summarise")) as consumer:
        consumer.assign(list(committed))
        consumer.commit(committed)


def test_a_copy_waits_until_one_of_the_first_release_has_left_the_group(broker, tmp_path, caplog):
    """As it must after that one was killed."""
    with Rig(broker, tmp_path) as rig:
        rig.create(1)
        prepare(rig.admin, rig.settings)
        old = {"group_id": f"{rig.settings.kafka.group}-judge", "auto_offset_reset": "earliest"}
        with closing(
            rig.cluster.consumer(**old, partition_assignment_strategy=[RoundRobinPartitionAssignor])
        ) as member:
            member.subscribe([rig.layout.summaries])
            until(lambda: member.poll(1000) or member.assignment())
            copy = rig.start()
            until(lambda: "waiting for an older release" in caplog.text)
            assert not copy.metric("ready", stage="judge")
        until(lambda: copy.metric("ready", stage="judge"))


@pytest.mark.parametrize("number", fixture.RELEASED)
def test_open_incidents_are_resolved_with_nothing_relearned_lost_or_doubled(number, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = fixture.load(number)
    opened = {event["model"]: event for event in map(json.loads, stored.drift)}
    assert {model: event["verdict"] for model, event in opened.items()} == {
        "cards": "suspected",
        "transfers": "confirmed",
    }
    with fixture.rig_for_story(broker, tmp_path) as rig:
        restore(rig, stored)
        fixture.send(rig, story.STORED_AT, END)
        copy = rig.start()
        last_closed = instant(END - HOUR).timestamp()
        for model in ("cards", "transfers", "wallets", "loans"):
            until(lambda m=model: (copy.metric("last_verdict_timestamp_seconds", model=m) or 0) >= last_closed)
        rig.settle()
        copy.stop()
        drift, plans = rig.outputs()
        notes = read_table(rig.cluster, rig.layout.offsets, 0, lambda: None)

    # The same two incidents end, once each, and for the right reason.
    assert {event["incident"] for event in drift} == {event["incident"] for event in opened.values()}
    resolved = [event for event in drift if event["type"] == "resolved"]
    assert [(event["model"], event["window"]["verdict"]) for event in resolved] == [
        ("cards", "stable"),
        ("transfers", "stable"),
    ]
    assert all(event["type"] != "opened" and event["since"] <= opened[event["model"]]["since"] for event in drift)
    for event, fault in zip(resolved, (story.BROKEN, story.HARMED), strict=True):
        assert event["time"] > f"{instant(story.START + fault.stop * HOUR):%Y-%m-%dT%H}"

    # Every record was read once, and the unjudged summaries were judged.
    events, labels = story.between(story.START, END)
    for topic, sent in ((rig.topics.scored, events), (rig.topics.labels, labels)):
        account = GroupAccount.read(notes, topic)
        assert account.summarised == account.records == len(sent)
    unjudged = Counter(event["model"] for event in events if event["ts"] >= story.JUDGED_UNTIL)
    assert {model: copy.metric("model_events_total", model=model) for model in unjudged} == unjudged

    # Plans go on where they stopped, and draw on periods from before the upgrade.
    for model in opened:
        starts = [plan["start"] for plan in [*map(json.loads, stored.plans), *plans] if plan["model"] == model]
        assert starts == [f"{instant(at):%Y-%m-%dT%H:%M:%SZ}" for at in range(story.START + 6 * HOUR, END, 6 * HOUR)]
        first = next(plan for plan in plans if plan["model"] == model)
        assert len(first["periods"]) == 4
