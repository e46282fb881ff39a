"""All that a stage asks of Kafka and of the clock. The tests have a second implementation, in memory."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:  # it imports the whole engine, which a command that only reads records can do without
    from streamdrift.engine.stage_stats import StageStats

Partition = tuple[str, int]  # a topic, and a partition of it
Checkpoint = tuple[int, str]  # the next offset to read, and a note of what the stage knew there
# Given what the group has committed for a partition, if anything, says where to go on; None is its first record.
Resume = Callable[[Partition, Checkpoint | None], Checkpoint | None]


class Record(NamedTuple):
    """A record to be sent."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int | None = None
    headers: Mapping[str, object] = {}


class Polled(Protocol):
    """A record that was read."""

    offset: int
    timestamp: int
    value: bytes | None


class Ends(NamedTuple):
    """Where a partition ends. The two differ while a transaction is open on it."""

    stable: int  # the last stable offset, up to which a reader of committed records can go
    high: int  # the high watermark


class TopicInfo(NamedTuple):
    """A topic as it is now."""

    id: str  # one that is deleted and made anew gets another
    partitions: int


class Rebalanced(Exception):
    """The group has moved on, so work since the last commit is void for any partition that another copy has had."""


class TopicReplaced(Exception):
    """A topic has been deleted and made anew, so a client's positions in it mean nothing."""


class Client(Protocol):
    """One copy's share of a consumer group's partitions."""

    partitions: list[Partition]
    stats: "StageStats"

    def now(self) -> int:
        """The wall clock, in milliseconds."""

    def monotonic(self) -> float:
        """A clock for intervals, in seconds."""

    def rewind(self, resume: Resume = ...) -> dict[Partition, Checkpoint]:
        """Goes back to what the group committed, or to what `resume` makes of that."""

    def seek(self, partition: Partition, offset: int) -> None: ...

    def pause_only(self, paused: Collection[Partition]) -> None: ...

    def poll(self, timeout_ms: int) -> Mapping[Partition, Sequence[Polled]]: ...

    def positions(self) -> dict[Partition, int]:
        """The next offset that a poll would give. Transaction markers take up offsets too."""

    def ends(self) -> dict[Partition, Ends]: ...

    def topics(self) -> dict[str, TopicInfo]:
        """Those that the group reads."""

    def table(self, topic: str, partition: int) -> dict[bytes, bytes]:
        """The latest committed value of each key in a partition of a compacted topic."""

    def commit(self, records: Iterable[Record], offsets: Mapping[Partition, Checkpoint]) -> None:
        """Writes the records and the offsets, each with its note: all of them or none. Few records are held at once."""
