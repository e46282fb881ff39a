"""Where values lie among some known ones, so that whatever depends on that alone can be looked up in a table."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


class Places:
    """Divides the range of each of several variables. A place is a known value, a gap beside one, or an infinity.

    Places are numbered on from one variable to the next.
    """

    def __init__(self, known: Sequence[np.ndarray]) -> None:
        self.values = [_least_of_each_place(own) for own in known]  # by variable, a value that lies in each place
        sizes = np.array([len(own) for own in self.values], int)
        self.first = np.cumsum(sizes) - sizes  # the number of each variable's first place
        self.variable = np.arange(len(sizes)).repeat(sizes)

    def __len__(self) -> int:
        return len(self.variable)

    def find(self, ordered: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Each variable's values begin at its `first`. Sorting each is far quicker than searching at random."""
        places, parts = np.empty(len(ordered), np.intp), pairwise([*first.tolist(), len(ordered)])
        for (start, end), values, offset in zip(parts, self.values, self.first.tolist(), strict=True):
            np.add(values.searchsorted(ordered[start:end], "right"), offset - 1, out=places[start:end])
        return places

    def count(self, ordered: np.ndarray) -> np.ndarray:
        """How many of these values lie in each place."""
        before = [own.searchsorted(values) for own, values in zip(ordered, self.values, strict=True)]
        before_in_all = np.concatenate([np.empty(0, int), *before]) + self.variable * ordered.shape[1]
        return np.append(before_in_all[1:], ordered.size) - before_in_all


def _least_of_each_place(known: np.ndarray) -> np.ndarray:
    known, largest = np.unique(known[np.isfinite(known)]), np.finfo(known.dtype).max
    at_and_after = np.column_stack([known, np.nextafter(known, largest)]).ravel()
    return np.concatenate([[-np.inf, -largest], at_and_after, [np.inf]], dtype=known.dtype)
