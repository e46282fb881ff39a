"""Some records of an input, as they were stored and as they were read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings, Settings
from streamdrift.files.readers.frames import Frame, as_json
from streamdrift.ingest.aligned import Aligned
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.instants import instants
from streamdrift.ingest.reading import read_events
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.ingest.records.whole import Demand
from streamdrift.times import NO_TIME

PER_FILE = 2**40  # a record's place is the number of its file times this, plus its line or row
PLACE, _RECEIVED, _PAYLOAD = "\0place", "\0received", "\0payload"  # no column of a user's has such a name


@dataclass(frozen=True)
class Chunk:
    """Records that follow one another, each with its place in the input."""

    records: pl.DataFrame | Sequence[bytes | None]  # a tidy table, or JSON
    place: np.ndarray
    received: np.ndarray | None = None  # the records' timestamps, if they come from a topic
    origin: tuple[str, int, np.ndarray] | None = None  # the topic, partition and offsets, if from a recording

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, rows: slice) -> "Chunk":
        received = None if self.received is None else self.received[rows]
        origin = self.origin and (*self.origin[:2], self.origin[2][rows])
        return Chunk(self.records[rows], self.place[rows], received, origin)

    def rows(self, fields: FieldSettings, demand: Demand | None = None) -> Frame | Payloads:
        records = self.records
        return Frame(records, fields) if isinstance(records, pl.DataFrame) else Payloads(records, fields, demand=demand)

    def column(self, path: str, fields: FieldSettings) -> np.ndarray | list[Any] | None:
        """Any field's values. JSON is decoded only for the fields that have a role, so this gives it one."""
        values = self.rows(fields.model_copy(update={"label_time": path})).column(path)
        return list(values) if isinstance(values, Aligned) else values

    def framed(self) -> pl.DataFrame:
        """The chunk as one frame, which can be sorted and stored."""
        frame = self.records
        if not isinstance(frame, pl.DataFrame):
            frame = pl.Series(_PAYLOAD, list(frame), pl.Binary).to_frame()
        own = {PLACE: self.place, _RECEIVED: self.received}
        return frame.with_columns(pl.Series(name, values) for name, values in own.items() if values is not None)

    @classmethod
    def unframed(cls, frame: pl.DataFrame) -> "Chunk":
        records = frame[_PAYLOAD].to_list() if _PAYLOAD in frame else frame.drop(PLACE, _RECEIVED, strict=False)
        return cls(records, frame[PLACE].to_numpy(), frame[_RECEIVED].to_numpy() if _RECEIVED in frame else None)


class Decoded(NamedTuple):
    """A chunk, with its fields and its events."""

    chunk: Chunk
    rows: Frame | Payloads
    batch: Batch

    def payloads(self) -> list[bytes | None]:
        """The records as JSON, a table's times in RFC 3339."""
        if not isinstance(frame := self.chunk.records, pl.DataFrame):
            return [record and record.rstrip(b"\r\n") for record in frame]
        batch, times = self.batch, dict[str, np.ndarray]()
        owners = [batch.fields_of(name) for name in batch.model.names]
        for fields in dict.fromkeys(owners):
            own = np.array([each == fields for each in owners])[batch.model.codes]
            for name, pattern, read, wanted in (
                (fields.time, fields.time_format, batch.time, own),
                # A placeholder is passed on as it is.
                (fields.label_time, fields.label_pattern, batch.label_time, own & ~batch.label_unreadable),
            ):
                if name and (column := self.chunk.column(name, fields)) is not None:
                    readable = wanted & (instants(column, "UTC", pattern) > NO_TIME)
                    times[name] = np.where(readable, read.astype("M8[ms]"), times.get(name, np.datetime64("NaT", "ms")))
        return as_json(frame, times)

    def as_lines(self) -> Chunk:
        return replace(self.chunk, records=self.payloads())


def decode(chunks: Iterable[Chunk], settings: Settings, scored: bool = True) -> Iterator[Decoded]:
    """Reads chunks that follow one another. Unless `scored`, an event needs no score."""
    previous, demand = NO_TIME, Demand()
    for chunk in chunks:
        rows = chunk.rows(settings.guarded_fields, demand)
        batch = read_events(rows, settings, chunk.received, {0: previous}, scored)
        if len(timed := batch.time[batch.time > NO_TIME]):
            previous = int(timed[-1])
        yield Decoded(chunk, rows, batch)
