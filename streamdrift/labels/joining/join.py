"""The join of labels to events. Its key is the id and the version, and the last label for a key wins.

Ids and versions are hashes, with zero for none. A label that names no version is for every version of its event.
"""

import numpy as np

from streamdrift.ingest.hashing import mix


def last_of_each(ids: np.ndarray, versions: np.ndarray) -> np.ndarray:
    """The positions, in order, of the labels that no later one replaces. One without an id is never replaced."""
    keep = ids == 0
    keep[_last_positions(ids + mix(versions))] = True
    return np.flatnonzero(keep)


class LabelIndex:
    """Some labels, in the order in which they became known, to be looked up by id and version."""

    def __init__(self, ids: np.ndarray, versions: np.ndarray) -> None:
        self._ids, self._versions = ids, versions
        self._by_version: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def find(self, ids: np.ndarray, version: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of those of a version's events that have a label, and the position of each one's last."""
        sorted_ids, positions = self.of_version(version)
        events, at = search(ids, sorted_ids)
        return events, positions[at]

    def of_version(self, version: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids that have a label for this version, sorted, and the position of each one's last."""
        if version not in self._by_version:
            applies = (self._versions == version) | (self._versions == 0) | (version == 0)
            candidates = np.flatnonzero(applies & (self._ids != 0))
            positions = candidates[_last_positions(self._ids[candidates])]
            self._by_version[version] = self._ids[positions], positions
        return self._by_version[version]


def search(ids: np.ndarray, sorted_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `ids` of those that are in `sorted_ids`, and their positions there."""
    at = np.searchsorted(sorted_ids, ids)
    inside = np.flatnonzero(at < len(sorted_ids))
    found = inside[sorted_ids[at[inside]] == ids[inside]]
    return found, at[found]


def _last_positions(keys: np.ndarray) -> np.ndarray:
    """Where each distinct key occurs last, in order of key."""
    _, from_the_end = np.unique(keys[::-1], return_index=True)
    return len(keys) - 1 - from_the_end
