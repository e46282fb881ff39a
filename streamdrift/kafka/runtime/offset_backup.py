"""A lasting copy of the first stage's offsets. Kafka forgets those of a group that has been empty for a week."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from streamdrift.engine.state.formats import decode_note
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.kafka.runtime.client import Checkpoint, Client, Partition, Record, TopicInfo

_METADATA_LENGTH = 4000  # Kafka allows 4,096 characters with an offset
_ELSEWHERE = "see the offsets topic"


class OffsetBackup:
    """Keeps each checkpoint on the offsets topic, which is the only place for a note too long to go with its offset."""

    def __init__(self, client: Client, topic: str, inputs: Mapping[str, TopicInfo]) -> None:
        self._client, self._topic, self._inputs = client, topic, inputs
        self._written: dict[Partition, Checkpoint] = {}

    def rewind(self) -> dict[Partition, str]:
        """Takes the client back to the last commit, and returns its notes."""
        return {partition: note for partition, (_, note) in self._client.rewind(self._resume).items()}

    def for_group(self, checkpoints: Mapping[Partition, Checkpoint]) -> dict[Partition, Checkpoint]:
        """The checkpoints as they are committed to the consumer group, each with the id of its topic.

        A commit that was under way when its topic was deleted would otherwise be taken for one of the next topic.
        """
        return {
            partition: (
                offset,
                f"{note if len(note) <= _METADATA_LENGTH else _ELSEWHERE},{self._inputs[partition[0]].id}",
            )
            for partition, (offset, note) in checkpoints.items()
        }

    def records(self, checkpoints: Mapping[Partition, Checkpoint]) -> Iterator[Record]:
        """What must be committed along with these."""
        for partition, checkpoint in checkpoints.items():
            if checkpoint != self._written.get(partition):
                self._written[partition] = checkpoint
                yield Record(self._topic, msgspec.json.encode(checkpoint), self._key(partition), 0)

    def _resume(self, partition: Partition, committed: Checkpoint | None) -> Checkpoint | None:
        """A note has no comma. One of format 1 names no topic, and nor does an offset that an operator has set."""
        if not committed:
            return self._recall(partition)
        offset, (note, _, topic_id) = committed[0], committed[1].partition(",")
        if topic_id and topic_id != self._inputs[partition[0]].id:
            return self._recall(partition)
        return offset, (self._recall(partition) or (offset, ""))[1] if note == _ELSEWHERE else note

    def _recall(self, partition: Partition) -> Checkpoint | None:
        stored = self._table.get(self._key(partition))
        return msgspec.json.decode(stored, type=Checkpoint) if stored else None

    @cached_property
    def _table(self) -> dict[bytes, bytes]:
        return self._client.table(self._topic, 0)

    def _key(self, partition: Partition) -> bytes:
        """It has the topic's id, since a topic that is deleted and made anew must be read from its start."""
        topic, number = partition
        return f"{topic} {self._inputs[topic].id} {number}".encode()


def partition_states(table: Mapping[bytes, bytes], topic: str) -> list[PartitionState]:
    """From the offsets topic, those of every partition that the group has read under this topic's name."""
    return [
        decode_note(msgspec.json.decode(value, type=Checkpoint)[1])
        for key, value in table.items()
        if key.split()[0] == topic.encode()
    ]
