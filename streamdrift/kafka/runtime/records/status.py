"""Where the judges and their models stand, on the offsets topic. Reading it takes none of the engine."""

from collections.abc import Mapping

import msgspec

from streamdrift.config import Settings
from streamdrift.kafka.runtime.client import Record
from streamdrift.outputs.status import ModelStatus, MonitorStatus
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, SECOND, instant

LAZY_COMMITS = 15  # intervals between a judge's commits with nothing to publish: each one rewrites the open windows
_PREFIX = b"judge:"  # no topic's name has a colon
_MODEL_PREFIX = b"model:"


class JudgeAccount(Stored, frozen=True):
    """Where one judge stood at its last commit. It is small, and unlike the state it holds no features."""

    scored: str  # the topic
    judged: dict[str, int]  # by model, the event time before which all is judged
    stalled: dict[str, int]  # `Status.stalled` where it is not zero; under "" for the topic as a whole
    failed: list[str]  # the models that are set aside
    losses: dict[str, dict[str, int]]  # by model and reason
    heard: int = NO_TIME  # when the latest message that it had judged was written, by the wall clock

    def record(self, topic: str, partition: int) -> Record:
        return Record(topic, msgspec.json.encode(self), b"%s%d" % (_PREFIX, partition), 0)


def status_record(topic: str, model: str, status: ModelStatus | None) -> Record:
    """None is for a model that has been forgotten."""
    return Record(topic, msgspec.json.encode(status) if status else None, _MODEL_PREFIX + model.encode(), 0)


def is_status(key: bytes) -> bool:
    """Whether `monitor_status` reads this key of the offsets topic."""
    return key.startswith((_PREFIX, _MODEL_PREFIX))


def monitor_status(table: Mapping[bytes, bytes]) -> MonitorStatus:
    """`table` is the offsets topic."""
    judges = judge_accounts(table)
    failed = sorted(model for judge in judges for model in judge.failed)
    stored = (value for key, value in sorted(table.items()) if key.startswith(_MODEL_PREFIX))
    heard = min((judge.heard for judge in judges if judge.heard != NO_TIME), default=None)
    models = [msgspec.json.decode(value, type=ModelStatus) for value in stored]
    return MonitorStatus(None if heard is None else instant(heard), models, failed)


def judge_accounts(table: Mapping[bytes, bytes]) -> list[JudgeAccount]:
    return [msgspec.json.decode(value, type=JudgeAccount) for key, value in table.items() if key.startswith(_PREFIX)]


def patience(settings: Settings) -> int:
    """How old, in milliseconds, the last word from a judge that keeps up may be."""
    return 4 * LAZY_COMMITS * settings.kafka.commit_interval + 60 * SECOND
