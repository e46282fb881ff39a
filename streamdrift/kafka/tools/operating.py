"""What `status`, `ack`, `accept` and `expect` do with Kafka."""

import time
from contextlib import closing
from typing import Any

import msgspec
from kafka import TopicPartition, errors

from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.kafka.client.cluster import Cluster, refusals
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Layout, operators_topics, partition_counts
from streamdrift.kafka.runtime.records.status import monitor_status
from streamdrift.outputs.details import decode_answer
from streamdrift.outputs.operations import Applied, Command
from streamdrift.outputs.status import MonitorStatus


def read_status(settings: Settings) -> MonitorStatus:
    """As of each judge's last commit."""
    cluster, topic = Cluster(settings.kafka), Layout.of(settings).offsets
    with cluster.first_contact() as admin:
        if not partition_counts(admin, [topic]):
            raise UserError(
                f"Kafka at {cluster.address} shows no topic {topic}, so no monitor has run there as the group "
                f"{settings.kafka.group}. Give the settings that `run` has, and check the right to read that topic."
            )
        status = monitor_status(read_table(cluster, topic, 0))
    if not status.heard:
        raise UserError(
            f"The group {settings.kafka.group} has not yet said where it stands. If `run` has just started, try again "
            "in a minute. If it is of an earlier release, upgrade it."
        )
    return status


def send_command(settings: Settings, command: Command, seconds: float) -> Applied | None:
    """Returns the monitor's answer, or None if the command is on its topic and none came in time."""
    cluster, layout = Cluster(settings.kafka), Layout.of(settings)
    with cluster.first_contact() as admin:
        counts = partition_counts(admin, [layout.commands, layout.windows])
    if missing := [topic for topic in operators_topics(settings) if topic.name not in counts]:
        raise UserError(
            f"Kafka at {cluster.address} shows no topic {missing[0].name}, so nothing was sent. Check your rights to "
            "it. If it does not exist, have these run, and restart the monitor:\n"
            + "\n".join(topic.command(cluster.address) for topic in missing)
        )
    partitions = [TopicPartition(layout.windows, number) for number in range(counts[layout.windows])]
    try:
        with refusals(), closing(cluster.consumer()) as consumer:
            consumer.assign(partitions)
            for partition, end in consumer.end_offsets(partitions).items():
                consumer.seek(partition, end)
            consumer.poll(500)  # so that without the right to read the answer, nothing is sent
            with closing(cluster.producer()) as producer:
                producer.send(layout.commands, msgspec.json.encode(command), command.model.encode(), partition=0).get()
            return _answer(consumer, command, time.monotonic() + seconds)
    except errors.KafkaError as error:
        raise UserError(
            f"Kafka at {cluster.address} failed ({error}), and the command may or may not have been sent. "
            "Look at `streamdrift status` before you give it again."
        ) from None


def _answer(consumer: Any, command: Command, deadline: float) -> Applied | None:
    while time.monotonic() < deadline:
        for records in consumer.poll(100).values():
            for record in records:
                if (answer := decode_answer(record.value)) and answer.command.id == command.id:
                    return answer
    return None
