"""Walks decoded events: nested objects, addressed by dotted paths."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import OBJECT
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.selection import feature_names
from streamdrift.ingest.table import Table, worth_keeping

Event = dict[str, Any]


def at_path(value: Any, path: str) -> Any:
    """A key may hold dots itself, so the whole path is tried before its first part."""
    if not isinstance(value, dict):
        return None
    if path in value or "." not in path:
        return value.get(path)
    first, _, rest = path.partition(".")
    return at_path(value.get(first), rest)


def has_path(value: Any, path: str) -> bool:
    if not isinstance(value, dict):
        return False
    first, _, rest = path.partition(".")
    return path in value or has_path(value.get(first), rest)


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
    wrapped = np.array([isinstance(event.get(OBJECT), dict) for event in events], bool)
    if wrapped.any() and not wrapped.all():  # each event is read on its own terms, whatever shares its batch
        order = np.argsort(wrapped, kind="stable")
        parts = [features_of([events[row] for row in order if wrapped[row] == kind], fields) for kind in (False, True)]
        return Table.join(parts).take(np.argsort(order))
    if fields.features == "auto" and wrapped.any():
        events = [{OBJECT: event[OBJECT]} for event in events]
    columns = dict(flattened(events))
    return Table.of({name: columns[path] for path, name in feature_names(columns, fields).items()}, len(events))


def flattened(objects: Sequence[Event], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """A column for each dotted path. Keys that are data could be endless, so only the commonest are kept."""
    level, room = [(prefix, objects)], 2 * limits.FEATURES
    while level and room > 0:
        prefix, objects = level.pop(0)
        for key, column in _columns(objects, room):
            room -= 1
            if dict in set(map(type, column)):
                level.append((f"{prefix}{key}.", [cell if isinstance(cell, dict) else {} for cell in column]))
                column = [None if isinstance(cell, dict) else cell for cell in column]
            yield f"{prefix}{key}".encode(errors="replace").decode(), column


def _columns(objects: Sequence[Event], most: int) -> Iterator[tuple[str, list[Any]]]:
    if len(shapes := set(map(tuple, objects))) == 1:  # the usual case, and several times as quick
        return islice(zip(shapes.pop(), map(list, zip(*map(dict.values, objects), strict=True)), strict=True), most)
    keys = worth_keeping(Counter(chain.from_iterable(objects)), len(objects), most)
    return ((key, [item.get(key) for item in objects]) for key in keys)
