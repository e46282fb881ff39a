"""What a report draws for a drift event: the window beside the reference."""

import numpy as np

from streamdrift.baseline.scores import VersionBaseline
from streamdrift.detectors import Histogram
from streamdrift.drift.features import Features
from streamdrift.outputs import Comparison, DriftEvent, Evidence, rounded
from streamdrift.windows import grid
from streamdrift.windows.counts import by_flag
from streamdrift.windows.summary import Summary

FEATURES = 4
_QUANTILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995]


def evidence(event: DriftEvent, summary: Summary, level: VersionBaseline, features: Features) -> Evidence:
    reference, window = level.scale.histogram, Histogram(by_flag(summary.scores).sum(axis=0))
    cuts = np.unique(np.clip(reference.cuts(_QUANTILES), 1, grid.BINS - 1))
    bins = [f"< {edge:.3g}" for edge in grid.FLOORS[cuts]] + [f"≥ {grid.FLOORS[cuts[-1]]:.3g}"]
    before, after = ([rounded(count / each.total) for count in each.between(cuts)] for each in (reference, window))
    sample = summary.sample.uniform()
    moved = [features.compare(feature.name, sample) for feature in event.window.features[:FEATURES]]
    return Evidence(event.id, Comparison("score", bins, before, after), [each for each in moved if each])
