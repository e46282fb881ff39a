"""The topics that the monitor needs: their names and settings, and their creation."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from kafka import errors
from kafka.admin import ConfigResource

from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.times import DAY, HOUR, YEAR, Duration

log = logging.getLogger(__name__)

_LARGEST_RECORD = 1_000_000  # bytes, with its key and headers
_SIZE = {"max.message.bytes": 2**20}
_DELETE = _SIZE | {"cleanup.policy": "delete"}
_WEEK = _DELETE | {"retention.ms": 7 * DAY, "segment.ms": DAY}
_MONTH = _DELETE | {"retention.ms": 30 * DAY, "segment.ms": DAY}  # to outlast any ordinary stop
_HISTORY = _DELETE | {"retention.ms": 400 * DAY, "segment.ms": 7 * DAY}  # a year, and the month of its review
_FOR_GOOD = _DELETE | {"retention.ms": -1}
_COMPACT = _SIZE | {"cleanup.policy": "compact", "segment.ms": HOUR, "segment.bytes": 2**26}
_ESSENTIAL = "cleanup.policy", "retention.ms", "max.message.bytes"  # managed services may refuse the others
_SHORTEST_RETENTION = DAY  # of summaries; with less, one night's outage would lose some
_SMALLEST_LOG = 2**26  # bytes of summaries in a partition; one commit of a backlog can write nearly as much
_REPLICAS = 3
_APPEAR_SECONDS = 30
_CONFIG_REFUSED = errors.InvalidConfigurationError.errno, errors.PolicyViolationError.errno


@dataclass(frozen=True)
class Topic:
    """A topic as it is to be created."""

    name: str
    partitions: int = -1  # the broker's default
    configs: dict[str, Any] = field(default_factory=dict)
    replicas: int = -1  # the broker's default

    def command(self, address: str) -> str:
        words = ["kafka-topics.sh --bootstrap-server", address, "--create --topic", self.name]
        if self.partitions > 0:
            words.append(f"--partitions {self.partitions}")
        if self.replicas > 0:
            words.append(f"--replication-factor {self.replicas}")
        return " ".join(words + [f"--config {key}={value}" for key, value in self.configs.items()])

    def replicated(self) -> "Topic":
        """So that losing one broker neither loses a record nor stops the writing."""
        return replace(self, replicas=_REPLICAS, configs=self.configs | {"min.insync.replicas": _REPLICAS - 1})

    def essential(self) -> "Topic":
        return replace(self, configs={key: value for key, value in self.configs.items() if key in _ESSENTIAL})


@dataclass(frozen=True)
class Layout:
    """The internal topics."""

    summaries: str
    state: str  # partition for partition beside the summaries
    shapes: str
    offsets: str
    commands: str
    windows: str
    partitions: int

    @classmethod
    def of(cls, settings: Settings) -> "Layout":
        roles = "summaries", "state", "shapes", "offsets", "commands", "windows"
        names = {role: f"{settings.kafka.group}-{role}" for role in roles}
        return cls(**names, partitions=settings.kafka.partitions)


def inputs(settings: Settings) -> list[str]:
    return [name for name in (settings.topics.scored, settings.topics.labels) if name]


def outputs(settings: Settings) -> list[Topic]:
    layout, named = Layout.of(settings), settings.topics
    return [
        Topic(named.drift, 1, _FOR_GOOD),
        Topic(named.plans, 1, _FOR_GOOD),
        Topic(named.rejected, 1, _WEEK),
        Topic(layout.summaries, layout.partitions, _MONTH),
        Topic(layout.state, layout.partitions, _COMPACT),
        Topic(layout.shapes, 1, _COMPACT),
        Topic(layout.offsets, 1, _COMPACT),
        *operators_topics(settings),
    ]


def operators_topics(settings: Settings) -> list[Topic]:
    """Those that `run` can do without. It uses both or neither, as a command's answer is on the second."""
    layout = Layout.of(settings)
    return [Topic(layout.commands, 1, _FOR_GOOD), Topic(layout.windows, 1, _HISTORY)]


