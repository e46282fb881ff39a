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
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import Column
from streamdrift.ingest.exclusion import shown_paths, without_excluded
from streamdrift.ingest.framing import is_framed
from streamdrift.ingest.objects import at_path, features_of, flattened, has_path, past_limits
from streamdrift.ingest.protobuf import is_protobuf
from streamdrift.ingest.selection import role_paths
from streamdrift.ingest.table import Table

_SMALL = 2 * limits.NESTING  # bytes; a shorter record cannot be past any limit
_ODD = re.compile(r'[\\"\x00-\x1f\ud800-\udfff]')  # in a key, these are beyond a msgspec struct
_Scalar = str | int | float | bool | None


class Payloads:
    """JSON records as `Rows`. None is a tombstone."""

    def __init__(self, payloads: Sequence[bytes | None], fields: FieldSettings) -> None:
        self._payloads, self._fields = payloads, fields
        self._slots, self._decoder = _head_decoder(tuple(role_paths(fields)))
        self.faults = np.zeros(len(payloads), np.uint8)
        self._heads = self._decode()

    def column(self, path: str) -> Column | None:
        values = list(map(attrgetter(self._slots[path]), self._heads))
        if "." in path:
            first, _, rest = path.partition(".")
            inner = map(attrgetter(self._slots[first]), self._heads)
            values = [
                _scalar(at_path(item, rest) if value is None else value)
                for value, item in zip(values, inner, strict=True)
            ]
        elif any(other.startswith(f"{path}.") for other in self._slots):
            values = list(map(_scalar, values))
        return None if not values or (values[0] is None and values.count(None) == len(values)) else values

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        return np.array([has_path(_parse(self._payloads[row]), path) for row in rows.tolist()], bool)

    def features(self, rows: np.ndarray) -> Table:
        return features_of([_parse(self._payloads[row]) for row in rows.tolist()], self._fields)

    def redacted(self, row: int) -> bytes:
        """A record as JSON without its excluded fields. It is empty if they cannot be told from the others."""
        if self.faults[row]:
            return b""
        return json.dumps(without_excluded(_parse(self._payloads[row]), self._fields)).encode()

    def seen(self) -> list[str]:
        """The fields of the first few records, for messages about a field that was not found."""
        events = [_parse(self._payloads[row]) for row in np.flatnonzero(self.faults == 0)[:20]]
        filled = (path for path, column in flattened(events) if any(cell is not None for cell in column))
        return shown_paths(filled, self._fields)

    def _decode(self) -> list[Any]:
        """Decodes in one loop of C, which only a record that needs a closer look interrupts."""
        payloads: Sequence[Any] = self._payloads
        if any(map(_ODD.search, self._slots)):
            payloads = [None] * len(payloads)  # the decoder refuses None, so every record gets the closer look
        elif max(map(len, filter(None, payloads)), default=0) >= _SMALL:
            payloads = [payload if payload and _plainly_within_limits(payload) else None for payload in payloads]
        heads: list[Any] = []
        remaining = iter(payloads)
        while len(heads) < len(payloads):
            try:
                heads.extend(map(self._decoder.decode, remaining))
            except (ValueError, TypeError, RecursionError):
                event, self.faults[len(heads)] = _examine(self._payloads[len(heads)])
                kinds = self._decoder.type.__annotations__.values()
                values = zip(map(event.get, self._slots), kinds, strict=True)
                heads.append(self._decoder.type(*(value if kind is Any else _scalar(value) for value, kind in values)))
        return heads


@cache
def _head_decoder(paths: tuple[str, ...]) -> tuple[dict[str, str], msgspec.json.Decoder[Any]]:
    objects = {path.partition(".")[0] for path in paths if "." in path}
    slots = {key: f"field{at}" for at, key in enumerate(sorted({*paths, *objects}))}
    fields: list[Any] = [(slot, Any if key in objects else _Scalar, None) for key, slot in slots.items()]
    keys = {slot: key for key, slot in slots.items() if not _ODD.search(key)}
    head = msgspec.defstruct("Head", fields, rename=keys, gc=False)
    return slots, msgspec.json.Decoder(head)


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
