"""The records of one partition that a poll gave, as columns."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from msgspec import Struct

from streamdrift.ingest.records.packed import Packed


class Fetched(Struct, gc=False):
    """A record without its key and headers."""

    offset: int
    timestamp: int
    value: bytes | None


class Records(Sequence[Fetched]):
    """In offset order. An object for each record is made only for whoever asks for one."""

    def __init__(self, offsets: np.ndarray, timestamps: np.ndarray, values: Packed) -> None:
        self.offsets, self.timestamps, self.values = offsets, timestamps, values

    @classmethod
    def of(cls, records: Sequence[Any]) -> "Records":
        if isinstance(records, Records):
            return records
        offsets, timestamps = np.array([(each.offset, each.timestamp) for each in records], np.int64).reshape(-1, 2).T
        return cls(offsets, timestamps, Packed.of([each.value for each in records]))

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        return cls(
            np.concatenate([part.offsets for part in parts]),
            np.concatenate([part.timestamps for part in parts]),
            Packed.join([part.values for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    @overload
    def __getitem__(self, rows: int) -> Fetched: ...

    @overload
    def __getitem__(self, rows: slice) -> "Records": ...

    def __getitem__(self, rows: int | slice) -> "Fetched | Records":
        if isinstance(rows, slice):
            return Records(self.offsets[rows], self.timestamps[rows], self.values[rows])
        return Fetched(int(self.offsets[rows]), int(self.timestamps[rows]), self.values[rows])

    def __iter__(self) -> Iterator[Fetched]:
        return map(Fetched, self.offsets.tolist(), self.timestamps.tolist(), self.values)
