"""The plan, as it is published."""

from datetime import datetime

from msgspec import Struct


class PeriodWeight(Struct, frozen=True):
    start: datetime
    end: datetime
    weight: float  # of each row in the period


class Plan(Struct, frozen=True):
    model: str
    start: datetime
    end: datetime
    method: str
    periods: list[PeriodWeight]
