"""Walks decoded events: nested objects, lists, maps and vectors, all addressed by dotted paths."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice, repeat
from operator import iadd, itemgetter
from types import NoneType
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from streamdrift.config import limits
from streamdrift.config.paths import splits
from streamdrift.ingest.columns import Column, number, plain_numbers
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.table import worth_keeping

Event = dict[str, Any]
Objects = Sequence[Event | Struct] | dict[str, list[Any]]  # one after another, or as a column for each key
VECTOR = frozenset(("type", "size", "indices", "values"))  # the fields of a vector of Spark ML
_PAIRS = ({"key", "value"}, {"name", "value"})  # how formats that have no maps write one, as a list


def parse(payload: Any) -> Any:
    try:
        return msgspec.json.decode(payload)
    except ValueError:  # Python's own producers write bare NaN, which only its own parser reads
        return json.loads(payload.decode("utf-8-sig", errors="replace"), parse_int=_integer)


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= limits.NAME_LENGTH else float("inf")


def entries(value: Any, most: int = limits.FEATURES) -> Event | None:
    """What an object, a list, a map, a vector or JSON in a text holds, by key. None for any other value."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(value)
    if isinstance(value, dict):
        if "values" not in value or "type" not in value or not value.keys() <= VECTOR:
            return value
        value = _dense(value, most)
    if not isinstance(value, list):
        return value if isinstance(value, dict) else None
    if value and all(isinstance(item, dict) and item.keys() in _PAIRS for item in value):
        return {str(item.get("key", item.get("name"))): item["value"] for item in value}
    return dict(zip(_INDICES, value[:most], strict=False))


_INDICES = tuple(map(str, range(limits.FEATURES)))


def at_path(value: Any, path: str) -> Any:
    return _find(value, path, None)


def each_at_path(values: list[Any], path: str) -> list[Any]:
    """`at_path` for a column. Plain objects, and lists of numbers, need no look at each."""
    kinds = set(map(type, values))
    if kinds == {dict} and not any(map(dict.__contains__, values, repeat("values"))):
        found = list(map(dict.get, values, repeat(path)))
        for first, rest in splits(path):
            found = or_else(found, each_at_path(list(map(dict.get, values, repeat(first))), rest))
        return found
    if kinds == {NoneType}:
        return values
    if kinds == {list} and set(map(type, chain.from_iterable(values))) <= {int, float}:
        if not path.isdecimal():
            return [None] * len(values)
        with suppress(IndexError):
            return list(map(itemgetter(int(path)), values))
    return [at_path(value, path) for value in values]


def or_else(values: list[Any], others: list[Any]) -> list[Any]:
    """With the other value wherever one is missing."""
    if values.count(None) == len(values):
        return others
    return [other if value is None else value for value, other in zip(values, others, strict=True)]


def has_path(value: Any, path: str) -> bool:
    return _find(value, path, ...) is not ...


def _find(value: Any, path: str, otherwise: Any) -> Any:
    """A key may hold dots itself, so the whole path is tried before its parts."""
    if isinstance(value, dict):
        if path in value:
            return value[path]
        for first, rest in splits(path):
            if first in value and (found := _find(value[first], rest, ...)) is not ...:
                return found
    elif isinstance(value, list) and path.isdecimal() and int(path) < len(value):
        return value[int(path)]
    inner = entries(value)
    return otherwise if inner is None or inner is value else _find(inner, path, otherwise)


def past_limits(event: Event) -> Reason:
    level: list[Any] = [event]
    fields = 0
    for _ in range(limits.NESTING):
        fields += sum(len(item) for item in level if isinstance(item, dict))
        if fields > limits.FEATURES:
            return Reason.TOO_MANY_FEATURES
        inner = chain.from_iterable(item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            return Reason.NONE
    return Reason.TOO_DEEP


def flattened(objects: Objects, opened: Collection[str] = ()) -> Iterator[tuple[str, Column]]:
    """A column for each dotted path. Keys that are data could be endless, so only the commonest are kept.

    A list of words, or JSON in a text, is one value, unless its path is among the `opened`.
    """
    level, room = [("", objects)], 2 * limits.FEATURES
    while level and room > 0:
        prefix, objects = level.pop(0)
        for key, column in _columns(objects, room):
            room -= 1
            path = f"{prefix}{key}".encode(errors="replace").decode()
            if (floats := plain_numbers(column)) is not None:
                yield path, floats
                continue
            kinds = set(map(type, column))
            if isinstance(column[0], Struct) or (kinds == {dict} and not any("values" in cell for cell in column)):
                level.append((f"{path}.", column))
                continue
            if dict in kinds or list in kinds or (str in kinds and path in opened):
                inner = list(map(entries if path in opened else _evident_entries, column))
                if any(inner):
                    level.append((f"{path}.", [each or {} for each in inner]))
                column = [cell if each is None else None for cell, each in zip(column, inner, strict=True)]
            yield path, column


def _evident_entries(cell: Any) -> Event | None:
    if isinstance(cell, list) and all(isinstance(item, str) and number(item) is None for item in cell):
        return None
    return None if isinstance(cell, str) else entries(cell, limits.ENTRIES)


def _dense(vector: Event, most: int) -> Any:
    """A sparse vector lists only the entries that are not zero."""
    size, indices, values = vector.get("size"), vector.get("indices"), vector["values"]
    if not isinstance(values, list) or not isinstance(vector["type"], int):
        return vector
    if not isinstance(size, int) or not isinstance(indices, list):
        return values
    filled = {index: value for index, value in zip(indices, values, strict=False) if isinstance(index, int)}
    return [filled.get(index, 0.0) for index in range(min(size, most))]


def transposed(structs: Sequence[Struct]) -> dict[str, list[Any]]:
    """A column for each key of these structs, which are of one type."""
    flat: list[Any] = reduce(iadd, map(astuple, structs), [])
    keys = structs[0].__struct_encode_fields__
    return {key: flat[at :: len(keys)] for at, key in enumerate(keys)}


def _columns(objects: Any, most: int) -> Iterator[tuple[str, list[Any]]]:
    """Of some `Objects`."""
    if isinstance(objects, dict):
        return islice(objects.items(), most)
    if objects and isinstance(objects[0], Struct):
        return islice(transposed(objects).items(), most)
    if len(shapes := set(map(tuple, objects))) == 1:
        return islice(zip(shapes.pop(), map(list, zip(*map(dict.values, objects), strict=True)), strict=True), most)
    keys = worth_keeping(Counter(chain.from_iterable(objects)), len(objects), most)
    return ((key, [item.get(key) for item in objects]) for key in keys)
