"""How far a loss may exceed its expectation with no harm, and how far it must to matter."""

from functools import cache
from typing import NamedTuple

import numpy as np

from streamdrift.outputs import HarmKind
from streamdrift.performance.harm.losses import Loss


class Criteria(NamedTuple):
    """What counts as one kind of harm."""

    material: float  # the least change that is worth a page
    ruled_out: float  # what labels must exclude to clear a suspicion; wider, or clearing would take months of them
    # The share of a material change that a harmless shift of the inputs may cause, since a calibration by bands is
    # not exact. Among many stretches, noise on top of that would pass for harm. AUC follows the mix of events most.
    benign: float
    min_positives: int  # with fewer, the loss is too skewed for a normal approximation; counts are the least so


CRITERIA: dict[HarmKind, Criteria] = {
    "missed": Criteria(material=0.25, ruled_out=0.30, benign=0, min_positives=5),  # a share more positives missed
    "precision": Criteria(material=0.10, ruled_out=0.15, benign=0.25, min_positives=10),  # a share of the precision
    "auc": Criteria(material=0.02, ruled_out=0.04, benign=0.4, min_positives=20),  # a fall in AUC
    "log_loss": Criteria(material=0.10, ruled_out=0.20, benign=0.25, min_positives=20),  # a share more log loss
}
_BLOCKS = 5  # the fewest stretches that the reference is cut into; fewer would say nothing of their variance
_BLOCK_LENGTHS = 6  # that the variance is measured at; in a week of hours, each is twice the last
# Missed positives below this share of their usual number, and this many Poisson standard errors below it, are beyond
# what a calibration can be off by. They mean that fewer events are labelled.
_THINNED_SHARE, _THINNED_ERRORS = 0.6, 5
_TINY = 1e-12


class Excess(NamedTuple):
    """How far the losses of some stretches are above their expectation, on the scale of `size_of_ratio`."""

    size: np.ndarray
    sampling_var: np.ndarray  # the reference's included
    between_var: np.ndarray  # of normal movement between stretches as long
    testable: np.ndarray

    def z(self, beyond: float = 0) -> np.ndarray:
        return np.where(self.testable, (self.size - beyond) / np.sqrt(self.sampling_var + self.between_var), 0)


def size_of_ratio(ratio: np.ndarray | float) -> np.ndarray:
    """2 (√ratio - 1). It is about ratio - 1 near 1, and the root keeps a count's variance from growing with it."""
    return 2 * np.sqrt(ratio) - 2


