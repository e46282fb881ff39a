"""Where a window falls in the day and the week, as terms for a regression."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from streamdrift.times import DAY, SECOND, Span, instant

HARMONICS = 6
WEEKEND, DAILY, WEEKEND_DAILY = 1, 2, 2 + 2 * HARMONICS  # where each kind of term starts, after the constant
TERMS = WEEKEND_DAILY + 2
_A_MONDAY = 4 * DAY


def terms(spans: Sequence[Span], zone: str) -> np.ndarray:
    """A row for each span, each term averaged over it."""
    local = ZoneInfo(zone)
    offsets = [instant((span.start + span.end) // 2).astimezone(local).utcoffset() for span in spans]
    shift = np.array([offset.total_seconds() * SECOND if offset else 0 for offset in offsets])
    start, end = (np.array(spans, float).T + shift - _A_MONDAY) / DAY
    weekend = (_weekend_days(end) - _weekend_days(start)) / (end - start)
    order, length = np.arange(1, HARMONICS + 1), (end - start)[:, None]
    waves = np.exp(1j * np.pi * (start + end)[:, None] * order) * np.sinc(order * length) * (length < 1)
    daily = waves.view(float)  # cosine and sine in turn
    return np.column_stack([np.ones(len(spans)), weekend, daily, weekend[:, None] * daily[:, :2]])


def candidates(spans: Sequence[Span], rows: np.ndarray) -> np.ndarray:
    """The sets of terms that these windows could support, as masks, from the plainest to the fullest."""
    days = (max(span.end for span in spans) - min(span.start for span in spans)) / DAY
    weekends = [0, 1] if days >= 4 and rows[:, WEEKEND].std() > 0.2 else [0]
    daily = HARMONICS if days >= 0.95 and rows[:, DAILY : DAILY + 2].std(axis=0).max() > 0.2 else 0
    masks = []
    for harmonics in range(daily + 1):
        for weekend in weekends + [2] * (len(weekends) > 1 and harmonics > 0):
            mask = np.zeros(TERMS, bool)
            mask[0], mask[WEEKEND], mask[WEEKEND_DAILY:] = True, weekend > 0, weekend > 1
            mask[DAILY : DAILY + 2 * harmonics] = True
            masks.append(mask)
    return np.array([mask for mask in masks if mask.sum() <= max(1, len(spans) / 3)])


def _weekend_days(day: np.ndarray) -> np.ndarray:
    """How many there have been since `_A_MONDAY`."""
    return day // 7 * 2 + np.maximum(day % 7 - 5, 0)  # type: ignore[no-any-return]
