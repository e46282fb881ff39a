"""A file or a folder of events as JSON for a topic, in time order."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamdrift.config import Settings
from streamdrift.files.chunks import Decoded
from streamdrift.files.inputs import Input, OnProgress, no_progress
from streamdrift.files.ordering import in_time_order
from streamdrift.ingest.reasons import Reason
from streamdrift.times import instant


def payloads(path: Path, settings: Settings, on_progress: OnProgress = no_progress) -> Iterator[bytes]:
    """Records from which a monitor reads the same events. Unreadable ones are passed on as they are."""
    source = Input(path, settings, on_progress)
    return _payloads(source, in_time_order(source, "Publishing"))


def _payloads(source: Input, ordered: Iterator[Decoded]) -> Iterator[bytes]:
    # A monitor can tell that an old event is stray only once it has seen current ones, so those go last.
    last = []
    for decoded in ordered:
        records = decoded.payloads()
        if source.dump:
            _stamp(records, decoded)
        for record, reason in zip(records, decoded.batch.reason.tolist(), strict=True):
            if record is not None and reason == Reason.PAST:
                last.append(record)
            elif record is not None:
                yield record
    yield from last


def _stamp(records: list[bytes | None], decoded: Decoded) -> None:
    """Writes its record's timestamp into each event that has no time of its own, as publishing gives it another."""
    batch = decoded.batch
    named = [batch.fields_of(model) for model in batch.model.names]
    given = {fields.time: decoded.chunk.column(fields.time, fields) for fields in set(named) if fields.time}
    for row in np.flatnonzero(batch.reason == 0).tolist():
        if not (field := named[batch.model.codes[row]].time):
            continue
        own = given[field]
        if (own is None or own[row] is None) and (record := records[row]):
            stamp = json.dumps({field: instant(batch.time[row]).isoformat(timespec="milliseconds")})
            records[row] = record.rstrip()[:-1] + b"," + stamp[1:].encode()
