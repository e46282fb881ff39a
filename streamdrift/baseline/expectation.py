"""What each statistic is expected to be, from the clock, the mix of traffic and its recent level.

Harmless change is mostly a new mix of known kinds of customer. That moves many features together, in ways that nights
and weekends have already shown, so each statistic can be predicted from the other features of its own window. A fault
moves one feature against the rest.
"""

from collections.abc import Collection
from copy import copy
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
from streamdrift.stats.ridge import Exclusion, RidgeFit, RidgeProblem
from streamdrift.stats.shares import TINY, between

HALF_LIFE = 14  # days; the latest two of each weekday then weigh as much as all before them
_MIX_PENALTIES = (3, 30), (np.inf, 3)  # on the clock and on the other features; the last pair leaves the clock out
_PREDICTORS = 48  # at most; a mix has few dimensions, and the time of a fit grows with the cube
_OVERDISPERSED = 1.5  # times sampling variance; a statistic that varies less between windows shows no mix
_FEWEST_FOR_MIX = 20  # windows
_FAIR = 6  # times the squared error of the best forecast; one that is worse could explain anything by chance
_NOVEL = 3.5  # standard deviations of a predictor, which it passes by chance once in 2,000 windows
_LEAST_OF_USUAL = 0.1  # no share is expected to be less than this much of its mean, as a line may predict it to be


class Forecast(NamedTuple):
    """A row for each window, and a column for each statistic."""

    regression: np.ndarray  # on the clock and the mix
    levels: np.ndarray  # what to add to that, from the errors of earlier blocks. It has a row for each block
    block: np.ndarray  # of each window

    def level(self, windows: np.ndarray | slice | int = slice(None)) -> np.ndarray:
        return self.levels[self.block[windows]]


