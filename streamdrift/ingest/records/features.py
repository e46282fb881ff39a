"""Makes the table of some events' features."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from streamdrift.config import FieldSettings
from streamdrift.config.paths import OBJECT
from streamdrift.ingest.columns import Column, Names
from streamdrift.ingest.fields.selection import categorical_names, feature_names, opened_paths
from streamdrift.ingest.records.objects import Event, entries, flattened, parse
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.shapes import decode_alike, shape_of
from streamdrift.ingest.table import Table


def feature_table(
    paths: Iterable[str], column: Callable[[str], Column | Names], rows: int, fields: FieldSettings
) -> Table:
    """The features among the columns at these dotted paths."""
    names = feature_names(paths, fields)
    return Table.of({name: column(path) for path, name in names.items()}, rows, categorical_names(names, fields))


def features_of(payloads: Packed, fields: FieldSettings) -> Table:
    """Of records that are JSON objects. Each is read on its own terms, whatever shares its batch."""
    if payloads and (alike := _alike(payloads, fields)):
        return _table(alike, fields)
    events = list(map(parse, payloads))
    wrapped = np.array([is_wrapped(event, fields) for event in events], bool)
    inner = [{OBJECT: events[row][OBJECT]} for row in np.flatnonzero(wrapped).tolist()]
    flat = [events[row] for row in np.flatnonzero(~wrapped).tolist()]
    if not inner or not flat:
        return _table(inner or flat, fields)
    return Table.join([_table(flat, fields), _table(inner, fields)]).take(
        np.argsort(np.argsort(wrapped, kind="stable"))
    )


def _table(events: Sequence[Event | Struct], fields: FieldSettings) -> Table:
    columns = dict(flattened(events, opened_paths(fields)))
    return feature_table(columns, columns.__getitem__, len(events), fields)


def _alike(payloads: Packed, fields: FieldSettings) -> list[Struct] | None:
    """The events, if all have the keys of the first and those show whether they are wrapped."""
    wrapped = is_wrapped(first := parse(payloads[0]), fields)
    shape = shape_of({OBJECT: first[OBJECT]} if wrapped else first)
    if not shape or ((OBJECT, None) in shape and fields.features == "auto"):
        return None
    return decode_alike(payloads, shape, more=wrapped)


def is_wrapped(event: Event, fields: FieldSettings) -> bool:
    """Whether its features are those in an object of names. A bare vector is often only the other fields, assembled."""
    value: Any = event.get(OBJECT)
    if value is None or fields.features != "auto":
        return False
    inner = value if isinstance(value, dict) and "values" not in value else entries(value, 1)
    return not next(iter(inner)).isdecimal() if inner else value == {}
