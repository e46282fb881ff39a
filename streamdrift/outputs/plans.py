"""Retraining plans, which are published as JSON exactly as declared here."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Omission = Literal["broken_feature", "expected", "label_outage", "awaiting_labels"]


class PeriodWeight(Struct, frozen=True):
    """How much one period of history should count in a retraining."""

    start: datetime
    end: datetime
    weight: float  # of each row in the period; the mean over a plan's periods is 1
    positive_weight: float = 1.0  # multiplies `weight` for a positive row, to stand for the labels still to come


class LeftOut(Struct, frozen=True):
    """Some consecutive periods that get no weight, and why."""

    start: datetime
    end: datetime
    reason: Omission
    detail: str  # the broken feature's name, or empty


class BacktestScores(Struct, frozen=True):
    """How each method did on horizons that it had not seen."""

    horizons: int
    log_loss: dict[str, float]  # by method, recent horizons counting most; empty if there were none


class Advice(Struct, frozen=True):
    """Whether a model retrained now would be enough better than the version in service."""

    action: Literal["retrain", "wait"]
    reason: str
    version: str  # in service; empty if events name none
    saving: float | None  # the expected share of that version's log loss; null while there is too little to tell
    saving_low: float | None  # the ends of its 90% interval
    saving_high: float | None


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
    left_out: list[LeftOut] = []
    advice: Advice | None = None  # null for other tasks than binary, and in a plan made by an earlier release
    blend: dict[str, float] = {}  # each method's share in the weights; `method` has the largest
