"""Turns a plan into a weight for each row of a training set."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from streamdrift.errors import UserError
from streamdrift.ingest.instants import BAD_TIME, instants
from streamdrift.outputs.plans import PeriodWeight, Plan
from streamdrift.times import millis


class _Weights(msgspec.Struct):
    """The part of a plan that is needed here."""

    periods: list[PeriodWeight]


def sample_weight(plan: Plan | Mapping[str, Any] | str | bytes, timestamps: Any, timezone: str = "UTC") -> np.ndarray:
    """The plan's weight for a row at each of these times; zero outside its periods, and for a missing time.

    `plan` is a record of the plans topic or a line of plans.jsonl, parsed or not. `timestamps` is a list, array or
    series of datetimes, RFC 3339 texts or epoch numbers. Those without an offset are taken to be in `timezone`.
    """
    given = np.asarray(timestamps)
    quick = given.dtype.kind in "if" or (given.dtype.kind == "M" and timezone == "UTC")  # arrays drop their zone
    times = instants(given if quick else list(timestamps), timezone)
    if (times == BAD_TIME).any():
        raise UserError(
            f"Timestamp number {np.argmax(times == BAD_TIME) + 1} is not a time: "
            "give datetimes, RFC 3339 texts or epoch numbers."
        )
    return weights_at(_periods(plan), times)


def weights_at(periods: list[PeriodWeight], times: np.ndarray) -> np.ndarray:
    """`times` are in milliseconds since the epoch."""
    edges = [millis(edge) for period in periods for edge in (period.start, period.end)]
    steps = np.array([0.0, *(weight for period in periods for weight in (period.weight, 0))])
    return steps[np.searchsorted(edges, times, side="right")]


def _periods(plan: Plan | Mapping[str, Any] | str | bytes) -> list[PeriodWeight]:
    try:
        if isinstance(plan, str | bytes):
            return msgspec.json.decode(plan, type=_Weights).periods
        return msgspec.convert(plan, _Weights, from_attributes=True).periods
    except msgspec.DecodeError as error:
        raise UserError(f"That is not a plan ({error}): give one line of plans.jsonl, or one record.") from None
