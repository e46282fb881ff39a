"""How far a loss may exceed its expectation by chance, and how far it must to matter."""

from dataclasses import dataclass

import numpy as np

from streamdrift.performance.losses import (
    AUC,
    IN_FULL,
    OBSERVED,
    POSITIVES,
    PRECISION,
    PREDICTED,
    UNITS,
    VARIANCE,
    expectation,
)

# For each kind: a share more missed positives, a share of the precision, a fall in AUC, and a share more log loss.
MATERIAL = np.array([0.25, 0.10, 0.02, 0.10])  # the least that counts as harm
RULED_OUT = np.array([0.30, 0.15, 0.04, 0.20])  # what labels must exclude to clear a suspicion
_FEWEST = np.array([5, 10, 20, 20])  # positives, without which a loss is too skewed to test
_BLOCKS = 5  # that the reference is cut into at least, to see how losses move over longer stretches
_TINY = 1e-12


@dataclass(frozen=True)
class Excess:
    """Each field has an entry for each stretch and kind, on the scale 2 √(observed / expected), less 2."""

    size: np.ndarray
    sampling: np.ndarray  # its variance, the reference's included
    movement: np.ndarray
    testable: np.ndarray

    @property
    def z(self) -> np.ndarray:
        return np.where(self.testable, self.size / np.sqrt(self.sampling + self.movement), 0)


class LossNull:
    def __init__(self, reference: np.ndarray) -> None:
        """`reference` holds the losses of the reference's own windows."""
        self._total = reference.sum(axis=0)
        self._noise = (self._total[:, VARIANCE] + 1e-3) / (self._total[:, PREDICTED] ** 2 + _TINY)
        self._blocks = np.unique(np.geomspace(1, max(1, len(reference) // _BLOCKS), 6).astype(int))
        self._movement = np.array([_movement(reference, block) for block in self._blocks])

    def excess(self, sums: np.ndarray, lengths: np.ndarray) -> Excess:
        """`sums` holds the losses of some stretches, each so many windows long."""
        expected = expectation(sums) + _TINY
        size = _size(sums, expected)
        arrived = np.clip(sums[..., PREDICTED] / (sums[..., IN_FULL] + _TINY), _TINY, 1)
        sampling = (
            sums[..., VARIANCE] / (expected * (sums[..., PREDICTED] + _TINY))
            + np.maximum(1, 1 + size / 2) ** 2 * self._noise / arrived
        )
        movement = self._movement[np.searchsorted(self._blocks, lengths, side="right") - 1]
        testable = (sums[..., POSITIVES] >= _FEWEST) & (self._total[:, POSITIVES] >= _FEWEST)
        return Excess(size, sampling, movement + self._movement[-1] / _BLOCKS, testable)

    def size_of(self, harms: np.ndarray) -> np.ndarray:
        """`MATERIAL` or `RULED_OUT`, on the scale of an excess."""
        share = np.clip(self._total[:, PREDICTED] / (self._total[:, UNITS] + _TINY), 1e-4, None)
        rise = harms.copy()
        rise[PRECISION] *= (1 - share[PRECISION]) / share[PRECISION]
        rise[AUC] /= share[AUC]
        return 2 * np.sqrt(1 + rise) - 2  # type: ignore[no-any-return]


def _size(sums: np.ndarray, expected: np.ndarray) -> np.ndarray:
    half_an_event = sums[..., VARIANCE] / expected / 2
    return 2 * np.sqrt((sums[..., OBSERVED] + half_an_event + _TINY) / (expected + half_an_event)) - 2  # type: ignore[no-any-return]


def _movement(reference: np.ndarray, block: int) -> np.ndarray:
    """For each kind, the variance between stretches of this length that sampling does not explain."""
    running = np.concatenate([np.zeros_like(reference[:1]), np.cumsum(reference, axis=0)])
    sums = np.maximum(running[block:] - running[:-block], 0)
    expected = sums[..., PREDICTED] + _TINY
    noise = np.where(expected > 1e-6, sums[..., VARIANCE] / expected**2, np.inf)
    squares = (2 * np.sqrt(sums[..., OBSERVED] / expected) - 2) ** 2
    weight = 1 / (np.minimum(noise, 1 / _TINY) + np.median(np.minimum(squares, 4), axis=0) + _TINY) ** 2
    excess = np.average(np.where(noise < 1, squares - noise, 0), axis=0, weights=weight)
    return np.maximum(excess, 0) / max(0.5, 1 - block / len(reference))
