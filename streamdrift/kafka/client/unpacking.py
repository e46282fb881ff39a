"""Takes records out of fetched batches with less work than kafka-python, which spends more on each than the engine.

The client is shown each batch as one record, so checksums, aborted transactions and positions remain its business.
This reaches into its internals, which is why its minor version is pinned.
"""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint
from msgspec import Struct

_OFFSET = attrgetter("offset")


class Fetched(Struct, gc=False):
    """A record without its key and headers."""

    offset: int
    timestamp: int
    value: bytes | None


def allow_empty_batches(consumer: Any) -> None:
    """The log cleaner may take the marker out of a control batch and keep the batch, which kafka-python cannot read."""
    consumer._fetcher.PartitionRecords = _TolerantResponse


def unpack_quickly(consumer: Any) -> None:
    """From now on its polls give `Fetched` records, and run past `max_records` to the end of a batch."""
    consumer._fetcher.PartitionRecords = _Response


class _TolerantResponse(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, in which a control batch may be empty."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))


class _Response(_TolerantResponse):
    """The same, unpacked a whole batch at a time."""

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Any:
        def next_batch() -> Any:
            batch = batches.next_batch()
            return _Batch(batch._buffer) if isinstance(batch, DefaultRecordBatch) else batch

        return super()._unpack_records(partition, SimpleNamespace(next_batch=next_batch), *deserializers)

    def take(self, n: int) -> list[Any]:
        batches: list[_Batch] = []
        plain = []  # those of the formats before Kafka 0.11, which the client unpacks
        while n > 0 and (shown := super().take(1)):
            if isinstance(batch := shown[0].value, _Batch):
                batches.append(batch)
                n -= len(batch)
            else:
                plain += shown
                n -= 1
        records = _unpacked(batches) if batches else []
        # A fetch starts with the whole of the batch that holds its offset.
        del records[: bisect_left(records, self.fetch_offset, key=_OFFSET)]
        return sorted(plain + records, key=_OFFSET) if plain else records


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    """A batch that shows itself to the client as one record."""

    def __iter__(self) -> Iterator[Any]:
        yield DefaultRecord(self.size_in_bytes, self.last_offset, 0, 0, None, self, [])

    def __len__(self) -> int:
        return int(self.records_count)

    def body(self) -> memoryview:
        self._maybe_uncompress()
        return memoryview(self._buffer)[self._pos :]


def _unpacked(batches: list[_Batch]) -> list[Fetched]:
    """A record is its size, a byte of attributes, its time and offset within the batch, a key, a value and headers."""
    data, starts, end = b"".join(batch.body() for batch in batches), [], 0
    counts = list(map(len, batches))
    for _ in range(sum(counts)):
        size, start = decode_varint(data, end)
        starts.append(start)
        end = start + size
    if end != len(data):
        raise CorruptRecordError("the records do not fill their batches")
    times, at = _varints(data, np.array(starts, np.int64) + 1)
    offsets, at = _varints(data, at)
    key_sizes, at = _varints(data, at)
    sizes, at = _varints(data, at + np.maximum(key_sizes, 0))
    heads = [(batch.base_offset, batch.first_timestamp, batch.max_timestamp, batch.timestamp_type) for batch in batches]
    first_offset, first_time, last_time, by_broker = np.repeat(heads, counts, axis=0).T
    times = np.where(by_broker, last_time, first_time + times)
    values = [data[a:b] if a <= b else None for a, b in zip(at.tolist(), (at + sizes).tolist(), strict=True)]
    return list(map(Fetched, (first_offset + offsets).tolist(), times.tolist(), values))


def _varints(data: bytes, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zigzag varint at each of these places, and the place after it."""
    octets = np.frombuffer(data, np.uint8)
    numbers, more, shift = np.zeros(len(at), np.uint64), np.ones(len(at), bool), 0
    while more.any():
        octet = octets[at] * more
        numbers |= (octet & 127).astype(np.uint64) << shift
        at, more, shift = at + more, octet > 127, shift + 7
    return ((numbers >> 1) ^ -(numbers & 1)).view(np.int64), at
