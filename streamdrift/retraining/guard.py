"""The guard: DDG-DA is used only while it does better than the simple weightings on horizons it has not seen."""

from collections.abc import Sequence

import numpy as np

from streamdrift.outputs import BacktestScores
from streamdrift.stored import Stored

LEARNED = "ddg-da"
UNIFORM = "uniform"
HALF_LIVES = (8, 4, 2, 1)  # periods
TRIALS = 40  # in the record
FEWEST = 5  # before the record is acted on
MEMORY = 15  # trials over which one's say in the record halves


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


def record(trials: Sequence[Trial]) -> BacktestScores:
    if not trials:
        return BacktestScores(0, {})
    say = 0.5 ** (np.arange(len(trials))[::-1] / MEMORY)
    events = say @ [trial.events for trial in trials]
    losses = {method: say @ [trial.losses[method] for trial in trials] / events for method in trials[-1].losses}
    return BacktestScores(len(trials), {method: float(f"{loss:.5g}") for method, loss in losses.items()})


def choose(record: BacktestScores, covered: bool) -> tuple[str, str, float | None]:
    """The method, the reason, and the gain over uniform weights. `covered`: DDG-DA has learned the present lags."""
    if record.horizons < FEWEST:
        reason = f"Too little history to compare methods: {record.horizons} of {FEWEST} horizons tried"
        return UNIFORM, f"{reason}, so all periods count alike.", None
    loss = record.log_loss
    rival = min((method for method in loss if method != LEARNED), key=loss.__getitem__)
    unseen = f"On the last {record.horizons} unseen horizons"
    if not covered:
        method, reason = rival, f"Too little history at the present label delay for DDG-DA; {rival} did best so far."
    elif loss[LEARNED] < loss[rival]:
        saved = 1 - loss[LEARNED] / loss[rival]
        method, reason = (
            LEARNED,
            f"{unseen} DDG-DA beat the best simple weighting, {rival}, by {saved:.1%} of log loss.",
        )
    else:
        method, reason = rival, f"{unseen} DDG-DA did not beat the best simple weighting, {rival}."
    return method, reason, round(1 - loss[method] / loss[UNIFORM], 4) if loss[UNIFORM] else 0.0
