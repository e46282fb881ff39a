"""Where the monitor reads and writes. These are the same for all models."""

from dataclasses import field
from typing import Annotated

from streamdrift.config.kinds import File, Text, whole
from streamdrift.config.section import Section
from streamdrift.config.values import (
    Address,
    Options,
    Servers,
    Topic,
    Url,
    Wait,
)
from streamdrift.times import SECOND, Duration


class KafkaSettings(Section):
    """How to reach Kafka, and what the monitor's group is called."""

    bootstrap_servers: Servers = "localhost:9092"
    """Brokers as host:port, separated by commas."""
    group: Topic = "streamdrift"
    """The prefix of the consumer groups and of the internal topics."""
    client: Options = field(default_factory=dict, repr=False)
    """TLS and SASL options, as kafka-python names them. Never shown."""
    partitions: Annotated[int, whole(least=1, most=256)] = 4
    """Partitions of the internal topics, and so the most copies that can share the judging. Fixed at first start."""
    commit_interval: Wait = Duration(2 * SECOND)
    """How often summaries are committed."""


class RegistrySettings(Section):
    """How to reach the Schema Registry."""

    url: Url | None = None
    """The Schema Registry, for Avro and Protobuf in Confluent framing."""
    username: Text | None = None
    """For its basic authentication."""
    password: Text | None = field(default=None, repr=False)
    """For its basic authentication. Never shown."""
    ca_file: File | None = None
    """A PEM file of the authorities to trust for it, in place of the system's."""


class TopicSettings(Section):
    """The topics that are read and written."""

    scored: Topic = "scored-events"
    """The scored events, read from the earliest offset at first start."""
    labels: Topic | None = None
    """Labels that come later."""
    drift: Topic = "drift-events"
    """Where drift events go."""
    plans: Topic = "retraining-plans"
    """Where retraining plans go."""
    rejected: Topic = "rejected-events"
    """Where unreadable records go."""

    def check(self) -> None:
        names = [name for _, name in self if name]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"{twice.pop()} is named twice: give each role a topic of its own")


class MetricsSettings(Section):
    """Where the metrics are served."""

    listen: Address | None = "127.0.0.1:9733"
    """Where /metrics and the health checks are served; null turns them off."""
