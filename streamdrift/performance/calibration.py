"""What labels said about the reference: how likely a positive is at each score, and how long one takes to be known."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from streamdrift.ingest.columns import NO, YES
from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import Performance, rounded
from streamdrift.performance.delays import DelayCurve, PooledArrivals
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stats import ranks
from streamdrift.stats.glm import fit_binomial

MIN_LABELS = 20  # of a class; a rate from fewer is off by over a fifth, which is nearly a material harm
# The weight of the smooth curve against a band's own labels, in positives. It lets a band depart from the curve by
# about 1 / √30, or 18%, before the band's labels count for more.
_PRIOR_POSITIVES = 30
_PROBIT, _FLAG = np.tile(bands.CENTRES, 2), np.repeat([PASSED, FLAGGED], bands.COUNT)
# Each term of the curve, with its ridge penalty: one over the variance, in logits, that is plausible for it.
_TERMS = (
    (np.ones(len(_PROBIT)), 1e-3),  # the level is free
    (_PROBIT, 0.1),  # a strong model gains about 3 logits in a standard deviation
    (np.maximum(_PROBIT - 1, 0), 2),  # the slope may change in either tail, by about 0.7
    (np.minimum(_PROBIT + 1, 0), 2),
    (_FLAG, 0.3),  # rules beside the model may flag events that are several times riskier than their scores
)
_DESIGN, _PENALTY = np.column_stack([term for term, _ in _TERMS]), np.array([penalty for _, penalty in _TERMS])
# If unflagged events at the top scores are positive this much more often than flagged ones, their labels were picked
# for being positive. A model's risk rises with its score, so the ratio should be under 1; the rest allows for noise.
PICKED = 1.5
_TOP_BANDS = 3  # that must all be so, since the highest alone may hold a handful of events
# Labels have nearly stopped coming for a reference once this share of them had come by this share of its age.
_SETTLED, _OF_AGE = 0.9, 2 / 3


class Calibration:
    """The reference's labels as rates by flag and band, and what they are fit to measure."""

    def __init__(self, reference: Outcomes, arrivals: PooledArrivals) -> None:
        self._reference, self._arrivals = reference, arrivals
        self.missed_delay = DelayCurve(reference, arrivals, YES, PASSED)
        exposure = np.einsum("w,wfb->fb", self.missed_delay.share(reference.age), reference.eligible)
        # The positives that are reported in the end, for each unflagged event.
        self.report_rate = smoothed_share(reference.positives.sum(axis=0), exposure)[PASSED]

        mature = reference if reference.mature.all() else reference.take(reference.mature)
        self.mature = bool(min(mature.positives.sum(), mature.negatives.sum()) >= MIN_LABELS)
        self.fitted_on = fitted_on = mature if self.mature else reference
        # P(positive | flag, band), among events whose outcome is known.
        negatives, positives = fitted_on.negatives.sum(axis=0), fitted_on.positives.sum(axis=0)
        known = negatives + positives
        self.p_positive = smoothed_share(positives, known)
        self.coverage = known.sum() / fitted_on.eligible.sum()

        # With chargebacks beside reviews, events that were let through are heard of only if they were positive.
        negatives, positives = negatives.sum(axis=1), positives.sum(axis=1)
        self.both_classes = bool(negatives[PASSED] >= max(MIN_LABELS, positives[PASSED]))
        top = self.p_positive[PASSED, known[PASSED] > 0][-_TOP_BANDS:]
        flagged = negatives[FLAGGED] + positives[FLAGGED]
        picked = positives[FLAGGED] > 0 and top.min(initial=1) > PICKED * positives[FLAGGED] / flagged
        self.representative = bool(self.mature and self.both_classes and not picked and mature.representative)

    @cached_property
    def reviews(self) -> "ReviewDelays":
        return ReviewDelays(self._reference, self._arrivals, self.fitted_on)

    @cached_property
    def caught_delay(self) -> DelayCurve:
        """Of flagged positives, or of missed ones where those are the only ones with enough labels."""
        own = self.reviews.positives
        return own if own.labels >= min(MIN_LABELS, self.missed_delay.labels) else self.missed_delay

    @cached_property
    def report_rates(self) -> np.ndarray:
        """`report_rate`, with a second row for flagged events."""
        reference = self._reference
        exposure = np.einsum("wf,wfb->fb", self.arrived(reference.age), reference.eligible)
        return np.array([self.report_rate, smoothed_share(reference.positives.sum(axis=0), exposure)[FLAGGED]])

    @cached_property
    def settled(self) -> bool:
        """Whether the delay curves have reached their end, and so can say how many labels are still to come."""
        curves = [curve for curve in (self.missed_delay, self.caught_delay) if curve.labels]
        earlier = _OF_AGE * self._reference.age.max()
        return all(curve.share(earlier) >= _SETTLED for curve in curves)

    @cached_property
    def usually_misranked(self) -> float:
        events = self.fitted_on.events
        return float(np.average(self.misranked(events), weights=bands.total(events) + 1e-9))

    def misranked(self, events: np.ndarray) -> np.ndarray:
        """One minus the AUC that their scores promise, for each window of these events."""
        positives = np.einsum("wfb,fb->wb", events, self.p_positive)
        return 1 - ranks.auc(events[:, PASSED] + events[:, FLAGGED] - positives, positives)

    def arrived(self, age: np.ndarray) -> np.ndarray:
        """For windows of these ages, the share of their positives that is known, by flag."""
        caught = self.caught_delay.share(age)
        return np.column_stack([self.missed_delay.share(age) if self.missed_delay.labels else caught, caught])

    def measures(self, absent_is_unknown: bool) -> np.ndarray:
        """By flag, whether labels say how many positives there are."""
        if absent_is_unknown:
            return np.array([self.representative, self.mature and self.reviews.known])
        return np.asarray(self._reference.counted.any(axis=0))

    def estimate(self, events: np.ndarray) -> Performance:
        """What these events' scores promise, if the probability of a positive at each score still holds."""
        return performance(events * (1 - self.p_positive), events * self.p_positive)


