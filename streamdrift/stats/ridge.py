"""Ridge regression of many responses at once, with predictions for rows that each fit has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Exclusion(NamedTuple):
    """Terms that some responses must be fitted without."""

    terms: np.ndarray
    responses: np.ndarray


class RidgeFit(NamedTuple):
    """A fit to all rows, with cross-validated predictions."""

    coefficients: np.ndarray  # a row for each term and a column for each response
    held_out: np.ndarray  # for each row, the prediction of the fit that left out the row's fold

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return terms[:, : len(self.coefficients)] @ self.coefficients


class RidgeProblem:
    """Weighted least squares, with the cross-products of each fold made once for all penalties."""

    def __init__(self, terms: np.ndarray, responses: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self._shape = responses.shape
        self._folds = [(rows, terms[rows]) for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds))]
        grams = np.array([own.T * weights[rows] @ own for rows, own in self._folds])
        moments = np.array([own.T * weights[rows] @ responses[rows] for rows, own in self._folds])
        # One system without each fold, and a last one with every row.
        self._grams = np.concatenate([grams.sum(axis=0) - grams, [grams.sum(axis=0)]])
        self._moments = np.concatenate([moments.sum(axis=0) - moments, [moments.sum(axis=0)]])

    def fit(self, penalties: np.ndarray, exclusions: Sequence[Exclusion] = ()) -> RidgeFit:
        """Uses as many of the first terms as there are penalties."""
        used = len(penalties)
        inverses = np.linalg.inv(self._grams[:, :used, :used] + np.diag(penalties))
        coefficients = inverses @ self._moments[:, :used]
        for terms, responses in exclusions:
            # Least squares under the constraint that these coefficients are zero, which needs no new inverse.
            own, columns = coefficients[:, :, responses], inverses[:, :, terms]
            coefficients[:, :, responses] = own - columns @ np.linalg.solve(columns[:, terms], own[:, terms])
        held_out = np.empty(self._shape)
        for (rows, terms), without_fold in zip(self._folds, coefficients, strict=False):
            held_out[rows] = terms[:, :used] @ without_fold
        return RidgeFit(coefficients[-1], held_out)
