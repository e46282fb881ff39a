"""A model's stored periods, kept in parts that are seldom written again."""

from collections.abc import Iterable, Mapping
from math import ceil
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import LabelSettings
from streamdrift.labels.joining.join import search
from streamdrift.retraining.periods.outcomes import NO_LATE_LABELS, LateLabels, PeriodOutcomes, period_outcomes
from streamdrift.retraining.periods.period_sample import PeriodSample, RowBudget
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

MAX_ROWS = 3000  # of a period; over twenty for each column of the widest encoding
BUDGET = RowBudget(96 * MAX_ROWS, 48 * 2**20)  # shared among the periods; the default history and its tasks fit whole
# Periods by which their number is rounded up when the budget is shared, so that shares seldom change. It is also how
# many one plan cuts down: each is stored again, and all at once would double the memory.
STEP = 16
MAX_PIECES = 32  # of one period, or of the inbox, before they are joined; a day of hourly windows never needs it
_WORTH_DROPPING = 0.03  # of a period's budget: rows of one piece that are no longer good enough, and only take memory


class History:
    """A sample of each period, and the labels that came for it.

    A summary adds a piece that holds only the rows good enough to stay, and labels wait in an inbox. Both are put in
    order when a plan is made, so that a window writes little.
    """

    def __init__(self, stored: Mapping[str, Any], max_periods: int) -> None:
        """Beyond `max_periods`, the oldest are dropped."""
        self._max_periods = max_periods
        self._pieces: dict[int, list[PeriodSample]] = {}  # by the period's start
        self._labels: dict[int, LateLabels] = {}
        self._inbox: list[LateLabels] = []
        self._closed_ids: np.ndarray | None = None  # of the rows in closed pieces, sorted on demand
        for key in sorted(stored):
            match key.split("/"):
                case ["rows", start, _]:
                    self._pieces.setdefault(int(start), []).append(stored[key])
                case ["labels", start]:
                    self._labels[int(start)] = stored[key]
                case ["inbox", _]:
                    self._inbox.append(stored[key])

    def parts(self) -> dict[str, object]:
        return {
            **{f"rows/{start}/{n:02}": each for start, pieces in self._pieces.items() for n, each in enumerate(pieces)},
            **{f"labels/{start}": labels for start, labels in self._labels.items()},
            **{f"inbox/{n:02}": labels for n, labels in enumerate(self._inbox)},
        }

    def add(self, summary: Summary, cutoff: int) -> None:
        if not len(summary.sample):
            return
        pieces = self._pieces.setdefault(summary.slot.period, [])
        if pieces and pieces[0].closed:
            self._closed_ids = None
        rows = PeriodSample.of(summary, cutoff, pieces, budget := self._budget)
        fewest = _WORTH_DROPPING * budget.fits(summary.sample.features)
        for piece in pieces:
            # About so many have fallen short, since a row's chance to stay is inverse to the threshold.
            if not piece.closed and rows.threshold and len(piece) * (1 - piece.threshold / rows.threshold) > fewest:
                piece.shrink(rows.threshold)
        pieces.append(rows)
        if len(pieces) >= MAX_PIECES:
            pieces[:] = [PeriodSample.join(pieces)]
        self.drop(sorted(self._pieces)[: -self._max_periods])

    def label(self, labels: Labels) -> None:
        """Keeps those whose event is in a sample."""
        if not len(labels) or not self._pieces:
            return
        if self._closed_ids is None:
            self._closed_ids = self._sorted_ids(closed=True)
        sampled = (search(labels.id, ids)[0] for ids in (self._closed_ids, self._sorted_ids(closed=False)))
        if len(found := np.union1d(*sampled)):
            late = LateLabels(labels.id, labels.version, labels.label, labels.known, labels.target)
            self._inbox.append(LateLabels.join([late.take(found)]))
        if len(self._inbox) >= MAX_PIECES:
            self._inbox = [LateLabels.join(self._inbox)]

    def close(self) -> None:
        """Joins each period's pieces and files the inbox."""
        new, self._inbox, self._closed_ids = LateLabels.join([NO_LATE_LABELS, *self._inbox]), [], None
        by_id = np.argsort(new.id, kind="stable")
        budget, cuts = self._budget, 0
        for start, pieces in sorted(self._pieces.items()):
            rows = PeriodSample.join(pieces)
            threshold = budget.cut(rows.priority, rows.features)
            if not rows.closed:
                pieces[:] = [replace(rows.above(threshold), closed=True)]
            elif threshold > rows.threshold and cuts < STEP:
                pieces[:], cuts = [rows.above(threshold)], cuts + 1
            if len(new.id) and len(found := search(new.id[by_id], np.sort(pieces[0].id))[0]):
                own = new.take(np.sort(by_id[found]))
                self._labels[start] = LateLabels.join([self._labels.get(start, NO_LATE_LABELS), own])

    def outcomes(self, period: int, now: int, settings: LabelSettings) -> PeriodOutcomes:
        """Of the periods before `now`, as they stood then. `close` must just have closed them."""
        return period_outcomes(self.samples(now), self._labels, period, now, settings)

    def drop(self, starts: Iterable[int]) -> None:
        for start in starts:
            del self._pieces[start]
            self._labels.pop(start, None)
            self._closed_ids = None

    def samples(self, now: int) -> dict[int, PeriodSample]:
        """Of the periods before `now`, oldest first. `close` must just have closed them."""
        return {start: rows for start, (rows,) in sorted(self._pieces.items()) if start < now}

    def _sorted_ids(self, closed: bool) -> np.ndarray:
        """Of the rows that are still good enough, whether or not the others have been dropped yet."""
        periods = ((pieces, max(piece.threshold for piece in pieces)) for pieces in self._pieces.values())
        own = (each.id[each.priority > least] for pieces, least in periods for each in pieces if each.closed == closed)
        ids = np.concatenate([NO_LATE_LABELS.id, *own])
        return np.sort(ids[ids != 0])

    @property
    def _budget(self) -> RowBudget:
        """Each period's share."""
        periods = max(BUDGET.rows // MAX_ROWS, STEP * ceil(min(len(self._pieces), self._max_periods) / STEP))
        return RowBudget(BUDGET.rows // periods, BUDGET.bytes // periods)
