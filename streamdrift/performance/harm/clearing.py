"""Whether labels show that a drift did no harm."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from streamdrift.baseline.statistics.scores import MEAN, SD_PER_LOGIT
from streamdrift.labels.bands import CENTRES, FLAGGED
from streamdrift.labels.shift import FLAG_RATE, ScoreShift
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import FOREVER

_CONFIDENCE_Z = 1.645  # one-sided 95%
_SLIGHT = 0.15  # a change in log odds that labels need not account for; a third of one in the flag rate that pages
_NOTICEABLE_Z = 3  # standard errors from which the flag rate of pooled windows has moved
# The share of its positives that a young window must have had time for. From there on, labels that are a fifth slower
# than the reference's hide less than a fifth of them.
_MOSTLY_IN = 0.6
_UNEXPLAINED = 1 / 3  # of a change in the flag rate; scores are not exactly normal, so a shift predicts it only roughly


def as_if_mature(outcomes: Outcomes, calibration: Calibration) -> Outcomes:
    """Where only positives are reported, a young window with most of them in is as good as a smaller, mature one."""
    if not calibration.settled:
        return outcomes
    gap = max(calibration.missed_delay.gap, calibration.caught_delay.gap)
    arrived = calibration.arrived(outcomes.age - gap)  # the least that can be counted on, if labels come in batches
    ready = ~outcomes.mature & (arrived.min(axis=1) >= _MOSTLY_IN)
    share = np.where(ready[:, None], arrived, 1)[:, :, None]
    eligible = outcomes.eligible * share
    return replace(
        outcomes,
        mature=outcomes.mature | ready,
        age=np.where(ready, FOREVER, outcomes.age),
        events=outcomes.events * share,
        eligible=eligible,
        negatives=np.where(ready[:, None, None], np.maximum(eligible - outcomes.positives, 0), outcomes.negatives),
        entities=np.full(len(outcomes), None),
    )


def rules_out_harm(pooled: Outcomes, reference: LabelledReference, lenient: bool) -> bool:
    """Whether these windows exclude each kind of harm; if `lenient`, whether they merely do not suggest one."""
    for kind, loss in reference.losses(pooled).items():
        sums, null = loss.total(), reference.nulls[kind]
        if kind == "precision" and not sums.units.any():  # nothing flagged has an outcome
            continue
        if kind == "missed":
            # Holding positives to their usual number guards against lost negatives, but here it would hide harm.
            sums = sums._replace(usual=sums.predicted)
        excess = null.excess(sums, np.array([len(pooled)]))
        # The question is what these very windows had, so how windows differ from each other is no error here.
        error = np.sqrt(excess.sampling_var / max(1, null.dispersion))
        if kind == "precision" and _false_flag_rate(pooled) <= _false_flag_rate(reference.calibration.fitted_on):
            error = -error  # false alerts that are fewer than ever cost nothing, unless precision has surely fallen
        upper_bound = excess.size + _CONFIDENCE_Z * (np.minimum(error, 0) if lenient else error)
        if upper_bound >= null.ruled_out or (kind == "auc" and not excess.testable):
            return False
    return True


def explains_flags(
    pooled: Outcomes, offsets: np.ndarray, flag_rate: float, scores: ScoreShift, calibration: Calibration
) -> bool:
    """Whether the flag rate of these windows is as it was, or has moved for a reason that labels bear out.

    `offsets` has a row for each window, as in `scores`, which is the present one.
    """
    offset = offsets.mean(axis=0)
    noticeable = max(_SLIGHT, _NOTICEABLE_Z * scores.errors[FLAG_RATE] / np.sqrt(len(pooled)))
    if scores.flag_change <= _SLIGHT and abs(offset[FLAG_RATE]) <= noticeable:
        return True

    def predicted_share(outcomes: Outcomes) -> float:
        return float((outcomes.events * calibration.p_positive).sum() / outcomes.events.sum())

    reference, flags_have_outcomes = calibration.fitted_on, pooled.known[:, FLAGGED].any()
    before, predicted = predicted_share(reference), predicted_share(pooled)
    if abs(logit(predicted) - logit(before)) <= _SLIGHT:
        # The scores call for no change in positives, so these cannot vouch for flags that the scores do not explain.
        return bool(flags_have_outcomes and _flagged_alike(pooled, reference))
    observed = predicted * pooled.positives.sum() / (pooled.known * calibration.p_positive).sum()
    followed = (observed - before) * (predicted - before) >= (predicted - before) ** 2 / 2
    return bool(followed and (flags_have_outcomes or _moved_with_the_rest(flag_rate, offset)))


def _false_flag_rate(outcomes: Outcomes) -> float:
    known = outcomes.known[:, FLAGGED].sum()
    return float(
        outcomes.negatives[:, FLAGGED].sum() / max(known, 1) * outcomes.events[:, FLAGGED].sum() / outcomes.events.sum()
    )


def _flagged_alike(pooled: Outcomes, reference: Outcomes) -> bool:
    """Whether about as many events were flagged as the reference would have flagged at these scores."""
    then, now = reference.events.sum(axis=0), pooled.events.sum(axis=0)
    seen = then.any(axis=0)
    flag_rate = np.interp(CENTRES, CENTRES[seen], then[FLAGGED, seen] / then[:, seen].sum(axis=0))
    expected, flagged = now.sum(axis=0) @ flag_rate, now[FLAGGED].sum()
    return bool(abs(flagged - expected) <= _SLIGHT * expected)


def _moved_with_the_rest(flag_rate: float, offset: np.ndarray) -> bool:
    """Whether a shift of all scores accounts for the flag rate. Events that were let through then speak for all."""
    usual = expit(logit(flag_rate) - offset[FLAG_RATE])
    shifted = ndtr(ndtri(usual) + offset[MEAN] * SD_PER_LOGIT)
    unexplained = abs(logit(flag_rate) - logit(shifted)) if 0 < flag_rate < 1 else np.inf
    return bool(unexplained <= max(_SLIGHT, _UNEXPLAINED * abs(offset[FLAG_RATE])))
