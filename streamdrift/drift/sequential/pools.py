"""Tests the latest windows against their forecast, in pools from one window to three days."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamdrift.baseline.expectation import Forecast
from streamdrift.baseline.history import Rows
from streamdrift.baseline.moving import Fit
from streamdrift.baseline.statistics.scores import SHORTFALL
from streamdrift.baseline.variability import CLIP, DOWN, UP, clipped
from streamdrift.drift.sequential.thresholds import Thresholds
from streamdrift.stats.shares import TINY, angle, at_least, replaced, root_deviance

ONE, TWO = range(2)  # the places of the pools that have that many windows
BURST_WINDOWS = 2  # a burst that is shorter than a window still falls into as many
_LONG, _CLIP_IF_LONG = 12, 2  # a pool of that many windows may hold several bursts, and is clipped closer
_BEYOND_A_BURST = 1 / 3  # of a window's events; a change that takes more is believed after two windows
_STILL_THERE = 0.75  # of the thresholds, which a pool must still reach without its two most extreme windows
_UNEXPLAINED = 0.6  # of the limit: how far a pool must also be from what the clock, or the reference, predicts


@dataclass(frozen=True)
class Pools:
    """An array has a column for each statistic, and a row for each size of pool or each window, the newest first."""

    recent: Rows
    fit: Fit
    thresholds: Thresholds
    limits: np.ndarray  # in standard errors, by side and pool
    first: np.ndarray  # for each statistic, the number of the first window that may be pooled
    level_variance: np.ndarray  # for each, what to add to its variance because its level is not well known
    by_reference: Callable[[np.ndarray], np.ndarray]  # what the fixed reference predicts for some spans

    @property
    def sizes(self) -> np.ndarray:
        return self.fit.variability.pools

    @cached_property
    def window_events(self) -> np.ndarray:
        events = (self.recent.events[::-1] * self.fit.known).astype(float)
        if len(late := (self.first > self.recent.first).nonzero()[0]):
            events[:, late] *= np.arange(self.recent.first, self.recent.end)[::-1, None] >= self.first[late]
        if (novel := self.fit.expectation.novel(self.recent)).any():
            excused = novel & (np.cumsum(novel) <= self.sizes[-1] / 3)  # for a day in three at most, lest it stay blind
            events[excused[::-1], self.thresholds.layout.scores] = 0
        return events

    @cached_property
    def window_expected(self) -> np.ndarray:
        return self.fit.expectation.possible(self._forecast.regression + self._forecast.level())[::-1]

    @cached_property
    def latest_variance(self) -> np.ndarray:
        """The first row of `window_variance`, which is all that a quiet window needs."""
        expected = self.fit.expectation.possible(self._forecast.regression[-1] + self._forecast.level(-1))
        return self._variance(self.window_events[0], expected)

    @cached_property
    def window_variance(self) -> np.ndarray:
        return self._variance(self.window_events, self.window_expected)

    @cached_property
    def events(self) -> np.ndarray:
        return self._sum(self.window_events)

    @cached_property
    def observed(self) -> np.ndarray:
        return self._mean(self.recent.observed[::-1])

    @cached_property
    def expected(self) -> np.ndarray:
        """With the level as it was when each pool began, since a later one has followed part of the change."""
        level = self._forecast.level(-np.minimum(self.sizes, len(self.recent)))
        return self.fit.expectation.possible(self._mean(self._forecast.regression[::-1]) + level)

    @cached_property
    def told(self) -> np.ndarray:
        """What is expected, as it is published."""
        return self.fit.expectation.as_told(self.expected)

    @cached_property
    def error(self) -> np.ndarray:
        """The standard error, as an angle."""
        return np.sqrt(self.fit.variability.of_pools(self.events, self.expected, self.observed) + self.level_variance)

    @cached_property
    def z(self) -> np.ndarray:
        return self._standardised(self.observed)

    @cached_property
    def limit(self) -> np.ndarray:
        return np.where(self.observed > self.expected, self.limits[UP], self.limits[DOWN])

    @cached_property
    def usable(self) -> np.ndarray:
        """The pools that have all their windows, and events."""
        return (self.sizes[:, None] <= self.recent.end - np.maximum(self.first, self.recent.first)) & (self.events > 0)

    @cached_property
    def unusual(self) -> np.ndarray:
        """Unlikely and large enough, whether or not a burst could be the cause."""
        layout = self.thresholds.layout
        found = self.usable & layout.tested_alone & (np.abs(self.z) > self.limit)
        if found.any():
            found &= ~np.where(self.z > 0, layout.only_falls, layout.only_rises)
            found = self._large_enough(self.observed, found, self.expected)
        if found.any():
            tolerated = np.clip(self.observed, *self.thresholds.tolerated(self.expected))
            found &= self._distance(tolerated) > self.limit
            found = self._large_enough(self.observed, found, self.other_expectations[-1])
            for expected in self.other_expectations:
                found &= self._distance(expected) > _UNEXPLAINED * self.limit
        return found

    @cached_property
    def other_expectations(self) -> list[np.ndarray]:
        """By the clock alone, by the mix alone, and by the fixed reference."""
        by_reference = self.by_reference(self.recent.spans)
        lacking = np.r_[SHORTFALL, np.flatnonzero(self.thresholds.layout.later)]
        by_reference[:, lacking] = self._forecast.regression[:, lacking]
        expectation = self.fit.expectation
        forecasts = *expectation.other_forecasts(self.recent, self._forecast.regression), by_reference
        others = [expectation.possible(self._mean(each[::-1])) for each in forecasts]
        # A feature may be anywhere on its way back from a change that was taken as normal.
        on_the_way = np.clip(self.observed, *np.sort([others[-1], self.expected], axis=0))
        others[-1] = np.where(self.thresholds.layout.of_scores, others[-1], on_the_way)
        return others

    @cached_property
    def flagged(self) -> np.ndarray:
        """The unusual pools that no burst can account for."""
        flagged = self.unusual.copy()
        flagged[ONE] = False
        if flagged.any():
            side, lasting = np.sign(self.z), self.lasting(flagged)
            flagged &= side * self._standardised(self._winsorised(flagged)) > self.limit
            # In a tail of events that come in clusters, chance is skewed, and may well lend a hand to a burst.
            layout = self.thresholds.layout
            design_effect = self.fit.variability.per_event / layout.dispersion
            surer = np.where(layout.is_tail & (side > 0), np.minimum(self.without_burst, design_effect), 1)
            flagged &= side * self._standardised(lasting) > _STILL_THERE * surer * self.limit
            flagged = self._large_enough(
                self.expected + (lasting - self.expected) / _STILL_THERE, flagged, self.expected
            )
            # If any statistic has moved further than a burst could move it, the two windows are believed in all.
            flagged[TWO] &= (flagged[TWO] & (replaced(self.expected[TWO], lasting[TWO]) > _BEYOND_A_BURST)).any()
        return flagged

    @property
    def without_burst(self) -> np.ndarray:
        """For each pool, by how much its standard error grows in `lasting`."""
        return np.sqrt(self.sizes / np.maximum(self.sizes - BURST_WINDOWS, 1))[:, None]

    @property
    def stirring(self) -> bool:
        """Whether the next window may well raise an alarm."""
        vast = replaced(self.expected[ONE], self.observed[ONE]) > _BEYOND_A_BURST
        return bool(
            (self.unusual[ONE] & vast).any() or (self.unusual[ONE] & self.unusual[TWO] & self._second_agrees).any()
        )

    def lasting(self, wanted: np.ndarray) -> np.ndarray:
        """Each wanted pool's mean without the two windows that add most to its change. One is always left."""
        lasting = self.expected.copy()
        errors = self.recent.observed[::-1] - self.window_expected
        for pool in np.flatnonzero(wanted.any(axis=1)):
            rows, columns = slice(self.sizes[pool]), np.flatnonzero(wanted[pool])
            events, own = self.window_events[rows, columns], errors[rows, columns]
            extreme = np.argsort(-events * own * np.sign(self.z[pool, columns]), axis=0, kind="stable")
            kept = events.copy()
            np.put_along_axis(kept, extreme[: min(BURST_WINDOWS, len(events) - 1)], 0, axis=0)
            change = (kept * own).sum(axis=0) / np.maximum(kept.sum(axis=0), TINY)
            whole = (events * own).sum(axis=0) / np.maximum(events.sum(axis=0), TINY)
            lasting[pool, columns] = np.where(
                kept.any(axis=0), self.observed[pool, columns] - whole + change, lasting[pool, columns]
            )
        return np.clip(lasting, 0, 1)

    def onset(self, pool: int, column: int) -> int:
        """The number of the window at which the change in this pool most likely began."""
        rows = slice(self.sizes[pool])
        errors = angle(self.recent.observed[::-1][rows, column]) - angle(self.window_expected[rows, column])
        weights = 1 / self.window_variance[rows, column]
        evidence = np.cumsum(weights * errors) * np.sign(self.z[pool, column]) / np.sqrt(np.cumsum(weights))
        shortest = min(BURST_WINDOWS, len(evidence) - 1)
        return self.recent.end - 1 - shortest - int(evidence[shortest:].argmax())

    @cached_property
    def _forecast(self) -> Forecast:
        return self.fit.expectation.forecast(self.recent)

    @property
    def _second_agrees(self) -> np.ndarray:
        return np.abs(self.z[TWO]) > np.abs(self.z[ONE])

    def _variance(self, events: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return self.fit.variability.of_windows(events, expected) + self.level_variance

    def _distance(self, expected: np.ndarray) -> np.ndarray:
        return np.abs(root_deviance(self.observed, expected, self.events)) / self.error

    def _winsorised(self, wanted: np.ndarray) -> np.ndarray:
        """Each wanted pool's mean, with no window counted for more than a few of its own standard errors."""
        means, columns = self.observed.copy(), np.flatnonzero(wanted.any(axis=0))
        series = self.recent.observed[::-1], self.window_expected, self.window_variance, self.window_events
        observed, expected, variance, events = (each[:, columns] for each in series)
        short = (self.sizes > BURST_WINDOWS) & (self.sizes < _LONG)
        for pools, errors in ((short, CLIP), (self.sizes >= _LONG, _CLIP_IF_LONG)):
            if wanted[pools].any():
                # Where movement outweighs sampling, a pool is no steadier than a window, and must reach its limit.
                threshold = (self.limit * self.error * self.usable)[pools.argmax(), columns]
                reach, own = (
                    np.maximum(errors * np.sqrt(variance), 1.2 * threshold),
                    (np.flatnonzero(pools)[:, None], columns),
                )
                means[own] = self._sum(events * clipped(observed, expected, reach))[pools] / at_least(
                    self.events[own], TINY
                )
        return means

    def _standardised(self, observed: np.ndarray) -> np.ndarray:
        return root_deviance(observed, self.expected, self.events) / self.error

    def _large_enough(self, observed: np.ndarray, among: np.ndarray, expected: np.ndarray) -> np.ndarray:
        low, high = self.thresholds.negligible(expected[among], np.nonzero(among)[1])
        large = among.copy()
        large[among] = (observed[among] <= low) | (observed[among] >= high)
        return large

    @cached_property
    def _members(self) -> np.ndarray:
        return (np.arange(len(self.recent)) < self.sizes[:, None]).astype(float)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return self._members @ values

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return self._sum(self.window_events * values) / at_least(self.events, TINY)
