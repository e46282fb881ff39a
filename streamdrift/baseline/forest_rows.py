"""The events of the reference that are kept for the domain classifier to compare windows with."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline import rhythm
from streamdrift.detectors.domain_classifier import DomainClassifier, Encoded
from streamdrift.detectors.forest import MIN_TRAINING_ROWS, Moments, correlation_changes
from streamdrift.stored import Stored
from streamdrift.times import Span

ROWS = 24_000  # twenty times what a forest learns from, so that it can have rows of the right hours
TEST_ROWS = 1000  # of the reference, beside half of a window's sample: the AUC is then known to about 0.015
_TRIALS = 2  # forests fitted within the reference, to see what AUC normal windows give
_MOST_KEPT = 200_000  # numbers in the `TestRows` that are kept for the same hour of another day


class TestRows(NamedTuple):
    """Those that the windows at one place in the week are compared with."""

    rows: np.ndarray  # among the odd ones
    columns: np.ndarray  # that vary enough to have correlations
    moments: Moments  # of those


class ForestRows(Stored, frozen=True, dict=True):
    """Encoded rows from all windows of the reference. Even ones are learned from, and odd ones tested on."""

    columns: np.ndarray  # those of the encoded features that are used
    rows: np.ndarray  # columns that are all zero, as most of those for nulls are, come last and are left off
    window: np.ndarray  # of each row
    places: np.ndarray  # of each window in the day and the week
    zone: str | None
    normal: np.ndarray  # the AUC of some reference windows against the others

    @classmethod
    def of(
        cls, spans: Sequence[Span], windows: Sequence[np.ndarray], columns: np.ndarray, zone: str | None
    ) -> "ForestRows":
        kept = [rows[: max(2, ROWS // len(windows))] for rows in windows]
        # The windows take turns, a pair of rows each, so that any first rows span them all.
        order = np.argsort(np.concatenate([np.arange(len(rows)) // 2 for rows in kept]), kind="stable")
        window = np.repeat(np.arange(len(kept), dtype=np.int32), [len(rows) for rows in kept])[order]
        places = np.array([rhythm.place(span, zone) for span in spans])
        rows = np.concatenate(kept)
        filled = rows.max(axis=0)[columns] > 0
        columns, rows = np.r_[columns[filled], columns[~filled]], rows[:, columns[filled]][order]
        made = cls(columns, rows, window, places, zone, np.empty(0))
        return replace(made, normal=made._trials(spans, [each[:, columns] for each in windows]))

    def classifier(self, learned: Sequence[tuple[Span, int]], tested: Span, seed: int) -> DomainClassifier:
        """With reference rows from the same time of day and part of the week, so that it cannot win by the clock.

        `learned` gives each window that a forest would learn from, with its number of rows.
        """
        to_learn, skip = [self.rows[:0]], 0
        for span, count in learned:
            to_learn.append(self.rows[::2][self._like(self._distances(span), count, half=0, skip=skip)])
            skip += 0 if self.places.any() else count  # with no clock, every window would get the same rows
        return DomainClassifier(Encoded(np.concatenate(to_learn), self._odd, self._test_rows(tested).rows), seed=seed)

    def correlation_change(self, span: Span, rows: np.ndarray) -> float:
        """The largest change in how two columns go together, in standard errors: a cheap sign that a fit may pay."""
        _, columns, moments = self._test_rows(span)
        return float(correlation_changes(moments, Moments.of(rows[:, columns])).max(initial=0))

    def without_blank(self, rows: np.ndarray) -> np.ndarray:
        """Without the columns that its own rows lack, if they are all zero in these too."""
        width = self.rows.shape[1]
        return rows if rows[:, width:].any() else rows[:, :width].copy("K")

    def blind_to(self, columns: np.ndarray) -> "ForestRows":
        """With zero in the encoded columns that this mask picks."""
        stored = self.columns[: self.rows.shape[1]]
        return replace(self, rows=self.rows * ~columns[stored]) if columns.any() else self

    def _test_rows(self, span: Span) -> TestRows:
        known = self._known_test_rows
        if (key := rhythm.place(span, self.zone).tobytes()) not in known:
            if sum(each.moments.correlation.size + len(each.rows) for each in known.values()) > _MOST_KEPT:
                known.popitem()
            rows = self._like(self._distances(span), TEST_ROWS, half=1).astype(np.min_scalar_type(len(self._odd)))
            columns = np.flatnonzero((moments := Moments.of(self._odd[rows])).varied)
            known[key] = TestRows(rows, columns, moments.of_varied())
        return known[key]

    @cached_property
    def _odd(self) -> np.ndarray:
        return self.rows[1::2]

    @cached_property
    def _known_test_rows(self) -> dict[bytes, TestRows]:
        return {}

    def _distances(self, span: Span) -> np.ndarray:
        """To each window, in hundredths, so that ties keep the windows' turns and sort quickly."""
        apart = self.places - rhythm.place(span, self.zone)
        return np.rint(100 * np.sqrt(np.vecdot(apart, apart))).astype(np.int16)

    def _like(self, distances: np.ndarray, count: int, half: int, skip: int = 0) -> np.ndarray:
        order = np.argsort(distances[self.window[half::2]], kind="stable")
        return order[skip : skip + count] if skip + count <= len(order) else order[:count]

    def _trials(self, spans: Sequence[Span], windows: Sequence[np.ndarray]) -> np.ndarray:
        """Each forest learns from as many windows as the monitor's would, and is tested on as many that follow."""
        reach = max(1, min(len(windows) // 3, 1 + MIN_TRAINING_ROWS * len(windows) // sum(map(len, windows))))
        found = []
        for last in np.unique(np.linspace(reach - 1, len(windows) - 1, _TRIALS + 2)[1:-1].astype(int)).tolist():
            taught, tested = range(last, last - reach, -1), range(last, min(last + reach, len(windows)))
            rows = latest_rows([windows[last][::2], *(windows[at] for at in taught[1:])])
            learned = [(spans[at], len(own)) for at, own in zip(taught, rows, strict=False)]
            others = self._without([*taught, *tested])
            forest = others.classifier(learned, spans[last], seed=last).fit(np.concatenate(rows))
            found += [others.classifier([], spans[at], last).auc(forest, windows[at][1::2]) for at in tested]
        return np.array(found)

    def _without(self, windows: Sequence[int]) -> "ForestRows":
        kept = ~np.isin(self.window, windows)
        return replace(self, rows=self.rows[kept], window=self.window[kept]) if kept.sum() >= 4 else self


def latest_rows(windows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """As many rows as a forest needs, from at most 16 windows, given the newest first."""
    kept, room = [], MIN_TRAINING_ROWS
    for rows in windows[:16]:
        if room > 0:
            kept.append(rows if len(rows) <= room else rows[:room].copy("K"))
            room -= len(rows)
    return kept
