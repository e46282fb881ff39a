"""Evidence for model risk, by calendar month. A later record for the same month takes the place of an earlier one."""

from datetime import datetime

from msgspec import Struct


class ColumnStability(Struct, frozen=True):
    """The population stability index of the score or of one feature, against the fixed reference."""

    column: str  # `score`, or a feature's name
    psi: float
    bound: float  # the PSI that sampling alone stays under 95% of the time, at these numbers of events
    events: int


class Stability(Struct, frozen=True):
    """One version's month so far."""

    model: str
    version: str
    month: str  # such as 2026-04, in window.timezone
    until: datetime  # the end of the last window that it counts
    columns: list[ColumnStability]


class ScoreBand(Struct, frozen=True):
    """One row of a score-band table."""

    low: float
    high: float
    events: int
    flagged: int
    mean_score: float
    positives: float | None  # to be expected in the end, where the cohort is provisional
    positive_rate: float | None  # among the events whose outcome can be known


class Cohort(Struct, frozen=True):
    """How a version did on the events that it scored in one month. A figure is null where it cannot be known."""

    model: str
    version: str
    month: str
    until: datetime  # the event time up to which its events and labels are counted
    events: int
    flagged: int
    positives: int  # known so far
    provisional: bool  # whether some of its labels are still to come, and have been allowed for
    gini: float | None
    ks: float | None
    precision: float | None
    recall: float | None
    mean_score: float | None  # with the next, its calibration: both are of the events whose outcome can be known
    positive_rate: float | None
    money_missed: float | None  # in the positives known so far that were not flagged
    money_blocked: float | None  # in the flagged events
    bands: list[ScoreBand]  # the riskiest first
