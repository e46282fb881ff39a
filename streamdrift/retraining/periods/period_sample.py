"""The events kept from a period: a priority sample, which can be cut to any size and still stands for them all.

Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums", 2007.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import asdict, force_setattr, replace

from streamdrift.ingest.columns import lean
from streamdrift.ingest.hashing import hash_text, mix
from streamdrift.ingest.table import Table
from streamdrift.stored import Stored
from streamdrift.windows import grid
from streamdrift.windows.labels import joined_targets
from streamdrift.windows.summary import Summary

_COLUMNS = ("id", "version", "time", "flagged", "label", "label_time", "events", "size", "priority")
NO_SCORE = -1
_LARGEST = 1e30  # fits in single precision, with room to subtract
_CODES = 2**24  # whole numbers below this are exact in single precision
_ROW_BYTES = 48  # of `_COLUMNS` and the score


class RowBudget(NamedTuple):
    """What one period may take."""

    rows: int
    bytes: int

    def fits(self, features: Table) -> int:
        """How many rows with as many features."""
        return max(1, min(self.rows, self.bytes // (_ROW_BYTES + 4 * features.values.shape[1])))

    def cut(self, priority: np.ndarray, features: Table) -> float:
        """The priority to beat, if rows with these priorities and as many features are to fit."""
        most = self.fits(features)
        return float(np.partition(priority, -most - 1)[-most - 1]) if len(priority) > most else 0.0


class PeriodSample(Stored, frozen=True):
    """Some of one period's events. A row is kept while its priority is above the threshold."""

    id: np.ndarray
    version: np.ndarray  # hashed; zero where it is not known
    time: np.ndarray
    flagged: np.ndarray
    label: np.ndarray  # inline; must not be used before `label_time`
    label_time: np.ndarray
    events: np.ndarray  # that the row stood for in its summary
    size: np.ndarray  # the sampling weight: a row is kept with probability size / threshold
    priority: np.ndarray  # its size over a uniform draw
    features: Table  # in single precision, and with its texts only as hashes
    threshold: float = 0.0  # the highest priority that was turned away
    closed: bool = False  # whether it was all of its period, and fitted its budget, when a plan was made
    score: np.ndarray = field(default_factory=lambda: np.empty(0, np.int16))  # format 1 kept none; read `bins`
    target: np.ndarray | None = None  # inline, for other tasks than binary

    @classmethod
    def of(cls, summary: Summary, cutoff: int, earlier: Sequence["PeriodSample"], budget: RowBudget) -> "PeriodSample":
        """The rows that are good enough to stay beside the `earlier` pieces of their period.

        Every stratum gets the same total size, which favours positives and the scores where they are found.
        """
        sample, table, stratum = summary.sample, summary.sample.features, summary.sample.stratum.astype(int)
        size = summary.events / np.bincount(stratum).take(stratum)
        # The hash chose the summary's sample, so it is mixed again; the position tells equal events apart.
        draw = (mix(sample.hash + np.arange(1, len(sample) + 1, dtype=np.uint64)) + 1.0) / 2.0**64
        priority = (size / draw).astype(np.float32)
        cut = budget.cut(np.concatenate([*(piece.priority for piece in earlier), priority]), table)
        threshold = max([cut, *(piece.threshold for piece in earlier)])
        rows = np.flatnonzero(priority > threshold)

        given, cell = table.values.take(rows, axis=0), sample.cell[rows]
        values, codes = given.clip(-_LARGEST, _LARGEST).astype(np.float32), given[:, len(table.numbers) :].T.copy()
        values.T[len(table.numbers) :] = codes - np.floor(codes / _CODES) * _CODES  # `%` is many times slower
        return cls(
            sample.id[rows],
            np.full(len(rows), hash_text(summary.slot.version), np.uint64),
            sample.time[rows],
            grid.is_flagged(cell, cutoff),
            sample.label[rows],
            sample.label_time[rows],
            summary.weights()[rows].astype(np.float32),
            size[rows].astype(np.float32),
            priority[rows],
            Table(table.numbers, table.texts, values, {}),
            threshold,
            score=(cell % grid.BINS).astype(np.int16),
            target=None if sample.outcome is None else sample.outcome[rows, 0],
        )._lean()

    @classmethod
    def join(cls, pieces: Sequence["PeriodSample"]) -> "PeriodSample":
        if len(pieces) == 1:
            return pieces[0]
        threshold = max(piece.threshold for piece in pieces)
        if not _same_columns([piece.features for piece in pieces]):  # only rows that stay may decide which are kept
            pieces = [piece.above(threshold) for piece in pieces]
        columns = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in _COLUMNS}
        features, target = joined_features([piece.features for piece in pieces]), joined_targets(pieces)
        score = np.concatenate([piece.bins for piece in pieces])
        joined = cls(**columns, features=features, threshold=0.0, closed=False, score=score, target=target)
        return joined.above(threshold)

    def __len__(self) -> int:
        return len(self.id)

    @property
    def bins(self) -> np.ndarray:
        """Each row's score on the grid, or `NO_SCORE`."""
        return self.score if len(self.score) else np.full(len(self), NO_SCORE, np.int16)

    def take(self, rows: np.ndarray) -> "PeriodSample":
        features = replace(self.features, values=self.features.values.take(rows, axis=0))
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        target = None if self.target is None else self.target[rows]
        return replace(self, features=features, score=self.bins[rows], target=target, **columns)._lean()

    def above(self, threshold: float) -> "PeriodSample":
        if threshold <= self.threshold:
            return self
        return replace(self.take(np.flatnonzero(self.priority > threshold)), threshold=threshold)

    def shrink(self, threshold: float) -> None:
        """`above`, in place, so that it is not stored again. What was stored gives the same once it is joined."""
        for name, value in asdict(self.above(threshold)).items():
            force_setattr(self, name, value)

    def weights(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many events each row stands for: the Horvitz-Thompson weight."""
        return self.events[rows] * np.maximum(1, self.threshold / self.size[rows].astype(np.float64))

    def _lean(self) -> "PeriodSample":
        return replace(self, version=lean(self.version), label_time=lean(self.label_time, like=self.time))


def joined_features(tables: Sequence[Table]) -> Table:
    """`Table.join` needs the words of texts, which these do not keep. So their codes are joined as numbers are."""
    if _same_columns(tables):
        return Table(tables[0].numbers, tables[0].texts, np.concatenate([each.values for each in tables]), {})
    numbers = Table.join([Table(each.numbers, (), each.values[:, : len(each.numbers)], {}) for each in tables])
    codes = Table.join([Table(each.texts, (), each.values[:, len(each.numbers) :], {}) for each in tables])
    return Table(numbers.numbers, codes.numbers, np.hstack([numbers.values, codes.values], dtype=np.float32), {})


def _same_columns(tables: Sequence[Table]) -> bool:
    return len({(each.numbers, each.texts) for each in tables}) == 1
