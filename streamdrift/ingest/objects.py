"""Walks decoded events: nested objects, lists, maps and vectors, all addressed by dotted paths."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import OBJECT, splits
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.columns import Column, Names, number
from streamdrift.ingest.selection import categorical_names, feature_names, opened_paths
from streamdrift.ingest.table import Table, worth_keeping

Event = dict[str, Any]
VECTOR = frozenset(("type", "size", "indices", "values"))  # the fields of a vector of Spark ML
_PAIRS = ({"key", "value"}, {"name", "value"})  # how formats that have no maps write one, as a list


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


def features_of(events: Sequence[Event], fields: FieldSettings) -> Table:
    wrapped = np.fromiter(map(_has_names, [event.get(OBJECT) for event in events]), bool, len(events))
    if wrapped.any() and not wrapped.all():  # each event is read on its own terms, whatever shares its batch
        order = np.argsort(wrapped, kind="stable")
        parts = [features_of([events[row] for row in order if wrapped[row] == kind], fields) for kind in (False, True)]
        return Table.join(parts).take(np.argsort(order))
    if fields.features == "auto" and wrapped.any():
        events = [{OBJECT: event[OBJECT]} for event in events]
    columns = dict(flattened(events, opened_paths(fields)))
    return feature_table(columns, columns.__getitem__, len(events), fields)


def feature_table(
    paths: Iterable[str], column: Callable[[str], Column | Names], rows: int, fields: FieldSettings
) -> Table:
    """The features among the columns at these dotted paths."""
    names = feature_names(paths, fields)
    return Table.of({name: column(path) for path, name in names.items()}, rows, categorical_names(names, fields))


def flattened(objects: Sequence[Event], opened: Collection[str] = ()) -> Iterator[tuple[str, list[Any]]]:
    """A column for each dotted path. Keys that are data could be endless, so only the commonest are kept.

    A list of words, or JSON in a text, is one value, unless its path is among the `opened`.
    """
    level, room = [("", objects)], 2 * limits.FEATURES
    while level and room > 0:
        prefix, objects = level.pop(0)
        for key, column in _columns(objects, room):
            room -= 1
            path, kinds = f"{prefix}{key}".encode(errors="replace").decode(), set(map(type, column))
            if kinds == {dict} and not any("values" in cell for cell in column):  # the usual case, which is quicker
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


def _has_names(value: Any) -> bool:
    """Whether this is an object of named features. A bare vector is often only the other fields, assembled."""
    if value is None:
        return False
    for key in (value if isinstance(value, dict) and "values" not in value else entries(value, 1)) or ():
        return not key.isdecimal()
    return bool(value == {})


def _dense(vector: Event, most: int) -> Any:
    """A sparse vector lists only the entries that are not zero."""
    size, indices, values = vector.get("size"), vector.get("indices"), vector["values"]
    if not isinstance(values, list) or not isinstance(vector["type"], int):
        return vector
    if not isinstance(size, int) or not isinstance(indices, list):
        return values
    filled = {index: value for index, value in zip(indices, values, strict=False) if isinstance(index, int)}
    return [filled.get(index, 0.0) for index in range(min(size, most))]


def _columns(objects: Sequence[Event], most: int) -> Iterator[tuple[str, list[Any]]]:
    if len(shapes := set(map(tuple, objects))) == 1:  # the usual case, and several times as quick
        shape, flat = shapes.pop(), list(chain.from_iterable(map(dict.values, objects)))
        return ((key, flat[at :: len(shape)]) for at, key in enumerate(shape[:most]))
    keys = worth_keeping(Counter(chain.from_iterable(objects)), len(objects), most)
    return ((key, [item.get(key) for item in objects]) for key in keys)