class ReviewDelays:
    """How the labels of flagged events come in. A false alert is often closed long before a true one is."""

    def __init__(self, reference: Outcomes, arrivals: PooledArrivals, fitted_on: Outcomes) -> None:
        self.positives = DelayCurve(reference, arrivals, YES, FLAGGED)
        self.negatives = DelayCurve(reference, arrivals, NO, FLAGGED)
        self.known = min(self.positives.labels, self.negatives.labels) >= MIN_LABELS  # whether they can be used
        flagged = fitted_on.eligible[:, FLAGGED].sum(axis=1) + 1e-9
        positives, negatives = (flagged @ curve.share(fitted_on.age) for curve in (self.positives, self.negatives))
        self._fitted = positives / negatives  # the calibration's own factor, which is 1 once it is mature

    def odds_factor(self, age: np.ndarray) -> np.ndarray:
        """The odds of a positive among the reviews of a window of each age, over those in the calibration.

        It takes positives to be just before a batch and negatives just after one, and is never above 1.
        """
        positives = self.positives.share(age - self.positives.gap)
        negatives = self.negatives.share(age + self.negatives.gap)
        return np.minimum(1, positives / negatives / self._fitted)


def performance(negatives: np.ndarray, positives: np.ndarray) -> Performance:
    """From counts by flag and band."""
    caught, flagged = positives[FLAGGED].sum(), (negatives + positives)[FLAGGED].sum()
    return Performance(
        auc=rounded(float(bands.auc(negatives, positives))) if negatives.any() and positives.any() else None,
        precision=rounded(caught / flagged) if flagged else None,
        recall=rounded(caught / positives.sum()) if flagged and positives.any() else None,
    )


def smoothed_share(positives: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The share of positives by flag and band.

    A logistic regression on a linear spline of the rank gives a smooth curve. Each band's share is then the posterior
    mean under a beta prior centred on that curve, so a band with many labels may depart from it.
    """
    successes, trials = positives.ravel(), np.maximum(events, positives).ravel()
    smooth = np.clip(expit(_DESIGN @ fit_binomial(_DESIGN, successes, trials, _PENALTY)), 1e-6, 1 - 1e-4)
    prior_trials = _PRIOR_POSITIVES / (smooth * (1 - smooth))
    return ((successes + prior_trials * smooth) / (trials + prior_trials)).reshape(positives.shape)
