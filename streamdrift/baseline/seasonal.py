"""What is normal for some statistics: their level by the clock, and how much they move around it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from streamdrift.baseline import rhythm
from streamdrift.baseline.expectation import TINY, Expectation
from streamdrift.stats.glm import linearised, log_odds, movement, newton_step
from streamdrift.times import Span

_FREE, _HELD, _OFF = 1e-3, 0.25, 1e12  # ridge penalties: on levels, on rhythm, and on a term that is left out
UNTIMED_MOVEMENT = 0.08  # standard deviations, assumed where the reference has no times to show its own


class Baseline:
    def __init__(
        self,
        spans: Sequence[Span] | None,
        zone: str,
        observed: np.ndarray,
        n: np.ndarray,
        dispersion: np.ndarray,
        groups: np.ndarray | None = None,
        shared: np.ndarray | None = None,
    ) -> None:
        """`observed` and `n` have a row for each window and a column for each statistic.

        `spans` is None for random folds. Windows in a group other than zero have a level of their own, except in
        the `shared` statistics; the baseline is that of group zero.
        """
        self._zone, self._dispersion = zone, dispersion
        windows, count = observed.shape
        clock = rhythm.terms(spans or [Span(0, 1)] * windows, zone)
        masks = rhythm.candidates(spans or [Span(0, 1)] * windows, clock)
        levels = np.empty((windows, 0)) if groups is None else groups[:, None] == np.arange(1, groups.max() + 1)
        terms = np.column_stack([clock, levels])
        own = np.ones((count, levels.shape[1]), bool) & (True if shared is None else ~shared[:, None])
        # A quarter of an event of each outcome, spread over the windows, keeps a share that was never seen finite.
        total = n.sum(axis=0)
        observed = (observed * total + 0.25) / (total + 0.5)
        fit = _Fit(terms, observed, n / dispersion)
        fit.run(np.column_stack([np.tile(masks[masks.sum(axis=1).argmax()], (count, 1)), own]))
        if len(masks) > 1:
            choices = np.array([np.column_stack([np.tile(mask, (count, 1)), own]) for mask in masks])
            fit.run(choices[np.argmin([fit.bic(choice) for choice in choices], axis=0), np.arange(count)])

        # Movement that lasts for several windows leaves fewer independent looks at it than there are windows.
        persistence = fit.persistence() if spans else np.zeros(count)
        self._coefficients = fit.coefficients[:, : rhythm.TERMS]
        self._covariance = fit.covariance[:, : rhythm.TERMS, : rhythm.TERMS]
        self._inflation = (1 + persistence) / (1 - persistence)
        self._freedom = fit.freedom * (1 - persistence**2) / (1 + persistence**2)
        self._noise = fit.present / (1 / fit.noise).sum(axis=0)
        self._movement = fit.movement
        if not spans:
            mean = np.clip(expit(self._coefficients[:, 0]), 0.01, 0.99)
            self._movement = np.maximum(fit.movement, UNTIMED_MOVEMENT**2 * dispersion / (mean * (1 - mean)))
        self.fitted = expit(terms @ fit.coefficients.T)

    def expect(self, span: Span) -> Expectation:
        clock = rhythm.terms([span], self._zone)[0]
        error = self._covariance @ clock @ clock * self._inflation
        mean = expit(self._coefficients @ clock)
        return Expectation(mean, self._dispersion, self._movement, error, self._noise, self._freedom)

    def means(self, spans: Sequence[Span]) -> np.ndarray:
        return expit(rhythm.terms(spans, self._zone) @ self._coefficients.T)  # type: ignore[no-any-return]


class _Fit:
    """Iteratively reweighted least squares, with the movement estimated between steps."""

    def __init__(self, terms: np.ndarray, observed: np.ndarray, n: np.ndarray) -> None:
        self._terms, self._observed, self._n = terms, observed, n
        self._penalty = np.r_[_FREE, [_HELD] * (rhythm.TERMS - 1), [_FREE] * (terms.shape[1] - rhythm.TERMS)]
        self.present = np.maximum((n > 0).sum(axis=0), 1)
        self._level = log_odds((observed * n).sum(axis=0) / np.maximum(n.sum(axis=0), TINY))

    def run(self, mask: np.ndarray) -> None:
        self.freedom = np.maximum(self.present - mask.sum(axis=1), 1)
        self.coefficients = np.zeros(mask.shape)
        self.coefficients[:, 0] = self._level
        for step in range(10):
            self._fitted = self._terms @ self.coefficients.T
            self._residual, self.noise = linearised(self._fitted, self._observed, self._n)
            self.movement = movement(self._residual, self.noise, self.freedom)
            target, self.covariance = self._solve(mask)
            change = target - self.coefficients
            reach = np.abs(self._terms @ change.T).max(axis=0)
            if step > 1 and reach.max(initial=0) < 1e-3:
                break
            self.coefficients += change / np.maximum(1, reach / 1.5)[:, None]

    def bic(self, mask: np.ndarray) -> np.ndarray:
        """Of a smaller model, on the weights of the one that was run."""
        misfit = self._fitted + self._residual - self._terms @ self._solve(mask)[0].T
        return (misfit**2 / (self.noise + self.movement)).sum(axis=0) + mask.sum(axis=1) * np.log(self.present)  # type: ignore[no-any-return]

    def persistence(self) -> np.ndarray:
        """The correlation of each window's residual with the next one's."""
        scaled = self._residual / np.sqrt(self.noise + self.movement)
        return np.clip((scaled[1:] * scaled[:-1]).sum(axis=0) / ((scaled**2).sum(axis=0) + TINY), 0, 0.9)  # type: ignore[no-any-return]

    def _solve(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight, penalty = 1 / (self.noise + self.movement), np.where(mask, self._penalty, _OFF)
        coefficients, covariance = newton_step(
            self._terms, self._fitted + self._residual - self._level, weight, penalty
        )
        coefficients[:, 0] += self._level
        return coefficients, covariance
