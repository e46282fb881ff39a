"""A value that recurs is the same value after a round trip through float32, or a scaler that was fitted again."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.detectors.feature_ranks import Feature
from streamdrift.ingest.table import Table

_LEAST_SHARE = 0.01  # of the reference, from which one value of a number with many is an atom
_OF_SMALLEST_GAP = 0.01  # between a feature's known values; for two equally common ones that is 0.02 SD
_RELATIVE = 1e-6  # a few times the rounding error of float32


class Atoms:
    """The values that numbers had again and again in the reference."""

    def __init__(self, features: Sequence[Feature]) -> None:
        # The atoms, the tolerance of each, and the half-open intervals within that on either side of them.
        self._atoms: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        for feature in (feature for feature in features if not feature.textual):
            atoms = np.union1d(feature.familiar, feature.knots[feature.shares[1::2] >= _LEAST_SHARE])
            if len(atoms):
                gaps = np.diff(np.union1d(atoms, feature.knots))
                by_gap = _OF_SMALLEST_GAP * gaps.min() if len(gaps) else 0
                tolerance = np.maximum(by_gap, _RELATIVE * np.abs(atoms))
                with np.errstate(over="ignore"):
                    after, end = np.nextafter([atoms, atoms + tolerance], np.inf)
                    beside = np.array([np.r_[atoms - tolerance, after], np.r_[atoms, end]])
                self._atoms[feature.name] = atoms, tolerance, beside

    def snap(self, table: Table) -> Table:
        """With each number that is all but an atom made that atom. Two whole numbers are never the same."""
        values = table.values
        for at, name in enumerate(table.numbers):
            if name not in self._atoms:
                continue
            (atoms, tolerance, beside), column = self._atoms[name], table.values[:, at]
            low, high = np.sort(column).searchsorted(beside)
            if (low == high).all():  # as it nearly always is
                continue
            nearest = np.searchsorted(atoms[:-1] / 2 + atoms[1:] / 2, column)
            distance = np.abs(column - atoms[nearest])
            near = np.flatnonzero((distance > 0) & (distance <= tolerance[nearest]))
            near = near[(column[near] % 1 != 0) | (atoms[nearest[near]] % 1 != 0)]
            if len(near):
                values = values.copy() if values is table.values else values
                values[near, at] = atoms[nearest[near]]
        return table if values is table.values else replace(table, values=values)
