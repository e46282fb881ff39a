"""Where a window falls in the day and the week, as terms for a regression."""

from functools import lru_cache
from itertools import repeat
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streamdrift.times import DAY, SECOND, Span, instant

# Harmonics of the day. Eight can follow a change that takes two hours. What sets one day apart is smoother.
_EVERY_DAY, _WEEKEND, _ONE_WEEKDAY = 8, 3, 2
_A_MONDAY = 4 * DAY
_IN_A_WEEK = 4096  # spans whose terms are kept, which is enough for windows of three minutes
_DAY_BEGINS = 4 / 24  # the small hours belong to the night before, so Saturday night's are Saturday's


def penalties(scale: float) -> np.ndarray:
    """The ridge penalty of each term. The constant is free, and a weekday is like the rest until shown not to be."""

    def level_and_waves(harmonics: int) -> np.ndarray:
        return np.r_[1, np.repeat(np.arange(1, harmonics + 1) ** 1.5, 2)]  # a faster wave is held nearer to zero

    weekdays = 8 * np.tile(level_and_waves(_ONE_WEEKDAY), 7)
    return np.r_[1e-6, scale * np.r_[level_and_waves(_EVERY_DAY)[1:], level_and_waves(_WEEKEND), 1, weekdays]]


# From a rhythm that is plain to see, to none. Cross-validation picks one for each statistic.
PENALTIES = [penalties(scale) for scale in (0.3, 5, np.inf)]
_TERMS = len(PENALTIES[0])


class Position(NamedTuple):
    """A span's place in the week, averaged over the span."""

    waves: np.ndarray  # the cosine and sine of each harmonic of the day
    weekend: float  # the share of the span that is on a Saturday or a Sunday
    weekdays: np.ndarray  # the share that is on each day, from Monday on


def terms(spans: np.ndarray, zone: str) -> np.ndarray:
    """A row for each span, given as its start and end. A span of no length has no time, and only the constant."""
    return np.concatenate([[], *map(_terms_of, *spans.T.tolist(), repeat(zone))]).reshape(-1, _TERMS)


@lru_cache(maxsize=16_384)  # every fit asks for the same weeks again, and models share their windows
def _terms_of(start: int, end: int, zone: str) -> np.ndarray:
    return _terms(*_in_the_week(start, end, zone))


def _in_the_week(start: int, end: int, zone: str) -> tuple[int, int]:
    """The same span by the local clock, counted from the Monday before it."""
    offset = instant((start + end) // 2).astimezone(ZoneInfo(zone)).utcoffset()
    first = (start + (int(offset.total_seconds()) * SECOND if offset else 0) - _A_MONDAY) % (7 * DAY)
    return first, first + end - start


@lru_cache(maxsize=_IN_A_WEEK)
def _position(start: int, end: int) -> Position:
    first, last = start / DAY, end / DAY
    order, length = np.arange(1, _EVERY_DAY + 1), last - first
    # The mean of a wave over the span is its value in the middle, times a sinc. A whole day has no time of day.
    damping = np.sinc(order * length) if length < 1 else np.zeros(_EVERY_DAY)
    waves = np.exp(1j * np.pi * (first + last) * order) * damping
    calendar_days = (_days_so_far(last) - _days_so_far(first)) / length
    weekdays = (_days_so_far(last - _DAY_BEGINS) - _days_so_far(first - _DAY_BEGINS)) / length
    return Position(waves.view(float), float(calendar_days[5:].sum()), weekdays)


@lru_cache(maxsize=256)  # a window asks several times, and so does each model
def place(span: Span, zone: str | None) -> np.ndarray:
    """A point that is near those of windows alike by the clock; zero where the clock says nothing."""
    if zone is None or span.end - span.start > 2 * DAY:
        return np.zeros(3)
    waves, weekend, _ = _position(*_in_the_week(*span, zone))
    # A weekend is as far from a weekday as noon from midnight. The same hour of two weekdays is the same point.
    return np.array([2 * weekend, *waves[:2]]).round(9) + 0.0


@lru_cache(maxsize=_IN_A_WEEK)
def _terms(start: int, end: int) -> np.ndarray:
    if start == end:
        return np.eye(1, _TERMS)[0]
    waves, weekend, weekdays = _position(start, end)
    shape = np.r_[1, waves]
    return np.r_[
        shape,
        weekdays[5:].sum() * shape[: 1 + 2 * _WEEKEND],
        weekend,
        np.outer(weekdays, shape[: 1 + 2 * _ONE_WEEKDAY]).ravel(),
    ]


def _days_so_far(day: float) -> np.ndarray:
    """How much of each weekday has passed since the Monday."""
    return day // 7 + np.clip(day % 7 - np.arange(7), 0, 1)
