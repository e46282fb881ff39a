"""One copy's place in a consumer group, and the transaction by which it commits."""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from threading import Event, Thread
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import MemberState

from streamdrift.engine.stage_stats import StageStats
from streamdrift.kafka.client.cluster import Cluster, within
from streamdrift.kafka.client.topics import partition_counts
from streamdrift.kafka.client.unpacking import unpack_quickly

log = logging.getLogger(__name__)

Partition = tuple[str, int]  # a topic, and a partition of it
Checkpoint = tuple[int, str]  # the next offset to read, and a note of what the stage knew there
# A fetch has a fixed cost, so on a live stream each waits its tenth of a second for more records.
POLLING = {"max_poll_records": 1000, "fetch_min_bytes": 2**20}


class Record(NamedTuple):
    """A record to be sent."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int | None = None
    headers: Mapping[str, object] = {}


class Rebalanced(Exception):
    """The group has moved on, so all work since the last commit must be dropped."""


class TransactionalConsumer:
    """After any error from Kafka it must be closed and replaced."""

    def __init__(self, cluster: Cluster, group: str, identity: str, topics: Sequence[str], vitals: StageStats) -> None:
        """`identity` is this copy's own. Using it again aborts whatever an earlier member left open."""
        self.cluster, self.vitals, self._topics = cluster, vitals, topics
        self.partitions: list[Partition] = []
        self._generation: Any = None
        vitals.gaps = dict.fromkeys(topics, 0) | vitals.gaps
        with ExitStack() as clients:
            self._producer = cluster.producer(
                transactional_id=f"{group}-{identity}", max_block_ms=2 * cluster.request_ms
            )
            # Closing waits for unsent records, which takes until they expire if the broker is gone.
            clients.callback(Thread(target=self._producer.close, daemon=True).start)
            self._producer.init_transactions()
            self._admin = cluster.admin()
            clients.callback(self._admin.close)
            self._consumer = cluster.consumer(
                group_id=group, partition_assignment_strategy=[RoundRobinPartitionAssignor], **POLLING
            )
            clients.callback(self._consumer.close, autocommit=False, timeout_ms=2000)
            unpack_quickly(self._consumer)
            self._consumer.subscribe(topics)
            self._clients = clients.pop_all()

    def close(self) -> None:
        with suppress(errors.KafkaError):
            within(self.cluster.request_ms, self._clients.close)

    def join(self, stop: Event) -> bool:
        """Waits for partitions to be assigned. False if told to stop first."""
        # The client can lose the end of a join that falls between two polls, and then never asks again.
        deadline = time.monotonic() + 3 * self.cluster.session_ms / 1000
        while not stop.is_set():
            self.vitals.beat()
            self._generation = self._consumer.group_metadata()
            if self._generation.state == MemberState.STABLE:
                self.partitions = sorted(self._consumer.assignment())
                return True
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError("the group did not settle")
            with suppress(errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
                self._consumer.poll(1000, max_records=1)
        return False

    def rewind(self, recall: Callable[[Partition], Checkpoint | None] = lambda _: None) -> dict[Partition, str]:
        """Goes back to the committed offsets, and returns the note that was committed with each.

        `recall` is asked about a partition for which the group has none.
        """
        # An offset that a dead copy's transaction still holds is not given out until that has timed out.
        patience = self.cluster.transaction_ms + 2 * self.cluster.request_ms
        notes = {}
        for partition in self.partitions:
            if committed := self._consumer.committed(partition, metadata=True, timeout_ms=patience):
                offset, notes[partition] = committed.offset, committed.metadata or ""
            else:
                offset, notes[partition] = recall(partition) or (self._first(partition), "")
            self.seek(partition, offset)
        self.pause_only(())
        return notes

    def seek(self, partition: Partition, offset: int) -> None:
        self._consumer.seek(TopicPartition(*partition), offset)

    def pause_only(self, paused: Collection[Partition]) -> None:
        self._consumer.pause(*(partition for partition in self.partitions if partition in paused))
        self._consumer.resume(*(partition for partition in self.partitions if partition not in paused))

    def poll(self, timeout_ms: int) -> dict[Partition, list[Any]]:
        self.vitals.beat()
        records, missing = {}, {}
        try:
            records = self._consumer.poll(timeout_ms)
        except errors.NoOffsetForPartitionError:  # only a partition that was assigned during this poll has none
            raise Rebalanced from None
        except errors.OffsetOutOfRangeError as error:
            missing = error.args[0]
        if self._consumer.group_metadata() != self._generation:
            raise Rebalanced
        for partition, offset in missing.items():
            self._skip_gap(partition, offset)
        return records

    def positions(self) -> dict[Partition, int]:
        """The next offset that a poll would give. Transaction markers take up offsets too."""
        return {partition: self._consumer.position(partition, self.cluster.request_ms) for partition in self.partitions}

    def ends(self) -> dict[Partition, int]:
        """Asked of the broker afresh. A poll is silent in an outage, so this is how one is noticed."""
        return dict(self._consumer.end_offsets(self.partitions))

    def partition_counts(self) -> dict[str, int]:
        """For the topics that the group reads, asked of the broker afresh."""
        counts = within(self.cluster.request_ms, lambda: partition_counts(self._admin, self._topics))
        if gone := [topic for topic in self._topics if topic not in counts]:
            raise errors.UnknownTopicOrPartitionError(gone[0])
        return counts

    def topic_ids(self) -> dict[str, str]:
        described = within(self.cluster.request_ms, lambda: self._admin.describe_topics(list(self._topics)))
        if gone := [topic["name"] for topic in described if not topic["partitions"]]:
            raise errors.UnknownTopicOrPartitionError(gone[0])
        return {topic["name"]: str(topic.get("topic_id")) for topic in described}

    def commit(self, records: Sequence[Record], offsets: Mapping[Partition, Checkpoint]) -> None:
        """Writes the records and the offsets, each with its note: all of them or none."""
        producer, generation = self._producer, self._generation

        def transaction() -> None:
            # 1. Write. If the copy dies from here on, the broker aborts the transaction when it times out.
            producer.begin_transaction()
            sent = [
                producer.send(topic, value, key, [(k, str(v).encode()) for k, v in headers.items()], partition)
                for topic, value, key, partition, headers in records
            ]
            producer.flush()
            for future in sent:
                future.get()
            # 2. Add the offsets, under the generation in which the work began. The broker refuses them if the
            #    partitions have moved since, and from now on makes a new owner wait for the outcome.
            marks = {TopicPartition(*where): OffsetAndMetadata(*mark, -1) for where, mark in offsets.items()}
            producer.send_offsets_to_transaction(marks, generation)
            # 3. Commit. If no answer comes, the outcome is learnt by rewinding to whatever was committed.
            producer.commit_transaction()

        within(self.cluster.transaction_ms, transaction)
        self.vitals.commits += 1

    def _first(self, partition: Partition) -> int:
        return int(self._consumer.beginning_offsets([partition])[partition])

    def _skip_gap(self, partition: Partition, offset: int) -> None:
        first, (topic, number) = self._first(partition), partition
        if first > offset:
            self.vitals.gaps = self.vitals.gaps | {topic: self.vitals.gaps[topic] + first - offset}
            cause = f"offsets {offset} to {first - 1} were deleted before they were read; raise its retention"
        else:
            cause = f"offset {offset} is past its end, so it was cut short or made anew"
        log.error("A gap in %s partition %d: %s. Reading on from offset %d.", topic, number, cause, first)
        self.seek(partition, first)
