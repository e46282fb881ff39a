"""How large a window's changes are, for deciding who is told and for labels to be matched with."""

import numpy as np

from streamdrift.baseline.history import History
from streamdrift.baseline.statistics.scores import FLAG_RATE
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.drift.findings import FlagChange
from streamdrift.drift.sequential.pools import ONE, TWO, Pools
from streamdrift.labels.shift import ScoreShift
from streamdrift.signals import SCORE_MEANS, TAILS
from streamdrift.stats.shares import angle, log_odds, share_at, times_odds

_TAILS = [SCORE_MEANS.index(name) for name in TAILS]
_SURE = 2.0  # standard errors taken off a change in the flag rate, since the best of several pools is taken
# The odds of being flagged grow without end as the rate nears 1, so a rise counts only up to this rate. A rate that is
# usually almost as high may still rise by so many log odds.
_NEARLY_ALL, _LEAST_ROOM = 0.95, 1.0
# A burst is worth telling at this many events of one entity, and this many times the most that one usually has.
_BURST_EVENTS, _TIMES_USUAL = 30, 3
_USUALLY = 0.98  # a quantile over windows; with hourly ones, about once in two days


def flag_change(pools: Pools) -> FlagChange:
    """From the pool that is surest of a large change, without the windows in which a burst might lie."""
    usable = pools.usable[:, FLAG_RATE].copy()
    usable[ONE] = False
    if not usable.any():
        return FlagChange()
    side, sure = np.sign(pools.observed - pools.expected), _sure(pools, usable)
    # Nobody is woken for what the clock alone, or the mix alone, would lead one to expect.
    nearest = np.max([side * log_odds(each) for each in (pools.expected, *pools.other_expectations[:2])], axis=0)
    by_known_values = _by_known_values(pools)
    nearest = np.where(side > 0, np.maximum(nearest, log_odds(by_known_values)), nearest)
    least = (side * log_odds(sure) - nearest)[:, FLAG_RATE]
    # A ring adds few events, but adds them where so few are expected that their number is known much better.
    flag_rate = pools.expected[:, FLAG_RATE]
    for tail in _TAILS:
        added = np.where(
            pools.flagged[:, tail], sure[:, tail] - np.maximum(pools.expected, by_known_values)[:, tail], 0
        )
        by_tail = np.minimum(flag_rate + added, pools.observed[:, FLAG_RATE])
        least = np.where(
            (added > 0) & (pools.expected[:, tail] < flag_rate),
            np.maximum(least, log_odds(by_tail) - log_odds(flag_rate)),
            least,
        )
    least[TWO] = least[TWO] if pools.flagged[TWO, FLAG_RATE] else min(least[TWO], 0)
    best = int(np.where(usable, least, -np.inf).argmax())
    estimate = log_odds(_smoothed(pools.observed, pools.events)[best, FLAG_RATE]) - log_odds(flag_rate[best])
    most = max(_LEAST_ROOM, log_odds(np.array(_NEARLY_ALL)) - log_odds(flag_rate[best]))
    return FlagChange(float(min(estimate, most)), float(min(side[best, FLAG_RATE] * max(0, least[best]), most)))


def _by_known_values(pools: Pools) -> np.ndarray:
    """What the clock predicts of each tail, times the factor by which a text's values have become a riskier mix.

    This is direct standardisation. A campaign that brings more of a kind of customer who was always flagged often
    may deserve a ticket, but the model is doing as it should.
    """
    by_clock = pools.other_expectations[0]
    known = (pools.thresholds.layout.aspect == Aspect.RISK) & pools.usable
    factors = np.where(known, pools.observed / by_clock, 1)
    # The pools of a feature begin again with its alarm. Its longest stands in for any that it lacks.
    longest = np.maximum(known.sum(axis=0) - 1, 0)
    stand_in = np.minimum(np.arange(len(factors))[:, None], longest)
    factor = np.take_along_axis(factors, stand_in, axis=0).max(axis=1, keepdims=True)
    return times_odds(by_clock, np.log(factor))


def _sure(pools: Pools, sizes: np.ndarray) -> np.ndarray:
    """For the flag rate and the tails, the end of each pool's interval that is nearer to what was expected."""
    wanted = np.zeros_like(pools.usable)
    wanted[:, [FLAG_RATE, *_TAILS]] = sizes[:, None]
    lasting = _smoothed(pools.lasting(wanted & pools.usable), pools.events)
    return share_at(
        angle(lasting) - np.sign(pools.observed - pools.expected) * _SURE * pools.error * pools.without_burst
    )


def _smoothed(share: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Anscombe's 3/8 keeps the odds of a count of zero finite."""
    return (share * events + 3 / 8) / (events + 3 / 4)


def score_shift(pools: Pools, change: FlagChange) -> ScoreShift:
    own = ONE, slice(len(SCORE_MEANS))
    events = np.maximum(pools.events[own], 1)
    observed = (pools.observed[own] * events + 0.5) / (events + 1)
    offsets = np.where(pools.usable[own], log_odds(observed) - log_odds(pools.expected[own]), 0)
    # By the delta method, an error in the angle is one in the logit over the standard deviation of a share.
    errors = np.where(pools.usable[own], pools.error[own] / np.sqrt(observed * (1 - observed)), 1)
    return ScoreShift(offsets, errors, abs(change.least))


def burst(history: History, pools: Pools) -> int | None:
    """The events of the window's busiest entity, if they are far more than any usually has."""
    largest = int(pools.recent.largest_entity[-1])
    if largest < _BURST_EVENTS:
        return None
    usual = np.quantile(np.concatenate([block.largest_entity for block in history.earlier_blocks()]), _USUALLY)
    return largest if largest > _TIMES_USUAL * usual else None
