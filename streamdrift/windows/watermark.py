"""How far event time has come in one partition, and for each model in it."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from streamdrift.times import MINUTE, NO_TIME, YEAR

SPAN = 15  # events whose median is taken; it takes eight wild times among them to move the watermark
MAJORITY = SPAN // 2 + 1
CLOCK_SKEW = 5 * MINUTE  # by which sound clocks may differ; well under the smallest step between time zones


def stamped(received: np.ndarray) -> np.ndarray:
    """Which records have a timestamp. One in 1970 is a placeholder, or was given in seconds."""
    return received > YEAR


def ahead_of_record(time: np.ndarray, received: np.ndarray) -> np.ndarray:
    """Which events claim to have happened after their record was made."""
    return stamped(received) & (time > received + CLOCK_SKEW)


def ahead_of_clock(time: np.ndarray, received: np.ndarray, now: int) -> np.ndarray:
    """Which events are yet to happen by the wall clock, though their records' timestamps bear them out."""
    return (time > now + CLOCK_SKEW) & ~ahead_of_record(time, received)


class Watermark(Struct, array_like=True, forbid_unknown_fields=True):
    """A partition's watermark: the running maximum of the median of its last few event times, in offset order.

    The median trails a thin stream by hours. So while records' timestamps bear the times out, it follows each event.
    """

    time: int = NO_TIME
    recent: tuple[int, ...] = (NO_TIME,) * (SPAN - 1)
    confirmed: int = 0  # how many events in a row were close to their record's timestamp

    def advance(self, times: np.ndarray, confirmed: np.ndarray | None = None) -> np.ndarray:
        """Takes in these times, and returns the watermark that each of them met."""
        if not len(times):
            return times
        series = np.concatenate([self.recent, times])
        if (np.diff(series) >= 0).all():
            reached = series[SPAN // 2 : -(SPAN // 2)]
        else:
            reached = np.sort(sliding_window_view(series, SPAN))[:, SPAN // 2]
        if confirmed is not None:
            rows = np.arange(len(times))
            in_a_row = rows - np.maximum.accumulate(np.where(confirmed, -1 - self.confirmed, rows))
            reached = np.where(in_a_row >= MAJORITY, np.maximum(reached, times), reached)
            self.confirmed = min(int(in_a_row[-1]), MAJORITY)
        marks = np.maximum.accumulate(np.concatenate([[self.time], reached]))
        self.time, self.recent = int(marks[-1]), tuple(series[1 - SPAN :].tolist())
        return marks[:-1]

    @property
    def median(self) -> int:
        """Where the partition is now. Unlike the watermark, this comes back after a run of wild times."""
        return sorted(self.recent)[len(self.recent) // 2]

    @property
    def at_rest(self) -> int:
        """The watermark of a partition that has gone quiet, which may have had too few events to have one."""
        times = [time for time in self.recent if time != NO_TIME]
        return median_low(times) if times and self.time == NO_TIME else self.time


class ModelWatermark(Struct, array_like=True, forbid_unknown_fields=True):
    """One model's watermark in a partition, which may hold other models that are scored sooner.

    It follows the model's own events, but never passes the partition's watermark. While the model is absent it is
    drawn along by the partition's, at the model's last distance from it plus `idle`. It begins a year behind.
    """

    time: int = NO_TIME  # as its latest event found it
    last: int = NO_TIME  # the time of that event
    partition: int = NO_TIME  # the partition's watermark just after it
    disorder: int = 0  # how far behind the watermark recent events have come
    disorder_at: int = NO_TIME  # the timestamp of the latest record that came anywhere near so far behind

    def note_disorder(self, behind: int, received: int, memory: int) -> None:
        """Remembers for `memory` that an event came so far behind the watermark."""
        if received > self.disorder_at + memory:
            self.disorder = 0
        if behind > self.disorder // 2:
            self.disorder, self.disorder_at = max(behind, self.disorder), received

    def at(self, partition: int, idle: int) -> int:
        """The watermark, now that the partition's has come to this."""
        drawn = partition - max(0, self.partition - self.last) - idle
        return max(self.time, min(self.last, partition), drawn)

    def at_rest(self, partition: Watermark) -> int:
        """Where the model would be by now, had it kept its distance from the partition's watermark."""
        return max(self.at(partition.time, 0), min(self.last, partition.at_rest))

    def absence(self, partition: int) -> int:
        """How far the partition has come since the model's latest event."""
        return max(0, partition - max(self.partition, self.last))


def advance_models(
    marks: Sequence[ModelWatermark],
    idles: Sequence[int],
    bounds: Sequence[int],
    times: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> np.ndarray:
    """Takes in the events of several models, one model after another, and returns the watermark that each event met.

    `bounds` are those between the models. `before` and `after` are the partition's watermark around each event.
    """
    firsts, previous, partition = np.array(bounds[:-1]), np.roll(times, 1), np.roll(after, 1)
    previous[firsts], partition[firsts] = [mark.last for mark in marks], [mark.partition for mark in marks]
    drawn = before - np.maximum(0, partition - previous) - np.repeat(idles, np.diff(bounds))
    met = np.where(previous == NO_TIME, before - YEAR, np.maximum(np.minimum(previous, before), drawn))
    met[firsts] = np.maximum(met[firsts], [mark.time for mark in marks])
    for mark, (start, end) in zip(marks, pairwise(bounds), strict=True):
        np.maximum.accumulate(met[start:end], out=met[start:end])
        mark.time, mark.last, mark.partition = met.item(end - 1), times.item(end - 1), after.item(end - 1)
    return met
