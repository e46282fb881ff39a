"""Reads all that a group has published, from the start and then as it comes, outside any consumer group."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import msgspec
from kafka import TopicPartition, errors

from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.kafka.client.cluster import Cluster, refusals
from streamdrift.kafka.client.topics import Layout, partition_counts
from streamdrift.kafka.runtime.records.publishing import event_source
from streamdrift.kafka.runtime.records.status import is_status, monitor_status
from streamdrift.outputs import DriftEvent, Window, details
from streamdrift.outputs.details import Detail
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import MonitorStatus

log = logging.getLogger(__name__)

Published = Window | DriftEvent | Plan | Detail | MonitorStatus

_LOOK_SECONDS = 5  # between looks for a topic that is missing, and between tries after a failure


class News(NamedTuple):
    """What one poll brought, and how the reading stands after it."""

    records: list[Published]
    share: float  # that has been read, of what the topics held when they were found
    missing: list[str]  # topics that do not exist, or that this login may not see


class Follower:
    """The status and the drift events come first, so that a page can tell of incidents before it has read a year."""

    def __init__(self, settings: Settings) -> None:
        self._cluster, self._layout, self._topics = Cluster(settings.kafka), Layout.of(settings), settings.topics
        self._source = "ce_source", event_source(settings).encode()
        self._first = [self._layout.offsets, self._topics.drift]
        self._names = [*self._first, self._layout.windows, self._topics.plans]
        self._starts: dict[Any, int] = {}
        self._ends: dict[Any, int] = {}
        self._positions: dict[Any, int] = {}
        self._accounts: dict[bytes, bytes] = {}
        self._unreadable: set[str] = set()  # topics of which that has been said
        with self._cluster.first_contact() as admin:
            self._counts = partition_counts(admin, self._names)

    @property
    def missing(self) -> list[str]:
        return [name for name in self._names if name not in self._counts]

    def so_far(self) -> Iterator[News]:
        """Up to the ends that the topics have now."""
        share, moved, patience = 0.0, time.monotonic(), 2 * self._cluster.request_ms / 1000
        try:
            for news in self._read():
                yield news
                if news.share == 1:
                    return
                if news.share > share:
                    share, moved = news.share, time.monotonic()
                elif time.monotonic() > moved + patience:
                    raise errors.KafkaTimeoutError(f"no record in {patience:g} s")
        except errors.KafkaError as error:
            raise UserError(
                f"Kafka at {self._cluster.address} failed during the reading ({error}). Try again."
            ) from None

    def forever(self) -> Iterator[News]:
        """It outlasts an outage of Kafka, and waits for topics that `run` has yet to make."""
        while True:
            try:
                look = time.monotonic() + _LOOK_SECONDS
                for news in self._read():
                    yield news
                    if self.missing and time.monotonic() > look:
                        look = time.monotonic() + _LOOK_SECONDS
                        if self._found_more():
                            break
            except errors.KafkaError as error:
                log.warning("Kafka at %s failed (%s). Trying again.", self._cluster.address, error)
                time.sleep(_LOOK_SECONDS)

    def _found_more(self) -> bool:
        with closing(self._cluster.admin()) as admin:
            found = partition_counts(admin, self.missing)
        self._counts |= found
        return bool(found)

    def _read(self) -> Iterator[News]:
        """Without end, from where the last reading stopped."""
        while not self._counts:
            yield News([], 1, self.missing)
            time.sleep(0.5)
        partitions = [TopicPartition(topic, number) for topic, count in self._counts.items() for number in range(count)]
        options = {"auto_offset_reset": "earliest", "max_poll_records": 2000, "fetch_max_wait_ms": 500}
        with refusals(), closing(self._cluster.consumer(**options)) as consumer:
            if new := [where for where in partitions if where not in self._positions]:
                starts, ends = consumer.beginning_offsets(new), consumer.end_offsets(new)
                self._starts, self._ends = self._starts | starts, self._ends | ends
                self._positions |= starts
            consumer.assign(partitions)
            for where in partitions:
                consumer.seek(where, self._positions[where])
            later = [where for where in partitions if where.topic not in self._first]
            while True:
                behind = [where for where in partitions if self._positions[where] < self._ends[where]]
                (consumer.pause if set(behind) - set(later) else consumer.resume)(*later)
                yield News(self._poll(consumer, 50 if behind else 500), self._share(), self.missing)

    def _poll(self, consumer: Any, timeout_ms: int) -> list[Published]:
        polled = consumer.poll(timeout_ms)
        reached = {where: consumer.position(where, self._cluster.request_ms) for where in self._positions}
        self._positions |= {where: offset for where, offset in reached.items() if offset is not None}
        found: list[Published] = []
        for where, records in polled.items():
            if where.topic == self._layout.offsets:
                found += self._status(records)
            else:
                found += filter(None, map(self._decoded, records))
        return found

    def _status(self, records: list[Any]) -> list[MonitorStatus]:
        changed = {record.key: record.value for record in records if is_status(record.key or b"")}
        self._accounts = {key: value for key, value in (self._accounts | changed).items() if value}
        return [monitor_status(self._accounts)] if changed else []

    def _decoded(self, record: Any) -> Published | None:
        value = record.value or b""
        try:
            if record.topic == self._layout.windows:
                return details.decode(value)
            if record.topic == self._topics.plans:
                return msgspec.json.decode(value, type=Plan)
            return msgspec.json.decode(value, type=DriftEvent) if self._source in record.headers else None
        except ValueError as error:
            if record.topic not in self._unreadable:
                self._unreadable.add(record.topic)
                text = "Offset %d of %s is not the monitor's (%s). It is passed over, as any more such will be."
                log.warning(text, record.offset, record.topic, error)
            return None

    def _share(self) -> float:
        left = sum(max(0, end - self._positions[where]) for where, end in self._ends.items())
        return 1 - left / sum(end - self._starts[where] for where, end in self._ends.items()) if left else 1
