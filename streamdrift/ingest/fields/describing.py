"""Says what kind of value a field holds, for messages about one that could not be read."""

import re
from typing import Any

from streamdrift.ingest.columns import number

LIST, OBJECT, BASE64 = "a list", "an object", "base64"
_SHOWN = 40  # characters
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)")
_WORD = re.compile(r"[a-z]+|[A-Z]+|[A-Z][a-z]+|[\d/]+")  # which base64 seldom is


def kind_of(cell: Any) -> str | None:
    """None for a plain number or text."""
    if not isinstance(cell, str):
        return None
    if cell.startswith(("[", "{")):
        return LIST if cell.startswith("[") else OBJECT
    return BASE64 if _BASE64.fullmatch(cell) and not _WORD.fullmatch(cell) and number(cell) is None else None


def described(cell: Any) -> str:
    """What a list or an object holds is not shown, since it may be anything."""
    if (kind := kind_of(cell)) in (LIST, OBJECT):
        return str(kind)
    return f"{str(cell)[:_SHOWN]!r}{', which looks like base64' if kind else ''}"
