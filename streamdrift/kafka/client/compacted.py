"""Reads a partition of a compacted topic as the table that it stands for."""

import time
from collections.abc import Callable
from contextlib import closing

from kafka import TopicPartition, errors

from streamdrift.kafka.client.cluster import Cluster


def read_table(cluster: Cluster, topic: str, partition: int, beat: Callable[[], None]) -> dict[bytes, bytes]:
    """The latest committed value of each key. `beat` is called throughout, as a large table takes a while."""
    where = TopicPartition(topic, partition)
    # The committed end stops at the oldest open transaction, which would hide what was committed behind it.
    with closing(cluster.consumer(isolation_level="read_uncommitted")) as consumer:
        end = consumer.end_offsets([where])[where]
    table: dict[bytes, bytes] = {}
    if not end:
        return table
    patience = (cluster.transaction_ms + 2 * cluster.request_ms) / 1000
    with closing(cluster.consumer()) as consumer:
        consumer.assign([where])
        position, moved = consumer.beginning_offsets([where])[where], time.monotonic()
        consumer.seek(where, position)
        while position < end:
            beat()
            for record in consumer.poll(50).get(where, ()):
                if record.value is None:
                    table.pop(record.key, None)
                else:
                    table[record.key] = record.value
            if (reached := consumer.position(where, cluster.request_ms)) > position:
                position, moved = reached, time.monotonic()
            elif time.monotonic() > moved + patience:
                raise errors.KafkaTimeoutError(f"{topic} could not be read to its end")
    return table
