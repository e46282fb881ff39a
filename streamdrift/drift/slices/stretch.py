"""The sampled events of an incident's latest windows, beside the reference's events of like hours."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamdrift.baseline import rhythm
from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.sample.columns import SCORE, SCORES, columns_of, effective_size, narrowed
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.baseline.version import VersionScale
from streamdrift.detectors.feature_ranks import FAMILIAR_FROM, Feature
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows.counts import one_for_each_entity
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

_VALUES = 48_000  # about 200 kB, which are stored again with each window of an incident
_FEWEST_ROWS, _MOST_ROWS = 1200, 4000
_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 72  # that they come from, once there have been as many
_NORMAL_ROWS = 6000  # at most, as the time of a search grows with them
_WORDS = 32  # of each feature in each window, the commonest


class KeptWindow(Stored, frozen=True):
    """A random sample of one window, with one event of each entity."""

    span: Span
    events: int
    place: np.ndarray  # in the day and the week
    columns: np.ndarray
    words: dict[int, str]  # by code, for features whose values may be shown
    ids: list[str]  # with `alerts.examples`; empty text for an event that has none

    @classmethod
    def of(cls, span: Span, summary: Summary, sample: Sample, fixed: FixedBaseline) -> "KeptWindow":
        """`sample` is the uniform part of the summary's."""
        features = fixed.features.ranks.features
        sample = sample.take(np.flatnonzero(one_for_each_entity(sample))[: _rows_for(fixed) // _FEWEST_WINDOWS])
        words: dict[int, str] = {}
        for feature in (each for each in features if each.textual and may_be_shown(each, fixed)):
            values = feature.values(sample.features)
            codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            common = codes[np.argsort(-counts, kind="stable")[:_WORDS]]
            words |= _by_narrow_code({code: sample.features.words[code] for code in common.astype(int).tolist()})
        ids = [summary.id_texts.get(each, "") for each in sample.id.tolist()] if summary.id_texts else []
        place = rhythm.place(span, fixed.settings.window.timezone if fixed.timed else None)
        return cls(span, summary.events, place, columns_of(sample, features), words, ids)

    def __len__(self) -> int:
        return self.columns.shape[1]


def latest(windows: Sequence[KeptWindow], since: int | None, fixed: FixedBaseline) -> list[KeptWindow]:
    """As many as there is room for, from the last back to that time."""
    kept, room = [windows[-1]], _rows_for(fixed) - len(windows[-1])
    for window in reversed(windows[-_MOST_WINDOWS:-1]):
        room -= len(window)
        if room < 0 or (since is not None and window.span.start < since):
            break
        kept.append(window)
    return kept[::-1]


def may_be_shown(feature: Feature, fixed: FixedBaseline) -> bool:
    """Whether its values may be spelled out. Those of any other text could be names or card numbers."""
    return not feature.textual or feature.words is not None or feature.name in fixed.shown


class Side(NamedTuple):
    """Weighted events. The weights add up to the effective number of rows, so that tests may take them for counts."""

    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, weights: np.ndarray, rows: np.ndarray | slice) -> "Side":
        own = weights[rows]
        scaled = own * effective_size(own) / (own.sum() or 1)
        return cls(np.ascontiguousarray(columns[:, rows]), scaled.astype(np.float32))

    def share(self, mask: np.ndarray) -> float:
        """Summed in double precision, as the last digit that is published would otherwise depend on the processor."""
        return float((self.weights * mask).sum(dtype=float) / (self.weights.sum(dtype=float) or 1))


class Sides(NamedTuple):
    """What is compared."""

    now: Side
    normal: Side


class Stretch:
    """Some windows of one version, and what the reference would have had in them."""

    def __init__(self, windows: Sequence[KeptWindow], scale: VersionScale) -> None:
        self.windows, self.fixed, self._scale = windows, scale.fixed, scale
        self.features = scale.fixed.features.ranks.features

    @cached_property
    def whole(self) -> Sides:
        everything = slice(None)
        return Sides(Side.of(*self._now, everything), Side.of(*self._normal, everything))

    @cached_property
    def halves(self) -> tuple[Sides, Sides]:
        """Of alternate windows, so that a burst is in only one. The second has the latest."""
        (columns, weights), count = self._now, len(self.windows)
        age = np.arange(count)[::-1].repeat([len(each) for each in self.windows])
        half = (age if count > 1 else np.arange(len(weights))) % 2

        def sides(which: int) -> Sides:
            return Sides(Side.of(columns, weights, half == which), Side.of(*self._normal, slice(which, None, 2)))

        return sides(1), sides(0)

    @property
    def ids(self) -> list[str]:
        """Of the rows of `whole.now`."""
        return [each for window in self.windows for each in window.ids or [""] * len(window)]

    @property
    def risks(self) -> np.ndarray:
        """Their scores from 0 to 1. Columns have them in their own units."""
        return np.concatenate([each.columns[SCORE] for each in self.windows])

    def word(self, column: int, value: float) -> str | None:
        """A text's value, if it may be spelled out. One that the reference lacked must at least recur."""
        feature = self.features[column]
        if not may_be_shown(feature, self.fixed):
            return None
        if int(value) in (familiar := self._familiar_words[column]):
            return familiar[int(value)]
        recurs = np.count_nonzero(self._now[0][column] == value) >= FAMILIAR_FROM
        return next((each.words[int(value)] for each in self.windows if recurs and int(value) in each.words), None)

    @cached_property
    def segments(self) -> dict[str, float]:
        """The code of each that the column of segments can show: those of the first field that the reference has."""
        layout, others = self.fixed.layout, tuple(f"{field}=" for field in self.fixed.segment_fields[1:])
        return {
            name: float(code)
            for code, name in _by_narrow_code(self.fixed.segment_names).items()
            if not name.startswith(others) and not layout.later[layout.columns[Subject("segment", name)]].any()
        }

    @cached_property
    def _familiar_words(self) -> list[dict[int, str]]:
        return [
            self.fixed.sample.words
            if each.words is None
            else _by_narrow_code(dict(zip(each.familiar.astype(int).tolist(), each.words, strict=True)))
            for each in self.features
        ]

    @cached_property
    def _now(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.array([len(each) for each in self.windows])
        weights = np.repeat([each.events for each in self.windows] / np.maximum(rows, 1), rows)
        columns = np.concatenate([each.columns for each in self.windows], axis=1)
        columns[SCORE] = self._in_own_units(self.risks)
        return columns, weights

    @cached_property
    def _normal(self) -> tuple[np.ndarray, np.ndarray]:
        sample, counts = self.fixed.sample, self._scale.statistics.histogram.counts
        places, events = np.array([w.place for w in self.windows]), np.array([w.events for w in self.windows])
        weights = sample.like(places, events)
        rows = np.flatnonzero(weights)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _NORMAL_ROWS)).astype(int)]
        columns = sample.columns.whole()[:, rows]
        columns[SCORE] = self._in_own_units(SCORES[np.searchsorted(np.cumsum(counts) / counts.sum(), columns[SCORE])])
        return columns, weights[rows]

    def _in_own_units(self, scores: np.ndarray) -> np.ndarray:
        return self.fixed.settings.scale.from_unit(scores)


def _rows_for(fixed: FixedBaseline) -> int:
    return int(np.clip(_VALUES // len(fixed.sample.columns), _FEWEST_ROWS, _MOST_ROWS))


def _by_narrow_code(words: Mapping[int, str]) -> dict[int, str]:
    return dict(zip(narrowed(np.array(list(words)), textual=True).astype(int).tolist(), words.values(), strict=True))
