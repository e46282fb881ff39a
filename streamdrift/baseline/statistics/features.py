"""The statistics of a window's features: the means of their encoded columns, and a few that ranks cannot give."""

from collections.abc import Mapping

import numpy as np

from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.detectors.encoding import Distinct, Encoder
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
        self._low, self._high = low, high
        with np.errstate(over="ignore"):  # a placeholder may be the largest number that there is
            self._middle, self._per_unit = (low + high) / 2, 1 / np.maximum(3 * (high - low), TINY)
        # Only a number with many values has tails.
        ranged = [len(each.knots) > 0 and not len(each.familiar) for each in features]
        applies = dict.fromkeys(CHECKS, ranged) | {Aspect.SURGE: [True] * len(features), Aspect.LEVEL: ~np.isnan(low)}
        applies[Aspect.RISK] = [name in risks for name in ranks.names]
        self._applies = np.array([applies[check] for check in CHECKS]).T

        # These have an entry for each place.
        pairs = list(zip(features, self.encoder.places.values, strict=True))
        feature = self.encoder.places.variable
        self._usual = np.concatenate([[], *(each.share_of(own) for each, own in pairs)])
        of_values = (
            risks[each.name][each.places(own)] if each.name in risks else np.zeros(len(own)) for each, own in pairs
        )
        self._risk = np.concatenate([[], *of_values])
        least = np.array([each.familiar_shares[:CATEGORIES].min(initial=np.inf) for each in features])
        self._has_column = self._usual >= least[feature]
        values = np.concatenate([[], *self.encoder.places.values])
        self._is_outside = (values < low[feature]) | (values > high[feature])

    def measure(self, window: Distinct, of_events: np.ndarray) -> Measurement:
        """`of_events` has the weight of each."""
        weights = window.weigh(of_events)
        present, feature = weights * np.isfinite(window.values), self.encoder.places.variable.take(window.places)
        events = np.add.reduceat(present, window.first)
        (outside,) = self._is_outside.take(window.places).nonzero()
        values, owner, weight = window.values[outside], feature[outside], present[outside]
        low, high = self._low[owner], self._high[owner]
        sums = {
            Aspect.LOW: np.bincount(owner, weight * (values < low), len(events)),
            Aspect.HIGH: np.bincount(owner, weight * (values > high), len(events)),
            Aspect.FAR: np.bincount(owner, weight * far_outside(values, low, high), len(events)),
            Aspect.SURGE: events * self._surges(window.places, present, events),
            Aspect.LEVEL: np.add.reduceat(present * self._levels(window.values, feature), window.first),
            Aspect.RISK: np.add.reduceat(present * self._risk.take(window.places), window.first),
        }
        observed = (np.array([sums[check] for check in CHECKS]) / np.maximum(events, TINY)).T
        checks = Measurement(observed.ravel(), (events[:, None] * self._applies).ravel())
        return Measurement.join(means(self.encoder, window, weights), checks)

    def _surges(self, places: np.ndarray, counts: np.ndarray, events: np.ndarray) -> np.ndarray:
        """For each feature, the share of events that the value which has risen most since the reference has taken."""
        (repeated,) = (counts > _BY_CHANCE).nonzero()
        counts, place = counts[repeated], places[repeated]
        feature, usual = self.encoder.places.variable[place], self._usual[place]
        total = events[feature]
        share, by_chance = counts / total, _BY_CHANCE * (np.sqrt(usual * (1 - usual) / total) + 1 / total)
        taken = (share - usual - by_chance) / np.maximum(1 - usual, TINY)
        taken[self._has_column[place] & (share < _ALL_ONE_VALUE)] = 0
        surges = np.zeros(len(events))
        np.maximum.at(surges, feature, taken)
        return surges

    @np.errstate(over="ignore", invalid="ignore")
    def _levels(self, values: np.ndarray, feature: np.ndarray) -> np.ndarray:
        """From 0 to 1 over the reference's range and as much again on each side, and 0 for a text."""
        return np.fmax(((values - self._middle.take(feature)) * self._per_unit.take(feature) + 0.5).clip(0, 1), 0)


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


def means(encoder: Encoder, window: Distinct, weights: np.ndarray, power: int = 1) -> Measurement:
    """Of each encoded column, or of a power of it. `weights` is from `window.weigh`."""
    sums, events = encoder.sums(window, weights, power)
    return Measurement(sums / np.maximum(events, TINY), events)


@np.errstate(over="ignore", invalid="ignore")  # a placeholder may be the largest number that there is
def far_outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    margin = _FAR_WIDTHS * (high - low)
    lowest = np.where(low > 0, np.maximum(low - margin, low / _FAR_RATIO), low - margin)
    return (values < lowest) | (values > high + margin)
