"""Records as bytes. Only the fields that every event needs are decoded at once; features wait until asked for."""

import json
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import Column
from streamdrift.ingest.objects import at_path, features_of, flattened, past_limits
from streamdrift.ingest.protobuf import is_protobuf
from streamdrift.ingest.selection import role_paths
from streamdrift.ingest.table import Table

_SMALL = 2 * limits.NESTING  # bytes; a shorter record cannot be past any limit


class Payloads:
    """JSON records as `Rows`. None is a tombstone."""

    def __init__(self, payloads: Sequence[bytes | None], fields: FieldSettings) -> None:
        self._payloads, self._fields = payloads, fields
        self._slots, self._decoder = _head_decoder(tuple(role_paths(fields)))
        self.faults = np.zeros(len(payloads), np.uint8)
        self._heads = [self._head(row, payload) for row, payload in enumerate(payloads)]

    def column(self, path: str) -> Column | None:
        values = list(map(attrgetter(self._slots[path]), self._heads))
        if "." in path:
            first, _, rest = path.partition(".")
            inner = map(attrgetter(self._slots[first]), self._heads)
            values = [
                at_path(item, rest) if value is None else value for value, item in zip(values, inner, strict=True)
            ]
        kinds = set(map(type, values))
        if kinds & {dict, list}:
            return [str(value) if isinstance(value, dict | list) else value for value in values]
        return None if kinds <= {type(None)} else values

    def features(self, rows: np.ndarray) -> Table:
        return features_of([_parse(self._payloads[row]) for row in rows.tolist()], self._fields)

    def seen(self) -> list[str]:
        """The fields of the first few records, for messages about a field that was not found."""
        events = [_parse(self._payloads[row]) for row in np.flatnonzero(self.faults == 0)[:20]]
        return [path for path, column in flattened(events) if any(cell is not None for cell in column)]

    def _head(self, row: int, payload: bytes | None) -> Any:
        if payload is not None and (len(payload) < _SMALL or _plainly_within_limits(payload)):
            try:
                return self._decoder.decode(payload)
            except (ValueError, RecursionError):
                pass
        event, self.faults[row] = _examine(payload)
        return self._decoder.type(*map(event.get, self._slots))


@cache
def _head_decoder(paths: tuple[str, ...]) -> tuple[dict[str, str], msgspec.json.Decoder[Any]]:
    keys = sorted({*paths, *(path.partition(".")[0] for path in paths)})
    slots = {key: f"field{at}" for at, key in enumerate(keys)}
    rename = {slot: key for key, slot in slots.items()}
    head = msgspec.defstruct("Head", [(slot, Any, None) for slot in slots.values()], rename=rename, gc=False)
    return slots, msgspec.json.Decoder(head)


def _plainly_within_limits(payload: bytes) -> bool:
    return (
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
        return {}, Reason.PROTOBUF if is_protobuf(payload) else Reason.NOT_JSON
    fault = past_limits(event) if isinstance(event, dict) else Reason.NOT_OBJECT
    return {} if fault else event, fault


def _parse(payload: Any) -> Any:
    try:
        return msgspec.json.decode(payload)
    except ValueError:  # Python's own producers write bare NaN, which only its own parser reads
        return json.loads(payload.decode("utf-8-sig", errors="replace"), parse_int=_integer)


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= limits.NAME_LENGTH else float("inf")
