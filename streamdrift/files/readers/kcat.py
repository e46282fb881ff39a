"""Reads what `kcat -J` prints: one envelope a line, around each record of a topic."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct

from streamdrift.files.chunks import Chunk
from streamdrift.times import NO_TIME

Part = tuple[str | None, int, Chunk, np.ndarray]


class Envelope(Struct):
    """One line of `kcat -J`."""

    topic: str
    partition: int
    offset: int
    payload: str | None
    ts: int = -1


_decoder = msgspec.json.Decoder(Envelope)


def is_dump(chunk: Chunk) -> bool:
    return isinstance(chunk.records, Sequence) and any(_envelope(line) for line in chunk.records[:5] if line)


def unpack(chunk: Chunk) -> Iterator[Part]:
    """Each partition's topic, number, records and offsets. A line that is no envelope has no topic."""
    assert isinstance(chunk.records, Sequence)
    groups: dict[tuple[str | None, int], list[tuple[int, int, int, bytes | None]]] = {}
    for place, line in zip(chunk.place.tolist(), chunk.records, strict=True):
        if line and (found := _envelope(line)):
            payload = None if found.payload is None else found.payload.encode(errors="surrogateescape")
            record = place, found.offset, found.ts if found.ts >= 0 else NO_TIME, payload
            groups.setdefault((found.topic, found.partition), []).append(record)
        else:
            groups.setdefault((None, 0), []).append((place, place, NO_TIME, line))
    for (topic, partition), records in groups.items():
        places, offsets, received, payloads = zip(*records, strict=True)
        yield topic, partition, Chunk(list(payloads), np.array(places), np.array(received)), np.array(offsets)


def _envelope(line: bytes) -> Envelope | None:
    with suppress(ValueError, RecursionError):
        return _decoder.decode(line)
    with suppress(ValueError, RecursionError):  # kcat prints bytes that are not UTF-8 as they are
        found = json.loads(line.decode(errors="surrogateescape"))
        return msgspec.convert(found, Envelope)
    return None
