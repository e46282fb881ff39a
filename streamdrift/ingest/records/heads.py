"""Decodes the head of each JSON record: the few keys that every event is read for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal

import msgspec
import numpy as np

from streamdrift.config import limits
from streamdrift.config.paths import splits
from streamdrift.ingest.aligned import Aligned
from streamdrift.ingest.columns import Column, compact, joined
from streamdrift.ingest.formats.framing import is_framed
from streamdrift.ingest.formats.wire import is_protobuf
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.objects import parse, past_limits
from streamdrift.ingest.records.packed import Packed, Run
from streamdrift.ingest.records.shapes import ODD_KEY, Scalar

_FIELD = len('"":0,')  # the fewest bytes that a field takes
_STEADY_FROM = 100  # records; fewer may share even their time
_Steady = Mapping[str, str | None]  # keys that have had one value in every record, such as a model's name, or none


class HeadDecoder:
    """For some dotted paths. The key at which a path may begin holds anything, and any other key a scalar."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        self.paths = paths
        self.objects = frozenset(first for path in paths for first, _ in splits(path))
        self.keys = tuple(sorted({*paths, *self.objects}))
        self._odd = any(map(ODD_KEY.search, self.keys))

    def decode(self, records: Packed) -> tuple[dict[str, Column | None], np.ndarray]:
        """The values at each key, and a `Reason` for each record."""
        parts: dict[str, list[Column]] = {key: [] for key in self.keys}
        faults, done, steady = np.zeros(len(records), np.uint8), 0, dict[str, str | None]()
        for run in records.runs():
            doubtful = _may_pass_limits(run) | self._odd
            sound = not doubtful.any() and run.is_braced()
            # The decoder only checks a steady key, which takes less than making its value and a column of those.
            if heads := sound and self._together(run, steady):
                columns = self._columns(heads, steady)
            else:
                columns = self._columns(self._one_by_one(run, doubtful, faults[done:]), {})
            for key, column in columns.items():
                parts[key].append(column)
            if not done and len(run.records) >= _STEADY_FROM:
                steady = dict(_steady(columns))
            elif not heads:
                steady = {key: value for key, value in _steady(columns) if (key, value) in steady.items()}
            done += len(run.records)
        return joined_cells(parts), faults

    def _columns(self, heads: list[Any], steady: _Steady) -> dict[str, Column]:
        return {
            key: _repeated(steady[key], len(heads)) if key in steady else compact([*map(attrgetter(name), heads)])
            for key, name in zip(self.keys, heads[0].__struct_fields__, strict=True)
        }

    def _together(self, run: Run, steady: _Steady) -> list[Any] | None:
        with suppress(ValueError, RecursionError):
            heads = _decoder(self.keys, self.objects, tuple(steady.items())).decode_lines(run.text)
            return heads if len(heads) == len(run.records) else None
        return None

    def _one_by_one(self, run: Run, doubtful: np.ndarray, faults: np.ndarray) -> list[Any]:
        """In one loop of C, which only a record that needs a closer look interrupts. Writes into `faults`."""
        decoder, records, heads = _decoder(self.keys, self.objects, ()), list(run.records), list[Any]()
        # The decoder refuses None.
        remaining: Iterator[Any] = (None if skipped else each for each, skipped in zip(records, doubtful, strict=True))
        while len(heads) < len(records):
            try:
                heads.extend(map(decoder.decode, remaining))
            except (ValueError, TypeError, RecursionError):
                event, faults[len(heads)] = _examine(records[len(heads)])
                values = (event.get(key) if key in self.objects else scalar(event.get(key)) for key in self.keys)
                heads.append(decoder.type(**dict(zip(decoder.type.__struct_fields__, values, strict=True))))
        return heads


@lru_cache(maxsize=2 * limits.MODELS)
def _decoder(
    keys: tuple[str, ...], objects: frozenset[str], steady: tuple[tuple[str, str | None], ...]
) -> msgspec.json.Decoder[Any]:
    kinds: dict[str, tuple[Any, ...]] = {key: (Any if key in objects else Scalar, None) for key in keys}
    kinds |= {key: (None, None) if value is None else (Literal[value],) for key, value in steady}
    names = {f"field{at}": key for at, key in enumerate(keys)}
    fields: list[Any] = [(name, *kinds[key]) for name, key in names.items()]
    rename = {name: key for name, key in names.items() if not ODD_KEY.search(key)}
    return msgspec.json.Decoder(msgspec.defstruct("Head", fields, rename=rename, kw_only=True, gc=False))


def _steady(columns: Mapping[str, Column]) -> Iterator[tuple[str, str | None]]:
    for key, column in columns.items():
        if is_absent(column) or (isinstance(column, Aligned) and column.is_uniform):
            yield key, column[0]


def _repeated(value: str | None, count: int) -> Column:
    return [None] * count if value is None else Aligned(f"{value}\n" * count, len(value))


def joined_cells(parts: Mapping[str, list[Column]]) -> dict[str, Column | None]:
    """Each key's columns as one, or None if they hold no value."""
    return {key: None if all(map(is_absent, own)) else joined(own) for key, own in parts.items()}


def is_absent(values: Column) -> bool:
    return isinstance(values, list) and (not values or (values[0] is None and values.count(None) == len(values)))


def scalar(value: Any) -> Any:
    """A list or an object becomes its text."""
    return str(value) if isinstance(value, dict | list) else value


def _may_pass_limits(run: Run) -> np.ndarray:
    """Which records have enough bytes, brackets or colons to be past a limit."""
    sizes, octets = run.records.sizes, run.octets
    doubtful: np.ndarray = sizes > limits.EVENT_BYTES
    if sizes.max() >= 2 * limits.NESTING:
        doubtful |= run.at_most(octets | 32 == ord("{")) > limits.NESTING  # that bit makes [ into {
    if sizes.max() >= _FIELD * limits.FEATURES:
        doubtful |= run.at_most(octets == ord(":")) > limits.FEATURES
    return doubtful


def _examine(payload: bytes | None) -> tuple[dict[str, Any], Reason]:
    if payload is None:
        return {}, Reason.TOMBSTONE
    if len(payload) > limits.EVENT_BYTES:
        return {}, Reason.TOO_LARGE
    try:
        event = parse(payload)
    except RecursionError:
        return {}, Reason.TOO_DEEP
    except ValueError:
        if is_protobuf(payload):
            return {}, Reason.PROTOBUF
        return {}, Reason.UNKNOWN_SCHEMA if is_framed(payload) else Reason.NOT_JSON
    fault = past_limits(event) if isinstance(event, dict) else Reason.NOT_OBJECT
    return {} if fault else event, fault