def operable(admin: Any, settings: Settings) -> bool:
    """Whether `run` can use the operators' topics. If they exist and it may not, it says what would mend that."""
    layout = Layout.of(settings)
    needed = {layout.commands: "Read", layout.windows: "Write"}
    described = {topic["name"]: topic for topic in admin.describe_topics(list(needed)) if topic["partitions"]}
    # A service that lists no rights does not say that there are none.
    allowed = {name: topic.get("authorized_operations") or ["READ", "WRITE"] for name, topic in described.items()}
    if lacking := [name for name, right in needed.items() if right.upper() not in allowed.get(name, ())]:
        grant = f"kafka-acls.sh --bootstrap-server {settings.kafka.bootstrap_servers} --add --allow-principal User:NAME"
        log.warning(
            "Going on without %s and %s, so there is no `ack`, `accept` or `expect`, and no history for `serve` or "
            "`report`. Once they exist, restart every copy. Where rights are enforced, it also needs these: %s",
            *needed,
            "; ".join(f"{grant} --operation {needed[name]} --topic {name}" for name in lacking),
        )
    return not lacking


def prepare(admin: Any, settings: Settings) -> "Verified":
    """Creates the topics that are missing, and verifies them all."""
    topics, optional = [*map(Topic, inputs(settings)), *outputs(settings)], operators_topics(settings)
    created = create(admin, topics, settings.kafka.bootstrap_servers, {topic.name for topic in optional})
    for name in sorted(created & set(inputs(settings))):
        advice = guess(admin, name) or "If that is a surprise, check `topics`."
        log.warning("The topic %s did not exist, so it is new and empty. %s", name, advice)
    summaries = Layout.of(settings).summaries
    if _configs(admin, [summaries])[summaries].get("retention.ms") == str(_WEEK["retention.ms"]):
        # Release 0.1.0 made it so. Without the right to change that, `verify` gives the command.
        longer = ConfigResource("TOPIC", summaries, {"retention.ms": str(_MONTH["retention.ms"])})
        with suppress(errors.KafkaError):
            if admin.alter_configs([longer], raise_on_unknown=False)["topic"][summaries] == "OK":
                log.info("%s now keeps its records for 30 days.", summaries)
                _await(lambda: _configs(admin, [summaries])[summaries]["retention.ms"] != str(_WEEK["retention.ms"]))
    return verify(admin, settings)


class Verified(NamedTuple):
    """What was learnt in checking the topics."""

    retention: int | None  # of the summaries; None if it is unlimited
    warnings: list[str]


def verify(admin: Any, settings: Settings) -> Verified:
    """Refuses the existing topics on which work would be lost."""
    layout, address = Layout.of(settings), settings.kafka.bootstrap_servers
    described = admin.describe_topics([topic.name for topic in outputs(settings)])
    partitions = {topic["name"]: topic["partitions"] for topic in described if topic["partitions"]}
    for name in (layout.summaries, layout.state):
        if name in partitions and (count := len(partitions[name])) != layout.partitions:
            raise UserError(
                f"{name} has {count} partitions, but kafka.partitions is {layout.partitions}, and models cannot move "
                "between partitions. Set it back, or start afresh with a new kafka.group."
            )
    configs, warnings = _configs(admin, list(partitions)), []
    for topic in outputs(settings):
        if wrong := _wrong_configs(topic, actual := configs.get(topic.name, {}), topic.name == layout.summaries):
            raise UserError(
                f"{topic.name} has {wrong[0]}={actual[wrong[0]]}, under which records would be lost. Have this run:\n"
                + _alter_command(topic.name, {key: topic.configs.get(key, -1) for key in wrong}, address)
            )
    retention = int(configs.get(layout.summaries, {}).get("retention.ms", _MONTH["retention.ms"]))
    if 0 < retention <= 7 * DAY:
        command = _alter_command(layout.summaries, {"retention.ms": _MONTH["retention.ms"]}, address)
        warnings.append(f"A stop of over {Duration(retention)} would lose summaries. Have this run: {command}")
    if 0 < (kept := int(configs.get(layout.windows, {}).get("retention.ms", -1))) < YEAR:
        command = _alter_command(layout.windows, {"retention.ms": _HISTORY["retention.ms"]}, address)
        warnings.append(
            f"`serve` and `report` can look back only {Duration(kept)}. For a year, have this run: {command}"
        )
    fragile = [name for name, own in partitions.items() if any(len(each["replica_nodes"]) == 1 for each in own)]
    if fragile and _brokers(admin) >= _REPLICAS:
        warnings.append(
            f"Losing one broker would lose {', '.join(sorted(fragile))}, of which there is only one replica. "
            "Add two with kafka-reassign-partitions.sh."
        )
    return Verified(retention if retention > 0 else None, warnings)


