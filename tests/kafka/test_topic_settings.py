"""How topics are made and checked, and what the broker may do to them."""

from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition, errors
from kafka.admin import ConfigResource

from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import create, outputs, partition_counts, prepare, verify
from streamdrift.times import DAY
from tests.kafka.payments import payments
from tests.kafka.rig import until


class ManagedCluster:
    """An admin client for so many brokers, which refuse some of a topic's settings."""

    def __init__(self, brokers, refused=()):
        self.brokers, self.refused, self.topics = brokers, set(refused), {}

    def describe_cluster(self):
        return {"brokers": [{}] * self.brokers}

    def describe_topics(self, names):
        def partitions(topic):
            return [{"replica_nodes": [0] * max(1, topic["replication_factor"])}] * topic["num_partitions"]

        return [{"name": name, "partitions": partitions(self.topics[name])} for name in names if name in self.topics]

    def describe_configs(self, resources, config_filter):
        return {"topic": {resource.name: {} for resource in resources}}

    def create_topics(self, wanted, raise_errors):
        answers = []
        for name, topic in wanted.items():
            refused = self.refused & topic["configs"].keys()
            if not refused:
                self.topics[name] = topic
            code = errors.InvalidConfigurationError.errno if refused else 0
            answers.append({"name": name, "error_code": code, "error_message": None})
        return {"topics": answers}


@pytest.mark.parametrize(("brokers", "replicas", "in_sync"), [(1, -1, None), (2, -1, None), (3, 3, "2"), (9, 3, "2")])
def test_topics_get_three_replicas_where_there_are_three_brokers(brokers, replicas, in_sync):
    create(admin := ManagedCluster(brokers), outputs(load()), "")
    made = {
        (topic["replication_factor"], topic["configs"].get("min.insync.replicas")) for topic in admin.topics.values()
    }
    assert made == {(replicas, in_sync)}
    assert verify(admin, load()).warnings == []


def test_a_lone_replica_on_a_larger_cluster_is_pointed_out():
    create(admin := ManagedCluster(1), outputs(load()), "")
    admin.brokers = 3
    (warning,) = verify(admin, load()).warnings
    assert "streamdrift-state" in warning


def test_a_service_that_refuses_segment_settings_gets_the_topics_without_them():
    create(admin := ManagedCluster(3, ["segment.ms", "segment.bytes"]), outputs(load()), "")
    assert admin.topics.keys() == {topic.name for topic in outputs(load())}
    assert admin.topics["streamdrift-state"]["configs"]["cleanup.policy"] == "compact"
    assert admin.topics["streamdrift-summaries"]["configs"]["retention.ms"] == str(30 * DAY)


@pytest.mark.parametrize(
    ("role", "configs", "mended"),
    [
        ("drift", {"cleanup.policy": "compact"}, "cleanup.policy=delete"),
        ("plans", {"cleanup.policy": "compact,delete"}, "cleanup.policy=delete"),
        ("summaries", {"retention.ms": 1000}, f"retention.ms={30 * DAY}"),
        ("summaries", {"retention.bytes": 1000}, "retention.bytes=-1"),
    ],
)
def test_a_topic_that_would_lose_records_is_refused_with_the_command_that_mends_it(rig, role, configs, mended):
    name = f"{rig.settings.kafka.group}-{role}"
    rig.create(2, name, **configs)
    with pytest.raises(UserError, match=f"--topic {name} --add-config {mended}$"):
        verify(rig.admin, rig.settings)


def test_the_week_for_which_the_first_release_kept_summaries_becomes_a_month(rig):
    rig.create(2, rig.layout.summaries, **{"retention.ms": 7 * DAY})
    assert "A stop of over 7d would lose summaries" in verify(rig.admin, rig.settings).warnings[0]
    assert prepare(rig.admin, rig.settings) == (30 * DAY, [])
    rig.admin.alter_configs([ConfigResource("TOPIC", rig.layout.summaries, {"retention.ms": str(10 * DAY)})])
    until(lambda: prepare(rig.admin, rig.settings) == (10 * DAY, []))


@pytest.mark.parametrize(("compression", "code"), [("gzip", 1), ("none", 0), (None, 4)])
def test_what_is_written_has_the_compression_that_was_chosen(rig_with, compression, code):
    rig = rig_with(*([f"kafka.client.compression_type={compression}"] if compression else []))
    rig.create(1)
    rig.send(payments(1))
    with closing(rig.cluster.consumer()) as consumer:
        codes, response = [], consumer._fetcher.PartitionRecords

        class Watched(response):
            def _is_batch_aborted(self, batch):
                codes.append(batch.compression_type)
                return super()._is_batch_aborted(batch)

        consumer._fetcher.PartitionRecords = Watched
        consumer.assign([TopicPartition(rig.topics.scored, 0)])
        consumer.seek_to_beginning()
        until(lambda: consumer.poll(100))
    assert code in codes


def test_no_client_has_the_broker_make_a_missing_topic(rig):
    with closing(rig.cluster.consumer()) as consumer, closing(rig.cluster.producer(max_block_ms=500)) as producer:
        assert not consumer.partitions_for_topic(rig.topics.scored)
        with pytest.raises(errors.KafkaTimeoutError):
            producer.partitions_for(rig.topics.scored)
    assert not partition_counts(rig.admin, [rig.topics.scored])


def test_a_control_batch_that_the_cleaner_emptied_is_read_past(rig):
    topic = rig.layout.state
    eager = {"delete.retention.ms": 1, "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    rig.create(1, topic, **{"cleanup.policy": "compact"} | eager)
    with closing(rig.cluster.producer(transactional_id=topic)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"never committed", b"aborted").get()
        with closing(rig.cluster.producer(transactional_id=topic)) as successor:
            successor.init_transactions()  # aborts it under a new epoch, whose only batch is then the marker

    def plain_client_fails():
        rig.send([b"kept"], topic=topic)
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        with closing(KafkaConsumer(topic, bootstrap_servers=rig.cluster.address, **options)) as consumer:
            try:
                until(lambda: consumer.poll(100))
            except RuntimeError:
                return True

    until(plain_client_fails)
    assert read_table(rig.cluster, topic, 0) == {b"key": b"kept"}


def test_a_question_about_offsets_never_passes_over_a_partition_that_has_no_leader(rig):
    rig.create(1)
    rig.send([{}])
    later = f"{rig.topics.scored}-later"
    times = {TopicPartition(rig.topics.scored, 0): 0, TopicPartition(later, 0): 0}
    with closing(rig.cluster.consumer()) as consumer:
        assert list(consumer.end_offsets(list(times)[:1]).values()) == [1]
        for ask in (consumer.offsets_for_times, consumer.beginning_offsets, consumer.end_offsets):
            with pytest.raises(errors.KafkaTimeoutError):
                ask(times, timeout_ms=300)
        rig.create(1, later)
        rig.send([{}, {}], topic=later)
        assert [found.offset for found in consumer.offsets_for_times(times).values()] == [0, 0]
        assert sorted(consumer.end_offsets(times).values()) == [1, 2]
