"""The four kinds of harm, each as a loss that adds up over windows, beside what it should have been."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import HarmKind
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stats.ranks import midranks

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
        return Loss(*(np.concatenate([[0], np.cumsum(field)]) for field in self))

    def between(self, first: np.ndarray, stop: np.ndarray) -> "Loss":
        """Of a `running` loss: the sums from each `first` window up to its `stop`."""
        return self.take(stop).minus(self.take(first))

    def minus(self, other: "Loss") -> "Loss":
        return Loss(*(np.maximum(own - others, 0) for own, others in zip(self, other, strict=True)))


def losses(outcomes: Outcomes, calibration: Calibration, absent_is_unknown: bool) -> dict[HarmKind, Loss]:
    """In order of how plainly each tells of harm. A loss is zero in the windows that cannot measure it."""
    # What the cap leaves of a burst still lies all at one score, which would sway how the window is ranked.
    rankable = _has_both_classes(outcomes, calibration) & ~outcomes.burst
    coverage = _total(outcomes.known) / np.maximum(_total(outcomes.eligible), 1)
    covered = np.abs(coverage / calibration.coverage - 1) < _COVERAGE_CHANGE
    reviewed = outcomes.mature & calibration.mature
    if absent_is_unknown and calibration.reviews.known:
        reviewed = np.ones(len(outcomes), bool)
    reviewed &= outcomes.counted[:, FLAGGED]

    def where(rows: np.ndarray, loss: Callable[[Outcomes, Calibration], Loss]) -> Loss:
        every = Loss(*np.zeros((len(Loss._fields), len(outcomes))))
        if rows.any():
            for field, values in zip(every, loss(outcomes.take(rows), calibration), strict=True):
                field[rows] = values
        return every

    return {
        "missed": missed(outcomes, calibration, absent_is_unknown),
        "precision": where(reviewed, _false_flags),
        "auc": where(rankable, _misranked),
        "log_loss": where(rankable & covered, _log_loss),
    }


def missed(outcomes: Outcomes, calibration: Calibration, absent_is_unknown: bool) -> Loss:
    """Positives that were not flagged: a binomial count among known outcomes, and else a Poisson count of reports.

    A young window is held to the reports that the reference had had by the same age.
    """
    p_positive, delay = calibration.p_positive[PASSED], calibration.missed_delay
    known = outcomes.negatives[:, PASSED] + outcomes.positives[:, PASSED]
    observed, among_known = outcomes.positives[:, PASSED].sum(axis=1), known @ p_positive
    final = outcomes.eligible[:, PASSED] @ calibration.report_rate
    arrived = delay.share(outcomes.age + delay.gap)
    by_now = final * arrived
    if absent_is_unknown and calibration.both_classes:  # more positives are no harm if more of everything is labelled
        by_now = np.maximum(by_now, among_known)
    binomial = _has_both_classes(outcomes, calibration)
    predicted = np.where(binomial, among_known, by_now)
    return Loss(
        observed=observed,
        predicted=predicted,
        # Negatives that are late, lost or thinned raise the share of positives too, but not their number.
        usual=np.where(binomial & absent_is_unknown, final, predicted),
        variance=np.where(binomial, known @ (p_positive * (1 - p_positive)), by_now),
        predicted_final=np.where(binomial, predicted, np.maximum(final, by_now)),
        units=np.where(binomial, known.sum(axis=1), outcomes.eligible[:, PASSED].sum(axis=1) * arrived),
        positives=observed,
    )


def _has_both_classes(outcomes: Outcomes, calibration: Calibration) -> np.ndarray:
    """The windows whose known outcomes can be compared with the reference's."""
    return outcomes.mature & outcomes.negatives.any(axis=(1, 2)) & (calibration.mature and calibration.both_classes)


def _false_flags(outcomes: Outcomes, calibration: Calibration) -> Loss:
    """Flagged events that were negative: a binomial count among the flagged whose outcome is known."""
    reference, factor = calibration.fitted_on, np.ones(len(outcomes))
    if (young := ~outcomes.mature).any():
        factor[young] = calibration.reviews.odds_factor(outcomes.age[young])

    def by_now(share: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """A share of positives, with its odds multiplied by `factor`."""
        return share * factor / (share * factor + 1 - share)

    p_positive = by_now(calibration.p_positive[FLAGGED], factor[:, None])
    precision = reference.positives[:, FLAGGED].sum() / max(1, reference.known[:, FLAGGED].sum())
    known = outcomes.known[:, FLAGGED]
    flagged, positives = known.sum(axis=1), (known * p_positive).sum(axis=1)
    return Loss(
        observed=outcomes.negatives[:, FLAGGED].sum(axis=1),
        predicted=flagged - positives,
        usual=flagged * (1 - by_now(precision, factor)),
        variance=(known * p_positive * (1 - p_positive)).sum(axis=1),
        predicted_final=flagged - positives,
        units=flagged,
        positives=positives,
    )


def _misranked(outcomes: Outcomes, calibration: Calibration) -> Loss:
    """One minus the AUC, weighted by n₀n₁ / (n₀ + n₁) as in van Elteren's stratified test, with DeLong's variance."""
    p_positive, reference, known = calibration.p_positive, calibration.fitted_on, outcomes.known

    def predicted(events: np.ndarray) -> np.ndarray:
        return 1 - bands.auc(events * (1 - p_positive), events * p_positive)

    # The labelled events may be easier or harder to rank than the whole; the scores say by how much.
    expected = predicted(known)
    if calibration.representative and outcomes.representative:
        expected = expected * np.average(predicted(reference.events), weights=_total(reference.events) + 1e-9)
        expected /= np.maximum(predicted(outcomes.events), 1e-9)
    negatives, positives = _total(outcomes.negatives), _total(outcomes.positives)
    weight = negatives * positives / (negatives + positives)

    # DeLong's components: the variance of where a member of each class ranks within the other class.
    pooled = known.sum(axis=0)
    pooled_negatives, pooled_positives = (pooled * (1 - p_positive)).sum(axis=0), (pooled * p_positive).sum(axis=0)
    of_negative = np.cov(midranks(pooled_positives), aweights=pooled_negatives, ddof=0)
    of_positive = np.cov(midranks(pooled_negatives), aweights=pooled_positives, ddof=0)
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
    predicted = _total(known, entropy)
    entropy_then = _total(reference.events, entropy).sum() / reference.events.sum()
    entropy_now = _total(outcomes.events, entropy) / _total(outcomes.events)
    return Loss(
        observed=_total(outcomes.positives, if_positive) + _total(outcomes.negatives, if_negative),
        predicted=predicted,
        usual=predicted * entropy_then / entropy_now,
        variance=_total(known, p_positive * (1 - p_positive) * logit(p_positive) ** 2),
        predicted_final=predicted,
        units=_total(known),
        positives=_total(outcomes.positives),
    )


def _total(counts: np.ndarray, each: np.ndarray | None = None) -> np.ndarray:
    """For each window, its counts summed over flags and bands, or the sum of a value for `each` of them."""
    return counts.sum(axis=(1, 2)) if each is None else np.einsum("wfb,fb->w", counts, each)
