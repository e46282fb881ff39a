"""Records as bytes. Only the fields that every event needs are decoded at once; features wait until asked for."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import splits
from streamdrift.ingest.columns import Column, compact, joined, listed, numbers
from streamdrift.ingest.fields.exclusion import shown_paths, without_excluded
from streamdrift.ingest.fields.selection import named_paths, opened_paths, role_paths
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.formats.framing import is_framed
from streamdrift.ingest.formats.wire import is_protobuf
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.features import features_of
from streamdrift.ingest.records.objects import (
    Event,
    each_at_path,
    flattened,
    has_path,
    or_else,
    parse,
    past_limits,
    transposed,
)
from streamdrift.ingest.records.packed import Packed, Run
from streamdrift.ingest.records.shapes import ODD_KEY
from streamdrift.ingest.table import Table

SEEN = 20  # records whose fields are named in messages
_FIELD = len('"":0,')  # the fewest bytes that a field takes
_Scalar = str | int | float | bool | None


class Payloads:
    """JSON records as `Rows`. None is a tombstone."""

    def __init__(self, payloads: Sequence[bytes | None], fields: FieldSettings, enveloped: bool = True) -> None:
        """`enveloped` says that a record may be in an envelope."""
        self._payloads, self.fields = Packed.of(payloads), fields
        self._slots, self._decoder = _head_decoder((*role_paths(fields), *envelopes.change_paths(fields.score)))
        self._cells, self.faults = self._decode(self._payloads)
        if enveloped:
            self._unwrap()

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Payloads":
        return Payloads(self._payloads.pick(rows), fields)

    def column(self, path: str) -> Column | None:
        values = self._cells[path]
        for first, rest in splits(path):
            if (outer := self._cells[first]) is not None:
                inner = each_at_path(list(listed(outer)), rest)
                values = inner if values is None else or_else(list(listed(values)), inner)
        deep = "." in path or self._decoder.type.__annotations__[self._slots[path]] is Any
        return scalars(values) if deep and isinstance(values, list) else values

    def numbers(self, path: str) -> np.ndarray | None:
        return None if (values := self.column(path)) is None else numbers(values)

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        return np.array([has_path(event, path) for event in self.events(rows)], bool)

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table:
        return features_of(self._payloads.pick(rows), fields)

    def events(self, rows: np.ndarray) -> list[Event]:
        return list(map(parse, self._payloads.pick(rows)))

    def redacted(self, row: int) -> bytes:
        """A record as JSON without its excluded fields. It is empty if they cannot be told from the others."""
        if self.faults[row]:
            return b""
        return json.dumps(without_excluded(parse(self._payloads[row]), self.fields)).encode()

    def seen(self) -> list[str]:
        """The fields of the first few records, for messages about a field that was not found."""
        columns = flattened(self.events(np.flatnonzero(self.faults == 0)[:SEEN]), opened_paths(self.fields))
        return shown_paths((path for path, cells in columns if any(cell is not None for cell in cells)), self.fields)

    def _unwrap(self) -> None:
        """Only a record that has no score of its own can be an envelope, so others cost nothing."""
        scores = self.column(self.fields.score)
        if scores is not None and (not isinstance(scores, list) or None not in scores):
            return
        if envelopes.reached_into(named_paths(self.fields)):
            return
        payloads, inner = list(self._payloads), {}
        for row, payload in enumerate(payloads):
            if payload and (scores is None or scores[row] is None) and len(payload) <= limits.EVENT_BYTES:  # noqa: SIM102
                if (event := envelopes.unwrapped(payload)) is not payload:
                    inner[row] = event
        if inner:
            self._payloads = Packed.of([inner.get(row, payload) for row, payload in enumerate(payloads)])
            self._cells, self.faults = self._decode(self._payloads)

    def _decode(self, records: Packed) -> tuple[dict[str, Column | None], np.ndarray]:
        """The values at each key of the head, and a `Reason` for each record."""
        parts: dict[str, list[Column]] = {key: [] for key in self._slots}
        faults, done = np.zeros(len(records), np.uint8), 0
        for run in records.runs():
            for own, cells in zip(parts.values(), transposed(self._heads(run, faults[done:])), strict=True):
                own.append(compact(cells))
            done += len(run.records)
        return {key: None if all(map(_is_absent, own)) else joined(own) for key, own in parts.items()}, faults

    def _heads(self, run: Run, faults: np.ndarray) -> list[Any]:
        """Decodes in one loop of C, which only a record that needs a closer look interrupts. Writes into `faults`."""
        doubtful = _may_pass_limits(run) | any(map(ODD_KEY.search, self._slots))
        if not doubtful.any() and run.is_braced():
            with suppress(ValueError, RecursionError):
                if len(heads := self._decoder.decode_lines(run.text)) == len(run.records):
                    return heads
        records, heads = list(run.records), []
        # The decoder refuses None.
        remaining: Iterator[Any] = (None if skipped else each for each, skipped in zip(records, doubtful, strict=True))
        while len(heads) < len(records):
            try:
                heads.extend(map(self._decoder.decode, remaining))
            except (ValueError, TypeError, RecursionError):
                event, faults[len(heads)] = _examine(records[len(heads)])
                kinds = self._decoder.type.__annotations__.values()
                values = zip(map(event.get, self._slots), kinds, strict=True)
                heads.append(self._decoder.type(*(value if kind is Any else _scalar(value) for value, kind in values)))
        return heads


@cache
def _head_decoder(paths: tuple[str, ...]) -> tuple[dict[str, str], msgspec.json.Decoder[Any]]:
    objects = {first for path in paths for first, _ in splits(path)}
    slots = {key: f"field{at}" for at, key in enumerate(sorted({*paths, *objects}))}
    fields: list[Any] = [(slot, Any if key in objects else _Scalar, None) for key, slot in slots.items()]
    keys = {slot: key for key, slot in slots.items() if not ODD_KEY.search(key)}
    head = msgspec.defstruct("Head", fields, rename=keys, gc=False)
    return slots, msgspec.json.Decoder(head)


def scalars(values: list[Any]) -> Column | None:
    """A list or an object becomes its text. None if there is no value at all."""
    if _is_absent(values):
        return None
    return list(map(_scalar, values)) if {dict, list} & set(map(type, values)) else values


def _is_absent(values: Column) -> bool:
    return isinstance(values, list) and (not values or (values[0] is None and values.count(None) == len(values)))


def _scalar(value: Any) -> Any:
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
