"""Equal values that follow one another, as they do once sorted."""

import numpy as np


def tie_bounds(ordered: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
    """Where each run of equal values begins, and last where the array ends. No run goes on past one of the `starts`."""
    is_bound = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
    if starts is not None:
        is_bound[starts] = True
    return is_bound.nonzero()[0]


def tie_sizes(ordered: np.ndarray) -> np.ndarray:
    """How often each distinct value occurs."""
    return np.diff(tie_bounds(ordered))


def has_ties(ordered: np.ndarray) -> bool:
    return bool((ordered[1:] == ordered[:-1]).any())
