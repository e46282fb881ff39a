"""Performance by the month in which events were scored."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.ingest.columns import NO
from streamdrift.labels.bands import FLAGGED, PASSED, Bands, by_flag
from streamdrift.labels.window import CellCounts, LabelledWindow
from streamdrift.outputs.monthly import Cohort
from streamdrift.performance.figures.cohort_figures import CohortCounts, cohort_figures
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stored import Stored
from streamdrift.times import Span, instant, month_of
from streamdrift.windows import grid
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import NO_COUNTS, Tally

_PREFIX = "cohort/"


class CohortState(Stored, frozen=True):
    """All the events of one version's month, and the outcomes in those of its windows that are no longer kept."""

    scores: Tally = NO_COUNTS
    money: Tally = NO_COUNTS
    cells: np.ndarray = np.empty(0, np.int16)
    outcomes: np.ndarray = np.empty((2, 0), np.float32)  # for those cells, the known outcomes and the positives
    positives: float = 0.0
    missed_money: float = 0.0


class KeptWindows(NamedTuple):
    """Some windows of one version, with what is known of their outcomes."""

    windows: np.ndarray  # each a `LabelledWindow`
    outcomes: Outcomes
    arrived: np.ndarray  # for each window and flag, the share of its positives that should be known; zero if unknown
    bands: Bands

    def take(self, rows: slice) -> "KeptWindows":
        return KeptWindows(self.windows[rows], self.outcomes.take(rows), self.arrived[rows], self.bands)


PARTS: dict[str, type] = {"cohort": CohortState}


class Cohorts:
    """A window belongs to the month in which it starts."""

    def __init__(self, model: str, settings: ModelSettings, stored: Mapping[str, Any]) -> None:
        self._model, self._settings = model, settings
        self._cohorts: dict[tuple[str, str], CohortState] = {}  # by month and version
        for name in sorted(name for name in stored if name.startswith(_PREFIX)):
            _, month, version = name.split("/", 2)
            self._cohorts[month, version] = stored[name]

    @property
    def versions(self) -> set[str]:
        return {version for _, version in self._cohorts}

    def add(self, span: Span, summary: Summary) -> None:
        key = self._month(span.start), summary.slot.version
        state = self._cohorts.get(key, CohortState())
        scores, money = _added(state.scores, summary.scores), _added(state.money, summary.money)
        self._cohorts[key] = replace(state, scores=scores, money=money)

    def close(self, version: str, kept: KeptWindows, now: int) -> None:
        """Takes in the outcomes of these windows, which are about to be dropped."""
        for month, own in self._by_month(kept.outcomes.start).items():
            if state := self._cohorts.get((month, version)):
                counts = self._counts(state, kept.take(own), now)
                cells = np.flatnonzero((counts.known != 0) | (counts.positives != 0))
                self._cohorts[month, version] = replace(
                    state,
                    cells=cells.astype(np.int16),
                    outcomes=np.array([counts.known[cells], counts.positives[cells]], np.float32),
                    positives=counts.positives_so_far,
                    missed_money=counts.missed_money,
                )

    def report(self, version: str, kept: KeptWindows, now: int) -> Iterator[Cohort]:
        """Every month of a version that may have changed. One that can change no more is then forgotten."""
        months = self._by_month(kept.outcomes.start)
        for month in sorted(month for month, name in self._cohorts if name == version):
            state, own = self._cohorts[month, version], kept.take(months.get(month, slice(0)))
            if month not in months and month < self._month(now):
                del self._cohorts[month, version]
            yield cohort_figures(
                (self._model, version, month, instant(now)),
                self._counts(state, own, now),
                kept.bands.flagged,
                self._settings,
                provisional=not own.outcomes.mature.all(),
            )

    def parts(self) -> dict[str, object]:
        return {f"{_PREFIX}{month}/{version}": state for (month, version), state in self._cohorts.items()}

    def _counts(self, state: CohortState, kept: KeptWindows, now: int) -> CohortCounts:
        """What is stored, with the outcomes of these windows added."""
        known, positives = np.zeros((2, grid.CELLS))
        known[state.cells], positives[state.cells] = state.outcomes
        outcomes = kept.outcomes
        found, negatives = by_flag(outcomes.positives), by_flag(outcomes.negatives)
        # Where no label means negative, a young window counts for the share of its positives that is due.
        assumes = self._settings.labels.absent != "unknown"
        with_outcome = by_flag(outcomes.eligible) * kept.arrived if assumes else negatives + found
        new = _by_cell(kept, found * (with_outcome > 0), lambda window: window.counted(kept.bands, now).positives)
        if assumes:
            known += _by_cell(kept, with_outcome, LabelledWindow.eligible)
        else:
            known += _by_cell(kept, negatives, lambda window: window.labelled(NO, now)) + new
        return CohortCounts(
            events=state.scores.dense(grid.CELLS),
            money=state.money.dense(grid.CELLS),
            known=known,
            positives=positives + new,
            positives_so_far=state.positives + float(found.sum()),
            missed_money=state.missed_money + sum(each.missed for each in outcomes.money if each),
        )

    def _by_month(self, starts: np.ndarray) -> dict[str, slice]:
        months, first = {}, 0
        while first < len(starts):
            month = self._month(starts[first])
            stop = bisect_right(starts, month, first + 1, key=self._month)
            months[month], first = slice(first, stop), stop
        return months

    def _month(self, time: int) -> str:
        return month_of(time, self._settings.window.timezone)


def _added(total: Tally, more: Tally) -> Tally:
    """Both are by cell, and so can be added without the sorting that `Tally.join` does."""
    if not len(more):
        return total
    counts = total.dense(grid.CELLS)
    counts[more.keys] += more.counts
    return Tally.of_dense(counts)


def _by_cell(kept: KeptWindows, totals: np.ndarray, cells_of: Callable[[LabelledWindow], CellCounts]) -> np.ndarray:
    """Spreads the total of each window and flag over its cells. Totals leave out copies, and what has no outcome."""
    rows = np.flatnonzero(totals.any(axis=1))
    if not len(parts := [cells_of(window) for window in kept.windows[rows]]):
        return np.zeros(grid.CELLS)
    cells, counts = CellCounts.join(parts)
    flag = np.where(kept.bands.flagged, FLAGGED, PASSED)[cells]
    group = np.repeat(2 * np.arange(len(rows)), [len(part.cells) for part in parts]) + flag
    scale = totals[rows].ravel() / np.maximum(np.bincount(group, counts, 2 * len(rows)), 1e-9)
    return np.bincount(cells, counts * scale[group], grid.CELLS)
