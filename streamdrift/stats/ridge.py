"""Ridge regression of many responses at once, with predictions for rows that each fit has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.stats.columns import spread_out


class Exclusion(NamedTuple):
    """Terms that some responses must be fitted without."""

    terms: np.ndarray
    responses: np.ndarray


class RidgeFit(NamedTuple):
    """A fit to all rows, with cross-validated predictions."""

    coefficients: np.ndarray  # a row for each term and a column for each response
    held_out: np.ndarray  # for each row, the prediction of the fit that left out the row's fold
    fitted: np.ndarray | None = None  # the responses that `coefficients` is about, if not all

    def predict(self, terms: np.ndarray) -> np.ndarray:
        predicted = terms[:, : len(self.coefficients)] @ self.coefficients
        return predicted if self.fitted is None else spread_out(predicted, self.fitted)

    def among(self, responses: np.ndarray) -> "RidgeFit":
        """One that predicts zero for each other response. The mask picks those that it has."""
        return RidgeFit(self.coefficients, spread_out(self.held_out, responses), responses)


class RidgeProblem:
    """Weighted least squares, with the cross-products of each fold made once for all penalties."""

    def __init__(self, terms: np.ndarray, responses: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self._shape = responses.shape
        self._folds = [(rows, terms[rows]) for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds))]
        weighted = [(own * weights[rows, None]).T for rows, own in self._folds]
        grams = np.array([left @ own for left, (_, own) in zip(weighted, self._folds, strict=True)])
        moments = np.array([left @ responses[rows] for left, (rows, _) in zip(weighted, self._folds, strict=True)])
        self._grams, self._moments = _without_each(grams), _without_each(moments)

    def fit(self, penalties: np.ndarray, exclusions: Sequence[Exclusion] = ()) -> RidgeFit:
        """Uses as many of the first terms as there are penalties, except any whose penalty is infinite."""
        used = np.flatnonzero(np.isfinite(penalties))
        inverses = np.linalg.inv(self._grams[:, used[:, None], used] + np.diag(penalties[used]))
        coefficients = inverses @ self._moments[:, used]
        for terms, responses in exclusions:
            # Least squares under the constraint that these coefficients are zero, which needs no new inverse.
            at = used.searchsorted(terms)
            own, columns = coefficients[:, :, responses], inverses[:, :, at]
            coefficients[:, :, responses] = own - columns @ np.linalg.solve(columns[:, at], own[:, at])
        held_out, of_all_terms = np.empty(self._shape), np.zeros((len(penalties), self._shape[1]))
        for (rows, terms), without_fold in zip(self._folds, coefficients, strict=False):
            held_out[rows] = terms.take(used, axis=1) @ without_fold
        of_all_terms[used] = coefficients[-1]
        return RidgeFit(of_all_terms, held_out)


def _without_each(of_folds: np.ndarray) -> np.ndarray:
    """The sum without each fold in turn, and last with them all."""
    whole = of_folds.sum(axis=0, keepdims=True)
    return np.concatenate([whole - of_folds, whole])
