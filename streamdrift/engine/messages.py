"""What passes from the summarise stage to the judge stage."""

from typing import NamedTuple
from zlib import crc32

from streamdrift.stored import Stored
from streamdrift.times import NO_TIME
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary


class Source(NamedTuple):
    """A partition of the scored topic or of the labels topic."""

    labels: bool
    partition: int


class ModelProgress(Stored, frozen=True, array_like=True):
    """How far one model had come in one partition."""

    watermark: int
    at_rest: int  # where the model would be by now, had it kept its distance from the partition's watermark
    absence: int = 0  # how far the partition has come since the model's latest event
    disorder: int = 0  # how far behind the watermark its recent events have come


class PartitionWatermark(Stored, frozen=True):
    """How far one source had come when it was last looked at."""

    source: Source
    at: int  # by the wall clock
    watermark: int
    quiet: int | None = None  # how long it has had no event; None unless it has been read to its high watermark
    backlog: bool = False  # whether committed records were waiting to be read
    received: int = NO_TIME  # the timestamp of the records last read
    models: dict[int, ModelProgress] = {}  # by `model_key`, for those that it has had


class Progress(Stored, frozen=True, tag="Progress"):
    """Follows the summaries and labels that it vouches for, and goes to every judge."""

    at: int  # by the wall clock
    sources: list[Source]  # all that exist, whoever reads them
    marks: list[PartitionWatermark]


class ModelLabels(Stored, frozen=True, tag="ModelLabels"):
    """Labels from the labels topic."""

    model: str | None  # None where the labels name no model
    labels: Labels


Message = Summary | ModelLabels | Progress


def addressee(message: Message) -> str | None:
    """The model whose judge needs this message, or None if every judge does."""
    if isinstance(message, Summary):
        return message.slot.model
    return message.model if isinstance(message, ModelLabels) else None


def model_key(model: str) -> int:
    """Stands for a model where its name would take too much room, and decides which judge has it."""
    return crc32(model.encode())
