"""The first stage on Kafka: scored events and labels in, summaries and rejected records out."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import numpy as np

from streamdrift.config import Settings
from streamdrift.engine import messages
from streamdrift.engine.messages import Message, Source
from streamdrift.engine.state.formats import RECORD_BYTES, encode_message
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.framing import Unframer
from streamdrift.ingest.payloads import Payloads
from streamdrift.ingest.registry import RegistryError
from streamdrift.kafka.client.topics import Layout, inputs
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.offset_backup import OffsetBackup
from streamdrift.kafka.runtime.transaction import Partition, Record, TransactionalConsumer
from streamdrift.kafka.runtime.windowing_guard import WindowingGuard
from streamdrift.times import NO_TIME
from streamdrift.windows.summary import Summary

log = logging.getLogger(__name__)

_BATCH_RECORDS = 50_000  # gathered before decoding, since each batch has a fixed cost
_BATCH_BYTES = 32 * 2**20
_MOST_REJECTED = 5000  # a transaction must end within its timeout, so this many bring the commit forward
_PAUSED_SECONDS = 0.25  # between commits while a partition waits for the judges to hear how far the others are
_RETRY_SECONDS = 1  # between questions to a registry that is down
_REMIND_SECONDS = 60


@dataclass
class _Gathered:
    """Records of one partition that are not yet decoded."""

    values: list[bytes | None] = field(default_factory=list)
    plain: list[bytes | None] = field(default_factory=list)  # the same without Confluent's framing
    timestamps: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)


class SummariseStage:
    def __init__(
        self, member: TransactionalConsumer, settings: Settings, unframer: Unframer, frontier: Callable[[], int | None]
    ) -> None:
        """`frontier` tells how far this copy's judges have come, or None if it has none."""
        self._member, self._settings, self._frontier = member, settings, frontier
        self._layout, self._unframer = Layout.of(settings), unframer
        self._blocked: set[Partition] = set()  # those whose next record needs a schema that cannot be had
        self._retry = self._remind = 0.0
        self._bookmarks = OffsetBackup(member, self._layout.offsets)
        notes = member.rewind(self._bookmarks.recall)
        self._shapes = WindowingGuard(member.cluster, settings, member.vitals.beat)
        self._sources = {partition: self._source(partition) for partition in member.partitions}
        self._summariser = Summariser(settings, {self._sources[p]: note for p, note in notes.items()}, _now())
        self._gathered: dict[Partition, _Gathered] = defaultdict(_Gathered)
        self._records = self._bytes = 0  # gathered
        self._rejected: list[Record] = []
        self._outcomes: dict[str, Counter[Reason]] = defaultdict(Counter)  # by topic, since the last commit
        self._losses = {topic: LossWarnings(topic) for topic in inputs(settings)}
        self._positions, self._ends = member.positions(), member.ends()  # as of the last commit
        self._committed = time.monotonic()

    def step(self) -> None:
        frontier = self._frontier()
        ahead = set() if frontier is None else self._summariser.ahead(frontier)
        paused = [partition for partition, source in self._sources.items() if source in ahead]
        self._member.pause_only(self._sources if time.monotonic() < self._retry else paused)
        polled = self._member.poll(100)
        for partition, records in polled.items():
            self._gather(partition, records)
        if self._records >= _BATCH_RECORDS or self._bytes >= _BATCH_BYTES:
            self._decode()
        interval = self._settings.kafka.commit_interval / 1000
        if not polled and (self._gathered or self._outcomes) and paused:
            interval = min(interval, _PAUSED_SECONDS)
        if time.monotonic() >= self._committed + interval or self._rejected_in_bulk():
            self.commit()

    def commit(self) -> None:
        member, vitals = self._member, self._member.vitals
        self._decode()
        # Both questions are put after the reading, so the answers cover all that existed while it went on.
        now, positions, ends, counts = _now(), member.positions(), member.ends(), member.partition_counts()
        sources = [self._source((topic, number)) for topic, count in counts.items() for number in range(count)]
        flushed = self._summariser.flush(now, sorted(sources), self._drained(positions, ends))
        if self._sources:
            models = sorted({message.slot.model for message in flushed if isinstance(message, Summary)})
            marks = {p: (positions[p], self._summariser.position(source)) for p, source in self._sources.items()}
            kept = [*self._shapes.records(models), *self._bookmarks.records(marks)]
            member.commit([*kept, *self._addressed(flushed), *self._rejected], marks)
        for topic, outcomes in self._outcomes.items():
            vitals.read = vitals.read | {topic: vitals.read.get(topic, Counter()) + outcomes}
            self._losses[topic].add(outcomes)
        vitals.lag = {partition: max(0, ends[partition] - positions[partition]) for partition in positions}
        vitals.ready = not self._blocked
        self._rejected, self._outcomes = [], defaultdict(Counter)
        self._positions, self._ends, self._committed = positions, ends, time.monotonic()

    def _source(self, partition: Partition) -> Source:
        return Source(partition[0] == self._settings.topics.labels, partition[1])

    def _gather(self, partition: Partition, records: Sequence[Any]) -> None:
        values = [record.value for record in records]
        if (plain := self._unframed(partition, values)) is None:
            self._member.seek(partition, records[0].offset)
            return
        gathered = self._gathered[partition]
        gathered.values += values
        gathered.plain += plain
        gathered.timestamps += [record.timestamp for record in records]
        gathered.offsets += [record.offset for record in records]
        self._records += len(values)
        self._bytes += sum(map(len, filter(None, plain)))

    def _unframed(self, partition: Partition, values: list[bytes | None]) -> list[bytes | None] | None:
        """None while the registry cannot be used. The partition then has lag, so no window closes without it."""
        if time.monotonic() < self._retry:
            return None
        try:
            plain = self._unframer.plain(values)
        except RegistryError as error:
            self._blocked.add(partition)
            self._retry = time.monotonic() + _RETRY_SECONDS
            if time.monotonic() >= self._remind:
                self._remind = time.monotonic() + _REMIND_SECONDS
                log.error("%s Reading is paused, and nothing is lost.", error)
            return None
        self._blocked.discard(partition)
        return plain

    def _decode(self) -> None:
        for partition, gathered in self._gathered.items():
            payloads, stamps = Payloads(gathered.plain, self._settings.fields), np.array(gathered.timestamps)
            received = np.where(stamps < 0, NO_TIME, stamps)
            reasons = self._summariser.read(self._sources[partition], payloads, received, _now())
            counts = {Reason(code): count for code, count in enumerate(np.bincount(reasons).tolist()) if count}
            self._outcomes[partition[0]].update(counts)
            if rejected := [reason for reason in counts if reason.rejected]:
                self._losses[partition[0]].fields = payloads.seen()
                for row in np.flatnonzero(np.isin(reasons, rejected)).tolist():
                    self._reject(partition, gathered.offsets[row], gathered.values[row] or b"", Reason(reasons[row]))
        self._gathered, self._records, self._bytes = defaultdict(_Gathered), 0, 0

    def _reject(self, partition: Partition, offset: int, value: bytes, reason: Reason) -> None:
        headers = {"reason": reason.name.lower(), "topic": partition[0], "partition": partition[1], "offset": offset}
        if len(value) > RECORD_BYTES:
            headers["truncated_from"] = len(value)
        self._rejected.append(Record(self._settings.topics.rejected, value[:RECORD_BYTES], headers=headers))

    def _rejected_in_bulk(self) -> bool:
        held = self._rejected
        return len(held) >= _MOST_REJECTED or sum(len(record.value or b"") for record in held) >= _BATCH_BYTES // 2

    def _drained(self, positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> set[Source]:
        """A partition that keeps filling is never at its end, so it is enough that it was read up to the last one."""
        return {
            source
            for p, source in self._sources.items()
            if positions[p] >= ends[p] or (positions[p] > self._positions[p] and positions[p] >= self._ends[p])
        }

    def _addressed(self, flushed: Sequence[Message]) -> Iterator[Record]:
        topic, count = self._layout.summaries, self._layout.partitions
        for message in flushed:
            model = messages.addressee(message)
            key = None if model is None else model.encode()
            for value in encode_message(message):
                for partition in range(count) if key is None else [crc32(key) % count]:
                    yield Record(topic, value, key, partition)


def _now() -> int:
    return time.time_ns() // 1_000_000
