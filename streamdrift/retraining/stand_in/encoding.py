"""Turns features into the columns of a linear model: scaled numbers, categories one-hot, and marks for missing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.table import Table
from streamdrift.retraining.outcomes import LabelledPeriod
from streamdrift.retraining.period_sample import PeriodSample, joined_features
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
        if len(columns) > COLUMNS:
            columns = sorted(columns, key=lambda column: -_strength(_raw(probe.values, [column]), positive))[:COLUMNS]
        ordered = np.array(sorted(columns, key=lambda column: not column.spread), np.float64).reshape(-1, 3)
        raw = _raw(probe.values, ordered)
        return cls(probe.numbers, probe.texts, ordered, raw.mean(axis=0), np.maximum(raw.std(axis=0), 1e-3))

    def __call__(self, sample: PeriodSample, rows: np.ndarray) -> np.ndarray:
        """These rows, with the intercept first."""
        values = sample.features.select(self.numbers, self.texts)[rows]
        scaled = (_raw(values, self.columns) - self.mean) / self.deviation
        return np.hstack([np.ones((len(values), 1), np.float32), scaled.clip(-CLIP, CLIP)])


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


def _raw(values: np.ndarray, columns: Sequence[_Column] | np.ndarray) -> np.ndarray:
    """Numbers must come before marks. arcsinh leaves the bulk of a number as it is, and draws in its tails."""
    source, centre, spread = np.array(columns, np.float64).reshape(-1, 3).T
    split = np.count_nonzero(spread)
    numbers, marked = np.hsplit(values[:, source.astype(int)], [split])
    squashed = np.arcsinh(((numbers - centre[:split]) / spread[:split]).clip(-1e4, 1e4).astype(np.float32))
    marks = (marked == centre[split:]) | (np.isnan(marked) & np.isnan(centre[split:]))
    return np.hstack([np.where(np.isnan(squashed), 0, squashed), marks], dtype=np.float32)


def _strength(column: np.ndarray, positive: np.ndarray) -> float:
    """Proportional to the column's correlation with the label."""
    return float(abs((positive - positive.mean()) @ column[:, 0]) / max(column.std(), 1e-3))
