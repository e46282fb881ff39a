"""Turns records in Confluent's framing, a zero byte and a schema's id before the body, into plain JSON."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from streamdrift.config import RegistrySettings
from streamdrift.ingest.formats.registry import Registry, Schema
from streamdrift.ingest.records.packed import Packed

log = logging.getLogger(__name__)

FRAME = 5  # bytes
_MISSES = 100  # ids that may prove unknown in a period; past that, only an id that recurs is asked for
_MISS_SECONDS = 10
_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def is_framed(value: bytes | None) -> bool:
    return value is not None and len(value) > FRAME and value[0] == 0


class Unframer:
    """Each record is read by the schema that wrote it, so schemas may evolve. An id's schema never changes."""

    def __init__(self, settings: RegistrySettings) -> None:
        self.schemas: dict[int, Schema] = {}  # all that are known, by id
        self._registry = Registry(settings) if settings.url else None
        self._readers: dict[int, Callable[[bytes], Any] | None] = {}
        self.faults: list[str] = []  # a sentence for each schema that cannot be used
        self._unknown: set[int] = set()
        self._unknown_since = time.monotonic()

    def fetch(self, values: Sequence[bytes | None]) -> None:
        """Gets the schemas that these records need. Raises `RegistryError` if the registry cannot say."""
        if not self._registry:
            return
        if time.monotonic() > self._unknown_since + _MISS_SECONDS:
            self._unknown, self._unknown_since = set(), time.monotonic()
        frames = Counter([value[:FRAME] for value in values if value and not value[0] and len(value) > FRAME])
        for number, count in ((_id(frame), count) for frame, count in frames.most_common()):
            # Binary noise has as many ids as records, and asking for each would stall everything else.
            if number in self.schemas or number in self._unknown or (len(self._unknown) >= _MISSES and count == 1):
                continue
            if number >= 0 and (schema := self._registry.schema(number)):
                self.schemas[number] = schema
            else:
                self._unknown.add(number)

    def plain(self, values: Sequence[bytes | None]) -> Packed:
        """The same records without their framing. One that cannot be decoded keeps it, and is rejected for that."""
        if (packed := Packed.of(values)).first_bytes().all():
            return packed
        self.fetch(values := list(values))
        return Packed.of([self._plain(value) if value and is_framed(value) else value for value in values])

    def _plain(self, value: bytes) -> bytes:
        number, body = _id(value), value[FRAME:]
        if number not in self.schemas:
            return body if body.startswith(b'{"') else value
        if self.schemas[number].type not in ("AVRO", "PROTOBUF"):
            return body
        try:
            return _encoder.encode(read(body)) if (read := self._reader(number)) else value
        except Exception:  # both libraries answer damaged bytes with errors of many kinds
            return value

    def _reader(self, number: int) -> Callable[[bytes], Any] | None:
        if number not in self._readers:
            try:
                self._readers[number] = _reader(self.schemas[number])
            except Exception as error:  # and schemas that they cannot use
                cause = f"{type(error).__name__}: {str(error)[:200]}"
                self.faults.append(
                    f"Schema {number} of the registry cannot be used, so its records are rejected ({cause})."
                )
                log.warning("%s", self.faults[-1])
                self._readers[number] = None
        return self._readers[number]


def _id(value: bytes) -> int:
    return int.from_bytes(value[1:FRAME], signed=True)


def _reader(schema: Schema) -> Callable[[bytes], Any]:
    """Each format's library is imported when a schema first needs it."""
    if schema.type == "AVRO":
        from streamdrift.ingest.formats import avro

        return avro.reader(schema.texts)
    if not schema.texts:
        raise ValueError("this recording does not hold Protobuf schemas; record the topic again")
    from streamdrift.ingest.formats import protobuf

    return protobuf.Reader(schema.texts[-1], dict(zip(schema.names, schema.texts, strict=False)))
