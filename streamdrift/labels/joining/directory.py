"""Says which windows may hold some ids, so that a label is not looked for in each of a thousand."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from streamdrift.labels.joining.index import CELLS, NO_INDEX, EventIndex, keys_of

_UNLISTED = 32  # windows that call for a new directory; making it costs about as much as asking those meanwhile
_ROWS = 4_000_000  # 32 MB. With more, windows are so large that asking each is little beside their other costs


class IdDirectory:
    """One index of the ids of many windows, in which an id has its window's place instead of a cell.

    It only saves time, and is not stored. It knows a window by the very array that holds its ids.
    """

    def __init__(self) -> None:
        self._merged = NO_INDEX
        self._listed: list[np.ndarray] = []  # which also keeps each one's `id` from being used again
        self._places: dict[int, int] = {}  # by `id`
        self._left_out = 0  # windows that there was no room for

    def holders(self, windows: Sequence[np.ndarray], ids: np.ndarray) -> np.ndarray:
        """For each window, given as its hashed ids or the keys of its index, whether it may have one of `ids`."""
        places = self._places_of(windows)
        if np.count_nonzero(places < 0) >= self._left_out + _UNLISTED:
            self._list(windows)
            places = self._places_of(windows)
        found = np.zeros(len(self._listed) + 1, bool)
        found[self._merged.cells(self._merged.find(ids)[0])] = found[-1] = True
        return found[places]

    def _places_of(self, windows: Sequence[np.ndarray]) -> np.ndarray:
        return np.fromiter(map(self._places.get, map(id, windows), repeat(-1)), int, len(windows))

    def _list(self, windows: Sequence[np.ndarray]) -> None:
        smallest = sorted(windows, key=len)[:CELLS]
        sizes = np.array([len(ids) for ids in smallest])
        sizes = sizes[np.cumsum(sizes) <= _ROWS]
        self._listed, self._left_out = smallest[: len(sizes)], len(windows) - len(sizes)
        self._places = {id(ids): place for place, ids in enumerate(self._listed)}
        keys = keys_of(
            np.concatenate([NO_INDEX.keys, *self._listed]), np.arange(len(sizes), dtype=np.uint16).repeat(sizes)
        )
        keys.sort()
        self._merged = EventIndex(keys)
