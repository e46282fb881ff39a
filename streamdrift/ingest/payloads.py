"""Records as bytes. Only the fields that every event needs are decoded at once; features wait until asked for."""

import json
import re
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import splits
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import Column, numbers
from streamdrift.ingest.exclusion import shown_paths, without_excluded
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.formats.wire import is_protobuf
from streamdrift.ingest.framing import is_framed
from streamdrift.ingest.objects import Event, at_path, features_of, flattened, has_path, past_limits
from streamdrift.ingest.selection import named_paths, opened_paths, role_paths
from streamdrift.ingest.table import Table

SEEN = 20  # records whose fields are named in messages
_SMALL = 2 * limits.NESTING  # bytes; a shorter record cannot be past any limit
_ODD = re.compile(r'[\\"\x00-\x1f\ud800-\udfff]')  # in a key, these are beyond a msgspec struct
_Scalar = str | int | float | bool | None


class Payloads:
    """JSON records as `Rows`. None is a tombstone."""

    def __init__(self, payloads: Sequence[bytes | None], fields: FieldSettings, enveloped: bool = True) -> None:
        """`enveloped` says that a record may be in an envelope."""
        self._payloads, self.fields = payloads, fields
        self._slots, self._decoder = _head_decoder((*role_paths(fields), *envelopes.change_paths(fields.score)))
        self._waiting: dict[str, Column | None] = {}  # columns that were made before they were asked for
        self._heads, self.faults = self._decode(payloads)
        if enveloped:
            self._unwrap()

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Payloads":
        return Payloads([self._payloads[row] for row in rows.tolist()], fields)

    def column(self, path: str) -> Column | None:
        if path in self._waiting:  # it is not kept, as the garbage collector would walk it while features are decoded
            return self._waiting.pop(path)
        values = self._values(path)
        deep = "." in path or self._decoder.type.__annotations__[self._slots[path]] is Any
        return scalars(values) if deep else _unless_absent(values)

    def numbers(self, path: str) -> np.ndarray | None:
        return None if (values := self.column(path)) is None else numbers(values)

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        return np.array([has_path(_parse(self._payloads[row]), path) for row in rows.tolist()], bool)

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table:
        return features_of(self.events(rows), fields)

    def events(self, rows: np.ndarray) -> list[Event]:
        return [_parse(self._payloads[row]) for row in rows.tolist()]

    def redacted(self, row: int) -> bytes:
        """A record as JSON without its excluded fields. It is empty if they cannot be told from the others."""
        if self.faults[row]:
            return b""
        return json.dumps(without_excluded(_parse(self._payloads[row]), self.fields)).encode()

    def seen(self) -> list[str]:
        """The fields of the first few records, for messages about a field that was not found."""
        columns = flattened(self.events(np.flatnonzero(self.faults == 0)[:SEEN]), opened_paths(self.fields))
        return shown_paths((path for path, cells in columns if any(cell is not None for cell in cells)), self.fields)

    def _values(self, path: str) -> list[Any]:
        values = list(map(attrgetter(self._slots[path]), self._heads))
        for first, rest in splits(path):
            if any(outer := list(map(attrgetter(self._slots[first]), self._heads))):
                pairs = zip(values, outer, strict=True)
                values = [at_path(item, rest) if value is None else value for value, item in pairs]
        return values

    def _unwrap(self) -> None:
        """Only a record that has no score of its own can be an envelope, so others cost nothing."""
        scores = self._waiting[self.fields.score] = self.column(self.fields.score)
        if scores is not None and (all(scores) or None not in scores):  # the first is the quicker test
            return
        if envelopes.reached_into(named_paths(self.fields)):
            return
        inner = {}
        for row, payload in enumerate(self._payloads):
            if payload and (scores is None or scores[row] is None) and len(payload) <= limits.EVENT_BYTES:  # noqa: SIM102
                if (event := envelopes.unwrapped(payload)) is not payload:
                    inner[row] = event
        if inner:
            self._payloads = [inner.get(row, payload) for row, payload in enumerate(self._payloads)]
            heads, self.faults[list(inner)] = self._decode(list(inner.values()))
            for row, head in zip(inner, heads, strict=True):
                self._heads[row] = head
            self._waiting = {}

    def _decode(self, records: Sequence[bytes | None]) -> tuple[list[Any], np.ndarray]:
        """Decodes in one loop of C, which only a record that needs a closer look interrupts."""
        payloads: Sequence[Any] = records
        if any(map(_ODD.search, self._slots)):
            payloads = [None] * len(payloads)  # the decoder refuses None, so every record gets the closer look
        elif max(map(len, filter(None, payloads)), default=0) >= _SMALL:
            payloads = [payload if payload and _plainly_within_limits(payload) else None for payload in payloads]
        heads: list[Any] = []
        remaining, faults = iter(payloads), np.zeros(len(payloads), np.uint8)
        while len(heads) < len(payloads):
            try:
                heads.extend(map(self._decoder.decode, remaining))
            except (ValueError, TypeError, RecursionError):
                event, faults[len(heads)] = _examine(records[len(heads)])
                kinds = self._decoder.type.__annotations__.values()
                values = zip(map(event.get, self._slots), kinds, strict=True)
                heads.append(self._decoder.type(*(value if kind is Any else _scalar(value) for value, kind in values)))
        return heads, faults


@cache
def _head_decoder(paths: tuple[str, ...]) -> tuple[dict[str, str], msgspec.json.Decoder[Any]]:
    objects = {first for path in paths for first, _ in splits(path)}
    slots = {key: f"field{at}" for at, key in enumerate(sorted({*paths, *objects}))}
    fields: list[Any] = [(slot, Any if key in objects else _Scalar, None) for key, slot in slots.items()]
    keys = {slot: key for key, slot in slots.items() if not _ODD.search(key)}
    head = msgspec.defstruct("Head", fields, rename=keys, gc=False)
    return slots, msgspec.json.Decoder(head)


def scalars(values: list[Any]) -> Column | None:
    """A list or an object becomes its text. None if there is no value at all."""
    return _unless_absent(list(map(_scalar, values)))


def _unless_absent(values: list[Any]) -> Column | None:
    return None if not values or (values[0] is None and values.count(None) == len(values)) else values


def _scalar(value: Any) -> Any:
    return str(value) if isinstance(value, dict | list) else value


def _plainly_within_limits(payload: bytes) -> bool:
    return len(payload) < _SMALL or (
        len(payload) <= limits.EVENT_BYTES
        and payload.count(b"{") + payload.count(b"[") <= limits.NESTING
        and payload.count(b":") <= limits.FEATURES
    )


def _examine(payload: bytes | None) -> tuple[dict[str, Any], Reason]:
    if payload is None:
        return {}, Reason.TOMBSTONE
    if len(payload) > limits.EVENT_BYTES:
        return {}, Reason.TOO_LARGE
    try:
        event = _parse(payload)
    except RecursionError:
        return {}, Reason.TOO_DEEP
    except ValueError:
        if is_protobuf(payload):
            return {}, Reason.PROTOBUF
        return {}, Reason.UNKNOWN_SCHEMA if is_framed(payload) else Reason.NOT_JSON
    fault = past_limits(event) if isinstance(event, dict) else Reason.NOT_OBJECT
    return {} if fault else event, fault


def _parse(payload: Any) -> Any:
    try:
        return msgspec.json.decode(payload)
    except ValueError:  # Python's own producers write bare NaN, which only its own parser reads
        return json.loads(payload.decode("utf-8-sig", errors="replace"), parse_int=_integer)


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= limits.NAME_LENGTH else float("inf")
