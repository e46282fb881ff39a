"""Sends events to a topic, in order and evenly over its partitions."""

from collections.abc import Iterable
from contextlib import closing
from itertools import cycle
from typing import Any

from kafka import errors

from streamdrift.config import KafkaSettings
from streamdrift.errors import UserError
from streamdrift.kafka.client.cluster import Cluster, refusals
from streamdrift.kafka.client.topics import Topic, create, partition_counts

_IN_FLIGHT = 20_000  # records; the client's own buffer has no bound


def send(payloads: Iterable[bytes], settings: KafkaSettings, topic: Topic) -> int:
    """Returns how many were sent. Records bear the wall clock, as retention would delete old event times at once."""
    cluster = Cluster(settings)
    with cluster.first_contact() as admin:
        create(admin, [topic], cluster.address)
        partitions = cycle(range(partition_counts(admin, [topic.name])[topic.name]))
    stored = 0
    pending: list[Any] = []

    def settle() -> None:
        nonlocal stored
        producer.flush()
        for future in pending:
            future.get()
            stored += 1
        pending.clear()

    try:
        with refusals(), closing(cluster.producer()) as producer:
            for payload in payloads:
                pending.append(producer.send(topic.name, payload, partition=next(partitions)))
                if len(pending) >= _IN_FLIGHT:
                    settle()
            settle()
    except errors.KafkaError as error:
        raise UserError(
            f"Kafka at {cluster.address} did not take every event ({error}). At least {stored} are on {topic.name}: "
            "mend the cause, then publish to a new topic so that none is there twice."
        ) from None
    return stored
