"""What a report draws for a drift event: the window beside the reference."""

import numpy as np

from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.statistics import features
from streamdrift.baseline.version import VersionScale
from streamdrift.detectors import Histogram
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.drift.blame.changes import compare, with_nulls
from streamdrift.ingest.table import Table
from streamdrift.outputs import Comparison, DriftEvent, Evidence, rounded
from streamdrift.windows import grid
from streamdrift.windows.summary import Summary

FEATURES = 4
_QUANTILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995]


def evidence(event: DriftEvent, summary: Summary, scale: VersionScale) -> Evidence:
    reference = scale.statistics.histogram
    window = Histogram(np.bincount(summary.scores.keys % grid.BINS, summary.scores.counts, grid.BINS))
    cuts = np.unique(np.clip(reference.cuts(_QUANTILES), 1, grid.BINS - 1))
    bins = [f"< {edge:.3g}" for edge in grid.FLOORS[cuts]] + [f"≥ {grid.FLOORS[cuts[-1]]:.3g}"]
    before, after = ([rounded(count / each.total) for count in each.between(cuts)] for each in (reference, window))
    known, table = scale.fixed.features, summary.sample.uniform().features
    names = [feature.name for feature in event.window.features[:FEATURES] if feature.name in known.ranks.names]
    return Evidence(
        event.id, Comparison("score", bins, before, after), [_feature(name, known, table) for name in names]
    )


def _feature(name: str, reference: FeatureReference, table: Table) -> Comparison:
    at, (owner, aspect) = reference.ranks.names.index(name), features.layout(reference.ranks)
    feature, absent = reference.ranks.features[at], (owner == at) & (aspect < Aspect.RANK)
    before = np.average(reference.observed[:, absent], 0, reference.events[:, absent]).sum()
    return with_nulls(compare(feature, table), before, np.isnan(feature.values(table)).mean())
