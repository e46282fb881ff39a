"""The guard: DDG-DA is used only while it does better than the simple weightings on horizons it has not seen."""

from collections.abc import Sequence

import numpy as np

from streamdrift.outputs.plans import BacktestScores
from streamdrift.stored import Stored

LEARNED = "ddg-da"
UNIFORM = "uniform"
HALF_LIVES = (8, 4, 2, 1)  # periods; a longer one would be much like `linear` over the default history
MIN_TRIALS = 5  # before methods are compared; one of two equal methods wins five in a row only 3% of the time
TRIAL_HALF_LIFE = 15  # trials over which one's weight halves: two turns of a weekly pattern in daily periods
MAX_TRIALS = 40  # that are kept; an older one would weigh under a sixth of the newest


class Trial(Stored, frozen=True):
    """One horizon, served by a model trained with each method."""

    start: int  # a period's number
    losses: dict[str, float]  # summed over the events
    events: float


def simple(periods: int) -> dict[str, np.ndarray]:
    """The fixed weightings of so many periods, oldest period first and plainest method first."""
    age = np.arange(periods)[::-1]
    decays = {f"half-life-{half}": 0.5 ** (age / half) for half in HALF_LIVES}
    return {UNIFORM: np.ones(periods), "linear": 1 - age / periods, **decays}


def backtest_scores(trials: Sequence[Trial]) -> BacktestScores:
    """Each method's log loss for an event, as an exponentially weighted mean over the trials."""
    if not trials:
        return BacktestScores(0, {})
    weight = 0.5 ** (np.arange(len(trials))[::-1] / TRIAL_HALF_LIFE)
    events = weight @ [trial.events for trial in trials]
    losses = {method: weight @ [trial.losses[method] for trial in trials] / events for method in trials[-1].losses}
    return BacktestScores(len(trials), {method: float(f"{loss:.5g}") for method, loss in losses.items()})


def choose(scores: BacktestScores, covered: bool) -> tuple[str, str, float | None]:
    """The method, the reason, and the gain over uniform weights. `covered`: DDG-DA has learned the present lags."""
    if scores.horizons < MIN_TRIALS:
        reason = f"Too little history to compare methods: {scores.horizons} of {MIN_TRIALS} horizons tried"
        return UNIFORM, f"{reason}, so all periods count alike.", None
    loss = scores.log_loss
    best_simple = min((method for method in loss if method != LEARNED), key=loss.__getitem__)
    unseen = f"On the last {scores.horizons} unseen horizons"
    if not covered:
        method, reason = (
            best_simple,
            f"Too little history at the present label delay for DDG-DA; {best_simple} did best so far.",
        )
    elif loss[LEARNED] < loss[best_simple]:
        saved = 1 - loss[LEARNED] / loss[best_simple]
        method, reason = (
            LEARNED,
            f"{unseen} DDG-DA beat the best simple weighting, {best_simple}, by {saved:.1%} of log loss.",
        )
    else:
        method, reason = best_simple, f"{unseen} DDG-DA did not beat the best simple weighting, {best_simple}."
    return method, reason, round(1 - loss[method] / loss[UNIFORM], 4) if loss[UNIFORM] else 0.0
