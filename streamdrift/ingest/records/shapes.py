"""Decodes events that all have the same keys as structs, which takes under half the time of dictionaries."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from streamdrift.ingest.records.packed import Packed

ODD_KEY = re.compile(r'[\\"\x00-\x1f\ud800-\udfff]')  # these are beyond a struct
_LEVELS = 4  # of objects that become structs; any deeper ones stay dictionaries

Scalar = str | int | float | bool | None
Shape = tuple[tuple[str, "Shape | None"], ...]  # an object's keys, each with the shape of its value if that has one


def shape_of(value: Any, levels: int = _LEVELS) -> Shape | None:
    """None unless it is an object whose keys are plainly names, as those of a vector or of a list's entries are not."""
    if not levels or not isinstance(value, dict) or not value or "values" in value:
        return None
    if ODD_KEY.search("".join(value)) or any(map(str.isdecimal, value)):
        return None
    return tuple((key, shape_of(item, levels - 1) if isinstance(item, dict) else None) for key, item in value.items())


def decode_alike(records: Packed, shape: Shape, more: bool = False, scalars: bool = False) -> list[Struct] | None:
    """None unless they all have this shape. `more` allows other keys at the top, which are skipped.

    With `scalars`, a key that has no shape must not hold a list or an object.
    """
    with suppress(ValueError, RecursionError):
        decoder, events = _decoder(shape, more, scalars), []
        for run in records.runs():
            events += decoder.decode_lines(run.text)
        return events if len(events) == len(records) else None
    return None


@lru_cache(maxsize=256)
def _decoder(shape: Shape, more: bool, scalars: bool) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_struct(shape, Scalar if scalars else Any, more))


def _struct(shape: Shape, leaf: object, more: bool = False) -> type[Struct]:
    fields: list[Any] = [(f"field{at}", _struct(inner, leaf) if inner else leaf) for at, (_, inner) in enumerate(shape)]
    keys = {f"field{at}": key for at, (key, _) in enumerate(shape)}
    return msgspec.defstruct("Shaped", fields, rename=keys, forbid_unknown_fields=not more, gc=False)
