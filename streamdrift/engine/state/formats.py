"""The present format of all that is stored: parts of the state, messages, and the notes committed with offsets.

Each begins with the number of its format. Whatever is older goes through `migration`.
"""

from base64 import b85decode, b85encode
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from streamdrift.engine.judge.inbox import LabelChunk
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model import monitor_state
from streamdrift.engine.judge.model_windows import ModelState
from streamdrift.engine.messages import Message, ModelLabels, Progress
from streamdrift.engine.state import codec, migration
from streamdrift.engine.state.parts import Key
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.errors import UserError
from streamdrift.retraining import planner
from streamdrift.windows.ids import EventIds
from streamdrift.windows.summary import Summary

FORMAT = 2
RECORD_BYTES = 900_000  # under Kafka's default limit of 1 MB
_MAP = 0x80  # a message of format 1 has no number: it is a MessagePack map, whose first byte is at least this

# By a part's owner and the first word of its name.
PARTS: dict[str, dict[str, type]] = {
    "judge": {"state": JudgeState},
    "inbox": {"chunk": LabelChunk},
    "windows": {"state": ModelState, "open": Summary, "passed": Summary, "ids": EventIds},
    "retraining": planner.PARTS,
    **monitor_state.PARTS,
}


def encode_part(part: object) -> bytes:
    return bytes([FORMAT]) + codec.encode(part)


def decode_part(key: Key, record: bytes, records: Mapping[Key, bytes] = {}) -> tuple[Key, object]:
    """The part, and the key that it has in the present format. A migration may need some of the other `records`."""
    if _readable(record[0]) == 1:
        return migration.part(key, record[1:], lambda other: records[other][1:])
    return key, codec.decode(memoryview(record)[1:], PARTS[key.owner][key.name.partition("/")[0]])


def encode_message(message: Message) -> Iterator[bytes]:
    """The message as one record or, where that would be too large, as several that mean the same."""
    if isinstance(message, Summary):
        message = replace(message, sample=message.sample.with_own_words())
    record = encode_part(message)
    if len(record) <= RECORD_BYTES:
        yield record
    elif isinstance(message, Progress):
        for marks in (message.marks[::2], message.marks[1::2]):
            yield from encode_message(Progress(message.at, message.sources, marks))
    elif isinstance(message, Summary):
        for half in message.halves():
            yield from encode_message(half)
    else:
        middle = len(message.labels) // 2
        for rows in (slice(middle), slice(middle, None)):
            yield from encode_message(ModelLabels(message.model, message.labels.take(rows)))


def decode_message(record: bytes) -> Message:
    if record[0] >= _MAP:
        return migration.message(record)
    _readable(record[0])
    return codec.decode(memoryview(record)[1:], Message)  # type: ignore[arg-type]


def encode_note(state: PartitionState) -> str:
    return f"{FORMAT}:{b85encode(codec.encode(state)).decode()}"


def decode_note(note: str) -> PartitionState:
    """A note of format 1 has no number, and base 85 has no colon."""
    number, _, text = note.rpartition(":")
    if _readable(int(number or 1)) == 1:
        return migration.partition_state(b85decode(text))
    return codec.decode(b85decode(text), PartitionState)


def _readable(number: int) -> int:
    if not 1 <= number <= FORMAT:
        raise UserError(
            f"The stored state has format {number}, and this release reads formats up to {FORMAT}. "
            "Run the release that wrote it or a later one, or start afresh with a new kafka.group."
        )
    return number
