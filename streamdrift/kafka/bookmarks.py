"""A lasting copy of the first stage's offsets. Kafka forgets those of a group that has been empty for a week."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from streamdrift.engine.position import Position
from streamdrift.kafka.cluster import Cluster
from streamdrift.kafka.compacted import read_table
from streamdrift.kafka.member import Bookmark, Member, Partition, Record


class Bookmarks:
    def __init__(self, member: Member, topic: str) -> None:
        self._member, self._topic = member, topic
        self._ids = member.topic_ids()  # a topic that is deleted and made anew must be read from its start
        self._written: dict[Partition, Bookmark] = {}

    def recall(self, partition: Partition) -> Bookmark | None:
        stored = self._table.get(self._key(partition))
        return msgspec.json.decode(stored, type=Bookmark) if stored else None

    def records(self, bookmarks: Mapping[Partition, Bookmark]) -> Iterator[Record]:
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
    """The `Position.outcomes` of all that the group has ever read from the topic `of`; empty if it has not begun."""
    table = read_table(cluster, topic, 0, lambda: None)
    notes = [
        msgspec.json.decode(value, type=Bookmark)[1] for key, value in table.items() if key.split()[0] == of.encode()
    ]
    return tuple(map(sum, zip(*(Position.parse(note).outcomes for note in notes), strict=True)))
