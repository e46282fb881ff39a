"""The statistics of a window's features: the means of their encoded columns, and a few that ranks cannot give."""

from collections.abc import Mapping

import numpy as np

from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.detectors.encoding import Encoder, Sorted
from streamdrift.detectors.feature_ranks import CATEGORIES, Aspect, FeatureRanks
from streamdrift.ingest.table import Table
from streamdrift.stats.shares import TINY

# Of each feature, after the encoded columns of all.
CHECKS = Aspect.LOW, Aspect.HIGH, Aspect.FAR, Aspect.SURGE, Aspect.LEVEL, Aspect.RISK
# A number is far outside its range at twice the range's width from it or, if the range is positive, under a quarter
# of its low end. A change of unit goes that far, and a change of season seldom does.
_FAR_WIDTHS, _FAR_RATIO = 2, 4
_BY_CHANCE = 2  # events, and as many standard errors: the largest of many rises is positive by chance
_ALL_ONE_VALUE = 0.9  # the surge from which a common category counts too; below it, its own column tells enough


def layout(ranks: FeatureRanks) -> tuple[np.ndarray, np.ndarray]:
    """For each statistic, the position of its feature, and its aspect."""
    owner, aspect = ranks.layout()
    features = np.arange(len(ranks.features))
    return np.r_[owner, features.repeat(len(CHECKS))], np.r_[aspect, np.tile(CHECKS, len(features))].astype(int)


class FeatureStatistics:
    """Measures windows against one reference."""

    def __init__(self, ranks: FeatureRanks, risks: Mapping[str, np.ndarray]) -> None:
        """`risks` is from `risks_of`."""
        self.encoder, features = Encoder(ranks), ranks.features
        ends = [each.knots[[0, -1]] if len(each.knots) else [np.nan, np.nan] for each in features]
        low, high = np.array(ends).reshape(-1, 2).T
        self._numbers = np.flatnonzero(~np.isnan(low))
        self._low, self._high = low[self._numbers, None], high[self._numbers, None]
        # Only a number with many values has tails.
        ranged = [len(each.knots) > 0 and not len(each.familiar) for each in features]
        applies = dict.fromkeys(CHECKS, ranged) | {Aspect.SURGE: [True] * len(features), Aspect.LEVEL: ~np.isnan(low)}
        applies[Aspect.RISK] = [name in risks for name in ranks.names]
        self._applies = np.array([applies[check] for check in CHECKS]).T

        # These have an entry for each place.
        pairs = list(zip(features, self.encoder.places.values, strict=True))
        values, feature = np.concatenate([[], *self.encoder.places.values]), self.encoder.places.variable
        present = self.encoder.has_value
        self._below, self._above = present & (values < low[feature]), present & (values > high[feature])
        self._usual = np.concatenate([[], *(each.share_of(own) for each, own in pairs)])
        of_values = (
            risks[each.name][each.places(own)] if each.name in risks else np.zeros(len(own)) for each, own in pairs
        )
        self._risk = np.concatenate([[], *of_values]) * present
        least = np.array([each.familiar_shares[:CATEGORIES].min(initial=np.inf) for each in features])
        self._has_column = self._usual >= least[feature]

    def measure(self, window: Sorted, weights: np.ndarray) -> Measurement:
        """`weights` has an entry for each event."""
        encoder, in_order = self.encoder, window.in_order(weights)
        counts = encoder.count(window, in_order)
        events = encoder.present(counts)
        numbers = window.values[self._numbers]
        of_numbers, (far, level) = in_order[self._numbers] * np.isfinite(numbers), np.zeros((2, len(events)))
        far[self._numbers] = np.vecdot(far_outside(numbers, self._low, self._high), of_numbers)
        level[self._numbers] = np.vecdot(_levels(numbers, self._low, self._high), of_numbers)
        sums = {
            Aspect.LOW: encoder.by_feature(counts * self._below),
            Aspect.HIGH: encoder.by_feature(counts * self._above),
            Aspect.FAR: far,
            Aspect.SURGE: events * self._surges(window, in_order, events),
            Aspect.LEVEL: level,
            Aspect.RISK: encoder.by_feature(counts * self._risk),
        }
        observed = (np.array([sums[check] for check in CHECKS]) / np.maximum(events, TINY)).T
        checks = Measurement(observed.ravel(), (events[:, None] * self._applies).ravel())
        return Measurement.join(means(encoder, counts), checks)

    def _surges(self, window: Sorted, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
        """For each feature, the share of events that the value which has risen most since the reference has taken."""
        begins = np.ones(window.values.shape, bool)
        begins[:, 1:] = window.values[:, 1:] != window.values[:, :-1]
        starts = np.flatnonzero(begins)
        counts = np.add.reduceat(weights.ravel(), starts)
        repeated = np.flatnonzero(counts > _BY_CHANCE)
        place = window.places.take(starts[repeated])
        present = self.encoder.has_value[place]
        counts, place = counts[repeated][present], place[present]
        feature, usual = self.encoder.places.variable[place], self._usual[place]
        total = events[feature]
        share, by_chance = counts / total, _BY_CHANCE * (np.sqrt(usual * (1 - usual) / total) + 1 / total)
        taken = (share - usual - by_chance) / np.maximum(1 - usual, TINY)
        taken[self._has_column[place] & (share < _ALL_ONE_VALUE)] = 0
        surges = np.zeros(len(events))
        np.maximum.at(surges, feature, taken)
        return surges


def risks_of(ranks: FeatureRanks, table: Table, high: np.ndarray) -> dict[str, np.ndarray]:
    """For each text, the share of `high` rows among those with each familiar value, and last among the rest."""
    risks = {}
    for feature in ranks.features:
        if feature.textual and len(feature.familiar):
            values, size = feature.values(table), len(feature.familiar) + 1
            present = ~np.isnan(values)
            place = feature.places(values[present]) % size
            risks[feature.name] = np.bincount(place, high[present], size) / np.maximum(
                np.bincount(place, None, size), 1
            )
    return risks


def means(encoder: Encoder, counts: np.ndarray, power: int = 1) -> Measurement:
    """Of each encoded column, or of a power of it."""
    sums, events = encoder.sums(counts, power)
    return Measurement(sums / np.maximum(events, TINY), events)


@np.errstate(over="ignore", invalid="ignore")  # a placeholder may be the largest number that there is
def far_outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    margin = _FAR_WIDTHS * (high - low)
    lowest = np.where(low > 0, np.maximum(low - margin, low / _FAR_RATIO), low - margin)
    return (values < lowest) | (values > high + margin)


@np.errstate(over="ignore", invalid="ignore")
def _levels(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """From 0 to 1 over the reference's range and as much again on each side."""
    return np.fmin(np.fmax(0.5 + (values - (low + high) / 2) / np.maximum(3 * (high - low), TINY), 0), 1)
