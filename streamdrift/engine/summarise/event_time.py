"""Checks the times that a batch of events claim, and moves their partition's watermarks."""

import numpy as np

from streamdrift.config import Settings, WindowSettings
from streamdrift.engine.messages import ModelProgress, model_key
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.times import DAY, FOREVER, NO_TIME
from streamdrift.windows.watermark import SPAN, stamped

_DISORDER_MEMORY = 2  # times `window.idle`, so that the disorder of one batch is still remembered at the next


class BatchTimes:
    """The times of one batch, which have moved the partition's watermark once this is made."""

    def __init__(
        self, state: PartitionState, time: np.ndarray, received: np.ndarray, usable: np.ndarray, idle: int
    ) -> None:
        self._state, self._time, self._received = state, time, received
        has_stamp = stamped(received)
        self._delay = np.where(has_stamp, received - time, FOREVER)
        self._capped = np.where(has_stamp, np.minimum(time, received), time)  # so a fast clock moves nothing early
        rows = np.flatnonzero(usable)
        previous = state.watermark.recent[-1]
        self.moved_on = bool(len(rows)) and int(self._capped[rows[-1]]) > previous
        self._before, self._after = np.full((2, len(time)), NO_TIME)
        if len(rows):
            met = state.watermark.advance(self._capped[rows], self._delay[rows] <= min(idle, DAY))
            self._before[rows], self._after[rows] = met, np.append(met[1:], state.watermark.time)
            latest = rows[-SPAN:]
            state.received = int(received[latest].min()) if has_stamp[latest].all() else NO_TIME

    def late(self, model: str, rows: np.ndarray, window: WindowSettings) -> np.ndarray:
        """Moves a model's watermark by these rows of it, and returns those that are late.

        An event that was delayed by less than `window.idle` is never late here: its window may well be open still.
        """
        if not len(rows):
            return rows
        watermark = self._state.model_watermark(model)
        met = watermark.advance(self._capped[rows], self._before[rows], self._after[rows], window.idle)
        if window.counted:
            return rows[:0]
        time, timely = self._time[rows], self._delay[rows] <= window.idle
        behind = int((met - time).max(where=timely, initial=0))
        watermark.note_disorder(behind, int(self._received[rows[-1]]), _DISORDER_MEMORY * window.idle)
        end = (time // window.size + 1) * window.size
        return rows[(end + window.lateness <= met) & ~timely]


def model_progress(state: PartitionState, settings: Settings) -> dict[int, ModelProgress]:
    """How far each model has come in a partition."""
    idles = {model_key(name): own.window.idle for name, own in settings.models.items()}
    reached = state.watermark.time
    return {
        key: ModelProgress(
            watermark=own.at(reached, idles.get(key, settings.window.idle)),
            at_rest=own.at_rest(state.watermark),
            absence=own.absence(reached),
            disorder=own.disorder,
        )
        for key, own in state.models.items()
    }
