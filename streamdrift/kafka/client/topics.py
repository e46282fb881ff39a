"""The topics that the monitor needs: their names and settings, and their creation."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource

from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.times import DAY, HOUR

log = logging.getLogger(__name__)

_LARGEST_RECORD = 1_000_000  # bytes, with its key and headers
_SIZE = {"max.message.bytes": 2**20}
_WEEK = _SIZE | {"cleanup.policy": "delete", "retention.ms": 7 * DAY, "segment.ms": DAY}
_COMPACT = _SIZE | {"cleanup.policy": "compact", "segment.ms": HOUR, "segment.bytes": 2**26}
_FOR_GOOD = _SIZE | {"retention.ms": -1}
_APPEAR_SECONDS = 30


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int = -1  # the broker's default
    configs: dict[str, Any] = field(default_factory=dict)

    def command(self, address: str) -> str:
        words = ["kafka-topics.sh --bootstrap-server", address, "--create --topic", self.name]
        words += [f"--partitions {self.partitions}"] * (self.partitions > 0)
        return " ".join(words + [f"--config {key}={value}" for key, value in self.configs.items()])


@dataclass(frozen=True)
class Layout:
    """The internal topics."""

    summaries: str
    state: str  # partition for partition beside the summaries
    shapes: str
    offsets: str
    partitions: int

    @classmethod
    def of(cls, settings: Settings) -> "Layout":
        group = settings.kafka.group
        return cls(
            f"{group}-summaries", f"{group}-state", f"{group}-shapes", f"{group}-offsets", settings.kafka.partitions
        )


def inputs(settings: Settings) -> list[str]:
    return [name for name in (settings.topics.scored, settings.topics.labels) if name]


def outputs(settings: Settings) -> list[Topic]:
    layout, named = Layout.of(settings), settings.topics
    return [
        Topic(named.drift, 1, _FOR_GOOD),
        Topic(named.plans, 1, _FOR_GOOD),
        Topic(named.rejected, 1, _WEEK),
        Topic(layout.summaries, layout.partitions, _WEEK),
        Topic(layout.state, layout.partitions, _COMPACT),
        Topic(layout.shapes, 1, _COMPACT),
        Topic(layout.offsets, 1, _COMPACT),
    ]


def prepare(admin: Any, settings: Settings) -> None:
    """Creates the topics that are missing, and verifies them all."""
    created = create(admin, [*map(Topic, inputs(settings)), *outputs(settings)], settings.kafka.bootstrap_servers)
    for name in sorted(created & set(inputs(settings))):
        advice = guess(admin, name) or "If that is a surprise, check `topics`."
        log.warning("The topic %s did not exist, so it is new and empty. %s", name, advice)
    verify(admin, settings)


def verify(admin: Any, settings: Settings) -> None:
    """Refuses the existing topics on which work would be lost."""
    layout = Layout.of(settings)
    counts = partition_counts(admin, [topic.name for topic in outputs(settings)])
    for name in (layout.summaries, layout.state):
        if (count := counts.get(name, layout.partitions)) != layout.partitions:
            raise UserError(
                f"{name} has {count} partitions, but kafka.partitions is {layout.partitions}, and models cannot move "
                "between partitions. Set it back, or start afresh with a new kafka.group."
            )
    if existing := [topic for topic in outputs(settings) if topic.name in counts]:
        resources = [ConfigResource("TOPIC", topic.name) for topic in existing]
        described = admin.describe_configs(resources, config_filter="all")["topic"]
        for topic in existing:
            _check(topic, {key: config["value"] for key, config in described[topic.name].items()}, settings)


def create(admin: Any, topics: Sequence[Topic], address: str) -> set[str]:
    """Returns the names of those that were missing."""
    names = [topic.name for topic in topics]
    existing = partition_counts(admin, names)
    if not (missing := {topic.name: topic for topic in topics if topic.name not in existing}):
        return set()
    wanted = {
        name: {"num_partitions": topic.partitions, "configs": {k: str(v) for k, v in topic.configs.items()}}
        for name, topic in missing.items()
    }
    refused = {
        answer["name"]: answer["error_message"] or errors.for_code(answer["error_code"]).__name__
        for answer in admin.create_topics(wanted, raise_errors=False)["topics"]
        if answer["error_code"] not in (0, errors.TopicAlreadyExistsError.errno)  # another copy may be first
    }
    if refused:
        commands = "\n".join(missing[name].command(address) for name in sorted(refused))
        raise UserError(f"Kafka would not create topics ({min(refused.values())}). Have these run:\n{commands}")
    deadline = time.monotonic() + _APPEAR_SECONDS
    while len(partition_counts(admin, names)) < len(names):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError("new topics did not appear")
        time.sleep(0.1)
    log.info("Created %s.", ", ".join(missing))
    return set(missing)


def partition_counts(admin: Any, names: Sequence[str]) -> dict[str, int]:
    """For those of these topics that exist."""
    described = admin.describe_topics(list(names))
    return {topic["name"]: len(topic["partitions"]) for topic in described if topic["partitions"]}


def guess(admin: Any, name: str) -> str:
    """A question about the topic that `name` may be a misspelling of; empty if there is none."""
    close = get_close_matches(name, set(admin.list_topics()) - {name}, 1, cutoff=0.8)
    return "".join(f"Did you mean {other}?" for other in close)


def _check(topic: Topic, actual: dict[str, str], settings: Settings) -> None:
    """`actual` is empty where the monitor may not read a topic's settings."""
    policy = topic.configs.get("cleanup.policy")
    faults = {
        "cleanup.policy": policy and actual.get("cleanup.policy", policy) != policy,
        "max.message.bytes": int(actual.get("max.message.bytes", _LARGEST_RECORD)) < _LARGEST_RECORD,
    }
    if wrong := [key for key, fault in faults.items() if fault]:
        raise UserError(
            f"{topic.name} has {wrong[0]}={actual[wrong[0]]}, under which records would be lost. Have this run:\n"
            f"kafka-configs.sh --bootstrap-server {settings.kafka.bootstrap_servers} --alter --topic {topic.name} "
            f"--add-config {','.join(f'{key}={topic.configs[key]}' for key in wrong)}"
        )
