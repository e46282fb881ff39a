"""What passes from the summarise stage to the judge stage."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from streamdrift import codec
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

RECORD_BYTES = 900_000  # under Kafka's default limit of 1 MB


class Source(NamedTuple):
    """A partition of the scored topic or of the labels topic."""

    labels: bool
    partition: int


class Mark(Struct, frozen=True, array_like=True):
    """How far one source had come when it was last looked at."""

    source: Source
    at: int  # by the wall clock
    watermark: int
    at_rest: int  # the watermark, should no more records come
    quiet: int | None  # how long it has had no usable record; None while it has lag


class Progress(Struct, frozen=True, tag=True):
    """Follows the summaries and labels that it vouches for, and goes to every judge."""

    sources: list[Source]  # all that exist, whoever reads them
    marks: list[Mark]


class ModelLabels(Struct, frozen=True, tag=True):
    model: str | None  # None where the labels name no model
    labels: Labels


Message = Summary | ModelLabels | Progress


def addressee(message: Message) -> str | None:
    """The model whose judge needs this message, or None if every judge does."""
    if isinstance(message, Summary):
        return message.slot.model
    return message.model if isinstance(message, ModelLabels) else None


def encode(message: Message) -> Iterator[bytes]:
    """The message as one record or, where that would be too large, as several that mean the same."""
    record = codec.encode(message)
    if len(record) <= RECORD_BYTES or isinstance(message, Progress):
        yield record
    elif isinstance(message, Summary):
        for half in message.halves():
            yield from encode(half)
    else:
        middle = len(message.labels) // 2
        for rows in (slice(middle), slice(middle, None)):
            yield from encode(ModelLabels(message.model, message.labels.take(rows)))


def decode(record: bytes) -> Message:
    return codec.decode(record, Message)  # type: ignore[arg-type]
