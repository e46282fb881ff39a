"""The learned resampler of DDG-DA, which weights past periods so that together they resemble the horizon.

Li, Yang, Liu, Xia and Bian, "DDG-DA: Data Distribution Generation for Predictable Concept Drift Adaptation", 2022.
"""

from collections.abc import Sequence

import numpy as np

from streamdrift.retraining.ddgda.proxy import Moments, similarity
from streamdrift.retraining.ddgda.tasks import Task
from streamdrift.stored import Stored

REACH = np.log(10)  # a weight lies between a tenth and ten, so that no period is dropped or stands alone
PENALTY = 0.1  # on θ², against an error in which one horizon's log loss is about 1
# The scales of the features say how readily each is believed: a trend is one term, and likenesses are many and noisy.
_LIKENESS = 0.1
_AGE = 3.0
_ITERATIONS = 30  # a bound on the cost of a plan; the guard judges whatever θ they reach
_COVERED = 0.75  # the share of lags that θ must have terms for; the rest allows for empty periods and a varying delay


class Resampler(Stored, frozen=True):
    """A period's weight is exp(REACH · tanh(θ · f)). A lag is the number of periods from it to the horizon."""

    lags: np.ndarray  # those that θ has terms for, sorted
    theta: np.ndarray

    def covers(self, lags: np.ndarray) -> bool:
        """Whether it was learned on most of these lags. It was not if labels have since fallen far behind."""
        return bool(np.isin(lags, self.lags).mean() >= _COVERED)

    def weights(self, lags: np.ndarray, skill: np.ndarray) -> np.ndarray:
        """For periods at these lags, with this block of `Moments.skill`."""
        return np.exp(REACH * np.tanh(_features(lags, skill, self.lags) @ self.theta))


UNTRAINED = Resampler(np.empty(0, np.int64), np.zeros(1))


class Objective:
    """The proxy's error on the horizons of some tasks, as a function of θ."""

    def __init__(
        self,
        tasks: Sequence[Task],
        numbers: np.ndarray,
        moments: Moments,
        skill: np.ndarray,
        trust: np.ndarray | float = 1.0,
    ) -> None:
        """`trust[t, i]` is the share of period i's present labels that was in at the start of task t."""
        self.lags = np.unique(np.concatenate([task.start - numbers[task.train] for task in tasks]))
        self._moments, self._trust = moments, trust
        self._train, test = np.zeros((2, len(tasks), len(numbers)), bool)
        for at, task in enumerate(tasks):
            self._train[at, task.train] = test[at, task.test] = True
        self._features = np.vstack(
            [_features(task.start - numbers[task.train], skill[task.train, task.train], self.lags) for task in tasks]
        )
        # In units of a typical horizon's log loss, so that one penalty suits any traffic and any share of positives.
        self._test = moments.summed(test / (test @ moments.loss).mean())
        self._uniform = 0.0
        self._uniform = self(np.zeros(self._features.shape[1]))[0]

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The error beyond that of uniform weights plus the penalty, and its gradient."""
        squashed = np.tanh(self._features @ theta)
        weights = np.zeros(self._train.shape)
        weights[self._train] = np.exp(REACH * squashed)
        weights *= self._trust
        mixed = self._moments.summed(weights)
        phi = mixed.solve(mixed.b)
        slope = np.einsum("tij,tj->ti", self._test.a, phi) - self._test.b
        error = np.vdot(phi, slope - self._test.b) / 2 - self._uniform
        u = mixed.solve(slope)
        by_weight = u @ self._moments.b.T - self._moments.cross(u, phi)  # uᵀ(b - Aφ), for each task and period
        by_score = (by_weight * weights)[self._train] * REACH * (1 - squashed**2)
        return error + PENALTY * theta @ theta, by_score @ self._features + 2 * PENALTY * theta


def learn(
    tasks: Sequence[Task], numbers: np.ndarray, moments: Moments, skill: np.ndarray, trust: np.ndarray | float = 1.0
) -> Resampler:
    from scipy.optimize import minimize  # slow to import, and not needed without labels

    if not tasks:
        return UNTRAINED
    objective = Objective(tasks, numbers, moments, skill, trust)
    start = np.zeros(2 * len(objective.lags) + 1)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "ftol": 1e-4})
    return Resampler(objective.lags, found.x)


def _features(lags: np.ndarray, skill: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each period: its likeness to the period at each known lag, its own lag one-hot, and its age."""
    one_hot = lags[:, None] == known
    age = np.linspace(1, -1, len(lags))
    return np.column_stack([_LIKENESS * similarity(skill) @ one_hot, one_hot, _AGE * age])
