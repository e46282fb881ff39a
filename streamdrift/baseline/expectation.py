"""How far a statistic may stray by chance.

Every statistic here is the mean, over n events, of something from 0 to 1. It varies by sampling noise, which
shrinks with n, and by the normal movement between windows, which does not and is taken as normal in its logit.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, stdtrit

from streamdrift.stats.glm import log_odds

TINY = 1e-9
PRIOR_WINDOWS = 4  # degrees of freedom granted on trust, without which a short reference could flag nothing


@dataclass(frozen=True)
class Expectation:
    """Each field has an entry for each statistic."""

    mean: np.ndarray
    dispersion: np.ndarray  # one event's variance over mean * (1 - mean): 1 for a share
    movement: np.ndarray  # variance of the logit between windows
    error: np.ndarray  # variance of the logit of `mean`, which is itself estimated
    noise: np.ndarray  # the sampling variance of the logit in the windows that `movement` was estimated from
    freedom: np.ndarray  # degrees of freedom of that estimate

    def take(self, which: np.ndarray | slice) -> "Expectation":
        return Expectation(*(getattr(self, field.name)[which] for field in fields(self)))

    def shifted(self, offset: np.ndarray, error: np.ndarray) -> "Expectation":
        return replace(self, mean=expit(log_odds(self.mean) + offset), error=self.error + error)

    def bounds(self, n: np.ndarray, alpha: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range outside which a mean over n events falls with probability `alpha`."""
        mean, n = np.clip(self.mean, TINY, 1 - TINY), np.maximum(n, TINY)
        sampling = self.dispersion / (n * mean * (1 - mean))
        # Movement that hid under the noise of small windows would stand out in larger ones.
        freedom = self.freedom + PRIOR_WINDOWS
        doubt = (self.noise + self.movement) * np.sqrt(2 / freedom)
        drift = self.movement + self.error + doubt * np.maximum(0, 1 - sampling / self.noise)
        total = sampling + drift
        limit = -stdtrit(np.clip(2 * (total / doubt) ** 2, freedom, 1e4), alpha / 2) / np.sqrt(total)
        # The likeliest way to stray that far takes from each cause in proportion to its variance.
        low, high = (
            _stray(expit(logit(mean) + side * limit * drift), side * limit * np.sqrt(sampling), self.dispersion / n)
            + side * self.dispersion / (2 * n)
            for side in (-1, 1)
        )
        return low, high


def _stray(mean: np.ndarray, z: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The quantile at z of a sampled mean, by the power that takes the skew out of rare counts."""
    upper = mean > 0.5
    near = np.clip(np.where(upper, 1 - mean, mean), TINY, 0.5)
    power = 1 - (1 - 2 * near) / (3 * (1 - near))
    step = np.where(upper, -z, z) * np.sqrt(spread * (1 - near) / near)
    strayed = near * np.maximum(1 + power * step, 0) ** (1 / power)
    return np.where(upper, 1 - strayed, strayed)  # type: ignore[no-any-return]


def effect(observed: np.ndarray, expected: Expectation) -> np.ndarray:
    """The signed change in standard deviations of one event, on the scale where those do not depend on the level."""
    return (_angle(observed) - _angle(expected.mean)) / np.sqrt(expected.dispersion)  # type: ignore[no-any-return]


def negligible(expected: Expectation, size: float, tail: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
    """The range of changes smaller than `size` standard deviations.

    A `tail` is the share of scores above some level, where a fraction of a percent matters. Its change is measured
    by how far the scores would have to move to cause it.
    """
    low, high = (
        np.where(
            tail,
            ndtr(ndtri(np.clip(expected.mean, TINY, 1 - TINY)) + side * size * 1.5),
            np.sin(np.clip(_angle(expected.mean) + side * size * np.sqrt(expected.dispersion), 0, np.pi) / 2) ** 2,
        )
        for side in (-1, 1)
    )
    return low, high


def _angle(share: np.ndarray) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))  # type: ignore[no-any-return]
