"""Instants and durations. Inside the monitor both are whole milliseconds, instants since the Unix epoch."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY
NO_TIME = -(2**48)  # before every real instant, and small enough to shift and subtract
FOREVER = -NO_TIME  # after every real instant

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*"


class Duration(int):
    """Milliseconds that print as they are written in settings."""

    @classmethod
    def parse(cls, text: str) -> "Duration":
        if not re.fullmatch(f"(?:{_TERM})+", text):
            raise ValueError("write a duration with its unit, such as 90s, 15m, 1h or 7d")
        return cls(round(sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_TERM, text))))

    def __str__(self) -> str:
        unit = next(unit for unit in ("d", "h", "m", "s", "ms") if self % _UNITS[unit] == 0)
        return f"{self // _UNITS[unit]}{unit}"


def instant(millis: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(millis))


def millis(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


@lru_cache(maxsize=64)  # several parts of every model ask about the same window
def month_of(millis: int, zone: str) -> str:
    """Such as 2026-04."""
    return instant(millis).astimezone(ZoneInfo(zone)).date().isoformat()[:7]


def spoken(moment: datetime) -> str:
    """An instant as it appears in a sentence."""
    return f"{moment:%Y-%m-%d %H:%M} UTC"


class Span(NamedTuple):
    """A stretch of event time."""

    start: int
    end: int  # exclusive
