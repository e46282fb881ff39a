"""What a group has made of its input, and where its models stand, as commands read it from the offsets topic."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from streamdrift.engine.judge.judge import Judge, Status
from streamdrift.engine.losses import Losses
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.runtime.client import Record
from streamdrift.kafka.runtime.offset_backup import partition_states
from streamdrift.outputs.status import ModelStatus, MonitorStatus
from streamdrift.stored import Stored
from streamdrift.times import MINUTE, NO_TIME, instant

STALLED = 50 * MINUTE  # of input with no progress, at which the alert EventTimeStalled begins to count
_PREFIX = b"judge:"  # no topic's name has a colon
_MODEL_PREFIX = b"model:"


class JudgeAccount(Stored, frozen=True):
    """Where one judge stood at its last commit. It is small, and unlike the state it holds no features."""

    scored: str  # the topic
    judged: dict[str, int]  # by model, the event time before which all is judged
    stalled: dict[str, int]  # `Status.stalled` where it is not zero; under "" for the topic as a whole
    failed: list[str]  # the models that are set aside
    losses: Losses
    heard: int = NO_TIME  # when the latest message that it had judged was written, by the wall clock

    @classmethod
    def of(cls, judge: Judge, statuses: Sequence[Status], scored: str) -> "JudgeAccount":
        judged = {status.model: status.judged for status in statuses if status.judged != NO_TIME}
        stalls = {"": judge.stalled} | {status.model: status.stalled for status in statuses}
        stalled = {model: length for model, length in stalls.items() if length}
        return cls(scored, judged, stalled, sorted(judge.failures), judge.losses, judge.heard)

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
    judges = _judges(table)
    failed = sorted(model for judge in judges for model in judge.failed)
    stored = (value for key, value in sorted(table.items()) if key.startswith(_MODEL_PREFIX))
    heard = min((judge.heard for judge in judges if judge.heard != NO_TIME), default=None)
    models = [msgspec.json.decode(value, type=ModelStatus) for value in stored]
    return MonitorStatus(None if heard is None else instant(heard), models, failed)


def _judges(table: Mapping[bytes, bytes]) -> list[JudgeAccount]:
    return [msgspec.json.decode(value, type=JudgeAccount) for key, value in table.items() if key.startswith(_PREFIX)]


@dataclass(frozen=True)
class GroupAccount:
    """Both stages' accounts, over all their partitions."""

    summarised: int
    skipped: int
    late: int
    rejected: int
    losses: dict[str, Counter[str]]  # by model and reason
    judged: dict[str, int]
    stalled: dict[str, int]
    failed: list[str]

    @classmethod
    def read(cls, table: Mapping[bytes, bytes], scored: str) -> "GroupAccount":
        """`table` is the offsets topic."""
        states = partition_states(table, scored)
        judges = [account for account in _judges(table) if account.scored == scored]
        losses: dict[str, Counter[str]] = defaultdict(Counter)
        for account in [*(state.losses for state in states), *(judge.losses for judge in judges)]:
            for model, counts in account.items():
                losses[model].update(counts)
        refused = Counter[str]()
        stalled: dict[str, int] = {}
        for judge in judges:
            for counts in judge.losses.values():
                refused.update(counts)
            stalled |= {model: max(length, stalled.get(model, 0)) for model, length in judge.stalled.items()}
        passed_on, skipped, late, rejected = (sum(state.outcomes[at] for state in states) for at in range(4))
        return cls(
            summarised=passed_on - refused.total(),
            skipped=skipped,
            late=late + refused[Reason.LATE.label],
            rejected=rejected + refused.total() - refused[Reason.LATE.label],
            losses=dict(losses),
            judged={model: time for judge in judges for model, time in judge.judged.items()},
            stalled=stalled,
            failed=sorted(model for judge in judges for model in judge.failed),
        )

    @property
    def records(self) -> int:
        return self.summarised + self.skipped + self.late + self.rejected
