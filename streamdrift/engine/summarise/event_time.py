"""Checks the times that a batch of events claim, and moves their partition's watermarks."""

import numpy as np

from streamdrift.config import Settings
from streamdrift.engine.messages import ModelProgress, model_key
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.ingest.columns import Names, grouped
from streamdrift.times import DAY, FOREVER, NO_TIME
from streamdrift.windows.watermark import SPAN, advance_models, stamped

_DISORDER_MEMORY = 2  # times `window.idle`, so that the disorder of one batch is still remembered at the next


class BatchTimes:
    """The times of one partition's records in a batch, which have moved its watermark once this is made."""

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

    def late(self, models: Names, rows: np.ndarray, settings: Settings) -> np.ndarray:
        """Moves each model's watermark by its events among these rows, and returns those that are late.

        An event that was delayed by less than `window.idle` is never late here: its window may well be open still.
        """
        if not len(rows):
            return rows
        order, bounds = grouped(models.codes[rows])
        rows, firsts, counts = rows[order], bounds[:-1], np.diff(bounds)
        names = [models[row] for row in rows[firsts].tolist()]
        marks, windows = [*map(self._state.model_watermark, names)], [settings.model(name).window for name in names]
        idles = [int(window.idle) for window in windows]
        met = advance_models(marks, idles, bounds, self._capped[rows], self._before[rows], self._after[rows])
        time, timely = self._time[rows], self._delay[rows] <= np.repeat(idles, counts)
        behind = np.maximum.reduceat(np.maximum(met - time, 0) * timely, firsts).tolist()
        received = self._received[rows[np.subtract(bounds[1:], 1)]].tolist()
        for mark, window, most, latest in zip(marks, windows, behind, received, strict=True):
            if not window.counted:
                mark.note_disorder(most, latest, _DISORDER_MEMORY * window.idle)
        if not len(doubtful := np.flatnonzero((time < met) & ~timely)):
            return doubtful
        shapes = np.array([(window.size, window.lateness, window.counted) for window in windows])
        size, lateness, counted = shapes[np.searchsorted(bounds, doubtful, side="right") - 1].T
        end = (time[doubtful] // size + 1) * size
        return rows[doubtful[(end + lateness <= met[doubtful]) & (counted == 0)]]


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
