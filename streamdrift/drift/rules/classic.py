"""The published rule: mean + N SD of a statistic over the first windows after the reference batch, x of the last y."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from streamdrift.baseline.version import VersionScale
from streamdrift.config import AlertSettings
from streamdrift.detectors import Histogram, MarginDensity, ScoreKL
from streamdrift.drift.rules.rule import Decision
from streamdrift.drift.sequential import runs as x_of_y
from streamdrift.drift.sequential.pools import Pools
from streamdrift.drift.sequential.runs import Runs
from streamdrift.drift.sequential.tracker import Tracker
from streamdrift.outputs import signal
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, by_flag


class ClassicRule:
    """Fixed thresholds on KL, margin density and the AUC, each exceeded in x of the last y windows."""

    def __init__(self, alerts: AlertSettings) -> None:
        self._alerts = alerts
        self._batch: tuple[VersionScale, _Batch] | None = None

    def decide(self, runs: Runs, window: WindowCounts, scale: VersionScale, pools: Pools, tracker: Tracker) -> Decision:
        tracker.update(pools, diverged=False)
        if not self._batch or self._batch[0] is not scale:
            self._batch = scale, _Batch(scale, self._alerts)
        batch, auc = self._batch[1], pools.thresholds.layout.auc
        signals = {
            name: signal(detector.measure(_histogram(window)), batch.thresholds[name])
            for name, detector in batch.detectors.items()
        }
        if (forest := scale.fixed.features.forest_rows) and pools.recent.events[-1, auc]:
            signals["domain_auc"] = signal(pools.recent.observed[-1, auc], _threshold(forest.normal, self._alerts))
        exceeded = [name for name, each in signals.items() if each.exceeded]
        runs = x_of_y.advance(runs, exceeded, window.span.start, self._alerts.exceeded, self._alerts.of_last)
        since = x_of_y.running(runs)
        forest_since = since.pop("domain_auc", None)
        return Decision(runs, signals, min(since.values(), default=None), forest_since, judges_inputs=False)


class _Batch:
    """The first half of a version's windows is the reference batch, and the rest set the thresholds.

    Random folds are all the batch, and each is measured against the others.
    """

    def __init__(self, scale: VersionScale, alerts: AlertSettings) -> None:
        self._cutoff, self._margin = grid.FLOORS[max(1, scale.statistics.cutoff)], alerts.margin
        windows, folds = [_histogram(window) for window in scale.windows], scale.primary and not scale.fixed.timed
        split = len(windows) if folds else (len(windows) + 1) // 2
        batch = reduce(add, windows[:split])
        self.detectors = self._fit(batch)
        if folds:
            trials = [(self._fit(Histogram(batch.counts - fold.counts)), fold) for fold in windows]
        else:
            trials = [(self.detectors, window) for window in windows[split:] or windows]
        self.thresholds = {
            name: _threshold([detectors[name].measure(window) for detectors, window in trials], alerts)
            for name in self.detectors
        }

    def _fit(self, batch: Histogram) -> dict[str, ScoreKL | MarginDensity]:
        return {"score_kl": ScoreKL(batch), "margin_density": MarginDensity(batch, self._cutoff, self._margin)}


def _histogram(window: WindowCounts) -> Histogram:
    return Histogram(by_flag(window.scores).sum(axis=0))


def _threshold(normal: Sequence[float] | np.ndarray, alerts: AlertSettings) -> float:
    return float(np.mean(normal) + alerts.deviations * np.std(normal, ddof=min(1, len(normal) - 1)))
