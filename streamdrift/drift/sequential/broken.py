"""Tells a broken feature from one that has only shifted."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from streamdrift.detectors.feature_ranks import Aspect, Feature
from streamdrift.drift.sequential.pools import Pools
from streamdrift.stats.shares import TINY, replaced

# The share of events that must be affected. A null has no harmless cause, while a new kind of customer can crowd
# into a tail or onto one value.
_LEAST = {
    Aspect.NULL: 0.02,
    Aspect.OTHER_TYPE: 0.02,
    Aspect.LOW: 0.04,
    Aspect.HIGH: 0.04,
    Aspect.FAR: 0.04,
    Aspect.SURGE: 0.1,
}
_OF_SHIFTED = 0.6  # of what a shift puts in a tail, which ranks can tell only roughly once the shift is large
_SURELY_STUCK = 0.85
_PLAINER = {Aspect.SURGE: 1.4, Aspect.FAR: 1.2}  # a value that is stuck far out is in a tail too, and that says least


class Breakage(NamedTuple):
    """How a feature is broken."""

    column: int  # the statistic that shows it
    share: float  # of the events


def find_breakage(feature: Feature, columns: np.ndarray, pools: Pools) -> Breakage | None:
    """The worst way in which a feature, whose statistics are `columns`, is null, stuck or piling up out of range."""
    aspects = pools.thresholds.layout.aspect
    checked = np.zeros(len(aspects), bool)
    checked[columns] = np.isin(aspects[columns], list(_LEAST))
    risen = pools.flagged & checked & (pools.z > 0)
    if not risen.any():
        return None
    lasting, found = pools.lasting(risen), []
    for pool, column in np.argwhere(risen).tolist():
        aspect, expected = Aspect(aspects[column]), pools.expected[pool, column]
        least = _LEAST[aspect]
        if aspect in (Aspect.LOW, Aspect.HIGH):
            rank = columns[aspects[columns] == Aspect.RANK][0]
            shift = np.sqrt(2) * (_probit(pools.observed[pool, rank]) - _probit(pools.expected[pool, rank]))
            # A plain shift fills a tail too, by as much as it would that of a normal distribution.
            expected = max(expected, ndtr(_probit(expected) + (shift if aspect == Aspect.HIGH else -shift)))
            least = max(least, _OF_SHIFTED * expected)
        if aspect == Aspect.SURGE:  # among few values, a plain shift favours one of them
            least = min(least + feature.commonest_share, _SURELY_STUCK)
        share = float(replaced(expected, np.maximum(lasting[pool, column], expected)))
        if share >= least:
            found.append(Breakage(column, share))

    def telling(breakage: Breakage) -> float:
        return breakage.share * (_PLAINER.get(Aspect(aspects[breakage.column]), 1))

    return max(found, key=telling, default=None)


def _probit(share: float) -> float:
    return float(ndtri(np.clip(share, TINY, 1 - TINY)))
