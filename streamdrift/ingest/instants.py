"""Reads a column of times: RFC 3339, with or without an offset, or epoch numbers in any unit."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import reduce
from itertools import compress, repeat
from operator import sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamdrift.config.values import COUNTED_UNITS
from streamdrift.ingest.aligned import Aligned
from streamdrift.ingest.columns import Column, is_blank, number, numbers
from streamdrift.times import DAY, MINUTE, NO_TIME, SECOND, YEAR, instant, millis

BAD_TIME = NO_TIME - 1
_EARLIEST, _LATEST = -300 * YEAR, 7000 * YEAR  # windows around these still have dates
_PLAUSIBLE = 10 * YEAR  # an epoch number before 1980 is something else: a day count, a period, or 202603021405
_MIDNIGHT = datetime(1970, 1, 1)
_RFC_3339 = re.compile(r"(?P<clock>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?)(Z|[+-]\d\d(:?\d\d)?)?")
# Where RFC 3339 has the digits of each part of a pattern.
_DIGITS = {"%Y": [0, 1, 2, 3], "%m": [5, 6], "%d": [8, 9], "%H": [11, 12], "%M": [14, 15], "%S": [17, 18]}
_MILLISECONDS = [20, 21, 22]
_EXTRAS = re.compile(r" (?=[+-])|\[.*")  # a database's space before the offset, and Java's [zone] after it
# The rows, in order, that do not follow the row above, such as the first of each partition; and the time before each.
Previous = Mapping[int, int]
UNKNOWN_PAST: Previous = {}


def instants(column: Column, zone: str, pattern: str | None = None, previous: Previous = UNKNOWN_PAST) -> np.ndarray:
    """Milliseconds since the epoch; NO_TIME where a value is missing and BAD_TIME where it is unreadable.

    A time without an offset is in `zone`. In the hour that the end of daylight saving repeats, it is
    the reading nearer to the time before it.
    """
    if pattern in COUNTED_UNITS and not _is_typed(column):
        read, naive = _counted(column, COUNTED_UNITS[pattern])
    else:
        read, naive = _uniform(column, pattern) or _mixed(column, pattern)
    sane = (read > _EARLIEST) & (read < _LATEST)
    read = np.where(sane | (read == NO_TIME), read, BAD_TIME)
    if zone != "UTC" and len(rows := np.flatnonzero(sane & naive)):
        _localise(read, rows, ZoneInfo(zone), previous)
    return read


def _is_typed(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "Mm"


def _counted(column: Column, unit: int) -> tuple[np.ndarray, np.ndarray | bool]:
    """Numbers of this unit since 1970. A day is a date, which has no offset."""
    counts = numbers(column)
    sane = np.abs(counts) < _LATEST / unit
    read = np.where(sane, _floor_micros(np.where(sane, counts, 0) * unit * 1000), BAD_TIME)
    naive = np.full(len(read), unit == DAY)
    if len(others := np.flatnonzero(~np.isfinite(counts))):
        read[others], naive[others] = _mixed([column[row] for row in others.tolist()], None)
    return read, naive


def _uniform(column: Column, pattern: str | None) -> tuple[np.ndarray, bool] | None:
    """The quick way, for a column whose values are all of one form. Also says whether they lack an offset."""
    if isinstance(column, np.ndarray) and _is_typed(column):
        read = column.astype(f"{column.dtype.kind}8[ms]").astype(np.int64)
        return np.where(np.isnat(column), NO_TIME, read), column.dtype.kind == "m"
    if isinstance(column, np.ndarray):
        return None if pattern else (_epoch(column), False)
    if pattern:
        return _aligned(_rearranged(column, pattern))
    if found := _aligned(column):
        return found
    kinds = set(map(type, column))
    if type(None) in kinds and len(kinds) > 1:  # one bad record must not send its whole batch the slow way
        present = [cell is not None for cell in column]
        if not (found := _uniform(list(compress(column, present)), None)):
            return None
        read = np.full(len(column), NO_TIME)
        read[present] = found[0]
        return read, found[1]
    with suppress(ValueError, OverflowError, TypeError):
        if kinds == {int} or (kinds == {str} and all(map(str.isdecimal, column))):
            return _epoch(np.array(column, np.int64)), False
        if kinds <= {float, type(None)}:
            return _epoch(np.array(column, np.float64)), False
        origin = _MIDNIGHT.replace(tzinfo=datetime.fromisoformat(column[0]).tzinfo and UTC)
        if origin.tzinfo or not any(map(str.isdecimal, column)):  # digits alone can pass for a date
            since = map(sub, map(datetime.fromisoformat, column), repeat(origin))  # the other kind is a TypeError
            seconds = np.fromiter(map(timedelta.total_seconds, since), np.float64, len(column))
            return _floor_micros(seconds * 1e6), not origin.tzinfo
    return None


def _aligned(cells: Sequence[Any]) -> tuple[np.ndarray, bool] | None:
    """Texts in RFC 3339 that are all as long as the first and have its offset, as one program writes them."""
    if not (texts := Aligned.of(cells)) or not (form := _RFC_3339.fullmatch(texts[0])):
        return None
    grid, end = texts.grid, form.end("clock")
    is_digit = (grid[0] - ord("0") < 10) & (np.arange(texts.width) < end)
    lowest, spread = np.where(is_digit, ord("0"), grid[0]), np.where(is_digit, 9, 0).astype(np.uint8)
    with suppress(ValueError):
        if (grid - lowest <= spread).all():
            offset = datetime.fromisoformat(texts[0]).utcoffset()
            return _clocks(grid[:, :end]) - (offset or timedelta()) // timedelta(milliseconds=1), offset is None
    return None


def _clocks(grid: np.ndarray) -> np.ndarray:
    """Milliseconds, from a row of RFC 3339 for each. numpy's own cast crashes on an impossible date in a long array."""
    digits = np.zeros((_MILLISECONDS[-1] + 1, len(grid)), np.int16)
    digits[: grid.shape[1]] = grid.T[: len(digits)] - ord("0")
    year, month, day, hour, minute, second, fraction = (
        reduce(lambda sofar, digit: 10 * sofar + digit, digits[places]).astype(np.int32)
        for places in (*_DIGITS.values(), _MILLISECONDS)
    )
    months = 12 * (year - 1970) + month - 1
    firsts = np.arange(months.min(), months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    months -= months.min()
    days = firsts[months] + day - 1
    is_date = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (days < firsts[months + 1])
    if not (is_date & (hour < 24) & (minute < 60) & (second < 60)).all():
        raise ValueError("an impossible time")
    return days * DAY + (((hour * 60 + minute) * 60 + second) * SECOND + fraction)


def _rearranged(cells: Sequence[Any], pattern: str) -> Sequence[str]:
    """Times in RFC 3339, if all are in a pattern of numbers with their leading zeros. Otherwise there are none."""
    parts = re.findall("%.|.", pattern, re.DOTALL)
    if not (texts := Aligned.of(cells)) or any(part.startswith("%") and part not in _DIGITS for part in parts):
        return []
    widths = [len(_DIGITS[part]) if part in _DIGITS else 1 for part in parts]
    if sum(widths) != texts.width:
        return []
    lines = np.tile(np.frombuffer(b"1900-01-01T00:00:00\n", np.uint8), (len(texts), 1))
    for part, octets in zip(parts, np.split(texts.grid, np.cumsum(widths[:-1], dtype=int), axis=1), strict=True):
        if part in _DIGITS:
            lines[:, _DIGITS[part]] = octets
        elif (octets != ord(part)).any():
            return []
    return Aligned(lines.tobytes().decode(), lines.shape[1] - 1)


def _mixed(column: Column, pattern: str | None) -> tuple[np.ndarray, np.ndarray]:
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    keys = list(zip(map(type, cells), cells, strict=True))  # True equals 1, but is no time
    read = {key: _one(key[1], pattern) for key in set(keys)}
    both = np.array([read[key] for key in keys], np.int64).reshape(len(keys), 2)
    return both[:, 0], both[:, 1] > 0


def _localise(read: np.ndarray, rows: np.ndarray, zone: ZoneInfo, previous: Previous) -> None:
    """Turns the clock readings in these rows into instants."""
    minutes, which = np.unique(read[rows] // MINUTE * MINUTE, return_inverse=True)
    first, second = (
        np.array([millis(instant(minute).replace(tzinfo=zone, fold=fold)) - minute for minute in minutes.tolist()])
        for fold in (0, 1)
    )
    read[rows] += first[which]
    again = (second - first)[which]
    timed, tops = np.flatnonzero(read > NO_TIME), [0, *previous]
    for row, step in zip(rows[again > 0], again[again > 0], strict=True):
        top, at = tops[bisect_right(tops, row) - 1], np.searchsorted(timed, row)
        before = read[timed[at - 1]] if at and timed[at - 1] >= top else previous.get(top, NO_TIME)
        if abs(read[row] + step - before) <= abs(read[row] - before):
            read[row] += step


def _epoch(values: np.ndarray) -> np.ndarray:
    """The unit follows from the size: each of s, ms, µs and ns covers the years 1980 to 5138."""
    unit = np.searchsorted([1e11, 1e14, 1e17], np.abs(values.astype(np.float64)), side="right")
    if values.dtype.kind != "f":
        whole = values.astype(np.int64)
        read = np.where(unit == 0, whole * 1000, whole // np.array([1, 1, 1000, 1_000_000])[unit])
        return np.where(read < _PLAUSIBLE, BAD_TIME, read)
    sane = np.abs(values) < 2**63
    read = _floor_micros(np.where(sane, values, 0) * np.array([1e6, 1e3, 1, 1e-3])[unit])
    return np.where(read >= _PLAUSIBLE, read, np.where(np.isnan(values), NO_TIME, BAD_TIME))


def _floor_micros(micros: np.ndarray) -> np.ndarray:
    return np.rint(micros).astype(np.int64) // 1000


def _one(cell: Any, pattern: str | None) -> tuple[int, bool]:
    if is_blank(cell):
        return NO_TIME, False
    if moment := _datetime(cell, pattern):
        return millis(moment if moment.tzinfo else moment.replace(tzinfo=UTC)), not moment.tzinfo
    if isinstance(cell, bool) or (value := number(cell)) is None:
        return BAD_TIME, False
    exact = str(cell).isdecimal() and value < 2**63
    return int(_epoch(np.array([int(cell) if exact else value]))[0]), False


def _datetime(cell: Any, pattern: str | None) -> datetime | None:
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    with suppress(ValueError):
        if pattern:
            return datetime.strptime(text, pattern)
    with suppress(ValueError):
        if number(cell) is None:
            return datetime.fromisoformat(_EXTRAS.sub("", text.upper().replace(" UTC", "Z")))
    return None
