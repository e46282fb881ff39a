"""What each statistic is expected to be, from the clock, the mix of traffic and its recent level.

Harmless change is mostly a new mix of known kinds of customer. That moves many features together, in ways that nights
and weekends have already shown, so each statistic can be predicted from the other features of its own window. A fault
moves one feature against the rest.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamdrift.baseline import rhythm
from streamdrift.baseline.history import FOLDS, Pace, Rows
from streamdrift.baseline.shape import ShapeModel
from streamdrift.baseline.statistics.layout import Layout, Subject
from streamdrift.baseline.statistics.scores import MEAN, SHORTFALL
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.stats.blocks import Blocks
from streamdrift.stats.ranks import column_quantile
from streamdrift.stats.ridge import Exclusion, RidgeProblem
from streamdrift.stats.shares import TINY

HALF_LIFE = 14  # days; the latest two of each weekday then weigh as much as all before them
_MIX_PENALTIES = (3, 30), (1e6, 3)  # on the clock and on the other features; the last pair leaves the clock out
_PREDICTORS = 48  # at most; a mix has few dimensions, and the time of a fit grows with the cube
_OVERDISPERSED = 1.5  # times sampling variance; a statistic that varies less between windows shows no mix
_FEWEST_FOR_MIX = 20  # windows
_FAIR = 6  # times the squared error of the best forecast; one that is worse could explain anything by chance
_NOVEL = 3.5  # standard deviations of a predictor, which it passes by chance once in 2,000 windows
_LEAST_OF_USUAL = 0.1  # no share is expected to be less than this much of its mean, as a line may predict it to be


class Forecast(NamedTuple):
    """A row for each window, and a column for each statistic."""

    regression: np.ndarray  # on the clock and the mix
    level: np.ndarray  # what to add to that, from the errors of earlier blocks
    others: tuple[np.ndarray, np.ndarray]  # by the clock alone, and by the mix alone, to which a holiday is a Sunday


class Expectation:
    """Ridge regressions of every statistic on some rows of history, in which recent windows weigh most."""

    def __init__(self, rows: Rows, layout: Layout, pace: Pace, zone: str, unusable: Collection[Subject] = ()) -> None:
        """`unusable` features predict nothing, as they are out of line."""
        self._rows, self._zone, self._shape = rows, zone, layout.shape
        self._tails = layout.is_tail
        self._context = layout.context & layout.shows_mix
        self._context_ranks = self._context & (layout.aspect == Aspect.LEVEL)
        # The latest windows are still being tested in pools. A fit to them would learn a change before it is found.
        self.learned = rows.between(rows.first, max(0, rows.first + 1, rows.end - pace.pools[-1]))
        self._learn_ranges(self.learned)
        normal, numbers = rows.normal, np.arange(rows.first, rows.end)
        values = np.where(normal, self.within_range(rows.observed), rows.substitute)
        recency = _weights(rows, pace)
        weights = recency * (numbers < self.learned.end)
        self._mean = weights @ np.nan_to_num(values) / np.maximum(weights @ ~np.isnan(values), TINY)

        clock = rhythm.terms(rows.spans, zone)
        centred = _filled_in(values - self._mean, clock, weights)
        self._deviation = np.sqrt(weights @ centred**2 / weights.sum())
        self.predictors = self._pick_predictors(layout, unusable)
        mix = centred[:, self.predictors] / self._deviation[self.predictors]

        block = numbers // pace.block
        problem = RidgeProblem(np.column_stack([clock, mix]), centred, weights, block % FOLDS)
        judged = Blocks(block, normal * weights[:, None])
        self._by_clock = judged.best(centred, [problem.fit(each) for each in rhythm.PENALTIES])
        fits = [self._by_clock]
        if len(self.predictors):
            exclusions = self._own_features(layout, clock.shape[1])
            for on_clock, on_mix in _MIX_PENALTIES:
                fits.append(problem.fit(np.r_[rhythm.penalties(on_clock), np.full(mix.shape[1], on_mix)], exclusions))
        self._best, self._by_mix = judged.best(centred, fits), fits[-1]

        values, self._held_out = self._mean + centred, self._mean + self._best.held_out
        shape, events = np.clip(values[:, self._shape], 0, 1), (rows.events * normal)[:, self._shape]
        self._shape_model = ShapeModel(self._mean_ranks(self._held_out, values), shape, events, clock, weights, block)
        self._held_out[:, self._shape] = self._shape_model.held_out
        least = judged.squared_error(values, self._held_out)
        self._fair = [
            (judged.squared_error(centred, fit.held_out) <= _FAIR * least) & ~layout.only_falls
            for fit in (self._by_clock, self._by_mix)
        ]
        levels = Blocks(block, normal * recency[:, None]).levels(values - self._held_out, judged)
        self._levels, self._next_level = levels[block - block[0]], levels[-1]

    def forecast(self, rows: Rows) -> Forecast:
        """For windows that it was fitted to, this is what a fit without their block would have predicted."""
        fitted = slice(rows.first - self._rows.first, rows.end - self._rows.first)
        later = rows.between(self._rows.end, rows.end)
        clock = rhythm.terms(later.spans, self._zone)
        terms = np.column_stack([clock, np.clip(self._standardised(later), -_NOVEL, _NOVEL)])
        best = self._mean + self._best.predict(terms)
        best[:, self._shape] = self._shape_model.predict(
            self._mean_ranks(best, self.within_range(later.observed)), clock
        )
        regression = np.concatenate([self._held_out[fitted], best])
        by_clock, by_mix = (
            self._mean + np.concatenate([fit.held_out[fitted], fit.predict(terms)])
            for fit in (self._by_clock, self._by_mix)
        )
        # A risky kind of customer may fill a tail without moving the mean much. No mix is let empty one.
        by_mix[:, self._tails] = np.maximum(by_mix, regression)[:, self._tails]
        by_clock, by_mix = (
            np.where(fair, each, regression) for fair, each in zip(self._fair, (by_clock, by_mix), strict=True)
        )
        level = np.concatenate([self._levels[fitted], np.tile(self._next_level, (len(later), 1))])
        return Forecast(regression, level, (by_clock, by_mix))

    def novel(self, rows: Rows) -> np.ndarray:
        """The windows whose context, such as the weather, is too unlike what it has seen for scores to be predicted."""
        return (np.abs(self._standardised(rows)[:, self._context_ranks[self.predictors]]) > _NOVEL).any(axis=1)

    def by_clock(self, spans: np.ndarray) -> np.ndarray:
        return self.possible(self._mean + self._by_clock.predict(rhythm.terms(spans, self._zone)))

    @property
    def usual(self) -> np.ndarray:
        return self.possible(self._mean)

    def possible(self, expected: np.ndarray) -> np.ndarray:
        least, most = self._bounds
        return np.minimum(np.maximum(expected, least), most)

    def as_told(self, expected: np.ndarray) -> np.ndarray:
        """What has never been seen is expected of half an event, which keeps tests finite. People are told 0."""
        return np.where(self._never, 0, np.where(self._always, 1, expected))

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        least, least_short = (
            np.maximum(_LEAST_OF_USUAL * each, self._half_event) for each in (self._mean, 1 - self._mean)
        )
        return least, 1 - least_short

    def within_range(self, observed: np.ndarray) -> np.ndarray:
        """Beyond the range that it normally keeps to, a statistic is neither learned from nor predicted from."""
        return np.minimum(np.maximum(observed, self._low), self._high)

    def _mean_ranks(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """What each statistic of the scores' shape is expected from."""
        return np.where(self._shape == SHORTFALL, observed[:, [MEAN]], predicted[:, [MEAN]])

    def _standardised(self, rows: Rows) -> np.ndarray:
        at = self.predictors
        values = (self.within_range(rows.observed)[:, at] - self._mean[at]) / self._deviation[at]
        return np.where(rows.events[:, at] > 0, values, 0)

    def _learn_ranges(self, rows: Rows) -> None:
        normal = rows.normal
        self.typical_events = np.nan_to_num(column_quantile(np.where(rows.events > 0, rows.events, np.nan), 0.5))
        self._half_event = 0.5 / (1 + (rows.events * normal).sum(axis=0))
        self._never, self._always = (
            normal.any(axis=0) & ~(normal & (rows.observed != end)).any(axis=0) for end in (0, 1)
        )
        low, high = np.nan_to_num(column_quantile(np.where(normal, rows.observed, np.nan), np.array([0.02, 0.98])))
        margin = (high - low) / 4 + 2 / np.maximum(self.typical_events, 1)  # two events, for a share that is mostly 0
        self._low, self._high = np.where(self._context, 0, low - margin), np.where(self._context, 1, high + margin)

    def _pick_predictors(self, layout: Layout, unusable: Collection[Subject]) -> np.ndarray:
        if len(self.learned) < _FEWEST_FOR_MIX:
            return np.empty(0, int)
        events = self.learned.events
        sampling = layout.dispersion * self._mean * (1 - self._mean) * np.mean((events > 0) / np.maximum(events, 1), 0)
        ratio = np.where(layout.shows_mix & ~layout.of(unusable), self._deviation**2 / (sampling + TINY), 0)
        best = np.argsort(-ratio, kind="stable")[:_PREDICTORS]
        return np.sort(best[ratio[best] > _OVERDISPERSED])

    def _own_features(self, layout: Layout, first_term: int) -> list[Exclusion]:
        """No statistic of a feature is predicted from another of the same feature."""
        owners = layout.subject[self.predictors]
        return [
            Exclusion(first_term + np.flatnonzero(owners == owner), np.flatnonzero(layout.subject == owner))
            for owner in np.unique(owners)
        ]


def _weights(rows: Rows, pace: Pace) -> np.ndarray:
    """A small window is noisy, but a large one is no better than the movement between windows allows."""
    events = np.maximum(rows.events.max(axis=1), 1).astype(float)
    by_size = 2 * events / (events + np.median(events))
    return by_size * 0.5 ** (np.arange(len(rows))[::-1] / (HALF_LIFE * pace.day))


def _filled_in(values: np.ndarray, clock: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fills each NaN with what the clock predicts, by a few steps of expectation-maximisation."""
    missing = np.isnan(values)
    gappy = missing.any(axis=0) & ~missing.all(axis=0)
    values = np.where(missing, 0, values)
    if gappy.any():
        weighted = clock.T * weights
        estimator = np.linalg.solve(weighted @ clock + np.diag(rhythm.penalties(1)), weighted)
        for _ in range(5):
            values[:, gappy] = np.where(missing[:, gappy], clock @ (estimator @ values[:, gappy]), values[:, gappy])
    return values
