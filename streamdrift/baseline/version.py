"""One version's scores in the terms of the reference, whatever its own scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.statistics.scores import MEAN, Measurement, ScoreStatistics
from streamdrift.stats.shares import TINY, log_odds, times_odds
from streamdrift.windows.counts import WindowCounts


@dataclass(frozen=True, eq=False)
class VersionScale:
    """Some quiet windows of a version are taken to be as the forecast said, and so fix its scale.

    Arrays have an entry for each statistic of the scores.
    """

    fixed: FixedBaseline
    windows: Sequence[WindowCounts]
    primary: bool  # whether the reference's scores are this version's own
    beyond_reference: np.ndarray | None = None  # by how much the forecasts exceeded the reference, summed over events

    @cached_property
    def statistics(self) -> ScoreStatistics:
        return self.fixed.scale if self.primary else self.fixed.scale_of(self.windows)

    def measure(self, window: WindowCounts) -> Measurement:
        observed, events = self.statistics.measure(window)
        if self.primary:
            return Measurement(observed, events)
        # A share that is scaled up is as noisy as it was. A statistic that its windows lacked cannot be converted.
        events = events * np.minimum(1, np.exp(-self.offset)) * ((self._own.events > 0) | self.fixed.unconverted)
        return Measurement(times_odds(observed, self.offset), events)

    @cached_property
    def offset(self) -> np.ndarray:
        """The log odds that turn its statistics into the reference's."""
        if self.primary:
            return np.zeros(len(self.fixed.unconverted))
        observed, events = self._own
        own = (observed * events + 0.25) / (events + 0.5)
        return np.where(self.fixed.unconverted, 0, log_odds(self._forecast) - log_odds(own))

    @cached_property
    def offset_variance(self) -> np.ndarray:
        """That of its error, as an angle."""
        if self.primary:
            return np.zeros(len(self.fixed.unconverted))
        variability, scores = self.fixed.variability, self.fixed.layout.scores
        sampling = variability.per_event[scores] / np.maximum(self._own.events, 1)
        movement = variability.movement[:, -1, scores].mean(axis=0) * self._forecast * (1 - self._forecast)
        return np.where(self.fixed.unconverted, 0, sampling + movement)

    @cached_property
    def learned(self) -> np.ndarray:
        """The log odds by which the forecast had left the reference. A new scale makes that part of what is normal."""
        if self.primary:
            return np.zeros(len(self.fixed.unconverted))
        return np.where(self.fixed.unconverted, 0, log_odds(self._forecast) - log_odds(self._by_reference))

    @cached_property
    def probits(self) -> np.ndarray:
        """Where each bin of the grid would rank among the reference's events, in standard deviations."""
        edge = 0.5 / self.statistics.histogram.total
        own = ndtri(np.clip(self.statistics.ranks, edge, 1 - edge))
        # The mean rank of a normal distribution that is shifted by d is Φ(d / √2).
        return own + np.sqrt(2) * ndtri(times_odds(np.array(0.5), self.offset[MEAN]))

    @cached_property
    def _measured(self) -> Measurement:
        return Measurement.stack([self.statistics.measure(window) for window in self.windows])

    @cached_property
    def _own(self) -> Measurement:
        return self._measured.pooled()

    @cached_property
    def _by_reference(self) -> np.ndarray:
        expected = self.fixed.expectation.by_clock(np.array([window.span for window in self.windows]))
        return np.average(expected[:, self.fixed.layout.scores], 0, self._measured.events + TINY)

    @cached_property
    def _forecast(self) -> np.ndarray:
        if self.beyond_reference is None:
            return self._by_reference
        forecast = self._by_reference.copy()
        forecast[self.fixed.layout.in_reference] += self.beyond_reference / max(1, self._own.events[MEAN])
        return np.clip(forecast, self._by_reference / 5, 1 - (1 - self._by_reference) / 5)
