"""Whether to retrain now: what a model trained with today's plan would save over the version in service.

The stand-in cannot be set against the version's scores as they are, since one kind of model may simply be better than
the other. So a second stand-in is fitted to those scores, which is distillation. It believes what the version believes,
whenever that was trained, and the two stand-ins then differ only in what they know.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from streamdrift.ingest.hashing import hash_text
from streamdrift.outputs.plans import Advice
from streamdrift.retraining.periods.label_shares import FEW_OF_A_CLASS
from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.periods.period_sample import NO_SCORE, PeriodSample
from streamdrift.retraining.stand_in import logistic
from streamdrift.retraining.stand_in.logistic import RIDGE, Examples, log_loss
from streamdrift.retraining.stand_in.training_data import TrainingData
from streamdrift.windows import grid

WORTHWHILE = 0.005  # the least share of log loss that is worth a retraining
CONFIDENCE = 0.9  # of the interval
RECENT = 14  # periods that the saving is measured on, and the version distilled from: two turns of a weekly pattern
MIN_PERIODS = 4  # of each. From fewer, the distilled model would be noisier than today's, and look worse for it
_HALF_LIFE = 4  # periods, over which one's say in the saving halves
_PLENTY = 1e5  # the total weight of a fit that the ridge should only keep finite


class _Scored(NamedTuple):
    """Encoded events that the version scored."""

    x: np.ndarray
    logit: np.ndarray
    weight: np.ndarray


def unmeasured(version: str, why: str) -> Advice:
    return Advice("wait", f"{why}, so what a retraining would save is not known.", version, None, None, None)


def advise(version: str | None, data: TrainingData, weights: np.ndarray, samples: Mapping[int, PeriodSample]) -> Advice:
    """`weights` are the plan's, for the periods of `data`. `samples` are of all sound periods, by number."""
    if version is None:
        return unmeasured("", "No version is known to be in service")
    code = hash_text(version)
    own = {number: rows for number, rows in samples.items() if _scored_by(code, rows).any()}
    if len(own) < MIN_PERIODS:
        return unmeasured(version, f"The version in service has scored fewer than {MIN_PERIODS} periods")
    scored = _scored(code, list(own.values())[-RECENT:], data)
    if not len(scored.logit) or not np.ptp(scored.logit):
        return unmeasured(version, "The events have no scores that differ")

    periods = list(data.periods.values())
    period = np.repeat(np.arange(len(periods)), [len(each.used) for each in periods])
    outcome, weight = map(np.concatenate, zip(*(each.targets() for each in periods), strict=True))
    fair = np.concatenate([_is_fair(each) for each in periods])
    labelled = Examples(data.examples.x, outcome, weight * fair)
    recent = range(len(periods))[-RECENT:]
    rows = slice(data.rows[recent.start].start, None)
    seen = outcome[rows][fair[rows]]
    if len(recent) < MIN_PERIODS or min((seen > 0).sum(), (seen == 0).sum()) < FEW_OF_A_CLASS:
        return unmeasured(version, "The latest periods have too few labels")

    # What its scores mean is taken from its own time in service or, while that is short, from the plan's periods.
    served = np.isin(list(data.periods), list(own))
    meaning = labelled._replace(weight=labelled.weight * (served if served[recent.start] else weights)[period])
    old = labelled.take(rows).logits(_distilled(scored, meaning)).astype(np.float64)
    fits = _held_out_fits(data, weights, fair, recent)
    new = np.concatenate(
        [labelled.take(data.rows[at]).logits(fit) for at, fit in zip(recent, fits, strict=True)], dtype=np.float64
    )

    # The plan's weights say which periods are like the horizon.
    say = weights * 0.5 ** (np.arange(len(periods))[::-1] / _HALF_LIFE)
    outcome, weight = outcome[rows], (labelled.weight * say[period])[rows]
    saved = weight * (log_loss(old, outcome) - log_loss(new, outcome))
    loss = (weight * np.maximum(outcome, 1)) @ log_loss(old, outcome > 0)
    return _advice(version, saved.sum() / loss, _half_width(saved, weight, period[rows] - recent.start) / loss)


