"""The first stage on Kafka: scored events, labels and commands in; summaries and rejected records out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamdrift.config import Settings
from streamdrift.engine.losses import SetAside, losses_in, with_losses
from streamdrift.engine.messages import Message, Source, addressee, model_key
from streamdrift.engine.state.formats import encode_message
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.columns import slices
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.ingest.formats.registry import RegistryError
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.payloads import SEEN, Payloads
from streamdrift.ingest.records.whole import Demand
from streamdrift.kafka.client.records import Records
from streamdrift.kafka.client.topics import Layout, inputs
from streamdrift.kafka.runtime.client import Client, Ends, Partition, Record, TopicReplaced
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.offset_backup import OffsetBackup
from streamdrift.kafka.runtime.records.commands import forwarded
from streamdrift.kafka.runtime.records.rejections import rejection, set_aside_record
from streamdrift.kafka.runtime.turns import in_turn
from streamdrift.kafka.runtime.windowing_guard import WindowingGuard
from streamdrift.times import NO_TIME
from streamdrift.windows.watermark import ahead_of_clock

log = logging.getLogger(__name__)

_BATCH_BYTES = 28 * 2**20  # gathered from all partitions before they are decoded, since each batch has a fixed cost
_RECORD_BYTES = 200  # that a record takes beside its value, once it is decoded
_MOST_REJECTED = 5000  # a transaction must end within its timeout, so this many bring the commit forward
_COMMIT_BYTES = 6 * 2**20  # and so does this much output, all of which the judges take in before they close a window
_PAUSED_SECONDS = 0.25  # between commits while a partition waits for the judges to hear how far the others are
_RETRY_SECONDS = 1  # between questions to a registry that is down
_REMIND_SECONDS = 60


class _Gathered(NamedTuple):
    """Records of one poll of a partition that are not yet decoded."""

    records: Records
    plain: Packed  # their values without Confluent's framing


class SummariseStage:
    """Feeds a `Summariser` from one assignment of partitions, and commits what it gives."""

    def __init__(
        self, client: Client, settings: Settings, unframer: Unframer, frontier: Callable[[], int | None]
    ) -> None:
        """`frontier` tells how far this copy's judges have come, or None if it has none."""
        self._client, self._settings, self._frontier = client, settings, frontier
        self._layout, self._unframer = Layout.of(settings), unframer
        self._blocked: set[Partition] = set()  # those whose next record needs a schema that cannot be had
        self._retry = self._remind = 0.0
        self._topics = client.topics()
        self._backup = OffsetBackup(client, self._layout.offsets, self._topics)
        notes = self._backup.rewind()
        self._guard = WindowingGuard(client.table(self._layout.shapes, 0), settings)
        self._sources = {where: self._source(where) for where in client.partitions if where[0] in inputs(settings)}
        self._summariser = Summariser(settings, {own: notes[p] for p, own in self._sources.items()}, client.now())
        self._commands: list[Record] = []
        self._gathered: dict[Partition, list[_Gathered]] = defaultdict(list)
        self._held = 0  # bytes of those
        self._demand = Demand()
        self._rejected: list[Record] = []
        self._rejected_bytes = 0
        self._unreadable_labels = 0  # since the last commit
        self._outcomes: dict[str, Counter[Reason]] = defaultdict(Counter)  # by topic, since the last commit
        self._lost: Counter[tuple[str, Reason]] = Counter()  # by model, since the last commit
        self._warnings = {topic: LossWarnings(topic) for topic in inputs(settings)}
        self._positions, self._ends = client.positions(), client.ends()  # as of the last commit
        self._committed = client.monotonic()

    def step(self) -> None:
        frontier = self._frontier()
        ahead = set() if frontier is None else self._summariser.ahead(frontier)
        paused = [partition for partition, source in self._sources.items() if source in ahead]
        self._client.pause_only(self._sources if self._client.monotonic() < self._retry else paused)
        polled = self._client.poll(100)
        for partition, records in polled.items():
            if partition in self._sources:
                self._gather(partition, Records.of(records))
            else:
                self._commands += forwarded(records, self._layout)
        if self._held >= _BATCH_BYTES:
            self._summarise_gathered()
        interval = self._settings.kafka.commit_interval / 1000
        if not polled and (self._gathered or self._outcomes) and paused:
            interval = min(interval, _PAUSED_SECONDS)
        if self._client.monotonic() >= self._committed + interval or self._holds_too_much():
            self.commit()

    def commit(self) -> None:
        client, stats = self._client, self._client.stats
        self._summarise_gathered()
        # The questions are put after the reading, so the answers cover all that existed while it went on.
        now, topics = client.now(), client.topics()
        if replaced := [name for name, topic in topics.items() if topic.id != self._topics[name].id]:
            raise TopicReplaced(replaced[0])
        positions, ends = client.positions(), client.ends()
        sources = [self._source((name, n)) for name in inputs(self._settings) for n in range(topics[name].partitions)]
        models = self._summariser.models
        flushed = self._summariser.flush(now, sorted(sources), *self._drained_and_backlog(positions, ends))
        if self._sources or positions != self._positions:
            notes = {partition: self._summariser.note(source) for partition, source in self._sources.items()}
            checkpoints = {partition: (offset, notes.get(partition, "")) for partition, offset in positions.items()}
            kept = [*self._guard.records(models), *self._backup.records(checkpoints)]
            messages = self._addressed(flushed if self._sources else ())
            client.commit(chain(kept, messages, self._commands, self._rejected), self._backup.for_group(checkpoints))
        for topic, outcomes in self._outcomes.items():
            stats.read = stats.read | {topic: stats.read.get(topic, Counter()) + outcomes}
            self._warnings[topic].add(outcomes)
        stats.losses = with_losses(stats.losses, self._lost)
        stats.unreadable_labels += self._unreadable_labels
        stats.lag = {partition: max(0, ends[partition].high - positions[partition]) for partition in positions}
        stats.ready = not self._blocked
        self._rejected, self._outcomes, self._lost = [], defaultdict(Counter), Counter()
        self._commands, self._unreadable_labels, self._rejected_bytes = [], 0, 0
        self._positions, self._ends, self._committed = positions, ends, client.monotonic()

    def _source(self, partition: Partition) -> Source:
        return Source(partition[0] == self._settings.topics.labels, partition[1])

    def _gather(self, partition: Partition, records: Records) -> None:
        if (plain := self._unframed(partition, records.values)) is None:
            self._client.seek(partition, records[0].offset)
            return
        self._gathered[partition].append(_Gathered(records, plain))
        self._held += max(records.values.size, plain.size) + _RECORD_BYTES * len(plain)

    def _unframed(self, partition: Partition, values: Packed) -> Packed | None:
        """None while the registry cannot be used. The partition then has lag, so no window closes without it."""
        if self._client.monotonic() < self._retry:
            return None
        try:
            plain = self._unframer.plain(values)
        except RegistryError as error:
            self._blocked.add(partition)
            self._retry = self._client.monotonic() + _RETRY_SECONDS
            if self._client.monotonic() >= self._remind:
                self._remind = self._client.monotonic() + _REMIND_SECONDS
                log.error("%s Reading is paused, and nothing is lost.", error)
            return None
        self._blocked.discard(partition)
        return plain

    def _summarise_gathered(self) -> None:
        for topic in inputs(self._settings):
            if partitions := sorted(partition for partition in self._gathered if partition[0] == topic):
                with in_turn():
                    self._summarise(topic, {number: self._gathered.pop((topic, number)) for _, number in partitions})
        self._held = 0

    def _summarise(self, topic: str, gathered: Mapping[int, list[_Gathered]]) -> None:
        """The records of some partitions, by number, as one batch."""
        records = Records.join([each.records for own in gathered.values() for each in own])
        plain = Packed.join([each.plain for own in gathered.values() for each in own])
        sizes = [sum(len(each.plain) for each in own) for own in gathered.values()]
        shares = {self._source((topic, number)): rows for number, rows in zip(gathered, slices(sizes), strict=True)}
        settings, now, labels = self._settings, self._client.now(), topic == self._settings.topics.labels
        fields = settings.guarded_fields
        payloads, stamps = Payloads(plain, fields, demand=None if labels else self._demand), records.timestamps
        batch = self._summariser.decode(shares, payloads, np.where(stamps < 0, NO_TIME, stamps))
        # A producer with a fast clock may stamp its records by it too. Then only our own clock shows the fault.
        time = batch.label_time if labels else batch.time
        by_clock = (batch.reason == 0) & ahead_of_clock(time, batch.received, now)
        set_aside = np.where(by_clock, Reason.FUTURE, Reason.NONE)
        reasons = self._summariser.add_shared(shares, batch, now, records.offsets, set_aside)
        counts = {Reason(code): count for code, count in enumerate(np.bincount(reasons).tolist()) if count}
        self._outcomes[topic].update(counts)
        if not labels:
            self._lost.update(losses_in(batch, reasons))
            self._unreadable_labels += int((batch.label_unreadable & (reasons == Reason.NONE)).sum())
        if rejected := [reason for reason in counts if reason.rejected]:
            readable = np.flatnonzero(np.isin(reasons, rejected) & (payloads.faults == 0))
            self._warnings[topic].fields = (
                payloads.take(readable[:SEEN], fields) if len(readable) else payloads
            ).seen()
        numbers = np.repeat(list(gathered), sizes)
        for row in np.flatnonzero((reasons != Reason.NONE) & (reasons != Reason.TOMBSTONE)).tolist():
            number, offset, reason = int(numbers[row]), int(records.offsets[row]), Reason(reasons[row])
            value = payloads.redacted(row) if fields.exclude else records.values[row]
            if by_clock[row]:
                where, at = (labels, number, offset, offset), int(time[row])
                event = SetAside(reason.label, *where, 1, batch.model[row], batch.version[row], at, at + 1)
                self._rejected.append(set_aside_record(settings, event, value))
            else:
                self._rejected.append(rejection(settings, (topic, number), offset, value, reason))
            self._rejected_bytes += len(self._rejected[-1].value or b"")

    def _holds_too_much(self) -> bool:
        size = self._summariser.held + self._rejected_bytes
        return size >= _COMMIT_BYTES or len(self._rejected) >= _MOST_REJECTED

    def _drained_and_backlog(
        self, positions: Mapping[Partition, int], ends: Mapping[Partition, Ends]
    ) -> tuple[set[Source], set[Source]]:
        """The sources that have nothing more to give, and those that have committed records waiting."""
        drained, backlog = set(), set()
        for partition, source in self._sources.items():
            position, end = positions[partition], ends[partition]
            if position > self._positions[partition]:
                end = self._ends[partition]  # one that keeps filling is never at its end, so the last one will do
            if position < end.stable:
                backlog.add(source)
            elif position >= end.high or source.labels:  # a label is never late, so its transaction need not hold us
                drained.add(source)
        return drained, backlog

    def _addressed(self, flushed: Iterable[Message]) -> Iterator[Record]:
        topic, count = self._layout.summaries, self._layout.partitions
        for message in flushed:
            model = addressee(message)
            key = None if model is None else model.encode()
            for value in encode_message(message):
                for partition in range(count) if model is None else [model_key(model) % count]:
                    yield Record(topic, value, key, partition)