def create(admin: Any, topics: Sequence[Topic], address: str, optional: Collection[str] = ()) -> set[str]:
    """Returns the names of those that it made. If only `optional` ones are refused, that is just logged."""
    names = [topic.name for topic in topics]
    existing = partition_counts(admin, names)
    if not (missing := {topic.name: topic for topic in topics if topic.name not in existing}):
        return set()
    if _brokers(admin) >= _REPLICAS:
        missing = {name: topic.replicated() for name, topic in missing.items()}
    refused = _create(admin, missing.values())
    if plainer := [missing[name].essential() for name, (code, _) in refused.items() if code in _CONFIG_REFUSED]:
        missing |= {topic.name: topic for topic in plainer}
        refused = _create(admin, [missing[name] for name in refused])
    if refused:
        commands = [missing.pop(name).command(address) for name in sorted(refused)]
        refusal = f"Kafka would not create topics ({min(refused.values())[1]}). Have these run:"
        if any(name not in optional for name in refused):
            raise UserError("\n".join([refusal, *commands]))
        log.warning("%s %s", refusal, "; ".join(commands))
    if missing:
        _await(lambda: len(partition_counts(admin, list(missing))) == len(missing))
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


def _create(admin: Any, topics: Iterable[Topic]) -> dict[str, tuple[int, str]]:
    """Returns the code and the text of the error for each that was refused."""
    wanted = {
        topic.name: {
            "num_partitions": topic.partitions,
            "replication_factor": topic.replicas,
            "configs": {key: str(value) for key, value in topic.configs.items()},
        }
        for topic in topics
    }
    return {
        answer["name"]: (code, answer["error_message"] or errors.for_code(code).__name__)
        for answer in admin.create_topics(wanted, raise_errors=False)["topics"]
        if (code := answer["error_code"]) not in (0, errors.TopicAlreadyExistsError.errno)  # another copy may be first
    }


def _await(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _APPEAR_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError("a change to the topics did not appear")
        time.sleep(0.1)


def _brokers(admin: Any) -> int:
    return len(admin.describe_cluster()["brokers"])


def _configs(admin: Any, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Empty for a topic whose settings the monitor may not read."""
    if not names:
        return {}
    described = admin.describe_configs([ConfigResource("TOPIC", name) for name in names], config_filter="all")["topic"]
    return {name: {key: config["value"] for key, config in described[name].items()} for name in names}


def _wrong_configs(topic: Topic, actual: dict[str, str], summaries: bool) -> list[str]:
    """The settings of a topic under which it would lose records."""
    policy = topic.configs["cleanup.policy"]
    faults = {
        "cleanup.policy": actual.get("cleanup.policy", policy) != policy,
        "max.message.bytes": int(actual.get("max.message.bytes", _LARGEST_RECORD)) < _LARGEST_RECORD,
        "retention.ms": summaries and 0 <= int(actual.get("retention.ms", -1)) < _SHORTEST_RETENTION,
        "retention.bytes": summaries and 0 <= int(actual.get("retention.bytes", -1)) < _SMALLEST_LOG,
    }
    return [key for key, fault in faults.items() if fault]


def _alter_command(topic: str, configs: dict[str, Any], address: str) -> str:
    changes = ",".join(f"{key}={value}" for key, value in configs.items())
    return f"kafka-configs.sh --bootstrap-server {address} --alter --topic {topic} --add-config {changes}"
