"""The plan, as it is published."""

from datetime import datetime

from msgspec import Struct


class PeriodWeight(Struct, frozen=True):
    start: datetime
    end: datetime
    weight: float  # of each row in the period; the mean over a plan's periods is 1


class Record(Struct, frozen=True):
    """How each method did on horizons that it had not seen."""

    horizons: int
    log_loss: dict[str, float]  # by method, recent horizons counting most; empty if there were none


class Plan(Struct, frozen=True):
    id: str
    model: str
    start: datetime
    end: datetime  # of the horizon
    method: str
    reason: str
    gain: float | None  # the share of uniform weights' log loss that the method saved in the record
    record: Record
    periods: list[PeriodWeight]
