"""What passes from the summarise stage to the judge stage."""

from typing import NamedTuple

from streamdrift.stored import Stored
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary


class Source(NamedTuple):
    """A partition of the scored topic or of the labels topic."""

    labels: bool
    partition: int


class PartitionWatermark(Stored, frozen=True):
    """How far one source had come when it was last looked at."""

    source: Source
    at: int  # by the wall clock
    watermark: int
    at_rest: int  # the watermark, should no more records come
    quiet: int | None  # how long it has had no usable record; None while it has lag


class Progress(Stored, frozen=True, tag="Progress"):
    """Follows the summaries and labels that it vouches for, and goes to every judge."""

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
