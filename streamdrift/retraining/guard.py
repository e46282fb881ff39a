"""The guard: each method has a share in a plan, which is the chance that it has the best record on unseen horizons."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamdrift import words
from streamdrift.outputs.plans import BacktestScores
from streamdrift.retraining.trials import Trial

LEARNED = "ddg-da"
UNIFORM = "uniform"
HALF_LIVES = (8, 4, 2, 1)  # periods; a longer one would be much like `linear` over the default history
MIN_TRIALS = 5  # before methods are compared; one of two equal methods wins five in a row only 3% of the time
TRIAL_HALF_LIFE = 10  # trials over which one's weight halves: over a turn of a weekly pattern in daily periods
MAX_TRIALS = 40  # that are kept; an older one would weigh a sixteenth of the newest
# The share of log loss that a method must save to make up for drawing on a quarter of the data. Trees lose about four
# times this by it and the linear stand-in under half, so the handicap lies between them.
HANDICAP = 0.01
_TIES = 3  # imaginary trials in which all methods did alike, so that on a short record the handicap rules
_DRAWS = 400  # of the bootstrap, which give a share to within 0.03
_MAX_OVERLAP = 7  # trials that are taken to share their luck; with more, each draw would rest on one trial
_LEAST_SHARE = 0.05  # below which a method is dropped from the blend


class Choice(NamedTuple):
    """How a plan's weights are made, and why."""

    shares: dict[str, float]  # by method, largest first
    reason: str
    gain: float | None  # of the first method over uniform weights

    @property
    def method(self) -> str:
        return next(iter(self.shares))


def simple(periods: int) -> dict[str, np.ndarray]:
    """The fixed weightings of so many periods, oldest period first and plainest method first."""
    age = np.arange(periods)[::-1]
    decays = {f"half-life-{half}": 0.5 ** (age / half) for half in HALF_LIVES}
    return {UNIFORM: np.ones(periods), "linear": 1 - age / periods, **decays}


def backtest_scores(trials: Sequence[Trial], horizon: int) -> BacktestScores:
    """Each method's log loss for an event, as an exponentially weighted mean over the trials that have been scored."""
    if not (trials := [trial for trial in trials if trial.events]):
        return BacktestScores(0, {})
    weight = _weights(trials, horizon)
    events = weight @ [trial.events for trial in trials]
    losses = {method: weight @ [trial.losses[method] for trial in trials] / events for method in trials[-1].losses}
    return BacktestScores(len(trials), {method: float(f"{loss:.5g}") for method, loss in losses.items()})


def choose(
    trials: Sequence[Trial], horizon: int, candidates: Mapping[str, np.ndarray], trust: np.ndarray, covered: bool
) -> Choice:
    """`candidates` are today's weights for periods with this `trust`. `covered`: DDG-DA has learned their lags."""
    scores = backtest_scores(trials, horizon)
    if scores.horizons < MIN_TRIALS:
        reason = f"Too little history to compare methods: {scores.horizons} of {MIN_TRIALS} horizons tried"
        return Choice({UNIFORM: 1.0}, f"{reason}, so no period is favoured.", None)
    sizes = {method: (each @ trust) ** 2 / (each**2 @ trust) for method, each in candidates.items()}  # Kish's
    methods = [method for method in candidates if covered or method != LEARNED]
    handicaps = {method: HANDICAP * (np.sqrt(sizes[UNIFORM] / sizes[method]) - 1) for method in methods}
    shares = _chances([trial for trial in trials if trial.events], horizon, handicaps)
    loss, first = scores.log_loss, next(iter(shares))
    gain = round(1 - loss[first] / loss[UNIFORM], 4) if loss[UNIFORM] > 0 else 0.0
    return Choice(shares, _reason(scores, shares, covered), gain)


def blend(shares: Mapping[str, float], candidates: Mapping[str, np.ndarray], trust: np.ndarray) -> np.ndarray:
    """Weights in which each method has its share of the total."""
    return np.sum([share * candidates[name] / (candidates[name] @ trust) for name, share in shares.items()], axis=0)


def _weights(trials: Sequence[Trial], horizon: int) -> np.ndarray:
    """A trial counts by its mean period, so that the newest has a say before its whole horizon has passed."""
    return 0.5 ** (np.arange(len(trials))[::-1] / TRIAL_HALF_LIFE) / [trial.periods or horizon for trial in trials]


def _chances(trials: Sequence[Trial], horizon: int, handicaps: Mapping[str, float]) -> dict[str, float]:
    """How often each method is best in Rubin's Bayesian bootstrap of the trials. Largest first."""
    weight = _weights(trials, horizon)
    losses = np.array([[trial.losses[method] for method in handicaps] for trial in trials]) * weight[:, None]
    # Trials whose horizons overlap share their luck, so each is worth part of one. RandomState's draws never change.
    worth = 1 / min(horizon, _MAX_OVERLAP)
    draws = np.random.RandomState(0).gamma(worth, 1 / worth, (len(trials), _DRAWS))[::-1]
    tie = losses[:, 0].sum() / (0.5 ** (np.arange(len(trials)) / TRIAL_HALF_LIFE)).sum()
    best = ((draws.T @ losses + _TIES * tie) * (1 + np.array(list(handicaps.values())))).argmin(axis=1)
    wins = np.bincount(best, minlength=len(handicaps))
    wins[wins < _LEAST_SHARE * _DRAWS] = 0
    methods = list(handicaps)
    return {methods[at]: round(float(wins[at] / wins.sum()), 3) for at in np.argsort(-wins, kind="stable") if wins[at]}


def _reason(scores: BacktestScores, shares: Mapping[str, float], covered: bool) -> str:
    loss, (first, *others) = scores.log_loss, shares
    best_simple = min((method for method in loss if method != LEARNED), key=loss.__getitem__)
    unseen = f"On the last {words.count(scores.horizons, 'unseen horizon')}"
    if not covered:
        reason = f"Too little history at the present label delay for DDG-DA; {first} is the best choice so far"
    elif first == LEARNED and 0 < loss[LEARNED] < loss[best_simple]:
        saved = 1 - loss[LEARNED] / loss[best_simple]
        reason = f"{unseen} DDG-DA beat the best simple weighting, {best_simple}, by {saved:.1%} of log loss"
    else:
        reason = f"{unseen} {first} did best, allowing for how much of the data each method uses"
    if others:
        reason += f"; as that is not sure, {1 - shares[first]:.0%} of the weight comes from {' and '.join(others)}"
    return f"{reason}."
