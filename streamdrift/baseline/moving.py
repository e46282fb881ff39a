"""The baseline that follows normal change: one version's history, and the fits that are made from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from streamdrift.baseline.expectation import Expectation
from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.history import History, Rows
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.baseline.variability import Variability

_DAYS_TO_LEARN = 2  # of a statistic that the reference lacks, before it is tested


@dataclass(frozen=True)
class Fit:
    """All that the earlier blocks of a history say about the windows of the latest."""

    expectation: Expectation
    variability: Variability
    known: np.ndarray  # the statistics that have been seen often enough to be tested


class _Fits:
    """The latest fits to one list of blocks, by the features that were out of line."""

    def __init__(self) -> None:
        self._blocks: list[Rows] = []
        self._fits: dict[frozenset[Subject], Fit] = {}

    def get(self, blocks: list[Rows], out_of_line: frozenset[Subject], make: Callable[[], Fit]) -> Fit:
        if list(map(id, blocks)) != list(map(id, self._blocks)):
            self._blocks, self._fits = blocks, {}
        if out_of_line not in self._fits:
            self._fits = dict(list(self._fits.items())[-2:]) | {out_of_line: make()}
        return self._fits[out_of_line]


class MovingBaseline:
    """A fit depends on the history alone, so none is stored, and a restart changes nothing."""

    def __init__(self, fixed: FixedBaseline, blocks: Mapping[int, Rows]) -> None:
        """Without `blocks`, the history begins with the reference."""
        self.fixed = fixed
        self.history = History(fixed.pace, blocks) if blocks else History.of(fixed.pace, fixed.rows)
        self._fits, self._followed = _Fits(), _Fits()

    def fit(self, out_of_line: frozenset[Subject]) -> Fit:
        """One in which the features that are out of line predict nothing."""
        blocks = self.history.earlier_blocks()
        return self._followed.get(blocks, out_of_line, lambda: self._follow(blocks, out_of_line))

    def _follow(self, blocks: list[Rows], out_of_line: frozenset[Subject]) -> Fit:
        last_fit = self.history.last_fit
        fitted = [block for block in blocks if block.end <= last_fit]
        fit = self._fits.get(fitted, out_of_line, lambda: self._fit(Rows.join(fitted), out_of_line))
        later = blocks[len(fitted) :]
        return replace(fit, expectation=fit.expectation.following(Rows.join(later))) if later else fit

    def _fit(self, rows: Rows, out_of_line: frozenset[Subject]) -> Fit:
        fixed = self.fixed
        if not out_of_line and rows.same_as(fixed.rows):
            expectation, variability = fixed.expectation, fixed.variability
        else:
            expectation = Expectation(rows, fixed.layout, fixed.pace, fixed.settings.window.timezone, out_of_line)
            variability = fixed.variability_of(expectation, rows)
        # A statistic that has been in alarm for weeks has few errors left to show.
        variability = variability.otherwise(fixed.variability, 2 * variability.windows < fixed.variability.windows)
        enough = np.where(fixed.variability.windows >= 2, 1, min(len(fixed.rows), _DAYS_TO_LEARN * fixed.pace.day + 3))
        return Fit(expectation.forgetting(rows.end - fixed.pace.pools[-1]), variability, variability.windows >= enough)
