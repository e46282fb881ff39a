"""Reads Avro by its writer's schema, as leniently as the specification and the registries allow."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

_LENIENT = "streamdrift:"  # before the name of a logical type whose odd values are left as they are


def _leniently(read: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    """Such as the largest long for a timestamp, or an empty UUID."""
    try:
        return read(value, *schemas)
    except (ValueError, ArithmeticError, OSError, LookupError, TypeError):
        return value


# This table is how fastavro takes custom logical types. Its own entries stay as they are for other code.
LOGICAL_READERS.update(
    {key.replace("-", f"-{_LENIENT}", 1): partial(_leniently, read) for key, read in LOGICAL_READERS.items()}
)


def reader(texts: Sequence[str]) -> Callable[[bytes], Any]:
    """`texts` are the schemas that the last one refers to, and then that one."""
    *referred, own = map(json.loads, texts)
    named: dict[str, Any] = {}
    for schema in referred:
        _collect(schema, "", named)
    return partial(_read, fastavro.parse_schema(_self_contained(own, "", named, set())))


def _read(schema: Any, body: bytes) -> Any:
    event = fastavro.schemaless_reader(stream := BytesIO(body), schema, None, handle_unicode_errors="replace")
    if stream.tell() < len(body):
        raise ValueError("it was written with another schema")
    return event


def _full_name(name: str, namespace: str | None) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name


def _collect(schema: Any, namespace: str, named: dict[str, Any]) -> None:
    """Notes each named type in a schema under its full name."""
    if isinstance(schema, list):
        for branch in schema:
            _collect(branch, namespace, named)
    elif isinstance(schema, dict):
        if schema["type"] in ("record", "error", "enum", "fixed"):
            name = _full_name(schema["name"], schema.get("namespace", namespace))
            named[name], namespace = schema | {"name": name, "namespace": ""}, name.rpartition(".")[0]
        inner = [field["type"] for field in schema.get("fields", ())]
        _collect([*inner, schema.get("items"), schema.get("values")], namespace, named)


def _self_contained(schema: Any, namespace: str, named: dict[str, Any], defined: set[str]) -> Any:
    """The schema with each type defined where it is first used, and with no defaults, which only writers need."""
    if isinstance(schema, list):
        return [_self_contained(branch, namespace, named, defined) for branch in schema]
    if isinstance(schema, str):
        name = next((name for name in (_full_name(schema, namespace), schema) if name in named), None)
        return schema if name is None else _self_contained(named[name], namespace, named, defined)
    plain = {key: schema[key] for key in ("type", "symbols", "size", "precision", "scale") if key in schema}
    if schema["type"] in ("record", "error", "enum", "fixed"):
        name = _full_name(schema["name"], schema.get("namespace", namespace))
        if name in defined:
            return name
        defined.add(name)
        plain["name"], namespace = name, name.rpartition(".")[0]
    elif (inner := _self_contained(schema["type"], namespace, named, defined)) != schema["type"]:
        return inner  # it only wraps another schema
    for key in schema.keys() & {"items", "values"}:
        plain[key] = _self_contained(schema[key], namespace, named, defined)
    if "fields" in schema:
        plain["fields"] = [
            {"name": field["name"], "type": _self_contained(field["type"], namespace, named, defined)}
            for field in schema["fields"]
        ]
    if logical := _logical_type(schema):
        plain["logicalType"] = _LENIENT + logical
    return plain


def _logical_type(schema: dict[str, Any]) -> str | None:
    """An invalid one is to be ignored. fastavro already ignores one that it does not know."""
    if schema.get("connect.name") == "io.debezium.time.Date":
        return "date"
    logical, precision, scale = schema.get("logicalType"), schema.get("precision"), schema.get("scale", 0)
    if logical == "decimal" and not (isinstance(precision, int) and isinstance(scale, int) and 0 <= scale <= precision):
        return None
    return logical if isinstance(logical, str) else None
