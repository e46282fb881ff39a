"""Makes the table of some events' features."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from streamdrift.config import FieldSettings
from streamdrift.config.paths import OBJECT
from streamdrift.ingest.columns import Column, Names
from streamdrift.ingest.fields.selection import categorical_names, feature_names, opened_paths
from streamdrift.ingest.records.objects import Event, Objects, entries, flattened, parse
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.shapes import Shape, decode_alike, shape_of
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
        return table_of(alike, len(alike), fields)
    events = list(map(parse, payloads))
    wrapped = np.array([is_wrapped(event, fields) for event in events], bool)
    inner = [{OBJECT: events[row][OBJECT]} for row in np.flatnonzero(wrapped).tolist()]
    flat = [events[row] for row in np.flatnonzero(~wrapped).tolist()]
    if not inner or not flat:
        return table_of(inner or flat, len(events), fields)
    joined = Table.join([table_of(some, len(some), fields) for some in (flat, inner)])
    return joined.take(np.argsort(np.argsort(wrapped, kind="stable")))


def table_of(events: Objects, rows: int, fields: FieldSettings) -> Table:
    columns = dict(flattened(events, opened_paths(fields)))
    return feature_table(columns, columns.__getitem__, rows, fields)


def _alike(payloads: Packed, fields: FieldSettings) -> list[Struct] | None:
    """The events, if all have the keys of the first and those show whether they are wrapped."""
    wrapped = is_wrapped(first := parse(payloads[0]), fields)
    shape = shape_of({OBJECT: first[OBJECT]} if wrapped else first)
    return decode_alike(payloads, shape, more=wrapped) if shape and tells_if_wrapped(shape, fields) else None


def tells_if_wrapped(shape: Shape, fields: FieldSettings) -> bool:
    """Whether events of this shape must all be wrapped, or none of them."""
    return (OBJECT, None) not in shape or fields.features != "auto"


def is_wrapped(event: Event, fields: FieldSettings) -> bool:
    """Whether its features are those in an object of names. A bare vector is often only the other fields, assembled."""
    value: Any = event.get(OBJECT)
    if value is None or fields.features != "auto":
        return False
    inner = value if isinstance(value, dict) and "values" not in value else entries(value, 1)
    return not next(iter(inner)).isdecimal() if inner else value == {}
