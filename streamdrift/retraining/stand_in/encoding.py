"""Turns features into the columns of a linear model: scaled numbers, categories one-hot, and marks for missing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.table import Table
from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.periods.period_sample import PeriodSample, joined_features
from streamdrift.stored import Stored

PROBE = 4000  # rows from which the encoding is learned; they show a value that one event in 500 has
COLUMNS = 128  # fitting costs their square, so beyond this many, those least correlated with the label are left out
CATEGORIES = 24  # of one feature, so that no feature takes over a fifth of the columns; the rest share the intercept
LEVELS = 12  # a number with no more distinct values, such as a month or a weekday, is taken for a category
SEEN = 5  # rows of the probe in which a category, or a missing value, must occur for its column to have a scale
CLIP = 6  # standard deviations, beyond which one row would steer a linear fit
_MADS = 4  # median absolute deviations, about 2.7 standard deviations, within which arcsinh is nearly straight


class _Column(NamedTuple):
    """One column of the linear model: a scaled number, or a mark for one value."""

    source: int  # in the probe
    centre: float  # of a number; else the code to mark, which is NaN for missing
    spread: float  # zero for a mark


class Encoding(Stored, frozen=True):
    """The columns that some periods' features call for. Calling it encodes a period."""

    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    columns: np.ndarray  # a row for each `_Column`, numbers before marks
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, periods: Sequence[LabelledPeriod], listed: bool) -> "Encoding":
        """`listed` says that the user named the features, so none is taken for an identifier or a counter."""
        probe, time, positive = _probe(periods)
        left_out = {} if listed else not_features(probe, time)
        names = probe.numbers + probe.texts
        columns = [
            column
            for source, name in enumerate(names)
            if name not in left_out
            for column in _columns(source, probe.values[:, source], source < len(probe.numbers))
        ]
        ordered, values = np.array(columns, np.float64).reshape(-1, 3), probe.values.T
        if len(ordered) > COLUMNS:
            strength = np.array([_strength(_raw(values, column[None])[0], positive) for column in ordered])
            ordered = ordered[np.argsort(-strength, kind="stable")[:COLUMNS]]
        ordered = ordered[np.argsort(ordered[:, 2] == 0, kind="stable")]
        raw = _raw(values, ordered)
        return cls(probe.numbers, probe.texts, ordered, raw.mean(axis=1), np.maximum(raw.std(axis=1), 1e-3))

    def __call__(self, sample: PeriodSample, rows: np.ndarray) -> np.ndarray:
        """These rows, with the intercept first. Each column is contiguous."""
        values = sample.features.select(self.numbers, self.texts).take(rows, axis=0).T
        encoded = np.empty((1 + len(self.columns), len(rows)), np.float32)
        encoded[0], scaled = 1, encoded[1:]
        np.subtract(_raw(values, self.columns), self.mean[:, None], out=scaled)
        scaled /= self.deviation[:, None]
        scaled.clip(-CLIP, CLIP, out=scaled)
        return encoded.T


def _probe(periods: Sequence[LabelledPeriod]) -> tuple[Table, np.ndarray, np.ndarray]:
    """Features, times and outcomes of rows from all the periods; over one alone, the hour would pass for a counter."""
    step = -(-sum(len(period.used) for period in periods) // PROBE)
    rows = [period.rows.take(period.used[::step]) for period in periods]
    table = joined_features([some.features for some in rows])
    codes = np.unique(table.values[:, len(table.numbers) :])
    return (
        replace(table, words=dict.fromkeys(codes[~np.isnan(codes)].astype(int).tolist(), "")),
        np.concatenate([some.time for some in rows]),
        np.concatenate([period.positive[::step] for period in periods]),
    )


def _columns(source: int, values: np.ndarray, numeric: bool) -> Iterator[_Column]:
    present = values[~np.isnan(values)]
    if SEEN <= len(present) <= len(values) - SEEN:
        yield _Column(source, np.nan, 0)
    codes, counts = np.unique(present, return_counts=True)
    if not numeric or 2 < len(codes) <= LEVELS:
        for at in np.argsort(-counts, kind="stable")[:CATEGORIES]:
            if SEEN <= counts[at] < len(present):
                yield _Column(source, codes[at], 0)
    elif len(codes) > 1:
        centre = np.median(present)
        yield _Column(source, centre, _MADS * np.median(np.abs(present[present != centre] - centre)))


def _raw(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`values` have a row for each source, and the result has one for each of `columns`, whose numbers come first.

    arcsinh leaves the bulk of a number as it is, and draws in its tails.
    """
    source, centre, spread = columns[:, 0].astype(int), columns[:, 1:2], columns[:, 2:]
    split, raw = np.count_nonzero(spread), np.empty((len(columns), values.shape[1]), np.float32)
    numbers = raw[:split]
    numbers[:] = ((values[source[:split]] - centre[:split]) / spread[:split]).clip(-1e4, 1e4)
    np.arcsinh(numbers, out=numbers)
    numbers[np.isnan(numbers)] = 0
    sources, of_mark = np.unique(source[split:], return_inverse=True)
    raw[split:] = _comparable(values[sources])[of_mark] == _comparable(centre[split:])
    return raw


def _comparable(values: np.ndarray) -> np.ndarray:
    """With infinity for a missing value, since NaN equals nothing."""
    return np.fmin(values.astype(np.float32), np.inf)


def _strength(column: np.ndarray, positive: np.ndarray) -> float:
    """Proportional to the column's correlation with the label."""
    return float(abs((positive - positive.mean()) @ column) / max(column.std(), 1e-3))
