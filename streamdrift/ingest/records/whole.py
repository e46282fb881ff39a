"""Decodes records in one pass, heads and features together. That is quicker where most events are sampled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import OBJECT
from streamdrift.ingest.columns import Column, compact
from streamdrift.ingest.records.features import is_wrapped, table_of, tells_if_wrapped
from streamdrift.ingest.records.heads import joined_cells
from streamdrift.ingest.records.objects import parse, past_limits, transposed
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.shapes import decode_alike, shape_of
from streamdrift.ingest.table import Table

_WORTHWHILE = 0.6  # the share of events with features asked for, from which one pass takes less time than two


class Demand:
    """How many events of a stream's latest batch had their features asked for. The next batch will be much the same."""

    def __init__(self) -> None:
        self.events = self.asked = 0

    def next_batch(self, events: int) -> bool:
        """Starts to count anew, and says whether to decode this batch whole."""
        high = self.asked > _WORTHWHILE * self.events
        self.events, self.asked = events, 0
        return high


class Whole(NamedTuple):
    """All that is read of some records."""

    cells: dict[str, Column | None]  # the values at each key of the head
    features: Table


def decode_whole(records: Packed, keys: Sequence[str], fields: FieldSettings) -> Whole | None:
    """None unless all records are sound, have the keys of the first, and hold no lists or other objects.

    Each value then has a column of its own, so no record can affect what is read of another.
    """
    if not records or records.sizes.max() > limits.EVENT_BYTES:
        return None
    try:
        first = parse(records[0] or b"")
    except (ValueError, RecursionError):
        return None
    if not (shape := shape_of(first)) or past_limits(first) or not tells_if_wrapped(shape, fields):
        return None
    wrapped, heads, tables = is_wrapped(first, fields), {key: list[Column]() for key in keys if key in first}, []
    for run in records.runs():
        if not (events := run.is_braced() and decode_alike(run.records, shape, scalars=True)):
            return None
        columns = transposed(events)
        for key, parts in heads.items():
            parts.append(compact(_without_structs(columns[key])))
        tables.append(table_of({OBJECT: columns[OBJECT]} if wrapped else columns, len(events), fields))
    return Whole(dict.fromkeys(keys) | joined_cells(heads), Table.stacked(tables))


def _without_structs(values: list[Any]) -> list[Any]:
    """Paths are followed through dictionaries."""
    return list(msgspec.to_builtins(values)) if isinstance(values[0], Struct) else values
