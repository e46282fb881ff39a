"""A model's stored periods, kept in parts that are seldom written again."""

from collections.abc import Iterable, Mapping
from math import ceil
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import LabelSettings
from streamdrift.retraining.outcomes import NO_REPORTS, Labelled, LateLabels, find, settle
from streamdrift.retraining.period_sample import PeriodSample, RowBudget, bar
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

MOST = 3000  # rows of a period
BUDGET = RowBudget(96 * MOST, 48 * 2**20)  # shared among the periods
STEP = 16  # periods by which their number is rounded up, and that one plan cuts down to a smaller share
PIECES = 32  # of one period, or of the inbox, before they are joined


class History:
    """A summary adds a piece that holds only the rows good enough to stay, and labels wait in an inbox."""

    def __init__(self, stored: Mapping[str, Any], most: int) -> None:
        """Beyond `most` periods, the oldest are dropped."""
        self._most = most
        self._rows: dict[int, list[PeriodSample]] = {}  # by the period's start
        self._reports: dict[int, LateLabels] = {}
        self._inbox: list[LateLabels] = []
        self._ids: np.ndarray | None = None  # of all rows, sorted on demand
        for key in sorted(stored):
            match key.split("/"):
                case ["rows", start, _]:
                    self._rows.setdefault(int(start), []).append(stored[key])
                case ["reports", start]:
                    self._reports[int(start)] = stored[key]
                case ["inbox", _]:
                    self._inbox.append(stored[key])

    def parts(self) -> dict[str, object]:
        return {
            **{f"rows/{start}/{n:02}": piece for start, pieces in self._rows.items() for n, piece in enumerate(pieces)},
            **{f"reports/{start}": reports for start, reports in self._reports.items()},
            **{f"inbox/{n:02}": reports for n, reports in enumerate(self._inbox)},
        }

    def add(self, summary: Summary, cutoff: int) -> None:
        if not len(summary.sample):
            return
        rows, pieces = PeriodSample.of(summary, cutoff), self._rows.setdefault(summary.slot.period, [])
        pieces.append(rows.above(bar([*pieces, rows], self._room)))
        if len(pieces) >= PIECES:
            pieces[:] = [PeriodSample.join(pieces)]
        self.drop(sorted(self._rows)[: -self._most])

    def label(self, labels: Labels) -> None:
        if not len(labels) or not self._rows:
            return
        if self._ids is None:
            ids = np.concatenate([piece.id for pieces in self._rows.values() for piece in pieces])
            self._ids = np.sort(ids[ids != 0])
        if len(found := find(labels.id, self._ids)[0]):
            self._inbox.append(LateLabels.join([LateLabels(labels.id, labels.label, labels.known).take(found)]))
        if len(self._inbox) >= PIECES:
            self._inbox = [LateLabels.join(self._inbox)]

    def close(self, now: int) -> dict[int, float]:
        """Joins the pieces of each period before `now` and files the inbox. Gives each one's events, oldest first."""
        news, self._inbox, self._ids = LateLabels.join([NO_REPORTS, *self._inbox]), [], None
        room, cuts = self._room, 0
        for start, pieces in sorted(self._rows.items()):
            rows = PeriodSample.join(pieces)
            least = bar([rows], room)
            if not rows.whole:
                pieces[:] = [replace(rows.above(least), whole=True)]
            elif least > rows.bar and cuts < STEP:  # a cut period is stored again, and all at once would double memory
                pieces[:], cuts = [rows.above(least)], cuts + 1
            if len(news.id) and len(found := find(pieces[0].id, news.id)[1]):
                self._reports[start] = LateLabels.join([self._reports.get(start, NO_REPORTS), news.take(found)])
        return {start: rows.weights().sum() for start, (rows,) in sorted(self._rows.items()) if start < now}

    def settled(self, start: int, end: int, now: int, settings: LabelSettings) -> Labelled | None:
        """A closed period's outcomes, unless it awaits labels."""
        (rows,) = self._rows[start]
        return settle(rows, self._reports.get(start, NO_REPORTS), end, now, settings)

    def drop(self, starts: Iterable[int]) -> None:
        for start in starts:
            del self._rows[start]
            self._reports.pop(start, None)
        self._ids = None

    @property
    def _room(self) -> RowBudget:
        periods = max(BUDGET.rows // MOST, STEP * ceil(min(len(self._rows), self._most) / STEP))
        return RowBudget(BUDGET.rows // periods, BUDGET.bytes // periods)
