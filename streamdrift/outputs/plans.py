"""Retraining plans, which are published as JSON exactly as declared here."""

from datetime import datetime

from msgspec import Struct


class PeriodWeight(Struct, frozen=True):
    """How much one period of history should count in a retraining."""

    start: datetime
    end: datetime
    weight: float  # of each row in the period; the mean over a plan's periods is 1


class BacktestScores(Struct, frozen=True):
    """How each method did on horizons that it had not seen."""

    horizons: int
    log_loss: dict[str, float]  # by method, recent horizons counting most; empty if there were none


class Plan(Struct, frozen=True):
    """Which past periods to retrain a model on, and why."""

    id: str
    model: str
    start: datetime
    end: datetime  # of the horizon
    method: str
    reason: str
    gain: float | None  # the share of uniform weights' log loss that the method saved in the record
    record: BacktestScores
    periods: list[PeriodWeight]
