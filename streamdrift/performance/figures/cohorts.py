"""Performance by the month in which events were scored."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.ingest.columns import NO, YES
from streamdrift.labels.bands import FLAGGED, PASSED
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

    windows: Sequence[LabelledWindow]
    outcomes: Outcomes
    arrived: np.ndarray  # for each window and flag, the share of its positives that should be known; zero if unknown
    flagged: np.ndarray  # by cell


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

    def close(self, version: str, kept: KeptWindows, rows: Sequence[int], now: int) -> None:
        """Takes in the outcomes of these windows, which are about to be dropped."""
        for month, own in self._by_month(kept.windows, rows).items():
            if state := self._cohorts.get((month, version)):
                counts = self._counts(state, kept, own, now)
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
        months = self._by_month(kept.windows, range(len(kept.windows)))
        for month in sorted(month for month, own in self._cohorts if own == version):
            state, rows = self._cohorts[month, version], months.get(month, [])
            if not rows and month < self._month(now):
                del self._cohorts[month, version]
            yield cohort_figures(
                (self._model, version, month, instant(now)),
                self._counts(state, kept, rows, now),
                kept.flagged,
                self._settings,
                provisional=not kept.outcomes.mature[rows].all(),
            )

    def parts(self) -> dict[str, object]:
        return {f"{_PREFIX}{month}/{version}": state for (month, version), state in self._cohorts.items()}

    def _counts(self, state: CohortState, kept: KeptWindows, rows: Sequence[int], now: int) -> CohortCounts:
        """What is stored, with the outcomes of these windows added."""
        known, positives = np.zeros((2, grid.CELLS))
        known[state.cells], positives[state.cells] = state.outcomes
        outcomes, flag = kept.outcomes, np.where(kept.flagged, FLAGGED, PASSED)
        by_flag = {name: getattr(outcomes, name).sum(axis=2) for name in ("eligible", "negatives", "positives")}
        # Where no label means negative, a young window counts for the share of its positives that is due.
        assumes = self._settings.labels.absent != "unknown"
        outcomes_known = by_flag["eligible"] * kept.arrived if assumes else by_flag["negatives"] + by_flag["positives"]
        found = by_flag["positives"] * (outcomes_known > 0)
        known_parts, positive_parts = [], []
        for at in rows:
            window = kept.windows[at]
            if found[at].any():
                positive_parts.append(_scaled(window.labelled(YES, now), flag, found[at]))
            if assumes and outcomes_known[at].any():
                known_parts.append(_scaled(window.eligible(), flag, outcomes_known[at]))
            elif by_flag["negatives"][at].any():
                known_parts.append(_scaled(window.labelled(NO, now), flag, by_flag["negatives"][at]))
        return CohortCounts(
            events=state.scores.dense(grid.CELLS),
            money=state.money.dense(grid.CELLS),
            known=known + _dense(known_parts if assumes else known_parts + positive_parts),
            positives=positives + _dense(positive_parts),
            positives_so_far=state.positives + float(by_flag["positives"][rows].sum()),
            missed_money=state.missed_money + sum(each.missed for each in outcomes.money[rows] if each),
        )

    def _by_month(self, windows: Sequence[LabelledWindow], rows: Sequence[int]) -> dict[str, list[int]]:
        months: dict[str, list[int]] = {}
        for at in rows:
            months.setdefault(self._month(windows[at].span.start), []).append(at)
        return months

    def _month(self, time: int) -> str:
        return month_of(time, self._settings.window.timezone)


def _added(total: Tally, more: Tally) -> Tally:
    """Both are by cell, and so can be added without the sorting that `Tally.join` does."""
    if not len(more):
        return total
    counts = total.dense(grid.CELLS)
    counts[more.keys] += more.counts
    cells = np.flatnonzero(counts != 0)
    return Tally(cells, counts[cells])


def _scaled(counts: CellCounts, flag: np.ndarray, totals: np.ndarray) -> CellCounts:
    """So that they add up to a total for each flag, which leaves out copies and whatever has no outcome."""
    own = flag[counts.cells]
    return CellCounts(
        counts.cells, counts.counts * (totals / np.maximum(np.bincount(own, counts.counts, 2), 1e-9))[own]
    )


def _dense(parts: Sequence[CellCounts]) -> np.ndarray:
    if not parts:
        return np.zeros(grid.CELLS)
    cells, counts = map(np.concatenate, zip(*parts, strict=True))
    return np.bincount(cells, counts, grid.CELLS)
