"""The quick unpacking of batches gives what kafka-python's own does, from a real broker."""

import gc
import random
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from streamdrift.kafka.client.records import Fetched
from streamdrift.kafka.client.unpacking import unpack_quickly
from tests.kafka.payments import START
from tests.kafka.rig import until

CODECS = [None, "gzip", "snappy", "lz4", "zstd"]


def fill(rig):
    """Twice with each codec, once in a transaction that is aborted. Returns how many records were committed."""
    rng, committed = random.Random(0), 0

    def some_bytes():
        return rng.choice([None, b"", rng.randbytes(rng.choice([1, 55, 63, 64, 400, 8180, 9000]))])

    for codec in CODECS:
        options = {"compression_type": codec, "linger_ms": 100, "batch_size": 2**16}
        name = f"{rig.topics.scored}-{codec}"
        with closing(
            KafkaProducer(bootstrap_servers=rig.cluster.address, transactional_id=name, **options)
        ) as producer:
            producer.init_transactions()
            for end in (producer.abort_transaction, producer.commit_transaction):
                producer.begin_transaction()
                for _ in range(200):
                    headers = [("trace", some_bytes() or b"")] * rng.randrange(3)
                    stamp = START + rng.randrange(-(10**10), 10**10)
                    value = some_bytes()
                    key = b"key" if value is None else some_bytes()
                    producer.send(rig.topics.scored, value, key, headers, timestamp_ms=stamp)
                producer.flush()
                end()
            committed += 200
    return committed


def read(consumer, partition, start, end):
    consumer.assign([partition])
    consumer.seek(partition, start)
    records = []
    while consumer.position(partition) < end:
        polled = consumer.poll(100, max_records=7).get(partition, [])
        assert not polled or consumer.position(partition) > polled[-1].offset
        records += polled
    return records


@pytest.mark.parametrize("stamps", ["CreateTime", "LogAppendTime"])
def test_records_are_the_clients_own_from_any_offset(rig, stamps):
    configs = {"message.timestamp.type": stamps, "message.timestamp.after.max.ms": 2**62, "retention.ms": -1}
    rig.create(1, **configs)
    committed, partition = fill(rig), TopicPartition(rig.topics.scored, 0)
    end = 2 * committed + 2 * len(CODECS)  # each transaction ends in a marker
    with closing(rig.cluster.consumer()) as usual, closing(rig.cluster.consumer()) as quick:
        until(lambda: usual.end_offsets([partition])[partition] == end)
        unpack_quickly(quick)
        expected = [Fetched(each.offset, each.timestamp, each.value) for each in read(usual, partition, 0, end)]
        assert len(expected) == committed
        for start in (0, 100, 205, 700, end - 2):
            assert read(quick, partition, start, end) == [each for each in expected if each.offset >= start]


def test_a_slow_fetch_leaves_none_of_its_bytes_to_the_garbage_collector(rig):
    rig.create(1, **{"retention.ms": -1})
    partition = TopicPartition(rig.topics.scored, 0)
    with closing(KafkaProducer(bootstrap_servers=rig.cluster.address)) as producer:
        producer.send(rig.topics.scored, value := random.randbytes(1000)).get()
    with closing(rig.cluster.consumer(fetch_min_bytes=2**20, fetch_max_wait_ms=500)) as consumer:  # polls time out
        unpack_quickly(consumer)
        gc.collect()
        gc.disable()
        try:
            assert len(read(consumer, partition, 0, 1)) == 1
            responses = [each for each in gc.get_objects() if type(each).__name__ == "PartitionData"]
            assert not any(value in (getattr(each, "records", None) or b"") for each in responses)
        finally:
            gc.enable()


def offline_response(*arguments, **options):
    consumer = SimpleNamespace(_fetcher=SimpleNamespace(_append=None, _parse_fetched_data=None))
    unpack_quickly(consumer)
    return consumer._fetcher.PartitionRecords(*arguments, **options)


def test_batches_of_the_old_formats_keep_their_place_among_new_ones():
    """Kafka 4 no longer takes them, but serves those that a topic has kept."""
    response = b""
    for first, magic in ((0, 1), (3, 2), (6, 1)):
        builder = MemoryRecordsBuilder(magic, 0, 2**16, offset=first * (magic < 2))
        for offset in range(first, first + 3):
            builder.append(START + offset, None, b"%d" % offset)
        builder.close()
        response += first.to_bytes(8) + bytes(builder.buffer())[8:]
    (taken,) = offline_response(1, TopicPartition("scored", 0), MemoryRecords(response)).take(100)
    assert [(each.offset, each.timestamp, each.value) for each in taken] == [
        (offset, START + offset, b"%d" % offset) for offset in range(1, 9)
    ]


def test_a_batch_that_compaction_has_emptied_is_passed_over():
    builder = MemoryRecordsBuilder(2, 0, 2**16)
    builder.append(START, None, b"gone")
    builder.close()
    header = bytearray(builder.buffer()[:61])
    header[8:12], header[57:] = (len(header) - 12).to_bytes(4), bytes(4)  # its length, and its count of records
    where, batches = TopicPartition("scored", 0), MemoryRecords(bytes(header))
    response = offline_response(0, where, batches, check_crcs=False)
    assert (response.take(100), response.next_fetch_offset) == ([], 1)
