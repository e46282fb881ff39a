"""Reads a column of times: RFC 3339, with or without an offset, or epoch numbers in any unit."""

from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamdrift.ingest.columns import Column, number
from streamdrift.times import NO_TIME, YEAR, millis

BAD_TIME = NO_TIME - 1
_EARLIEST, _LATEST = -300 * YEAR, 7000 * YEAR  # windows around these still have dates


def instants(column: Column, zone: str, pattern: str | None = None, previous: int = NO_TIME) -> np.ndarray:
    """Milliseconds since the epoch; NO_TIME where a value is missing and BAD_TIME where it is unreadable.

    A time without an offset is in `zone`. In the hour that the end of daylight saving repeats, it is
    the reading nearer to the time before it; `previous` is the one before the first.
    """
    read = None if pattern else _uniform(column)
    if read is None:
        local, cells = ZoneInfo(zone), column.tolist() if isinstance(column, np.ndarray) else column
        read = np.empty(len(cells), np.int64)
        for row, cell in enumerate(cells):
            read[row] = moment = _one(cell, local, pattern, previous)
            previous = moment if moment > NO_TIME else previous
    return np.where((read == NO_TIME) | ((read > _EARLIEST) & (read < _LATEST)), read, BAD_TIME)


def _uniform(column: Column) -> np.ndarray | None:
    """The quick way, for a column that is all numbers, all absent, or all text with an offset."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "M":
            return np.where(np.isnat(column), NO_TIME, column.astype("datetime64[ms]").astype(np.int64))
        return _epoch(column)
    kinds = set(map(type, column))
    try:
        if kinds <= {type(None)}:
            return np.full(len(column), NO_TIME)
        if kinds in ({int}, {float}):
            return _epoch(np.array(column, np.int64 if kinds == {int} else np.float64))
        if kinds == {str}:
            moments = list(map(datetime.fromisoformat, column))
            if all(moment.tzinfo for moment in moments):
                return _floor_micros(np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments)) * 1e6)
    except (ValueError, OverflowError):
        pass
    return None


def _epoch(values: np.ndarray) -> np.ndarray:
    """The unit follows from the size: each of s, ms, µs and ns covers the years 1973 to 5138."""
    unit = np.searchsorted([1e11, 1e14, 1e17], np.abs(values.astype(np.float64)), side="right")
    if values.dtype.kind != "f":
        whole = values.astype(np.int64)
        return np.where(unit == 0, whole * 1000, whole // np.array([1, 1, 1000, 1_000_000])[unit])
    micros = values * np.array([1e6, 1e3, 1, 1e-3])[unit]
    sane = np.abs(micros) < 2**62
    return np.where(sane, _floor_micros(np.where(sane, micros, 0)), np.where(np.isnan(values), NO_TIME, BAD_TIME))


def _floor_micros(micros: np.ndarray) -> np.ndarray:
    return np.rint(micros).astype(np.int64) // 1000  # type: ignore[no-any-return]


def _one(cell: Any, zone: ZoneInfo, pattern: str | None, previous: int) -> int:
    if cell is None or cell != cell or cell == "":
        return NO_TIME
    moment = _datetime(cell, pattern)
    if moment is None:
        value = None if isinstance(cell, bool) else number(cell)
        if value is None:
            return BAD_TIME
        exact = str(cell).isdecimal() and value < 2**63
        return int(_epoch(np.array([int(cell) if exact else value]))[0])
    if moment.tzinfo:
        return millis(moment)
    first, second = (millis(moment.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    return second if second > first and abs(second - previous) <= abs(first - previous) else first


def _datetime(cell: Any, pattern: str | None) -> datetime | None:
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = str(cell).strip()
    try:
        if pattern:
            return datetime.strptime(text, pattern)
    except ValueError:
        pass
    try:
        return None if number(cell) is not None else datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        return None
