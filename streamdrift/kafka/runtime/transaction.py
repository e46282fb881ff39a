"""One copy's place in a consumer group, and the transaction by which it commits."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from threading import Event, Thread
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.structs import MemberState

from streamdrift.engine.stage_stats import StageStats
from streamdrift.engine.state.formats import RECORD_BYTES
from streamdrift.kafka.client.cluster import Cluster, within
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.unpacking import unpack_quickly
from streamdrift.kafka.runtime.client import Checkpoint, Ends, Partition, Polled, Rebalanced, Record, Resume, TopicInfo

log = logging.getLogger(__name__)

# A fetch has a fixed cost, so on a live stream each waits its tenth of a second for more records.
POLLING = {"max_poll_records": 1000, "fetch_min_bytes": 2**20}
_UNANSWERED_BYTES = 4 * 2**20  # of records on their way; at 50 ms to the broker and back, that allows 80 MB a second
# The options of each stage's consumer. The first has little to restore, and needs each of its topics shared out evenly.
SUMMARISING = {"partition_assignment_strategy": [RoundRobinPartitionAssignor]}
JUDGING = {
    "partition_assignment_strategy": [StickyPartitionAssignor],  # a judge's state is costly to move
    "max_partition_fetch_bytes": 2**20,  # holds a batch of summaries; more would only wait in memory to be judged
}


class TransactionalConsumer:
    """The `Client` of a real cluster. After any error from Kafka it must be closed and replaced."""

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        identity: str,
        topics: Sequence[str],
        options: Mapping[str, object],
        stats: StageStats,
    ) -> None:
        """`identity` is this copy's own. Using it again aborts whatever an earlier member left open."""
        self.cluster, self.stats, self._topics = cluster, stats, topics
        self.partitions: list[Partition] = []
        self._generation: Any = None
        stats.gaps = dict.fromkeys(topics, 0) | stats.gaps
        with ExitStack() as clients:
            # A request has a fixed cost, and each of our topics has been checked to take a batch of this size.
            self._producer = cluster.producer(
                transactional_id=f"{group}-{identity}", batch_size=RECORD_BYTES, max_block_ms=2 * cluster.request_ms
            )
            # Closing waits for unsent records, which takes until they expire if the broker is gone.
            clients.callback(Thread(target=self._producer.close, daemon=True).start)
            self._producer.init_transactions()
            self._admin = cluster.admin()
            clients.callback(self._admin.close)
            self._consumer = cluster.consumer(group_id=group, **POLLING, **options)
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
            self.stats.beat()
            self._generation = self._consumer.group_metadata()
            if self._generation.state == MemberState.STABLE:
                self.partitions = sorted(self._consumer.assignment())
                return True
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError("the group did not settle")
            with suppress(errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
                self._consumer.poll(1000, max_records=1)
        return False

    def now(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic(self) -> float:
        return time.monotonic()

    def rewind(self, resume: Resume = lambda _, committed: committed) -> dict[Partition, Checkpoint]:
        # An offset that a dead copy's transaction still holds is not given out until that has timed out.
        patience = self.cluster.transaction_ms + 2 * self.cluster.request_ms
        checkpoints = {}
        for partition in self.partitions:
            found = self._consumer.committed(partition, metadata=True, timeout_ms=patience)
            committed = (found.offset, found.metadata or "") if found else None
            checkpoints[partition] = resume(partition, committed) or (self._first(partition), "")
            self.seek(partition, checkpoints[partition][0])
        self.pause_only(())
        return checkpoints

    def seek(self, partition: Partition, offset: int) -> None:
        self._consumer.seek(TopicPartition(*partition), offset)

    def pause_only(self, paused: Collection[Partition]) -> None:
        self._consumer.pause(*(partition for partition in self.partitions if partition in paused))
        self._consumer.resume(*(partition for partition in self.partitions if partition not in paused))

    def poll(self, timeout_ms: int) -> dict[Partition, list[Polled]]:
        self.stats.beat()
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
        return {partition: self._consumer.position(partition, self.cluster.request_ms) for partition in self.partitions}

    def ends(self) -> dict[Partition, Ends]:
        """Asked of the broker afresh. A poll is silent in an outage, so this is how one is noticed."""
        stable = self._consumer.end_offsets(self.partitions)
        latest = dict.fromkeys(self.partitions, OffsetSpec.LATEST)
        high = within(self.cluster.request_ms, lambda: self._admin.list_partition_offsets(latest)) if latest else {}
        return {partition: Ends(stable[partition], high[partition].offset) for partition in self.partitions}

    def topics(self) -> dict[str, TopicInfo]:
        """Asked of the broker afresh."""
        described = within(self.cluster.request_ms, lambda: self._admin.describe_topics(list(self._topics)))
        if gone := [topic["name"] for topic in described if not topic["partitions"]]:
            raise errors.UnknownTopicOrPartitionError(gone[0])
        return {topic["name"]: TopicInfo(str(topic.get("topic_id")), len(topic["partitions"])) for topic in described}

    def table(self, topic: str, partition: int) -> dict[bytes, bytes]:
        return read_table(self.cluster, topic, partition, self.stats.beat)

    def commit(self, records: Iterable[Record], offsets: Mapping[Partition, Checkpoint]) -> None:
        producer, generation = self._producer, self._generation

        def transaction() -> None:
            # 1. Write. If the copy dies from here on, the broker aborts the transaction when it times out.
            producer.begin_transaction()
            self._write(records)
            # 2. Add the offsets, under the generation in which the work began. The broker refuses them if the
            #    partitions have moved since, and from now on makes a new owner wait for the outcome.
            marks = {TopicPartition(*where): OffsetAndMetadata(*mark, -1) for where, mark in offsets.items()}
            producer.send_offsets_to_transaction(marks, generation)
            # 3. Commit. If no answer comes, the outcome is learnt by rewinding to whatever was committed.
            producer.commit_transaction()

        within(self.cluster.transaction_ms, transaction)
        self.stats.commits += 1

    def _write(self, records: Iterable[Record]) -> None:
        """Returns once the broker has them all. The producer has no limit of its own on what it holds."""
        unanswered, size = deque[tuple[Any, int]](), 0
        for topic, value, key, partition, headers in records:
            texts = [(name, str(text).encode()) for name, text in headers.items()]
            unanswered.append((self._producer.send(topic, value, key, texts, partition), len(value or b"")))
            size += len(value or b"")
            while size > _UNANSWERED_BYTES:
                future, own = unanswered.popleft()
                future.get()
                size -= own
        self._producer.flush()
        for future, _ in unanswered:
            future.get()

    def _first(self, partition: Partition) -> int:
        return int(self._consumer.beginning_offsets([partition])[partition])

    def _skip_gap(self, partition: Partition, offset: int) -> None:
        first, (topic, number) = self._first(partition), partition
        if first > offset:
            self.stats.gaps = self.stats.gaps | {topic: self.stats.gaps[topic] + first - offset}
            cause = f"offsets {offset} to {first - 1} were deleted before they were read; raise its retention"
        else:
            cause = f"offset {offset} is past its end, so it was cut short or made anew"
        log.error("A gap in %s partition %d: %s. Reading on from offset %d.", topic, number, cause, first)
        self.seek(partition, first)
