"""What labels said about the reference: how likely a positive is at each score, and how long one takes to be known."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import Performance, rounded
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stats.glm import linearised, log_odds, newton_step

ENOUGH = 20  # of each class, for labels to say anything
_TRUST = 30  # the weight of the smooth curve against a band's own labels, in positives


class Calibration:
    def __init__(self, reference: Outcomes, arrivals: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        """`arrivals` holds, for each row, when its unflagged positives became known and how many did."""
        self.arrival = Arrival(reference, arrivals)
        exposed = np.einsum("w,wfb->fb", self.arrival.share(reference.age), reference.scope)
        self.rate = _curve(reference.positives.sum(axis=0), exposed)[PASSED]  # positives reported, per event

        mature = reference.take(reference.mature)
        self.settled = bool(min(mature.positives.sum(), mature.negatives.sum()) >= ENOUGH)
        self.basis = mature if self.settled else reference
        self.chance = _curve(self.basis.positives.sum(axis=0), self.basis.known.sum(axis=0))  # per known outcome
        self.coverage = self.basis.known.sum() / self.basis.scope.sum()
        # With chargebacks beside reviews, events that were let through are heard of only if they were positive.
        negatives, positives = self.basis.negatives.sum(axis=(0, 2)), self.basis.positives.sum(axis=(0, 2))
        self.both_classes = bool(negatives[PASSED] >= max(ENOUGH, positives[PASSED]))
        riskiest = self.chance[PASSED, self.basis.known[:, PASSED].any(axis=0)][-3:]
        rises = (
            not positives[FLAGGED]
            or riskiest.min(initial=1) <= 1.5 * positives[FLAGGED] / (negatives + positives)[FLAGGED]
        )
        self.representative = bool(self.settled and self.both_classes and rises and mature.representative)

    def estimate(self, events: np.ndarray) -> Performance:
        """What these events' scores promise, if the chance of a positive at each score still holds."""
        return performance(events * (1 - self.chance), events * self.chance)


class Arrival:
    """The share of the positives that is known by each age. A young window counts only for the ages it has reached."""

    def __init__(self, reference: Outcomes, arrivals: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        known, counts = (np.concatenate(column) for column in zip(*arrivals, strict=True))
        ages = known - reference.start.repeat([len(times) for times, _ in arrivals])
        order, oldest = np.argsort(ages), np.argsort(-reference.age)
        exposed = np.r_[1, 1 + np.cumsum(reference.scope[oldest, PASSED].sum(axis=1))]
        steps = counts[order] / exposed[np.searchsorted(-reference.age[oldest], -ages[order], side="right")]
        steps = np.r_[0.5 / exposed[-1], steps]
        self._ages, self._shares = ages[order], np.cumsum(steps) / steps.sum()

        # Labels that come in batches are all ahead of their average just after one.
        deliveries, at = np.unique(known, return_inverse=True)
        gaps, sizes = np.diff(deliveries, prepend=reference.start.min()), np.bincount(at, counts)
        self.gap = int(np.quantile(gaps, 0.9, weights=sizes, method="inverted_cdf")) if len(gaps) else 0

    def share(self, age: np.ndarray) -> np.ndarray:
        return self._shares[np.searchsorted(self._ages, age, side="right")]  # type: ignore[no-any-return]


def performance(negatives: np.ndarray, positives: np.ndarray) -> Performance:
    """From counts by flag and band."""
    caught, flagged = positives[FLAGGED].sum(), (negatives + positives)[FLAGGED].sum()
    return Performance(
        rounded(float(bands.auc(negatives, positives))) if negatives.any() and positives.any() else None,
        rounded(caught / flagged) if flagged else None,
        rounded(caught / positives.sum()) if flagged and positives.any() else None,
    )


def _curve(positives: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The share of positives by flag and band: a smooth curve, from which a band with many labels may depart."""
    probit, flag = np.tile(bands.CENTRES, 2), np.arange(2).repeat(bands.COUNT)
    terms = np.column_stack([np.ones(len(flag)), probit, np.maximum(probit - 1, 0), np.minimum(probit + 1, 0), flag])
    n, found = np.maximum(events, positives).reshape(-1, 1), positives.reshape(-1, 1)
    coefficients = np.r_[log_odds((found.sum() + 0.5) / (n.sum() + 1)), np.zeros(4)]
    for _ in range(25):
        fitted = (terms @ coefficients)[:, None]
        residual, noise = linearised(fitted, found / np.maximum(n, 1e-9), n)
        target = newton_step(terms, fitted + residual, 1 / noise, np.array([[1e-3, 0.1, 2, 2, 0.3]]))[0][0]
        reach = np.abs(terms @ (target - coefficients)).max()
        coefficients += (target - coefficients) / max(1, reach / 3)
        if reach < 1e-3:
            break
    smooth = np.clip(expit(terms @ coefficients), 1e-6, 1 - 1e-4)[:, None]
    weight = _TRUST / (smooth * (1 - smooth))
    return ((found + weight * smooth) / (n + weight)).reshape(2, bands.COUNT)  # type: ignore[no-any-return]
