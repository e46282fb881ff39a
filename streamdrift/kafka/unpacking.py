"""Takes records out of fetched batches with less work than kafka-python, which spends more on each than the engine.

The client is shown each batch as one record, so checksums, aborted transactions and positions remain its business.
This reaches into its internals, which is why its minor version is pinned.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint
from msgspec import Struct


class Fetched(Struct, gc=False):
    """A record without its key and headers."""

    offset: int
    timestamp: int
    value: bytes | None


def unpack_quickly(consumer: Any) -> None:
    """From now on its polls give `Fetched` records, and run past `max_records` to the end of a batch."""
    consumer._fetcher.PartitionRecords = _Response


class _Response(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Any:
        def next_batch() -> Any:
            batch = batches.next_batch()
            return _Batch(batch._buffer) if isinstance(batch, DefaultRecordBatch) else batch

        return super()._unpack_records(partition, SimpleNamespace(next_batch=next_batch), *deserializers)

    def take(self, n: int) -> list[Any]:
        taken: list[Any] = []
        while len(taken) < n and (shown := super().take(1)):
            records = shown[0].value if isinstance(shown[0].value, list) else shown  # formats before Kafka 0.11
            if records and records[0].offset < self.fetch_offset:  # a fetch starts with the whole of its first batch
                records = [record for record in records if record.offset >= self.fetch_offset]
            taken += records
        return taken


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
        self._maybe_uncompress()
        records = self._records(bytes(self._buffer), self._pos)
        yield DefaultRecord(self.size_in_bytes, self.last_offset, 0, 0, None, records, [])

    def _records(self, data: bytes, end: int) -> list[Fetched]:
        """Each is its size, a byte of attributes, its time and offset within the batch, a key, a value and headers."""
        records, first_offset, first_time = [], self.base_offset, self.first_timestamp
        for _ in range(self.records_count):
            size, at = decode_varint(data, end)
            end = at + size
            time, at = decode_varint(data, at + 1)
            offset, at = decode_varint(data, at)
            size, at = decode_varint(data, at)
            size, at = decode_varint(data, at + size if size > 0 else at)
            records.append(
                Fetched(first_offset + offset, first_time + time, data[at : at + size] if size >= 0 else None)
            )
        if self.timestamp_type == self.LOG_APPEND_TIME:
            return [Fetched(record.offset, self.max_timestamp, record.value) for record in records]
        return records
