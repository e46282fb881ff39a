"""Bounds what one burst can add to the evidence: a stolen card's payments are one fact, not a hundred."""

from functools import reduce

import numpy as np

from streamdrift.ingest.columns import NO
from streamdrift.labels.bands import FLAGGED, PASSED, subtract
from streamdrift.labels.counts import Errors
from streamdrift.performance.harm.losses import Capped, Loss
from streamdrift.performance.outcomes import Outcomes

BURST_WINDOWS = 2  # a burst that is shorter than a window may still straddle two
# Standard deviations. One ordinary window in 40 passes it, and by little, so the cap costs a steady stream almost
# nothing. Each further one would add a fifth to the variance of a stream with a stolen card every day.
_LIMIT = 2
_RUN_ALPHA = 1e-6  # the probability that a run is all bursts: once in a century of hourly windows
_MAX_RUN = 6  # by then even capped windows add up to a finding, so a longer run would guard against nothing
_CLEAR_BURST = 1.25  # times the cap; a window that is over it by noise is over by less
_MAD_TO_SD = 1.4826
_MARGIN = 2  # standard errors that are added to an entity's size, where it is known only from a sample


class BurstCap:
    """Winsorises each window's missed positives, at a limit above the level that it shares with its neighbours.

    That level is the highest residual that a run of windows, this one among them, all reach: a morphological opening.
    It passes over a burst and follows a rise that lasts. The run is three windows long, and longer where bursts are so
    common that three could follow each other by accident.
    """

    def __init__(self, reference: Loss) -> None:
        """From the reference's missed positives."""
        residuals = _residuals(reference)
        spread = _MAD_TO_SD * np.median(np.abs(residuals - np.median(residuals)))
        self._limit = _LIMIT * max(1.0, float(spread))
        self._bursts, self._windows = self._count_bursts(residuals), len(residuals)

    def applied(self, earlier: Capped, missed: Loss) -> Capped:
        """`missed` are those that an `earlier` cap has left."""
        residuals = _residuals(missed)
        run = _run_length(self._bursts + self._count_bursts(residuals), self._windows + len(residuals))
        cap = (np.sqrt(missed.predicted) + (_level(residuals, run) + self._limit) / 2) ** 2
        kept = earlier.kept * (cap / np.maximum(missed.observed, cap))
        return Capped(kept, earlier.burst | (missed.observed > _CLEAR_BURST * cap))

    def _count_bursts(self, residuals: np.ndarray) -> int:
        """The windows that stand out by twice the limit, which noise alone hardly ever does."""
        return int((residuals - _level(residuals, BURST_WINDOWS + 1) > 2 * self._limit).sum())


def _run_length(bursts: int, windows: int) -> int:
    if not bursts:
        return BURST_WINDOWS + 1
    share = min(0.5, (1 + np.sqrt(bursts)) ** 2 / windows)  # two standard errors above the share that was seen
    return int(np.clip(np.ceil(np.log(_RUN_ALPHA) / np.log(share)), BURST_WINDOWS + 1, _MAX_RUN))


def _level(residuals: np.ndarray, run: int) -> np.ndarray:
    """Windows that are still to come count as normal, and the level is never below normal."""
    level, runs = np.zeros(len(residuals)), max(0, len(residuals) - run + 1)
    places = [slice(at, at + runs) for at in range(run)]  # the first window of every run, the second, and so on
    lowest = reduce(np.minimum, (residuals[place] for place in places))
    for place in places:
        level[place] = np.maximum(level[place], lowest)
    return level


def _residuals(missed: Loss) -> np.ndarray:
    """On the square-root scale, where a Poisson count has a standard deviation of about 1 whatever its mean."""
    return 2 * (np.sqrt(missed.observed) - np.sqrt(missed.predicted))


class EntityErrors:
    """Some windows' missed positives and false flags by entity, from which the worst entities can be taken out."""

    def __init__(self, outcomes: Outcomes) -> None:
        """`outcomes` are by entity, and some of their windows have entities."""
        self.outcomes = outcomes
        windows = [at for at, each in enumerate(outcomes.entities) if each]
        each = [outcomes.entities[at].errors for at in windows]
        self._errors = errors = Errors(*map(np.concatenate, zip(*each, strict=True)))
        self._window = np.repeat(windows, [len(some.entity) for some in each])
        known = (errors.flag == PASSED) | (errors.label == NO) | outcomes.assumed[self._window, FLAGGED]
        self._present = known & outcomes.counted[self._window, errors.flag]

    def drop_worst(self, first: int, stop: int) -> None:
        """Takes out of `outcomes` the entity with the most errors of each sort from window `first` up to `stop`."""
        inside = (self._window >= first) & (self._window < stop)
        positives = subtract(self.outcomes.positives, self._take_worst(inside, PASSED))
        negatives = subtract(self.outcomes.negatives, self._take_worst(inside, FLAGGED))
        self.outcomes = self.outcomes.with_labels(negatives, positives)

    def _take_worst(self, inside: np.ndarray, flag: int) -> np.ndarray:
        """Its errors in all the windows, by window, flag and band."""
        errors, counts = self._errors, np.zeros(self.outcomes.positives.shape)
        candidates = self._present & (errors.flag == flag)
        if not (candidates & inside).any():
            return counts
        entities, entity = np.unique(errors.entity[candidates & inside], return_inverse=True)
        worst = entities[np.bincount(entity, errors.weight[candidates & inside]).argmax()]
        own = candidates & (errors.entity == worst)
        self._present &= ~own
        margin = _MARGIN * np.sqrt(errors.variance[own].sum()) / errors.weight[own].sum()
        np.add.at(counts, (self._window[own], flag, errors.band[own]), errors.weight[own] * (1 + margin))
        return counts
