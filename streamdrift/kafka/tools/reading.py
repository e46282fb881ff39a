"""Reads stretches of topics, outside any consumer group."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from kafka import TopicPartition, errors

from streamdrift.config import KafkaSettings
from streamdrift.errors import UserError
from streamdrift.ingest.records.block import Block
from streamdrift.kafka.client.cluster import Cluster, refusals
from streamdrift.kafka.client.topics import guess, partition_counts

_BLOCK_BYTES = 8 * 2**20  # held for all partitions together
_RECORD_BYTES = 50  # beside its key and value
_PAST_THE_END = 10_000  # timestamps need not rise, so it takes this many in a row to show that a range is over


class Reader:
    """It sees what was committed before it was opened."""

    def __init__(self, consumer: Any, counts: dict[str, int], patience_ms: int) -> None:
        self.partitions = counts  # by topic
        self._consumer, self._patience_ms = consumer, patience_ms
        partitions = [TopicPartition(topic, number) for topic, count in counts.items() for number in range(count)]
        self._ends, self._firsts = consumer.end_offsets(partitions), consumer.beginning_offsets(partitions)

    def size(self, topic: str) -> int:
        """In offsets, of which transactions take up some."""
        return sum(max(0, end - self._firsts[where]) for where, end in self._ends.items() if where.topic == topic)

    def between(self, since: int | None, until: int | None) -> Iterator[tuple[Block, float]]:
        """The records whose timestamps are from `since` and before `until`, with the share of the work that is done."""
        starts = self._firsts
        if since is not None:
            found = self._consumer.offsets_for_times(dict.fromkeys(self._ends, max(0, since)))
            starts = {where: found[where].offset if found[where] else end for where, end in self._ends.items()}
        return self._read(starts, -(2**63) if since is None else since, 2**63 if until is None else until)

    def latest(self, offsets: int, room: int) -> Iterator[Block]:
        """The last so many offsets of each topic, shared among its partitions, or what fits in about `room` bytes."""
        starts = {
            where: max(self._firsts[where], end - max(1, offsets // self.partitions[where.topic]))
            for where, end in self._ends.items()
        }
        for block, _ in self._read(starts, -(2**63), 2**63):
            yield block
            if (room := room - sum(map(len, filter(None, block.values)))) < 0:
                return

    def _read(self, starts: dict[Any, int], since: int, until: int) -> Iterator[tuple[Block, float]]:
        consumer, ends = self._consumer, self._ends
        left = {where: ends[where] - start for where, start in starts.items() if start < ends[where]}
        total, blocks, held, beyond = sum(left.values()), dict[Any, Block](), 0, Counter[Any]()
        consumer.assign(list(left))
        for where in left:
            consumer.seek(where, starts[where])
        moved = time.monotonic()
        while left:
            before = sum(left.values())
            for where, records in consumer.poll(100).items():
                for record in records:
                    beyond[where] = beyond[where] + 1 if record.timestamp >= until else 0
                    if record.offset < ends[where] and since <= record.timestamp < until:
                        held += _append(blocks.setdefault(where, Block(*where)), record)
            for where in list(left):
                left[where] = ends[where] - consumer.position(where, self._patience_ms)
                if left[where] <= 0 or beyond[where] >= _PAST_THE_END:
                    consumer.pause(where)
                    del left[where]
            if held >= _BLOCK_BYTES or not left:
                yield from ((block, 1 - sum(left.values()) / total) for block in blocks.values())
                blocks, held = {}, 0
            if sum(left.values()) < before:
                moved = time.monotonic()
            elif time.monotonic() > moved + self._patience_ms / 1000:
                raise errors.KafkaTimeoutError(f"no record in {self._patience_ms / 1000:g} s")


@contextmanager
def reading(settings: KafkaSettings, topics: Sequence[str]) -> Iterator[Reader]:
    cluster = Cluster(settings)
    with cluster.first_contact() as admin:
        counts = partition_counts(admin, topics)
        if missing := [topic for topic in topics if topic not in counts]:
            advice = guess(admin, missing[0]) or "Check its name, and the right to read it."
            raise UserError(f"Kafka at {cluster.address} shows no topic {missing[0]}. {advice}")
    try:
        with refusals(), closing(cluster.consumer(max_poll_records=5000)) as consumer:
            yield Reader(consumer, counts, 2 * cluster.request_ms)
    except errors.OffsetOutOfRangeError:
        raise UserError(
            "Retention deleted records while they were being read. Try again, with a later start."
        ) from None
    except errors.KafkaError as error:
        raise UserError(f"Kafka at {cluster.address} failed during the reading ({error}). Try again.") from None


def _append(block: Block, record: Any) -> int:
    """Returns about how many bytes that adds."""
    block.offsets.append(record.offset)
    block.timestamps.append(record.timestamp)
    block.keys.append(record.key)
    block.values.append(record.value)
    return _RECORD_BYTES + len(record.key or b"") + len(record.value or b"")
