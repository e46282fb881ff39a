"""The four kinds of harm, each as a loss that adds up over windows, beside what it should have been."""

from typing import get_args

import numpy as np
from scipy.special import logit

from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import HarmKind
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stats.ranks import midranks

KINDS: tuple[HarmKind, ...] = get_args(HarmKind)
MISSED, PRECISION, AUC, LOG_LOSS = range(4)
# The figures of a loss. It is harm only if above both what the scores predict and what the reference had.
OBSERVED, PREDICTED, USUAL, VARIANCE, IN_FULL, UNITS, POSITIVES = range(7)


def losses(outcomes: Outcomes, calibration: Calibration, unknown: bool) -> np.ndarray:
    """By window, kind and figure. `unknown` says that an event without a label has no known outcome."""
    table = np.zeros((len(outcomes), len(KINDS), 7))
    judged = outcomes.mature & outcomes.negatives.any(axis=(1, 2)) & calibration.settled
    table[:, MISSED] = _missed(outcomes, calibration, judged & calibration.both_classes, unknown)
    # Log loss depends on the mix of classes, which may have changed if the share of events with a label has.
    coverage = _total(outcomes.known) / np.maximum(_total(outcomes.scope), 1) / calibration.coverage
    for kind, loss, rows in (
        (PRECISION, _false_flags, judged),
        (AUC, _misranked, judged & calibration.both_classes),
        (LOG_LOSS, _log_loss, judged & calibration.both_classes & (np.abs(coverage - 1) < 0.1)),
    ):
        if rows.any():
            table[rows, kind] = loss(outcomes.take(rows), calibration)
    return table


def expectation(sums: np.ndarray) -> np.ndarray:
    """For each kind, from losses summed over some windows."""
    usual, missed = sums[..., USUAL].copy(), sums[..., MISSED, OBSERVED]
    # Far fewer positives than usual mean that fewer events are labelled, and then only their share can tell.
    usual[..., MISSED] *= missed >= np.minimum(
        0.6 * usual[..., MISSED], usual[..., MISSED] - 5 * np.sqrt(usual[..., MISSED])
    )
    return np.maximum(sums[..., PREDICTED], usual)  # type: ignore[no-any-return]


def _figures(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack(columns)


def _missed(outcomes: Outcomes, calibration: Calibration, judged: np.ndarray, unknown: bool) -> np.ndarray:
    """Positives that were not flagged. A young window is held to what the reference had had by the same age."""
    chance, known = calibration.chance[PASSED], outcomes.known[:, PASSED]
    observed, among_known = outcomes.positives[:, PASSED].sum(axis=1), known @ chance
    in_full = outcomes.scope[:, PASSED] @ calibration.rate
    early = in_full * calibration.arrival.share(outcomes.age + calibration.arrival.gap)
    if unknown and calibration.both_classes:  # more positives are no harm if more of everything is being labelled
        early = np.maximum(early, among_known)
    expected = np.where(judged, among_known, early)
    variance = np.where(judged, known @ (chance * (1 - chance)), early)
    # Negatives that are late, lost or thinned raise the share of positives too, but not their number.
    usual = np.where(judged & unknown, in_full, expected)
    in_full = np.where(judged, expected, np.maximum(in_full, early))
    return _figures(observed, expected, usual, variance, in_full, np.ones(len(judged)), observed)


def _false_flags(outcomes: Outcomes, calibration: Calibration) -> np.ndarray:
    chance, known, basis = calibration.chance[FLAGGED], outcomes.known[:, FLAGGED], calibration.basis
    flagged, predicted = known.sum(axis=1), known @ (1 - chance)
    usual = flagged * basis.negatives[:, FLAGGED].sum() / max(1, basis.known[:, FLAGGED].sum())
    observed, variance = outcomes.negatives[:, FLAGGED].sum(axis=1), known @ (chance * (1 - chance))
    return _figures(observed, predicted, usual, variance, predicted, flagged, known @ chance)


def _misranked(outcomes: Outcomes, calibration: Calibration) -> np.ndarray:
    """One minus the AUC, weighted by how well the window can measure it."""
    chance, basis = calibration.chance, calibration.basis

    def predicted(events: np.ndarray) -> np.ndarray:
        return 1 - bands.auc(events * (1 - chance), events * chance)  # type: ignore[no-any-return]

    # The labelled events may be easier or harder to rank than the whole; the scores say by how much.
    expected = predicted(outcomes.known)
    if calibration.representative and outcomes.representative:
        expected = expected * np.average(predicted(basis.events), weights=_total(basis.events) + 1e-9)
        expected /= np.maximum(predicted(outcomes.events), 1e-9)
    negatives, positives = _total(outcomes.negatives), _total(outcomes.positives)
    weight = negatives * positives / (negatives + positives)
    known = outcomes.known.sum(axis=0)
    classes = (known * (1 - chance)).sum(axis=0), (known * chance).sum(axis=0)
    of_negative, of_positive = (np.cov(midranks(b), aweights=a, ddof=0) for a, b in (classes, classes[::-1]))
    variance = weight * (of_positive * negatives + of_negative * positives) / (negatives + positives)
    observed, expected = weight * (1 - bands.auc(outcomes.negatives, outcomes.positives)), weight * expected
    return _figures(observed, expected, expected, variance, expected, weight, weight)


def _log_loss(outcomes: Outcomes, calibration: Calibration) -> np.ndarray:
    """Of the calibrated scores, so that a version's scale does not matter."""
    chance, known, basis = calibration.chance, outcomes.known, calibration.basis
    if_positive, if_negative = -np.log(chance), -np.log1p(-chance)
    entropy = chance * if_positive + (1 - chance) * if_negative
    observed = _total(outcomes.positives, if_positive) + _total(outcomes.negatives, if_negative)
    predicted, variance = _total(known, entropy), _total(known, chance * (1 - chance) * logit(chance) ** 2)
    normally = _total(basis.events, entropy).sum() / basis.events.sum()
    usual = predicted * normally * _total(outcomes.events) / _total(outcomes.events, entropy)
    return _figures(observed, predicted, usual, variance, predicted, _total(known), _total(outcomes.positives))


def _total(counts: np.ndarray, each: np.ndarray | None = None) -> np.ndarray:
    return counts.sum(axis=(1, 2)) if each is None else np.einsum("wfb,fb->w", counts, each)  # type: ignore[no-any-return]