class LossNull:
    """The distribution of one kind of loss when there is no harm, as the reference's own windows show it.

    Its variance has two components. Sampling variance is the binomial or Poisson one, times a quasi-likelihood
    `dispersion` for events that come in clusters. The variance between stretches is what that leaves unexplained.
    """

    def __init__(self, kind: HarmKind, reference: Loss, min_dispersion: float = 1.0) -> None:
        """`min_dispersion` is that of independent events: 1, or less if several share the weight of one."""
        self._kind, self._criteria, self._total = kind, CRITERIA[kind], reference.total()
        self.dispersion = max(min_dispersion, _dispersion(reference))
        self._reference_var = self.dispersion * (self._total.variance + 1e-3) / (self._total.predicted**2 + _TINY)
        self._lengths = _block_lengths(len(reference.observed))
        self._between_var = np.zeros(len(self._lengths))
        if reference.predicted.any():
            running = reference.running()
            self._between_var[:] = [_between_var(running, length, self.dispersion) for length in self._lengths]
        # On the scale of an excess.
        self.material = self._size_of_change(self._criteria.material)
        self.ruled_out = self._size_of_change(self._criteria.ruled_out)
        self.benign = self._criteria.benign * self.material

    def expected(self, sums: Loss) -> np.ndarray:
        """The higher of what the scores predict and what is usual."""
        usual = sums.usual
        if self._kind == "missed":  # when fewer events are labelled, only the share of positives can tell
            thinned = sums.observed < np.minimum(_THINNED_SHARE * usual, usual - _THINNED_ERRORS * np.sqrt(usual))
            usual = np.where(thinned, 0, usual)
        return np.maximum(sums.predicted, usual)

    def excess(self, sums: Loss, lengths: np.ndarray) -> Excess:
        """`sums` holds the losses of some stretches, each so many windows long. Variances are by the delta method."""
        expected = self.expected(sums) + _TINY
        half_an_event = sums.variance / expected / 2  # a continuity correction
        size = size_of_ratio((sums.observed + half_an_event + _TINY) / (expected + half_an_event))
        own_var = self.dispersion * sums.variance / (expected * (sums.predicted + _TINY))
        # A young stretch is compared with only the reference's earliest labels, which are fewer than all.
        arrived = np.clip(sums.predicted / (sums.predicted_final + _TINY), _TINY, 1)
        # The root of a count has a long lower tail. This power makes z agree with the Poisson likelihood ratio's.
        skew = np.maximum(1, 1 + size / 2) ** (1 / 3)
        reference_var = skew * self._reference_var / arrived
        between_var = self._between_var[np.searchsorted(self._lengths, lengths, side="right") - 1]
        # Past the longest length that was measured, movement is taken to average out as the root of the length:
        # halfway between not at all, and as if its stretches were independent.
        between_var = between_var * np.sqrt(np.minimum(1, self._lengths[-1] / np.maximum(lengths, 1)))
        reference_between_var = self._between_var[-1] / _BLOCKS
        testable = np.minimum(sums.positives, self._total.positives) >= self._criteria.min_positives
        return Excess(size, own_var + reference_var, between_var + reference_between_var, testable)

    @property
    def material_ratio(self) -> float:
        """A loss that is not over so many times its prediction has no material excess."""
        return (1 + self.material / 2) ** 2

    def _size_of_change(self, change: float) -> float:
        rate = max(1e-4, (self._total.predicted / (self._total.units + _TINY)).item())
        if self._kind == "precision":  # the loss is one minus the precision
            change *= (1 - rate) / rate
        elif self._kind == "auc":  # the change is absolute
            change /= rate
        return float(size_of_ratio(1 + change))


@cache
def _block_lengths(windows: int) -> np.ndarray:
    return np.unique(np.geomspace(1, max(1, windows // _BLOCKS), _BLOCK_LENGTHS).astype(int))


def _dispersion(reference: Loss) -> float:
    """The variance of residuals over the nominal one, from successive differences, which slow movement leaves alone."""
    measured = reference.take(reference.variance > 0)
    nominal = (measured.variance[1:] + measured.variance[:-1]).sum()
    squares = (np.diff(measured.observed - measured.predicted) ** 2).sum()
    return float(squares / max(nominal, _TINY))


def _between_var(running: Loss, length: int, dispersion: float) -> float:
    """The variance between stretches of this length that sampling does not explain, by the method of moments.

    Each stretch is weighted by the inverse square of its total variance, for which the median square is a first guess.
    """
    windows = len(running.observed) - 1
    sums = running.between(slice(-length), slice(length, None))
    predicted = sums.predicted + _TINY
    sampling_var = np.where(predicted > 1e-6, dispersion * sums.variance / predicted**2, 1 / _TINY)
    squares = size_of_ratio(sums.observed / predicted) ** 2
    typical = np.median(np.minimum(squares, 4))  # 4 is the square for a loss of zero
    weight = 1 / (sampling_var + typical + _TINY) ** 2
    # A mean square of so few stretches is often well above its expectation, so one standard error of that is allowed.
    explained = sampling_var * (1 + np.sqrt(2 * length / windows))
    unexplained = np.average(np.where(sampling_var < 1, squares - explained, 0), weights=weight)
    # Each stretch is part of the mean that it is measured from, which hides this share of its variance.
    hidden = min(0.5, length / windows)
    return max(0.0, float(unexplained)) / (1 - hidden)
