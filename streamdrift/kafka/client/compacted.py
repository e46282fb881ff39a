"""Reads a partition of one of the monitor's own topics, whole or as the table that it stands for."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from kafka import TopicPartition, errors

from streamdrift.kafka.client.cluster import Cluster


def read_table(
    cluster: Cluster, topic: str, partition: int, beat: Callable[[], None] = lambda: None
) -> dict[bytes, bytes]:
    """The latest committed value of each key. `beat` is called throughout, as a large table takes a while."""
    table: dict[bytes, bytes] = {}
    for record in read_to_end(cluster, topic, partition, beat):
        if record.value is None:
            table.pop(record.key, None)
        else:
            table[record.key] = record.value
    return table


def read_to_end(
    cluster: Cluster, topic: str, partition: int, beat: Callable[[], None] = lambda: None, since: int | None = None
) -> Iterator[Any]:
    """All that is committed of what has been written by now, from the first record with a timestamp of `since`."""
    where = TopicPartition(topic, partition)
    # The committed end stops at the oldest open transaction, which would hide what was committed behind it.
    with closing(cluster.consumer(isolation_level="read_uncommitted")) as consumer:
        end = consumer.end_offsets([where])[where]
        position = consumer.beginning_offsets([where])[where]
        if since is not None:
            found = consumer.offsets_for_times({where: max(0, since)})[where]
            position = found.offset if found else end
    if position >= end:
        return
    patience = (cluster.transaction_ms + 2 * cluster.request_ms) / 1000
    with closing(cluster.consumer()) as consumer:
        consumer.assign([where])
        consumer.seek(where, position)
        moved, last = time.monotonic(), None
        while last is None or position < last:
            if last is None and position >= end:
                # If another copy is writing, that end may lie inside a transaction, and the committed end does not.
                last = consumer.end_offsets([where])[where]
                continue
            beat()
            yield from (record for record in consumer.poll(50).get(where, ()) if last is None or record.offset < last)
            if (reached := consumer.position(where, cluster.request_ms)) > position:
                position, moved = reached, time.monotonic()
            elif time.monotonic() > moved + patience:
                raise errors.KafkaTimeoutError(f"{topic} could not be read to its end")
