"""A model that predicts a number."""

import numpy as np

from streamdrift.signals import ScoreTerms
from streamdrift.stats.ranks import midranks
from streamdrift.tasks.task import Figures, Loss, Outcomes, SampledTask

_KNOTS = 200  # quantiles between which a rank is interpolated


class Regression(SampledTask):
    """Its score is its prediction. An error is the prediction less the label."""

    terms = ScoreTerms("predictions", "higher", "lower")
    top = "highest"
    estimable = "mae", "median_absolute_error", "rmse"
    # With heavy tails one event can turn a mean round, and the median then speaks.
    losses = (
        Loss(("bias", "median_error"), 1, unbounded=True),
        Loss(("bias", "median_error"), -1, unbounded=True),
        Loss(("mae", "median_absolute_error"), unbounded=True),
    )

    def errors(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        error = predictions[:, 0] - targets
        return np.column_stack([error, -error, np.abs(error)])

    def outcomes(self, targets: np.ndarray) -> Outcomes:
        """The target's rank, which no heavy tail can steer."""
        knots = np.quantile(targets, np.linspace(0, 1, _KNOTS), method="nearest")
        levels, counts = np.unique(knots, return_counts=True)
        return Outcomes(levels, midranks(counts))

    def figures(self, predictions: np.ndarray, targets: np.ndarray) -> Figures:
        error = predictions[:, 0] - targets
        size = np.abs(error)
        by_error, by_size = np.argsort(error), np.argsort(size)

        def weighted(weights: np.ndarray) -> dict[str, float]:
            shares = weights / weights.sum()
            return {
                "mae": shares @ size,
                "median_absolute_error": _median(size, by_size, shares),
                "rmse": np.sqrt(shares @ error**2),
                "bias": shares @ error,
                "median_error": _median(error, by_error, shares),
            }

        return weighted


def _median(values: np.ndarray, order: np.ndarray, shares: np.ndarray) -> float:
    return float(values[order[np.searchsorted(np.cumsum(shares[order]), 0.5)]])
