"""Takes records out of fetched batches with less work than kafka-python, which spends more on each than the engine.

The client is shown each batch as one record, so checksums, aborted transactions and positions remain its business.
This reaches into its internals, which is why its minor version is pinned.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from streamdrift.ingest.records.packed import Packed
from streamdrift.kafka.client.receiving import receive_quickly
from streamdrift.kafka.client.records import Records

_TAKEN = 2**22  # bytes that are unpacked together, as that has a fixed cost
_LARGE_RECORD = 2**12  # bytes that count as a record, so that a poll for a thousand unpacks only a few megabytes
_HEADER, _MAGIC = DefaultRecordBatch.HEADER_STRUCT.size, 16  # of a batch: its length, and where its version is
_OLD_RECORD = 100  # bytes, beside its value
# The length of a record, by its first two bytes. Zero if its size, a zigzag varint, takes more than those.
_LENGTHS = [
    [1 + first // 2] * 256 if first < 128 else [*range(first // 2 - 62, 8194, 64), *[0] * 128] for first in range(256)
]


def allow_empty_batches(consumer: Any) -> None:
    """The log cleaner may take the marker out of a control batch and keep the batch, which kafka-python cannot read."""
    consumer._fetcher.PartitionRecords = _TolerantResponse


def unpack_quickly(consumer: Any) -> None:
    """From now on its polls give `Records`, and may run some megabytes past `max_records`."""
    fetcher = consumer._fetcher
    fetcher.PartitionRecords, fetcher._append = _Response, partial(_append, fetcher._append)
    fetcher._parse_fetched_data = partial(_parse_and_release, fetcher._parse_fetched_data)
    receive_quickly()


def _parse_and_release(parse: Any, fetch: Any) -> Any:
    """A poll that times out leaves its response in a cycle, which the garbage collector may not reach for long."""
    try:
        return parse(fetch)
    finally:
        fetch.partition_data.records = None


def _append(append: Any, polled: dict[Any, Records], *arguments: Any) -> int:
    """Adds a partition's records to those of a poll, and counts them. The client would gather them in a list."""
    taken: dict[Any, list[Records]] = defaultdict(list)
    append(taken, *arguments)
    for partition, (records,) in taken.items():
        polled[partition] = Records.join([polled[partition], records]) if partition in polled else records
    return sum(max(len(records), records.values.size // _LARGE_RECORD) for (records,) in taken.values())


class _TolerantResponse(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, in which a control batch may be empty."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))


class _Response(_TolerantResponse):
    """The same, unpacked a whole batch at a time."""

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Any:
        def next_batch() -> Any:
            data = batches._next_slice
            if data is None or len(data) < _HEADER or data[_MAGIC] < 2:
                return batches.next_batch()
            batches._cache_next()
            return _Batch(data)

        return super()._unpack_records(partition, SimpleNamespace(next_batch=next_batch), *deserializers)

    def take(self, n: int) -> list[Records]:
        shown, size = [], 0
        while size < _TAKEN and (one := super().take(1)):
            shown += one
            value = one[0].value
            size += len(value.body()) if isinstance(value, _Batch) else len(value or b"") + _OLD_RECORD
        # The client itself unpacks the formats before Kafka 0.11.
        parts = [
            _unpacked([each.value for each in alike]) if batched else Records.of(list(alike))
            for batched, alike in groupby(shown, lambda each: isinstance(each.value, _Batch))
        ]
        records = Records.join(parts) if parts else Records.of([])
        # A fetch starts with the whole of the batch that holds its offset.
        records = records[int(np.searchsorted(records.offsets, self.fetch_offset)) :]
        return [records] if records else []


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    """A batch that shows itself to the client as one record."""

    __slots__ = ()

    def __init__(self, data: memoryview) -> None:
        super().__init__(data[:_HEADER])  # which copies what it is given
        self._buffer = data  # type: ignore[misc]

    def __iter__(self) -> Iterator[Any]:
        yield DefaultRecord(self.size_in_bytes, self.last_offset, 0, 0, None, self, [])

    def __len__(self) -> int:
        return int(self.records_count)

    def body(self) -> memoryview:
        self._maybe_uncompress()
        return memoryview(self._buffer)[self._pos :]


def _unpacked(batches: list[_Batch]) -> Records:
    """A record is its size, a byte of attributes, its time and offset within the batch, a key, a value and headers."""
    data, counts, end = bytearray().join(batch.body() for batch in batches), list(map(len, batches)), 0
    ends = [end := end + (_LENGTHS[data[end]][data[end + 1]] or _length(data, end)) for _ in range(sum(counts))]
    if end != len(data):
        raise CorruptRecordError("the records do not fill their batches")
    _, at = _varints(data, np.array([0, *ends], np.int64)[:-1])
    times, at = _varints(data, at + 1)
    offsets, at = _varints(data, at)
    key_sizes, at = _varints(data, at)
    sizes, at = _varints(data, at + np.maximum(key_sizes, 0))
    heads = [(batch.base_offset, batch.first_timestamp, batch.max_timestamp, batch.timestamp_type) for batch in batches]
    first_offset, first_time, last_time, by_broker = np.repeat(heads, counts, axis=0).T
    times = np.where(by_broker, last_time, first_time + times)
    return Records(first_offset + offsets, times, Packed.among(data, at, sizes))


def _length(data: bytearray, start: int) -> int:
    size, after = decode_varint(data, start)
    return int(after - start + size)


def _varints(data: bytearray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zigzag varint at each of these places, and the place after it."""
    octets = np.frombuffer(data, np.uint8)
    first = octets[at]
    numbers, at, more, shift = (first & 127).astype(np.uint64), at + 1, first > 127, 7
    while more.any():
        octet = octets.take(at, mode="clip") * more
        numbers |= (octet & 127).astype(np.uint64) << shift
        at, more, shift = at + more, octet > 127, shift + 7
    return ((numbers >> 1) ^ -(numbers & 1)).view(np.int64), at
