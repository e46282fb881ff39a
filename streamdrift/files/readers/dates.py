"""Works out how a file spells its times, when that is neither RFC 3339 nor an epoch number."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np

from streamdrift.config.values import COUNTED_UNITS
from streamdrift.errors import UserError
from streamdrift.ingest.columns import Column, is_blank, number
from streamdrift.ingest.instants import instants
from streamdrift.times import NO_TIME, YEAR

_DATES = [
    *(mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_DATES.remove("%m.%d.%Y")  # no country writes it
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_PATTERNS = [
    *_DATES,
    *("".join(parts) for parts in product(_DATES, (" ", ", ", "T"), _CLOCKS, ("", "%z", " %z"))),
    "%a, %d %b %Y %H:%M:%S %z",
]
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length
_DAY_COUNTS = 10_957, 29_220  # the years 2000 to 2050, in days since 1970
_LATEST = 130 * YEAR  # the year 2100
_EXAMPLES = 200  # from each chunk


def pattern_of(
    columns: Iterable[Column | None], field: str, setting: str = "time_format", like: str | None = None
) -> str | None:
    """The one strptime pattern that fits these chunks of a column, or None if they need none or none fits.

    `like` is the pattern of another column, which settles whether the day or the month comes first.
    """
    patterns, example = None, ""
    for column in columns:
        cells = examples(column)
        if patterns is None:
            if not cells:
                return None
            if like in COUNTED_UNITS:
                return None
            if like and sum(_fits(cell, like) for cell in cells) > len(cells) / 2:
                return like
            patterns, example = candidates(cells, field), cells[0]
        fits = {pattern: sum(_fits(cell, pattern) for cell in cells) for pattern in patterns}
        if len(patterns := [pattern for pattern in patterns if fits[pattern] == max(fits.values())]) < 2:
            break
    if patterns and like:
        patterns = [pattern for pattern in patterns if pattern[:2] == like[:2]] or patterns
    if patterns and len(patterns) > 1:
        choices = "".join(
            f"\n  --set {shlex.quote(f'fields.{setting}={pattern}')}  (the {first} comes first)"
            for pattern in patterns
            for first in ["day" if pattern.startswith("%d") else "month"]
        )
        raise UserError(f"Times in `{field}` such as {example!r} can be read two ways. Choose one:{choices}")
    return patterns[0] if patterns else None


def refuse_implausible(column: Column | None, field: str) -> None:
    """Stops at numbers that, read as epoch times, mostly fall in years that no events have."""
    cells = examples(column)
    if not cells or any(number(cell) is None for cell in cells):
        return
    read = instants(cells, "UTC")
    if len(odd := np.flatnonzero((read <= NO_TIME) | (read > _LATEST))) <= len(cells) / 2:
        return
    example = cells[odd[0]]
    if _DAY_COUNTS[0] <= (number(example) or 0) < _DAY_COUNTS[1]:
        fix = "They may be days since 1970. Try: --set fields.time_format=days"
    else:
        fix = (
            "Set fields.time_format to their pattern, such as %Y%m, or to the unit that they count: "
            f"{', '.join(COUNTED_UNITS)}. If they only give an order, set fields.time to null and count off windows."
        )
    raise UserError(f"Times in `{field}` such as {example} are not epoch times of the years 1980 to 2100. {fix}")


def examples(column: Column | None) -> list[str]:
    if column is None or (isinstance(column, np.ndarray) and column.dtype.kind in "Mm"):
        return []
    distinct = list(dict.fromkeys(column[column == column].tolist() if isinstance(column, np.ndarray) else column))
    spread = distinct[:: len(distinct) // _EXAMPLES + 1] + distinct[-1:]
    return [str(cell).removesuffix(".0") for cell in spread if not is_blank(cell)]


def candidates(cells: list[str], field: str) -> list[str]:
    compact = _COMPACT.get(len(cells[0]))
    if compact and all(re.fullmatch(r"(19|20)\d+", cell) and _fits(cell, compact) for cell in cells):
        return [compact]
    if all(36_526 <= (number(cell) or 0) < 55_000 for cell in cells):  # the years 2000 to 2050
        raise UserError(
            f"Times in `{field}` such as {cells[0]} look like a spreadsheet's day numbers. "
            "Give that column a date format and save the file again."
        )
    unread = [cell for cell, read in zip(cells, instants(cells, "UTC"), strict=True) if read <= NO_TIME]
    if len(unread) <= len(cells) / 10:  # a spreadsheet's 9:05 is unread where its 10:05 is not
        return []
    return [pattern for pattern in _PATTERNS if sum(_fits(cell, pattern) for cell in unread[:5]) > len(unread[:5]) / 2]


def _fits(cell: str, pattern: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(cell.strip(), pattern))
    return False
