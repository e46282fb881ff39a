"""A model's stored periods, kept in parts that are seldom written again."""

from collections.abc import Iterable, Mapping
from math import ceil

import numpy as np

from streamdrift import codec
from streamdrift.config import LabelSettings
from streamdrift.retraining.outcomes import NO_REPORTS, Labelled, Reports, find, settle
from streamdrift.retraining.rows import Rows, bar
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

BUDGET = 64 * 2**20  # bytes of rows, shared among the periods
PIECES = 32  # of one period, or of the inbox, before they are joined


class History:
    """A summary adds a piece that holds only the rows good enough to stay, and labels wait in an inbox."""

    def __init__(self, stored: Mapping[str, bytes], most: int) -> None:
        """Beyond `most` periods, the oldest are dropped."""
        self._most = most
        self._rows: dict[int, list[Rows]] = {}  # by the period's start
        self._reports: dict[int, Reports] = {}
        self._inbox: list[Reports] = []
        self._closed: dict[int, tuple[int, float]] = {}  # for each period in one piece: its room then, and its events
        self._ids: np.ndarray | None = None  # of all rows, sorted on demand
        for key in sorted(stored):
            match key.split("/"):
                case ["rows", start, _]:
                    self._rows.setdefault(int(start), []).append(codec.decode(stored[key], Rows))
                case ["reports", start]:
                    self._reports[int(start)] = codec.decode(stored[key], Reports)
                case ["inbox", _]:
                    self._inbox.append(codec.decode(stored[key], Reports))

    def parts(self) -> dict[str, object]:
        return {
            **{f"rows/{start}/{n:02}": piece for start, pieces in self._rows.items() for n, piece in enumerate(pieces)},
            **{f"reports/{start}": reports for start, reports in self._reports.items()},
            **{f"inbox/{n:02}": reports for n, reports in enumerate(self._inbox)},
        }

    def add(self, summary: Summary, cutoff: int) -> None:
        if not len(summary.sample):
            return
        rows, pieces = Rows.of(summary, cutoff), self._rows.setdefault(summary.slot.period, [])
        self._closed.pop(summary.slot.period, None)
        pieces.append(rows.above(bar([*pieces, rows], self._room)))
        if len(pieces) >= PIECES:
            pieces[:] = [Rows.join(pieces)]
        self.drop(sorted(self._rows)[: -self._most])

    def label(self, labels: Labels) -> None:
        if not len(labels) or not self._rows:
            return
        if self._ids is None:
            ids = np.concatenate([piece.id for pieces in self._rows.values() for piece in pieces])
            self._ids = np.sort(ids[ids != 0])
        if len(found := find(labels.id, self._ids)[0]):
            self._inbox.append(Reports.join([Reports(labels.id, labels.label, labels.known).take(found)]))
        if len(self._inbox) >= PIECES:
            self._inbox = [Reports.join(self._inbox)]

    def close(self, now: int) -> dict[int, float]:
        """Joins the pieces of each period before `now` and files the inbox. Gives each one's events, oldest first."""
        news, self._inbox, self._ids = Reports.join([NO_REPORTS, *self._inbox]), [], None
        room = self._room
        for start, pieces in self._rows.items():
            if self._closed.get(start, (0, 0.0))[0] != room:
                rows = Rows.join(pieces)
                pieces[:] = [rows.above(bar([rows], room))]
                self._closed[start] = room, pieces[0].weights().sum()
            if len(news.id) and len(found := find(pieces[0].id, news.id)[1]):
                self._reports[start] = Reports.join([self._reports.get(start, NO_REPORTS), news.take(found)])
        return {start: self._closed[start][1] for start in sorted(self._rows) if start < now}

    def settled(self, start: int, end: int, now: int, settings: LabelSettings) -> Labelled | None:
        """A closed period's outcomes, unless it awaits labels."""
        (rows,) = self._rows[start]
        return settle(rows, self._reports.get(start, NO_REPORTS), end, now, settings)

    def drop(self, starts: Iterable[int]) -> None:
        for start in starts:
            del self._rows[start]
            self._reports.pop(start, None)
            self._closed.pop(start, None)
        self._ids = None

    @property
    def _room(self) -> int:
        """Bytes for one period. It falls in steps, as each one cuts every period down and so stores it again."""
        return BUDGET // max(128, 32 * ceil(len(self._rows) / 32))
