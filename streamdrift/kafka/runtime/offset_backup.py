"""A lasting copy of the first stage's offsets. Kafka forgets those of a group that has been empty for a week."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from streamdrift.engine.state.formats import decode_note
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.runtime.transaction import Checkpoint, Partition, Record, TransactionalConsumer


class OffsetBackup:
    def __init__(self, member: TransactionalConsumer, topic: str) -> None:
        self._member, self._topic = member, topic
        self._ids = member.topic_ids()  # a topic that is deleted and made anew must be read from its start
        self._written: dict[Partition, Checkpoint] = {}

    def recall(self, partition: Partition) -> Checkpoint | None:
        stored = self._table.get(self._key(partition))
        return msgspec.json.decode(stored, type=Checkpoint) if stored else None

    def records(self, bookmarks: Mapping[Partition, Checkpoint]) -> Iterator[Record]:
        """What must be committed along with these."""
        for partition, bookmark in bookmarks.items():
            if bookmark != self._written.get(partition):
                self._written[partition] = bookmark
                yield Record(self._topic, msgspec.json.encode(bookmark), self._key(partition), 0)

    @cached_property
    def _table(self) -> dict[bytes, bytes]:
        return read_table(self._member.cluster, self._topic, 0, self._member.vitals.beat)

    def _key(self, partition: Partition) -> bytes:
        topic, number = partition
        return f"{topic} {self._ids[topic]} {number}".encode()


def outcomes(cluster: Cluster, topic: str, of: str) -> tuple[int, ...]:
    """The `PartitionState.outcomes` of all that the group has read from the topic `of`; empty before it begins."""
    table = read_table(cluster, topic, 0, lambda: None)
    notes = [
        msgspec.json.decode(value, type=Checkpoint)[1] for key, value in table.items() if key.split()[0] == of.encode()
    ]
    return tuple(map(sum, zip(*(decode_note(note).outcomes for note in notes), strict=True)))
