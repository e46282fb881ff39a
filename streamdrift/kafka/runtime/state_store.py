"""Keeps a judge's state in one partition of the state topic, in pieces that fit a record."""

from collections import Counter
from collections.abc import Iterable, Iterator

from streamdrift.engine.state.formats import RECORD_BYTES
from streamdrift.kafka.runtime.client import Record


class Store:
    """Turns changes of state into records, and a partition's records back into state."""

    def __init__(self, topic: str, partition: int) -> None:
        self._topic, self._partition = topic, partition
        self._pieces: Counter[str] = Counter()  # how many each value has on the topic

    def restore(self, table: dict[bytes, bytes]) -> dict[str, bytes]:
        """The values whose pieces are in `table`, which is emptied so that they are not held twice."""
        self._pieces = Counter(key.decode().partition(" ")[2] for key in table)
        return {
            name: b"".join(table.pop(_key(name, piece)) for piece in range(pieces))
            for name, pieces in self._pieces.items()
        }

    def records(self, changes: Iterable[tuple[str, bytes | None]]) -> Iterator[Record]:
        """What to write for these changes, where None deletes a value."""
        for name, value in changes:
            pieces = [value[at : at + RECORD_BYTES] for at in range(0, len(value), RECORD_BYTES)] if value else []
            tombstones = [None] * (self._pieces.pop(name, 0) - len(pieces))
            if pieces:
                self._pieces[name] = len(pieces)
            for number, piece in enumerate([*pieces, *tombstones]):
                yield Record(self._topic, piece, _key(name, number), self._partition)


def _key(name: str, piece: int) -> bytes:
    return f"{piece} {name}".encode()
