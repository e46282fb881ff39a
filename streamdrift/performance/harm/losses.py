"""The four kinds of harm, each as a loss that adds up over windows, beside what it should have been."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import HarmKind
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stats import ranks

# Log loss follows the mix of classes, which may have changed if the share of events with a label has. It is measured
# only while that share is within this much of the reference's, the least rise in log loss that counts as harm.
_COVERAGE_CHANGE = 0.1


class Loss(NamedTuple):
    """One kind of loss. Each field has an entry for each window or, once summed, for each stretch of windows."""

    observed: np.ndarray
    predicted: np.ndarray  # by the scores of the events that have an outcome
    usual: np.ndarray  # had it been as in the reference, whatever the scores; harm must exceed both
    variance: np.ndarray  # of `observed`, if events were independent
    predicted_final: np.ndarray  # `predicted`, scaled up by the share of positives that is still to come
    units: np.ndarray  # what the loss is divided by to give a rate
    positives: np.ndarray  # that it rests on

    def take(self, rows: np.ndarray | slice) -> "Loss":
        return Loss(*(field[rows] for field in self))

    def total(self) -> "Loss":
        """As one stretch."""
        return Loss(*(field.sum(keepdims=True) for field in self))

    def running(self) -> "Loss":
        """The sums of the first 0, 1, 2, ... windows."""
        sums = np.zeros((len(self), len(self.observed) + 1))
        np.cumsum(self, axis=1, out=sums[:, 1:])
        return Loss(*sums)

    def between(self, first: np.ndarray | slice, stop: np.ndarray | slice) -> "Loss":
        """Of a `running` loss: the sums from each `first` window up to its `stop`."""
        return self.take(stop).minus(self.take(first))

    def minus(self, other: "Loss") -> "Loss":
        return Loss(*(np.maximum(own - others, 0) for own, others in zip(self, other, strict=True)))


class Capped(NamedTuple):
    """What a cap on bursts leaves of each window."""

    kept: np.ndarray  # the share of its missed positives
    burst: np.ndarray  # whether many have been taken out

    @classmethod
    def none(cls, windows: int) -> "Capped":
        return cls(np.ones(windows), np.zeros(windows, bool))


class _Sums(NamedTuple):
    """For each window, sums over some of its unflagged events."""

    events: np.ndarray
    positives: np.ndarray  # that their scores predict
    variance: np.ndarray  # of those
    reports: np.ndarray  # the positives that their scores predict to be reported in the end


class Losses:
    """The losses of some windows under one calibration."""

    def __init__(self, outcomes: Outcomes, calibration: Calibration, absent_is_unknown: bool) -> None:
        self._outcomes, self._calibration, self._absent_is_unknown = outcomes, calibration, absent_is_unknown
        p_positive, delay = calibration.p_positive[PASSED], calibration.missed_delay
        each = np.array([np.ones(bands.COUNT), p_positive, p_positive * (1 - p_positive), calibration.report_rate])
        self._eligible, self._negatives, self._positives = (
            each @ counts[:, PASSED].T for counts in (outcomes.eligible, outcomes.negatives, outcomes.positives)
        )
        self._arrived = delay.share(outcomes.age + delay.gap)
        # The windows whose known outcomes can be compared with the reference's.
        self._both_classes = outcomes.mature & (calibration.mature and calibration.both_classes)
        if self._both_classes.any():
            self._both_classes &= bands.total(outcomes.negatives) > 0

    def __len__(self) -> int:
        return len(self._outcomes)

    def by_kind(self, capped: Capped) -> dict[HarmKind, Loss]:
        """In order of how plainly each tells of harm. A loss is zero in the windows that cannot measure it."""
        outcomes, calibration = self._outcomes, self._calibration
        precision, auc, log_loss = np.zeros((3, len(Loss._fields), len(outcomes)))
        young_too = self._absent_is_unknown and calibration.reviews.known
        reviewed = outcomes.counted[:, FLAGGED] & (young_too | (outcomes.mature & calibration.mature))
        if len(rows := np.flatnonzero(reviewed)):
            precision[:, rows] = _false_flags(outcomes, rows, calibration)
        # What the cap leaves of a burst still lies all at one score, which would sway how the window is ranked.
        if len(rows := np.flatnonzero(self._both_classes & ~capped.burst)):
            rankable = outcomes.capped(rows, capped.kept)
            coverage = bands.total(rankable.known) / np.maximum(bands.total(rankable.eligible), 1)
            covered = np.abs(coverage / calibration.coverage - 1) < _COVERAGE_CHANGE
            auc[:, rows] = _misranked(rankable, calibration)
            log_loss[:, rows] = np.where(covered, _log_loss(rankable, calibration), 0)
        return {
            "missed": self.missed(capped),
            "precision": Loss(*precision),
            "auc": Loss(*auc),
            "log_loss": Loss(*log_loss),
        }

    def missed(self, capped: Capped) -> Loss:
        """Positives that were not flagged: a binomial count among known outcomes, and else a Poisson count of reports.

        A young window is held to the reports that the reference had had by the same age.
        """
        positives, binomial = self._positives * capped.kept, self._both_classes
        known = _Sums(*self._negatives + positives)
        eligible = _Sums(*np.maximum(self._eligible - (self._positives - positives), 0))
        observed, by_now = _Sums(*positives).events, eligible.reports * self._arrived
        if self._absent_is_unknown and self._calibration.both_classes:
            by_now = np.maximum(by_now, known.positives)  # more positives are no harm if more of everything is labelled
        predicted = np.where(binomial, known.positives, by_now)
        return Loss(
            observed=observed,
            predicted=predicted,
            # Negatives that are late, lost or thinned raise the share of positives too, but not their number.
            usual=np.where(binomial & self._absent_is_unknown, eligible.reports, predicted),
            variance=np.where(binomial, known.variance, by_now),
            predicted_final=np.where(binomial, predicted, np.maximum(eligible.reports, by_now)),
            units=np.where(binomial, known.events, eligible.events * self._arrived),
            positives=observed,
        )


def _false_flags(outcomes: Outcomes, rows: np.ndarray, calibration: Calibration) -> Loss:
    """Flagged events that were negative: a binomial count among the flagged whose outcome is known."""
    factor = np.ones(len(rows))
    if (young := ~outcomes.mature[rows]).any():
        factor[young] = calibration.reviews.odds_factor(outcomes.age[rows[young]])

    def by_now(share: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """A share of positives, with its odds multiplied by `factor`."""
        return share * factor / (share * factor + 1 - share)

    reference, negatives = calibration.fitted_on, outcomes.negatives[rows, FLAGGED]
    known = negatives + outcomes.positives[rows, FLAGGED]
    used = np.flatnonzero(known.sum(axis=0))  # few bands have flagged events
    known, p_positive = known[:, used], by_now(calibration.p_positive[FLAGGED, used], factor[:, None])
    caught = reference.positives[:, FLAGGED].sum()
    precision = caught / max(1, caught + reference.negatives[:, FLAGGED].sum())
    flagged, positives = known.sum(axis=1), (known * p_positive).sum(axis=1)
    return Loss(
        observed=negatives.sum(axis=1),
        predicted=flagged - positives,
        usual=flagged * (1 - by_now(precision, factor)),
        variance=(known * p_positive * (1 - p_positive)).sum(axis=1),
        predicted_final=flagged - positives,
        units=flagged,
        positives=positives,
    )


def _misranked(outcomes: Outcomes, calibration: Calibration) -> Loss:
    """One minus the AUC, weighted by n₀n₁ / (n₀ + n₁) as in van Elteren's stratified test, with DeLong's variance."""
    p_positive, known = calibration.p_positive, outcomes.known
    # The labelled events may be easier or harder to rank than the whole; the scores say by how much.
    expected = calibration.misranked(known)
    if calibration.representative and outcomes.representative:
        expected *= calibration.usually_misranked / np.maximum(calibration.misranked(outcomes.events), 1e-9)
    negatives, positives = bands.total(outcomes.negatives), bands.total(outcomes.positives)
    weight = negatives * positives / (negatives + positives)

    # DeLong's components: the variance of where a member of each class ranks within the other class.
    pooled = known.sum(axis=0)
    pooled_negatives, pooled_positives = (pooled * (1 - p_positive)).sum(axis=0), (pooled * p_positive).sum(axis=0)
    of_negative = _variance(ranks.midranks(pooled_positives), pooled_negatives)
    of_positive = _variance(ranks.midranks(pooled_negatives), pooled_positives)
    return Loss(
        observed=weight * (1 - bands.auc(outcomes.negatives, outcomes.positives)),
        predicted=weight * expected,
        usual=weight * expected,
        variance=weight * (of_positive * negatives + of_negative * positives) / (negatives + positives),
        predicted_final=weight * expected,
        units=weight,
        positives=weight,
    )


def _log_loss(outcomes: Outcomes, calibration: Calibration) -> Loss:
    """Of the calibrated scores, so that a version's scale does not matter. Its mean is the binary entropy."""
    p_positive, known, reference = calibration.p_positive, outcomes.known, calibration.fitted_on
    if_positive, if_negative = -np.log(p_positive), -np.log1p(-p_positive)
    entropy = p_positive * if_positive + (1 - p_positive) * if_negative
    predicted = bands.total(known, entropy)
    entropy_then = bands.total(reference.events, entropy).sum() / reference.events.sum()
    entropy_now = bands.total(outcomes.events, entropy) / bands.total(outcomes.events)
    return Loss(
        observed=bands.total(outcomes.positives, if_positive) + bands.total(outcomes.negatives, if_negative),
        predicted=predicted,
        usual=predicted * entropy_then / entropy_now,
        variance=bands.total(known, p_positive * (1 - p_positive) * logit(p_positive) ** 2),
        predicted_final=predicted,
        units=bands.total(known),
        positives=bands.total(outcomes.positives),
    )


def _variance(values: np.ndarray, weights: np.ndarray) -> float:
    shares = weights / weights.sum()
    return float(shares @ (values - shares @ values) ** 2)
