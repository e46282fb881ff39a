"""A command's way from the commands topic to its model's judge.

The first stage passes it on among the summaries, in the transaction that commits its offset. So it reaches the judge
exactly once and at a fixed place, and work that is done again applies it at the same window boundary.
"""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC

import msgspec
from msgspec.structs import replace

from streamdrift.engine.messages import model_key
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.client import Polled, Record
from streamdrift.outputs.operations import Command

log = logging.getLogger(__name__)

_LARGEST = 2**16  # bytes


def forwarded(records: Iterable[Polled], layout: Layout) -> Iterator[Record]:
    """For records of the commands topic, to which any tool may have written."""
    for record in records:
        try:
            command = _checked(record.value or b"")
        except (ValueError, OverflowError, RecursionError) as error:
            log.warning("Offset %d of %s is no command, and is passed over: %s.", record.offset, layout.commands, error)
        else:
            partition = model_key(command.model) % layout.partitions
            yield Record(layout.summaries, msgspec.json.encode(command), command.model.encode(), partition)


def command_in(message: bytes) -> Command | None:
    """For a record of the summaries topic, where nothing else is JSON."""
    return msgspec.json.decode(message, type=Command) if message.startswith(b"{") else None


def _checked(value: bytes) -> Command:
    """With its times in UTC."""
    if len(value) > _LARGEST:
        raise ValueError(f"it has over {_LARGEST:,} bytes")
    command = msgspec.json.decode(value, type=Command)
    times = {name: time for name in ("issued", "since", "until") if (time := getattr(command, name))}
    if naive := [name for name, time in times.items() if not time.tzinfo]:
        raise ValueError(f"`{naive[0]}` has no time zone")
    return replace(command, **{name: time.astimezone(UTC) for name, time in times.items()})