def _is_fair(period: LabelledPeriod) -> np.ndarray:
    """Where passed events need no label and flagged ones do, the flagged ones that have one are no fair sample."""
    return period.presumed | ~period.presumed.any()


def _scored_by(version: int, rows: PeriodSample) -> np.ndarray:
    return np.asarray((rows.version == version) & (rows.bins != NO_SCORE))


def _scored(version: int, samples: Sequence[PeriodSample], data: TrainingData) -> _Scored:
    """Passed and flagged events count by the share of each that gets an outcome, as they do in training."""
    events, known = np.zeros((2, 2))
    for period in data.periods.values():
        events += _by_flag(period.rows.weights(), period.rows.flagged)
        known += _by_flag(period.weight * _is_fair(period), period.rows.flagged[period.used])
    share, parts = known / np.maximum(events, 1), []
    for rows in samples:
        weight = rows.weights() * share[rows.flagged.astype(int)]
        own = np.flatnonzero(_scored_by(version, rows) & (weight > 0))
        parts.append((data.encoding(rows, own), grid.LOGITS[rows.bins[own]], weight[own]))
    return _Scored(*map(np.concatenate, zip(*parts, strict=True)))


def _by_flag(weights: np.ndarray, flagged: np.ndarray) -> tuple[float, float]:
    return weights @ ~flagged, weights @ flagged


def _distilled(scored: _Scored, labelled: Examples) -> np.ndarray:
    """The stand-in that is closest to the scores, put on the scale of the labels by Platt's method.

    Scores need not be probabilities, and their scale says which events the fit attends to. So it is fitted twice.
    """
    logit = scored.logit
    for _ in range(2):
        coefficients = _unpenalised(Examples(scored.x, expit(logit), scored.weight))
        line = np.array([labelled.x[:, 0], labelled.logits(coefficients)]).T
        intercept, slope = _unpenalised(labelled._replace(x=line))
        logit, coefficients = intercept + slope * logit, slope * coefficients
        coefficients[0] += intercept
    return coefficients


def _unpenalised(examples: Examples) -> np.ndarray:
    return logistic.plain_fit(examples._replace(weight=examples.weight * _PLENTY / examples.weight.sum()))


def _held_out_fits(data: TrainingData, weights: np.ndarray, wanted: np.ndarray, positions: range) -> list[np.ndarray]:
    """Today's model without each of these periods, by one Newton step from the model with all of them."""
    whole, examples = data.fit(weights, wanted), data.weighted(weights)
    examples = examples._replace(weight=examples.weight * wanted)
    curvatures = [examples.take(rows).curvature(whole) for rows in data.rows]
    total = np.sum(curvatures, axis=0) + RIDGE * np.eye(len(whole))
    gradients = [examples.take(data.rows[at]).loss(whole)[1] for at in positions]
    return [
        whole + np.linalg.solve(total - curvatures[at], each) for at, each in zip(positions, gradients, strict=True)
    ]


def _half_width(saved: np.ndarray, weight: np.ndarray, period: np.ndarray) -> float:
    """Of the interval for the sum: from how rows vary, or from how periods do if that is wider, as after a burst."""
    residuals, periods = saved - weight * saved.sum() / weight.sum(), period[-1] + 1
    by_period, level = np.bincount(period, residuals), (1 + CONFIDENCE) / 2
    between = stdtrit(periods - 1, level) * np.sqrt(by_period @ by_period * periods / (periods - 1))
    return float(max(ndtri(level) * np.sqrt(residuals @ residuals), between))


def _advice(version: str, saving: float, half_width: float) -> Advice:
    saving, low, high = (round(min(float(each), 1), 4) for each in (saving, saving - half_width, saving + half_width))
    figures = f"{saving:.1%} of the log loss of the version in service ({low:.1%} to {high:.1%})"
    if saving >= WORTHWHILE and low > 0:
        return Advice("retrain", f"A model retrained now would save about {figures}.", version, saving, low, high)
    if saving <= 0:
        reason = "A model retrained now would do no better than the version in service."
    else:
        reason = f"A model retrained now might save {figures}, which is too {'little' if low > 0 else 'unsure'}."
    return Advice("wait", reason, version, saving, low, high)
