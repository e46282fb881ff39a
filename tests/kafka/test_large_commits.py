"""A commit comes early when much is waiting, and holds only part of its records at a time."""

from contextlib import closing
from threading import Event

from streamdrift.engine.stage_stats import StageStats
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.runtime import summarise_stage, transaction
from streamdrift.kafka.runtime.client import Record
from streamdrift.kafka.runtime.transaction import SUMMARISING, TransactionalConsumer
from streamdrift.times import SECOND
from tests.kafka.memory import Simulation


def test_much_output_brings_a_commit_forward(monkeypatch):
    monkeypatch.setattr(summarise_stage, "_BATCH_BYTES", 1)
    monkeypatch.setattr(summarise_stage, "_COMMIT_BYTES", 1000)
    sim = Simulation("kafka.commit_interval=30s", tick=SECOND)
    for rows, committed in ((10, False), (200, True)):
        sim.send({"id": f"{rows}-{at}", "ts": sim.now, "score": 0.5, "amount": at} for at in range(rows))
        sim.run(SECOND)
        assert bool(sim.kafka.committed["summarise"]) == committed


def test_a_commit_of_more_than_may_be_on_its_way_arrives_whole(rig, monkeypatch):
    monkeypatch.setattr(transaction, "_UNANSWERED_BYTES", 3000)
    rig.create(1)
    rig.create(1, topic := rig.layout.state)
    cluster = rig.cluster
    table = {b"%d" % at: b"%d" % at * 500 for at in range(30)}
    scored = [rig.settings.topics.scored]
    with closing(
        TransactionalConsumer(cluster, rig.settings.kafka.group, "test", scored, SUMMARISING, StageStats())
    ) as client:
        assert client.join(Event())
        client.commit((Record(topic, value, key, 0) for key, value in table.items()), client.rewind())
    assert read_table(cluster, topic, 0) == table


def test_a_table_that_is_written_while_it_is_read_has_no_half_of_a_transaction(rig):
    rig.create(1, topic := rig.layout.state)
    with closing(rig.cluster.producer(transactional_id=topic)) as producer:
        producer.init_transactions()
        sizes = [3000, 10]

        def write():
            if sizes:
                producer.begin_transaction()
                for key in range(size := sizes.pop()):
                    producer.send(topic, b"%d" % size, b"%d" % key, partition=0)
                producer.commit_transaction()

        write()
        table = read_table(rig.cluster, topic, 0, beat=write)
    assert len(table) in (10, 3000)
    assert set(table.values()) == {b"%d" % len(table)}
