"""Whether to retrain now: what a model trained with today's plan would save over the version in service.

The stand-in cannot be set against the version's scores as they are, since one kind of model may simply be better than
the other. So a second stand-in is fitted to those scores, which is distillation. It believes what the version believes,
whenever that was trained, and the two stand-ins then differ only in what they know.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

from streamdrift.ingest.hashing import hash_text
from streamdrift.outputs.plans import Advice
from streamdrift.retraining.label_shares import FEW_OF_A_CLASS
from streamdrift.retraining.outcomes import LabelledPeriod
from streamdrift.retraining.period_sample import NO_SCORE
from streamdrift.retraining.stand_in import logistic
from streamdrift.retraining.stand_in.logistic import RIDGE, Examples, log_loss
from streamdrift.retraining.stand_in.training_data import TrainingData
from streamdrift.windows import grid

WORTHWHILE = 0.01  # the least share of log loss that is worth a retraining
CONFIDENCE = 0.9  # of the interval
RECENT, MIN_PERIODS = 14, 3  # that the saving is measured on: two turns of a weekly pattern, and enough for a spread
_HALF_LIFE = 4  # periods, over which one's say in the saving halves
_PLENTY = 1e4  # the total weight of a fit that the ridge should only keep finite


class _Served(NamedTuple):
    """The labelled rows of one period that the version scored."""

    own: np.ndarray  # among the period's used rows
    logit: np.ndarray  # of the score
    outcome: np.ndarray
    weight: np.ndarray


def unmeasured(version: str, why: str) -> Advice:
    return Advice("wait", f"{why}, so what a retraining would save is not known.", version, None, None, None)


def advise(version: str, data: TrainingData, weights: np.ndarray, labelled: Mapping[int, LabelledPeriod]) -> Advice:
    """`weights` are the plan's, for the periods of `data`. `labelled` has those periods and any earlier ones."""
    served = {number: each for number, period in labelled.items() if (each := _served(period, version)).own.any()}
    recent = [(at, served[number]) for at, number in enumerate(data.periods) if number in served][-RECENT:]
    outcomes = np.concatenate([np.empty(0), *(each.outcome for _, each in recent)])
    if len(recent) < MIN_PERIODS or min((outcomes > 0).sum(), (outcomes == 0).sum()) < FEW_OF_A_CLASS:
        return unmeasured(version, "Too few events of the version in service have labels yet")
    if not np.ptp(np.concatenate([each.logit for each in served.values()])):
        return unmeasured(version, "The events have no scores that differ")

    positions = [at for at, _ in recent]
    period = np.repeat(np.arange(len(recent)), [len(each.logit) for _, each in recent])
    # The plan's weights say which periods are like the horizon.
    say = weights[positions] * 0.5 ** (np.arange(len(recent))[::-1] / _HALF_LIFE)
    weight = np.concatenate([each.weight for _, each in recent]) * say[period]
    x = [data.examples.x[data.rows[at]][each.own] for at, each in recent]

    scores = _calibrated(list(served.values()), np.concatenate([each.logit for _, each in recent]))
    taught = Examples(np.concatenate(x), expit(scores), weight * _PLENTY / weight.sum())
    old = taught.x @ logistic.plain_fit(taught)
    new = np.concatenate([rows @ fit for rows, fit in zip(x, _held_out_fits(data, weights, positions), strict=True)])
    saved = weight * (log_loss(old, outcomes) - log_loss(new, outcomes))
    loss = (weight * np.maximum(outcomes, 1)) @ log_loss(scores, outcomes > 0)
    return _advice(version, saved.sum() / loss, _half_width(saved, weight, period) / loss)


def _has_outcome(period: LabelledPeriod) -> np.ndarray:
    """Where passed events need no label and flagged ones do, the flagged ones that have one are no fair sample."""
    return period.presumed | ~period.presumed.any()


def _served(period: LabelledPeriod, version: str) -> _Served:
    bins = period.rows.bins[period.used]
    own = (period.rows.version[period.used] == hash_text(version)) & (bins != NO_SCORE) & _has_outcome(period)
    outcome, weight = period.targets()
    return _Served(own, grid.LOGITS[bins[own]], outcome[own], weight[own])


def _calibrated(served: Sequence[_Served], wanted: np.ndarray) -> np.ndarray:
    """The log odds that these logits have meant over the version's time in service, by a linear spline."""
    _, logit, outcome, weight = map(np.concatenate, zip(*served, strict=True))
    knots, spread = (np.median(logit), np.median(logit[outcome > 0])), logit.std()

    def basis(values: np.ndarray) -> np.ndarray:
        hinges = [values - knots[0], *(np.maximum(values - knot, 0) for knot in knots)]
        return np.column_stack([np.ones(len(values)), *(hinge / spread for hinge in hinges)])

    return basis(wanted) @ logistic.plain_fit(Examples(basis(logit), outcome, weight * _PLENTY / weight.sum()))


def _held_out_fits(data: TrainingData, weights: np.ndarray, positions: Sequence[int]) -> list[np.ndarray]:
    """Today's model without each of these periods, by one Newton step from the model with all of them."""
    wanted = np.concatenate([_has_outcome(period) for period in data.periods.values()])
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
    between = stats.t.ppf(level, periods - 1) * np.sqrt(by_period @ by_period * periods / (periods - 1))
    return float(max(stats.norm.ppf(level) * np.sqrt(residuals @ residuals), between))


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
