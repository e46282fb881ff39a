"""Arithmetic on shares, and on any other mean of values that lie from 0 to 1."""

import numpy as np
from scipy.special import logit

TINY = 1e-9  # keeps a share off 0 and 1, and a divisor off 0


def at_least(values: np.ndarray, least: float) -> np.ndarray:
    """`numpy.maximum` takes three times as long when one side is a single number."""
    return values.clip(least, np.inf)


def between(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`numpy.clip`, which is slow where the bounds are arrays."""
    return np.minimum(np.maximum(values, low), high)


def log_odds(share: np.ndarray) -> np.ndarray:
    return logit(share.clip(TINY, 1 - TINY))


def times_odds(share: np.ndarray, log_factor: np.ndarray) -> np.ndarray:
    """The share whose odds are larger by this factor."""
    share = share.clip(TINY, 1 - TINY)
    scaled = share * np.exp(log_factor)
    return scaled / (1 - share + scaled)


def angle(share: np.ndarray) -> np.ndarray:
    """The arcsine transform, on which one event has a variance of 1 at any share. A difference in it is Cohen's h."""
    return 2 * np.arcsin(np.sqrt(share.clip(0.0, 1.0)))


def share_at(angles: np.ndarray) -> np.ndarray:
    """The inverse of `angle`."""
    return np.sin(angles.clip(0.0, np.pi) / 2) ** 2


def root_deviance(observed: np.ndarray, expected: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The signed root of the binomial deviance for each event: ±√(2 KL(observed ‖ expected)).

    Times √events it is close to standard normal, even where only a few events are expected. Half an event is
    taken off the difference first, as a correction for continuity.
    """
    expected = expected.clip(TINY, 1 - TINY)
    difference = observed - expected
    corrected = at_least(np.abs(difference) - 0.5 / at_least(events, TINY), 0.0)
    observed = (expected + np.copysign(corrected, difference)).clip(TINY, 1 - TINY)
    rest = 1 - observed
    kl = observed * np.log(observed / expected) + rest * np.log(rest / (1 - expected))
    return np.copysign(np.sqrt(at_least(2 * kl, 0.0)), difference)


def replaced(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The least share of the events that must be other ones, for a mean to move from `before` to `after`."""
    room = np.where(after > before, 1 - before, before)
    return np.abs(after - before) / np.maximum(room, TINY)


def moved_alike(share: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`share`, with as many of its events replaced as it takes to move `before` to `after`."""
    extreme = (after > before).astype(float)
    return share + replaced(before, after) * (extreme - share)


def dispersion(mean: np.ndarray, square: np.ndarray, events: float | np.ndarray) -> np.ndarray:
    """One event's variance over mean * (1 - mean), from the mean and the mean square. It is 1 for a share.

    One more event at each end makes a constant behave as a rare share does.
    """
    mean, square = (mean * events + 1) / (events + 2), (square * events + 1) / (events + 2)
    return np.clip((square - mean**2) / (mean * (1 - mean)), 0.05, 1)
