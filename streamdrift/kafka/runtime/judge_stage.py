"""The second stage on Kafka: summaries in; drift events, plans and state out."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import msgspec

from streamdrift.config import Settings
from streamdrift.engine import messages
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.state.formats import decode_message
from streamdrift.ingest.batch import Reason
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.kafka.runtime.transaction import Partition, Record, TransactionalConsumer
from streamdrift.outputs import DriftEvent, Notice, Plan

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.2  # a judge's share of work between polls
_LAZY_COMMITS = 15  # intervals between commits with nothing to publish: each one rewrites the open windows
_OFFSET = "offset"  # kept with the state, since a group's offsets expire and the state does not


class PartitionTask:
    """One partition's judge, with the messages that it has yet to see."""

    def __init__(
        self, member: TransactionalConsumer, partition: Partition, settings: Settings, seeds: BootstrapData
    ) -> None:
        topic = Layout.of(settings).state
        self._store = Store(topic, partition[1])
        stored = self._store.restore(read_table(member.cluster, topic, partition[1], member.vitals.beat))
        if _OFFSET in stored:
            member.seek(partition, int(stored.pop(_OFFSET)))
        self.judge = Judge(settings, seeds, stored)
        self.waiting: deque[Any] = deque()
        self._steps: Iterator[list[Output]] | None = self.judge.advance()  # the last commit may have cut one short

    @property
    def busy(self) -> bool:
        return bool(self._steps or self.waiting)

    def work(self) -> Iterator[Output]:
        deadline = time.monotonic() + _TURN_SECONDS
        while self.busy and time.monotonic() < deadline:
            if not self._steps:
                message = decode_message(self.waiting.popleft().value)
                self.judge.receive(message)
                self._steps = self.judge.advance() if isinstance(message, messages.Progress) else None
            elif (outputs := next(self._steps, None)) is None:
                self._steps = None
            else:
                yield from outputs

    def records(self, offset: int) -> Iterator[Record]:
        return self._store.records(self.judge.changes() | {_OFFSET: b"%d" % offset})


class JudgeStage:
    def __init__(self, member: TransactionalConsumer, settings: Settings, seeds: BootstrapData) -> None:
        self._member, self._settings, self._vitals = member, settings, member.vitals
        self._interval = settings.kafka.commit_interval / 1000
        self._seats = {partition: PartitionTask(member, partition, settings, seeds) for partition in member.rewind()}
        self._outputs: list[DriftEvent | Plan | Notice] = []
        self._losses = LossWarnings(settings.topics.scored)
        self._committed = self._reported = time.monotonic()
        self._report()

    def step(self) -> None:
        busy = [partition for partition, seat in self._seats.items() if seat.busy]
        self._member.pause_only(busy)
        for partition, records in self._member.poll(5 if busy else 100).items():
            self._seats[partition].waiting += records
            self._vitals.heard = time.monotonic()
        for seat in self._seats.values():
            self._outputs += (output for output in seat.work() if isinstance(output, DriftEvent | Plan | Notice))
        self._vitals.frontier = min((seat.judge.frontier for seat in self._seats.values()), default=None)
        if time.monotonic() >= self._committed + self._interval * (1 if self._outputs else _LAZY_COMMITS):
            self.commit()
        if time.monotonic() >= self._reported + self._interval:
            self._report()

    def commit(self) -> None:
        if offsets := self._offsets():
            published = [self._record(output) for output in self._outputs if not isinstance(output, Notice)]
            state = [record for partition, seat in self._seats.items() for record in seat.records(offsets[partition])]
            self._member.commit(published + state, {partition: (offset, "") for partition, offset in offsets.items()})
        for output in self._outputs:
            _announce(output)
        self._count()
        self._outputs, self._committed = [], time.monotonic()

    def _offsets(self) -> dict[Partition, int]:
        """Of the first message that each judge has not had."""
        return {
            partition: waiting[0].offset if (waiting := self._seats[partition].waiting) else position
            for partition, position in self._member.positions().items()
        }

    def _record(self, output: DriftEvent | Plan) -> Record:
        topics, value, key = self._settings.topics, msgspec.json.encode(output), output.model.encode()
        if isinstance(output, Plan):
            return Record(topics.plans, value, key, headers={"content-type": "application/json"})
        headers = {
            "ce_specversion": "1.0",
            "ce_id": output.id,
            "ce_source": f"/streamdrift/{self._settings.kafka.group}",
            "ce_type": f"streamdrift.incident.{output.type}",
            "ce_subject": output.model,
            "ce_time": msgspec.to_builtins(output.time),
            "content-type": "application/json",
        }
        return Record(topics.drift, value, key, headers=headers)

    def _count(self) -> None:
        vitals, outcomes = self._vitals, Counter[Reason]()
        events, labels = vitals.model_events.copy(), vitals.model_labels.copy()
        for seat in self._seats.values():
            for (model, reason), count in seat.judge.events.items():
                outcomes[reason] += count
                events[model] += count * (reason is Reason.NONE)
            labels.update(seat.judge.labels)
            seat.judge.events.clear()
            seat.judge.labels.clear()
        self._losses.add(outcomes)
        here = {"", *(status.model for seat in self._seats.values() for status in seat.judge.status())}
        vitals.judged = vitals.judged + outcomes
        vitals.model_events = Counter({model: count for model, count in events.items() if model in here})
        vitals.model_labels = Counter({key: count for key, count in labels.items() if key[0] in here})

    def _report(self) -> None:
        """What is not yet committed may be shown, since doing it again would give the same."""
        self._vitals.statuses = [status for seat in self._seats.values() for status in seat.judge.status()]
        ends = self._member.ends()
        self._vitals.lag = {partition: max(0, ends[partition] - at) for partition, at in self._offsets().items()}
        self._vitals.ready, self._reported = True, time.monotonic()


def _announce(output: DriftEvent | Plan | Notice) -> None:
    about = {"model": output.model}
    if isinstance(output, Notice):
        log.log(logging.WARNING if output.warning else logging.INFO, "%s: %s", output.model, output.text, extra=about)
    elif isinstance(output, DriftEvent):
        level = logging.WARNING if output.verdict.alarm else logging.INFO
        about |= {"incident": output.incident}
        log.log(level, "Incident %s (%s): %s", output.type, output.severity, output.summary, extra=about)
