"""Takes an event out of the envelope of Kafka Connect, `{schema, payload}`, or of Debezium, `{before, after, op}`."""

from base64 import b64decode
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from streamdrift.config.paths import within

# Where the kind and the time of a change are kept in a bare row, as by Debezium's own ExtractNewRecordState.
OP, CHANGED = "__op", "__ts_ms"
_ROWS = "payload.after", "after"
_CHANGE_FIELDS = "before", "source", "op", "ts_ms", "ts_us", "ts_ns", "transaction"
_encoder = msgspec.json.Encoder(decimal_format="number")

Conversion = Callable[[Any], Any]


class _Connect(Struct, forbid_unknown_fields=True):
    """What Kafka Connect's JsonConverter writes under `schemas.enable`."""

    schema: Raw
    payload: Raw


class _Change(Struct):
    """A change that Debezium saw in a table."""

    op: str
    after: Raw  # its MongoDB connector writes the row as text
    ts_ms: int | None = None


_connect, _change = msgspec.json.Decoder(_Connect), msgspec.json.Decoder(_Change)


def reached_into(paths: Iterable[str]) -> bool:
    """Settings whose paths lead into an envelope are for the record as it is, so it is left in there."""
    return any(within(path, outer) and path != outer for path in paths for outer in ("payload", "after"))


def change_paths(score: str) -> tuple[str, str]:
    """Where the kind and the time of a change are, given the score's path."""
    for row in _ROWS:
        if score.startswith(f"{row}."):
            return f"{row.removesuffix('after')}op", f"{row.removesuffix('after')}ts_ms"
    return (f"payload.{OP}", f"payload.{CHANGED}") if score.startswith("payload.") else (OP, CHANGED)


def own_fields(score: str) -> list[str]:
    """An envelope's own fields, which are no features, given the score's path."""
    own = [*change_paths(score), "__deleted", "__source_ts_ms", *(["schema"] if score.startswith("payload.") else [])]
    rows = [row for row in _ROWS if score.startswith(f"{row}.")]
    return own + [row.removesuffix("after") + name for row in rows for name in _CHANGE_FIELDS]


def row_columns(columns: list[str], score: str) -> dict[str, str]:
    """For a table of Debezium's changes, the plain name of each column of the row. Empty for any other table."""
    row = {name: name.removeprefix("after.") for name in columns if name.startswith("after.")}
    return row | {"op": OP, "ts_ms": CHANGED} if row and "op" in columns and score not in columns else {}


def unwrapped(record: bytes) -> bytes | None:
    """The event in this record, or the record itself if it has no envelope. None if the envelope is empty."""
    if b'"payload"' in record:
        with suppress(ValueError, RecursionError):
            envelope = _connect.decode(record)
            convert, payload = _conversion_for(bytes(envelope.schema)), bytes(envelope.payload)
            if payload == b"null":
                return None
            record = _encoder.encode(convert(msgspec.json.decode(payload))) if convert else payload
    if b'"after"' in record:
        with suppress(ValueError, RecursionError, TypeError):
            change = _change.decode(record)
            row = bytes(change.after)
            if not row.startswith(b"{"):
                text = msgspec.json.decode(row, type=str | None)
                row = b"{}" if text is None else _encoder.encode(msgspec.json.decode(text, type=dict | None) or {})
            own = _encoder.encode({OP: change.op, CHANGED: change.ts_ms})
            record = row[:-1] + b"," + own[1:] if row[1:-1].strip() else own
    return record


def unscaled(digits: bytes, scale: int) -> Decimal:
    """A decimal from the big-endian integer of its digits, as Connect, Avro and Confluent's Protobuf all write it."""
    return Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}")


@lru_cache(maxsize=256)
def _conversion_for(schema: bytes) -> Conversion | None:
    return _conversion(msgspec.json.decode(schema))


def _conversion(schema: Any) -> Conversion | None:
    """What turns the decimals and dates of this Connect schema into plain values, if it has any."""
    if not isinstance(schema, dict):
        return None
    name, fields = schema.get("name"), schema.get("fields")
    if name == "org.apache.kafka.connect.data.Decimal":
        return partial(_tried, lambda value: unscaled(b64decode(value), int(schema["parameters"]["scale"])))
    if name == "io.debezium.data.VariableScaleDecimal":
        return partial(_tried, lambda value: unscaled(b64decode(value["value"]), int(value["scale"])))
    if name in ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date"):
        return partial(_tried, lambda value: date(1970, 1, 1) + timedelta(days=value))
    if entry := _conversion(schema.get("items")):
        return partial(_tried, lambda value: [entry(item) for item in value])
    if each := _conversion(schema.get("values")):
        return partial(_tried, lambda value: {key: each(item) for key, item in value.items()})
    listed = [field for field in fields if isinstance(field, dict)] if isinstance(fields, list) else []
    if inner := {str(field.get("field")): own for field in listed if (own := _conversion(field))}:
        return partial(_tried, lambda value: value | {key: inner[key](value[key]) for key in inner.keys() & value})
    return None


def _tried(convert: Conversion, value: Any) -> Any:
    """A null, or a value that is not as its schema says, stays as it is."""
    with suppress(TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        return convert(value)
    return value
