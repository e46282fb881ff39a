"""The records of the rejected topic: how they are written, and what a recording reads back from them."""

from collections.abc import Mapping

from streamdrift.config import Settings
from streamdrift.engine.losses import SetAside
from streamdrift.engine.state.formats import RECORD_BYTES
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.runtime.client import Partition, Record


def rejection(settings: Settings, partition: Partition, offset: int, value: bytes | None, reason: Reason) -> Record:
    """For a record that the first stage leaves out for what it holds."""
    headers = {"reason": reason.label, "topic": partition[0], "partition": partition[1], "offset": offset}
    return _record(settings, value, headers)


def set_aside_record(settings: Settings, events: SetAside, value: bytes | None = b"") -> Record:
    """For events that `run` leaves out by its own decision. The second stage has only their offsets."""
    headers = {
        "reason": events.reason,
        "topic": settings.topics.labels if events.labels else settings.topics.scored,
        "partition": events.partition,
        "offset": events.first,
        "last_offset": events.last,
        "events": events.events,
        "model": events.model,
        "version": events.version,
        "start": events.start,
        "end": events.end,
        "group": settings.kafka.group,
    }
    return _record(settings, value, headers)


def read_set_aside(settings: Settings, headers: Mapping[str, str]) -> SetAside | None:
    """None unless these are the headers of a `set_aside_record` of this group and its topics."""
    topics = settings.topics
    if headers.get("group") != settings.kafka.group or headers.get("topic") not in (topics.scored, topics.labels):
        return None
    return SetAside(
        reason=headers["reason"],
        labels=headers["topic"] == topics.labels,
        partition=int(headers["partition"]),
        first=int(headers["offset"]),
        last=int(headers["last_offset"]),
        events=int(headers["events"]),
        model=headers["model"],
        version=headers["version"],
        start=int(headers["start"]),
        end=int(headers["end"]),
    )


def _record(settings: Settings, value: bytes | None, headers: Mapping[str, object]) -> Record:
    if value and len(value) > RECORD_BYTES:
        value, headers = value[:RECORD_BYTES], {**headers, "truncated_from": len(value)}
    return Record(settings.topics.rejected, value, headers=headers)
