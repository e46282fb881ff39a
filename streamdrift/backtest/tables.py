"""Outputs as flat tables, for notebooks and spreadsheets."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from msgspec import NODEFAULT, UNSET, Struct, inspect

from streamdrift.incidents.wording import slice_words
from streamdrift.outputs import Breach, MovedFeature, MovedSegment
from streamdrift.outputs.slices import Slice

FORMULA = r"^(\s*[=+@]|[\t\r]|\s*-(?:\d*\D|$))"  # how a spreadsheet's formula can start; -7 is just a number
_TYPES: dict[type, Any] = {
    inspect.BoolType: pl.Boolean,
    inspect.IntType: pl.Int64,
    inspect.FloatType: pl.Float64,
    inspect.DateTimeType: pl.Datetime("ms", "UTC"),
}
# A list of these becomes one cell of text.
_WORDS: dict[type, Any] = {
    str: str,
    Slice: slice_words,
    MovedFeature: lambda feature: feature.name,
    MovedSegment: lambda segment: segment.name,
    Breach: lambda breach: breach.figure,
}


def flat(records: Sequence[Struct], kind: type[Struct]) -> pl.DataFrame:
    """A row for each record. A nested field has a dotted name, such as `signals.flag_rate.observed`."""
    return pl.DataFrame(list(_columns(records, inspect.type_info(kind), ())))


def flat_within(records: Sequence[Struct], kind: type[Struct], field: str, keys: Sequence[str]) -> pl.DataFrame:
    """A row for each item of one of their lists, after these `keys` of its record."""
    fields = {each.name: each.type for each in _fields(inspect.type_info(kind))}
    owners = [record for record in records for _ in getattr(record, field)]
    items, listed = [item for record in records for item in getattr(record, field)], fields[field]
    assert isinstance(listed, inspect.ListType)
    named = [column for key in keys for column in _columns([getattr(o, key) for o in owners], fields[key], (key,))]
    return pl.DataFrame([*named, *_columns(items, listed.item_type, ())])


def as_csv(table: pl.DataFrame) -> bytes:
    """Names come from events, so any that a spreadsheet would run gets an apostrophe."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(FORMULA, "'$1"))
    return guarded.write_csv(datetime_format="%FT%TZ").encode()


def _columns(values: Sequence[Any], kind: inspect.Type, path: tuple[str, ...]) -> Iterator[pl.Series]:
    if isinstance(kind, inspect.UnionType):
        kind = next(each for each in kind.types if not isinstance(each, inspect.NoneType))
    if isinstance(kind, inspect.StructType):
        for field in _fields(kind):
            own = [getattr(value, field.name, None) for value in values]
            optional = not field.required and field.default is NODEFAULT and field.default_factory is NODEFAULT
            if not optional or any(own):  # one that is left out where it is unused
                yield from _columns([None if each is UNSET else each for each in own], field.type, (*path, field.name))
    elif isinstance(kind, inspect.DictType):
        for key in sorted({key for value in values for key in value or ()}):
            yield from _columns([(value or {}).get(key) for value in values], kind.value_type, (*path, key))
    elif isinstance(kind, inspect.ListType):
        if words := _WORDS.get(getattr(kind.item_type, "cls", str)):
            texts = ["; ".join(map(words, value)) if value else None for value in values]
            yield pl.Series(".".join(path), texts, pl.String)
    elif dtype := _TYPES.get(type(kind)):
        yield pl.Series(".".join(path), values, dtype, strict=False)
    else:
        yield pl.Series(".".join(path), [None if value is None else str(value) for value in values], pl.String)


def _fields(kind: inspect.Type) -> tuple[inspect.Field, ...]:
    assert isinstance(kind, inspect.StructType)
    return kind.fields