class Expectation:
    """Ridge regressions of every statistic on some rows of history, in which recent windows weigh most."""

    def __init__(self, rows: Rows, layout: Layout, pace: Pace, zone: str, unusable: Collection[Subject] = ()) -> None:
        """`unusable` features predict nothing, as they are out of line."""
        self._pace, self._zone, self._shape = pace, zone, layout.shape
        self._first, self._fitted_end = rows.first, rows.end  # of the windows that it has held-out predictions for
        self._tails = layout.is_tail
        self._context = layout.context & layout.shows_mix
        self._context_ranks = self._context & (layout.aspect == Aspect.LEVEL)
        learned = learned_from(rows, pace)
        self._learn_ranges(learned)
        normal, numbers = rows.normal, np.arange(rows.first, rows.end)
        values = np.where(normal, self.within_range(rows.observed), rows.substitute)
        recency = _weights(rows, pace)
        weights = recency * (numbers < learned.end)
        missing = np.isnan(values)
        self._mean = weights @ np.where(missing, 0, values) / np.maximum(weights @ ~missing, TINY)

        clock = rhythm.terms(rows.spans, zone)
        centred = _filled_in(values - self._mean, clock, weights)
        self._deviation = np.sqrt(weights @ centred**2 / weights.sum())
        self.predictors = self._pick_predictors(learned, layout, unusable)
        mix = centred[:, self.predictors] / self._deviation[self.predictors]

        block, judging = numbers // pace.block, normal * weights[:, None]
        self._by_clock, self._by_mix, best = self._regress(clock, mix, centred, weights, judging, block, layout)
        self._best = best._replace(held_out=np.empty(0))

        values, self._held_out = self._mean + centred, self._mean + best.held_out
        shape, events = values[:, self._shape].clip(0, 1), rows.events[:, self._shape] * normal[:, self._shape]
        self._shape_model = ShapeModel(self._mean_ranks(self._held_out, values), shape, events, clock, weights, block)
        self._held_out[:, self._shape] = self._shape_model.held_out
        judged, errors = Blocks(block, judging), values - self._held_out
        least = judged.squared(errors)
        self._fair = [
            (judged.squared(centred - fit.held_out) <= _FAIR * least) & ~layout.only_falls for fit in self._simpler
        ]
        # Before each block from that of `_first`, and after the last.
        self._levels, self._gains = Blocks(block, normal * recency[:, None]).levels(errors, judged)

    def forgetting(self, first: int) -> "Expectation":
        """One that cannot forecast the windows before this, and so takes far less memory."""
        if first <= self._first:
            return self
        own = copy(self)
        own._first, dropped = first, first - self._first
        own._held_out = self._held_out[dropped:].copy()
        own._by_clock, own._by_mix = (fit._replace(held_out=fit.held_out[dropped:].copy()) for fit in self._simpler)
        own._levels = self._levels[first // self._pace.block - self._first // self._pace.block :].copy()
        return own

    def following(self, rows: Rows) -> "Expectation":
        """With the same regressions, and the level brought up to date by these blocks, which come next."""
        own, regression = copy(self), self._predict(rows)
        blocks = Blocks(
            np.arange(rows.first, rows.end) // self._pace.block, rows.normal * _weights(rows, self._pace)[:, None]
        )
        levels = blocks.smoothed(self.within_range(rows.observed) - regression, self._levels[-1], self._gains)
        own._held_out, own._levels = (
            np.concatenate([self._held_out, regression]),
            np.concatenate([self._levels, levels[1:]]),
        )
        return own

    def forecast(self, rows: Rows) -> Forecast:
        """For windows that it was fitted to, this is what a fit without their block would have predicted."""
        known, end = (
            self._held_out[rows.first - self._first : rows.end - self._first],
            self._first + len(self._held_out),
        )
        regression = np.concatenate([known, self._predict(rows.between(end, rows.end))])
        numbers = np.arange(rows.first, rows.end)
        block = np.where(numbers < end, numbers // self._pace.block - self._first // self._pace.block, -1)
        return Forecast(regression, self._levels, block)

    def other_forecasts(self, rows: Rows, regression: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By the clock alone, and by the mix alone, to which a holiday is a Sunday. `regression` is from `forecast`."""
        fitted = slice(rows.first - self._first, rows.end - self._first)
        terms = self._terms(rows.between(self._fitted_end, rows.end))
        by_clock, by_mix = (
            self._mean + np.concatenate([fit.held_out[fitted], fit.predict(terms)]) for fit in self._simpler
        )
        # A risky kind of customer may fill a tail without moving the mean much. No mix is let empty one.
        by_mix[:, self._tails] = np.maximum(by_mix[:, self._tails], regression[:, self._tails])
        return np.where(self._fair[0], by_clock, regression), np.where(self._fair[1], by_mix, regression)

    def novel(self, rows: Rows) -> np.ndarray:
        """The windows whose context, such as the weather, is too unlike what it has seen for scores to be predicted."""
        if not len(context := self.predictors[self._context_ranks[self.predictors]]):
            return np.zeros(len(rows), bool)
        return (np.abs(self._standardised(rows, context)) > _NOVEL).any(axis=1)

    def by_clock(self, spans: np.ndarray) -> np.ndarray:
        return self.possible(self._mean + self._by_clock.predict(rhythm.terms(spans, self._zone)))

    @property
    def usual(self) -> np.ndarray:
        return self.possible(self._mean)

    def possible(self, expected: np.ndarray) -> np.ndarray:
        return between(expected, *self.bounds)

    def as_told(self, expected: np.ndarray) -> np.ndarray:
        """What has never been seen is expected of half an event, which keeps tests finite. People are told 0."""
        return np.where(self._never, 0, np.where(self._always, 1, expected))

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        least, least_short = (
            np.maximum(_LEAST_OF_USUAL * each, self._half_event) for each in (self._mean, 1 - self._mean)
        )
        return least, 1 - least_short

    def within_range(self, observed: np.ndarray) -> np.ndarray:
        """Beyond the range that it normally keeps to, a statistic is neither learned from nor predicted from."""
        return between(observed, self._low, self._high)

    def _mean_ranks(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """What each statistic of the scores' shape is expected from."""
        return np.where(self._shape == SHORTFALL, observed[:, MEAN, None], predicted[:, MEAN, None])

    @property
    def _simpler(self) -> tuple[RidgeFit, RidgeFit]:
        return self._by_clock, self._by_mix

    def _predict(self, rows: Rows) -> np.ndarray:
        terms = self._terms(rows)
        best = self._mean + self._best.predict(terms)
        best[:, self._shape] = self._shape_model.predict(
            self._mean_ranks(best, self.within_range(rows.observed)), terms
        )
        return best

    def _terms(self, rows: Rows) -> np.ndarray:
        mix = self._standardised(rows, self.predictors).clip(-_NOVEL, _NOVEL)
        return np.concatenate([rhythm.terms(rows.spans, self._zone), mix], axis=1)

    def _standardised(self, rows: Rows, at: np.ndarray) -> np.ndarray:
        values = (self.within_range(rows.observed) - self._mean).take(at, axis=1) / self._deviation[at]
        return values * (rows.events.take(at, axis=1) > 0)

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

    def _pick_predictors(self, learned: Rows, layout: Layout, unusable: Collection[Subject]) -> np.ndarray:
        if len(learned) < _FEWEST_FOR_MIX:
            return np.empty(0, int)
        events = learned.events
        sampling = layout.dispersion * self._mean * (1 - self._mean) * np.mean((events > 0) / np.maximum(events, 1), 0)
        ratio = np.where(layout.shows_mix & ~layout.of(unusable), self._deviation**2 / (sampling + TINY), 0)
        best = np.argsort(-ratio, kind="stable")[:_PREDICTORS]
        return np.sort(best[ratio[best] > _OVERDISPERSED])

    def _regress(
        self,
        clock: np.ndarray,
        mix: np.ndarray,
        centred: np.ndarray,
        weights: np.ndarray,
        judging: np.ndarray,
        block: np.ndarray,
        layout: Layout,
    ) -> list[RidgeFit]:
        """The best fit by the clock alone, that by the mix alone, and the best of all."""
        varied = self._deviation > 0  # many never vary, such as the share of nulls in most features
        centred, judged = centred.compress(varied, axis=1), Blocks(block, judging.compress(varied, axis=1))
        problem = RidgeProblem(np.column_stack([clock, mix]), centred, weights, block % FOLDS)
        fits = [judged.best(centred, [problem.fit(each) for each in rhythm.PENALTIES])]
        if not len(self.predictors):
            return [fits[0].among(varied)] * 3
        # No statistic of a feature is predicted from another of the same feature.
        owners, subjects = layout.subject[self.predictors], layout.subject[varied]
        exclusions = [
            Exclusion(clock.shape[1] + np.flatnonzero(owners == owner), np.flatnonzero(subjects == owner))
            for owner in np.unique(owners)
        ]
        for on_clock, on_mix in _MIX_PENALTIES:
            fits.append(problem.fit(np.r_[rhythm.penalties(on_clock), np.full(len(owners), on_mix)], exclusions))
        return [fit.among(varied) for fit in (fits[0], fits[-1], judged.best(centred, fits))]


def learned_from(rows: Rows, pace: Pace) -> Rows:
    """The latest windows are still being tested in pools. A fit to them would learn a change before it is found."""
    return rows.between(rows.first, max(0, rows.first + 1, rows.end - pace.pools[-1]))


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
        known, gaps = values[:, gappy], missing[:, gappy]
        for _ in range(5):
            known = np.where(gaps, clock @ (estimator @ known), known)
        values[:, gappy] = known
    return values
