"""Turns a plan into a weight for each row of a training set."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from streamdrift.errors import UserError
from streamdrift.ingest import columns
from streamdrift.ingest.instants import BAD_TIME, instants
from streamdrift.outputs.plans import PeriodWeight, Plan
from streamdrift.times import millis


class _Weights(msgspec.Struct):
    """The part of a plan that is needed here."""

    periods: list[PeriodWeight]


def sample_weight(
    plan: Plan | Mapping[str, Any] | str | bytes, timestamps: Any, timezone: str = "UTC", *, labels: Any = None
) -> np.ndarray:
    """The plan's weight for a row at each of these times; zero outside its periods, and for a missing time.

    `plan` is a record of the plans topic or a line of plans.jsonl, parsed or not. `timestamps` is a list, array or
    series of datetimes, RFC 3339 texts or epoch numbers. Those without an offset are taken to be in `timezone`.
    With `labels`, one for each row, a positive in a young period also stands for those not yet reported.
    """
    times = instants(_column(timestamps, timezone), timezone)
    if (times == BAD_TIME).any():
        raise UserError(
            f"Timestamp number {np.argmax(times == BAD_TIME) + 1} is not a time: "
            "give datetimes, RFC 3339 texts or epoch numbers."
        )
    return weights_at(_periods(plan), times, False if labels is None else _positive(labels, len(times)))


def weights_at(periods: list[PeriodWeight], times: np.ndarray, positive: np.ndarray | bool) -> np.ndarray:
    """`times` are in milliseconds since the epoch."""
    edges = [millis(edge) for period in periods for edge in (period.start, period.end)]
    steps = np.zeros((2, len(edges) + 1))
    steps[:, 1::2] = [period.weight for period in periods], [period.positive_weight for period in periods]
    weight, positive_weight = steps[:, np.searchsorted(edges, times, side="right")]
    return weight * np.where(positive, positive_weight, 1)


def _column(timestamps: Any, timezone: str) -> columns.Column:
    """An array wherever its meaning is sure, since a list of datetimes takes hundreds of times as long to read."""
    dtype = getattr(timestamps, "dtype", None)
    if getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None):  # of pandas, or of polars
        return np.asarray(timestamps, "datetime64[ms]")
    given = np.asarray(timestamps)
    if given.dtype.kind == "M" and dtype is not None:
        return given - np.datetime64(0, "ms")  # `instants` takes durations for readings of a clock
    return given if given.dtype.kind in "if" or (given.dtype.kind == "M" and timezone == "UTC") else list(timestamps)


def _positive(labels: Any, rows: int) -> np.ndarray:
    given = np.asarray(labels)
    if given.shape != (rows,):
        raise UserError(f"There are {rows:,} timestamps and labels of shape {given.shape}: give one label for each.")
    truths = columns.truths(given if given.dtype.kind in "biuf" else given.tolist())
    if (truths == columns.UNREADABLE).any():
        raise UserError(
            f"Label number {np.argmax(truths == columns.UNREADABLE) + 1} is not a label: give 0, 1 or a missing value."
        )
    return np.asarray(truths == columns.YES)


def _periods(plan: Plan | Mapping[str, Any] | str | bytes) -> list[PeriodWeight]:
    try:
        if isinstance(plan, str | bytes):
            return msgspec.json.decode(plan, type=_Weights).periods
        return msgspec.convert(plan, _Weights, from_attributes=True).periods
    except msgspec.DecodeError as error:
        raise UserError(f"That is not a plan ({error}): give one line of plans.jsonl, or one record.") from None
