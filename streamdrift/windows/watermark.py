"""How far event time has come in one partition."""

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from streamdrift.times import NO_TIME

SPAN = 15  # events whose median is taken; it takes eight wild times among them to move the watermark


class Watermark(Struct, array_like=True, forbid_unknown_fields=True):
    """The running maximum of the median of the last few event times, in offset order."""

    time: int = NO_TIME
    recent: tuple[int, ...] = (NO_TIME,) * (SPAN - 1)

    def advance(self, times: np.ndarray) -> np.ndarray:
        """Takes in these times, and returns the watermark that each of them met."""
        if not len(times):
            return times
        series = np.concatenate([self.recent, times])
        if (np.diff(series) >= 0).all():
            medians = series[SPAN // 2 : -(SPAN // 2)]
        else:
            medians = np.sort(sliding_window_view(series, SPAN))[:, SPAN // 2]
        marks = np.maximum.accumulate(np.concatenate([[self.time], medians]))
        self.time, self.recent = int(marks[-1]), tuple(series[1 - SPAN :].tolist())
        return marks[:-1]

    @property
    def at_rest(self) -> int:
        """The watermark of a partition that has gone quiet, where no more events will come to move the median."""
        return max(self.time, sorted(self.recent[-3:])[1])
