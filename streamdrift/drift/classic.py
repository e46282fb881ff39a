"""The published rule: mean + N SD of a statistic over the first windows after the reference batch, x of the last y."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from streamdrift.config import AlertSettings
from streamdrift.detectors import Histogram, MarginDensity, ScoreKL
from streamdrift.drift.alarms import AlarmState, AlarmStates
from streamdrift.outputs import Signal, signal


class Classic:
    def __init__(self, windows: Sequence[Histogram], folds: bool, cutoff: float, alerts: AlertSettings) -> None:
        """The first half of `windows` is the reference batch, and the rest set the thresholds.

        As `folds`, all are the batch, and each is measured against the others.
        """
        self._cutoff, self._alerts = cutoff, alerts
        split = len(windows) if folds else (len(windows) + 1) // 2
        batch = reduce(add, windows[:split])
        self._detectors = self._fit(batch)
        if folds:
            trials = [(self._fit(Histogram(batch.counts - fold.counts)), fold) for fold in windows]
        else:
            trials = [(self._detectors, window) for window in windows[split:] or windows]
        self._thresholds = {
            name: threshold([detectors[name].measure(window) for detectors, window in trials], alerts)
            for name in self._detectors
        }

    def signals(self, window: Histogram) -> dict[str, Signal]:
        return {name: signal(each.measure(window), self._thresholds[name]) for name, each in self._detectors.items()}

    def _fit(self, batch: Histogram) -> dict[str, ScoreKL | MarginDensity]:
        return {"score_kl": ScoreKL(batch), "margin_density": MarginDensity(batch, self._cutoff, self._alerts.margin)}


def threshold(normal: Sequence[float] | np.ndarray, alerts: AlertSettings) -> float:
    return float(np.mean(normal) + alerts.deviations * np.std(normal, ddof=min(1, len(normal) - 1)))


def advance(
    streaks: AlarmStates, flagged: Sequence[str], window: int, start: int, alerts: AlertSettings
) -> AlarmStates:
    """A signal is on while x of its last y windows exceed its threshold."""
    advanced = {}
    for name in sorted({*streaks, *flagged}):
        streak = streaks.get(name, AlarmState((), start))
        flags = tuple(at for at in streak.flags if window - at < alerts.of_last) + (window,) * (name in flagged)
        if flags:
            since = streak.since if streak.on or len(flags) > len(streak.flags) else start
            advanced[name] = AlarmState(flags, since, len(flags) >= alerts.exceeded)
    return advanced
