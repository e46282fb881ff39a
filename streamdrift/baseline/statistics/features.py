"""The statistics of a window's features: the means of their encoded columns, and a few that ranks cannot give."""

from collections.abc import Mapping

import numpy as np

from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.detectors.feature_ranks import CATEGORIES, Aspect, Feature, FeatureRanks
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


def measure(
    ranks: FeatureRanks, risks: Mapping[str, np.ndarray], table: Table, encoded: np.ndarray, weights: np.ndarray
) -> Measurement:
    """`encoded` is `ranks.encode(table)`, `weights` has an entry for each row, and `risks` is from `risks_of`."""
    numbers, codes = np.split(table.select(ranks.names, ranks.names).T, 2)
    values = np.where(np.array([feature.textual for feature in ranks.features])[:, None], codes, numbers)
    present = ~np.isnan(values)
    events = present @ weights
    # Only a number with many values has tails.
    ranged = [len(feature.knots) > 0 and not len(feature.familiar) for feature in ranks.features]
    ends = [each.knots[[0, -1]] if len(each.knots) else [np.nan, np.nan] for each in ranks.features]
    low, high = np.array(ends).reshape(-1, 2).T[:, :, None]
    surges = [surge(each, own, weights)[1] for each, own in zip(ranks.features, values, strict=True)]
    sums = {
        Aspect.LOW: (values < low) @ weights,
        Aspect.HIGH: (values > high) @ weights,
        Aspect.FAR: far_outside(values, low, high) @ weights,
        Aspect.SURGE: events * surges,
        Aspect.LEVEL: np.nan_to_num(_levels(values, low, high)) @ weights,
        Aspect.RISK: np.array(
            [
                risks[each.name][each.places(own[has])] @ weights[has] if each.name in risks else 0.0
                for each, own, has in zip(ranks.features, values, present, strict=True)
            ]
        ),
    }
    observed = np.ravel([sums[check] / np.maximum(events, TINY) for check in CHECKS], "F")
    applies = dict.fromkeys(CHECKS, ranged) | {Aspect.SURGE: True, Aspect.LEVEL: ~np.isnan(low[:, 0])}
    applies[Aspect.RISK] = [name in risks for name in ranks.names]
    counted = np.ravel([events * applies[check] for check in CHECKS], "F")
    return Measurement.join(means(encoded, weights), Measurement(observed, counted))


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


def means(columns: np.ndarray, weights: np.ndarray) -> Measurement:
    missing = np.isnan(columns)
    events = weights @ ~missing
    return Measurement(weights @ np.where(missing, 0, columns) / np.maximum(events, TINY), events)


def surge(feature: Feature, values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The value whose share has risen most since the reference, and the share of events that it has taken over."""
    present = ~np.isnan(values)
    if (weights == 1).all():
        distinct, counts = np.unique(values[present], return_counts=True)
    else:
        distinct, at = np.unique(values[present], return_inverse=True)
        counts = np.bincount(at, weights[present])
    events, repeated = counts.sum(), counts > _BY_CHANCE
    if not repeated.any():
        return np.nan, 0.0
    distinct, share = distinct[repeated], counts[repeated] / events
    usual = feature.share_of(distinct)
    by_chance = _BY_CHANCE * (np.sqrt(usual * (1 - usual) / events) + 1 / events)
    taken = np.maximum(share - usual - by_chance, 0) / np.maximum(1 - usual, TINY)
    if len(feature.familiar):
        has_column = usual >= feature.familiar_shares[:CATEGORIES][-1]
        taken[has_column & (share < _ALL_ONE_VALUE)] = 0
    return float(distinct[taken.argmax()]), float(taken.max())


def far_outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    margin = _FAR_WIDTHS * (high - low)
    lowest = np.where(low > 0, np.maximum(low - margin, low / _FAR_RATIO), low - margin)
    return (values < lowest) | (values > high + margin)


def _levels(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """From 0 to 1 over the reference's range and as much again on each side."""
    return np.clip(0.5 + (values - (low + high) / 2) / np.maximum(3 * (high - low), TINY), 0, 1)
