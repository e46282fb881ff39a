"""Decodes records in one pass, heads and features together. That is quicker where most events are sampled."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from streamdrift.config import FieldSettings, limits
from streamdrift.config.paths import OBJECT
from streamdrift.ingest.columns import Column, compact
from streamdrift.ingest.fields.selection import opened_paths
from streamdrift.ingest.records.features import feature_table, is_wrapped
from streamdrift.ingest.records.heads import HeadDecoder, joined_cells
from streamdrift.ingest.records.objects import Event, at_path, entries, flattened, parse, past_limits, transposed
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.shapes import decode_alike, shape_of
from streamdrift.ingest.table import Table

_WORTHWHILE = 0.6  # the share of events with features asked for, from which one pass takes less time than two
_GROWTH = 2  # a batch that is over so many times the last one's size is likely to have a smaller share
_PAUSE = 15  # batches in which it is not tried again after a failure, which may have wasted a whole pass
_TOGETHER = 1000  # events that become columns at once: each column has a fixed cost, and more would outgrow the cache


class Demand:
    """How many events of a stream's latest batch had their features asked for. The next batch will be much the same."""

    def __init__(self) -> None:
        self.events = self.asked = self._pause = 0

    def next_batch(self, events: int) -> bool:
        """Starts to count anew, and says whether to decode this batch whole."""
        high = not self._pause and self.asked > _WORTHWHILE * max(self.events, events / _GROWTH)
        self.events, self.asked, self._pause = events, 0, max(0, self._pause - 1)
        return high

    def back_off(self) -> None:
        self._pause = _PAUSE


class Whole(NamedTuple):
    """All that is read of some records."""

    cells: dict[str, Column | None]  # the values at each key of the head
    features: Table


def decode_whole(records: Packed, head: HeadDecoder, fields: FieldSettings) -> Whole | None:
    """None unless all records are sound, have the keys of the first, and hold nothing else that has parts.

    Each value then has a column of its own, so no model's events can affect what is read of another's.
    """
    if not (first := _plain_first(records, head)) or not (shape := shape_of(first)):
        return None
    wrapped, tables = is_wrapped(first, fields), []
    heads = {key: list[Column]() for key in head.keys if key in first}
    for start in range(0, len(records), _TOGETHER):
        some = records[start : start + _TOGETHER]
        if not all(run.is_braced() for run in some.runs()) or not (events := decode_alike(some, shape, scalars=True)):
            return None
        by_key = transposed(events)
        for key, parts in heads.items():
            parts.append(compact(_without_structs(by_key[key])))
        by_path = dict(flattened({OBJECT: by_key[OBJECT]} if wrapped else by_key))
        if any(_holds_json(by_path[path]) for path in opened_paths(fields) & by_path.keys()):
            return None
        tables.append(feature_table(by_path, by_path.__getitem__, len(events), fields))
    return Whole(dict.fromkeys(head.keys) | joined_cells(heads), Table.stacked(tables))


def _plain_first(records: Packed, head: HeadDecoder) -> Event | None:
    """The first event, unless a limit is passed or the order of its keys could matter, which a struct does not keep.

    That order shows where an object has a role, as it is read as its text, and where dots give two keys one path.
    """
    if not records or records.sizes.max() > limits.EVENT_BYTES:
        return None
    try:
        first = parse(records[0] or b"")
    except (ValueError, RecursionError):
        return None
    if not isinstance(first, dict) or past_limits(first) or _has_dotted_key(first):
        return None
    return None if any(isinstance(at_path(first, path), dict) for path in head.paths) else first


def _has_dotted_key(event: Event) -> bool:
    return any("." in key or (isinstance(value, dict) and _has_dotted_key(value)) for key, value in event.items())


def _holds_json(column: Column) -> bool:
    return isinstance(column, list) and any(entries(cell) is not None for cell in set(column))


def _without_structs(values: list[Any]) -> list[Any]:
    """Paths are followed through dictionaries."""
    return list(msgspec.to_builtins(values)) if isinstance(values[0], Struct) else values
