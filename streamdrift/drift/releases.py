"""Tests of a release that hold on any scale, and so from its first window."""

import numpy as np

from streamdrift.baseline.features import FeatureReference, with_score
from streamdrift.baseline.scores import ScoreBaseline
from streamdrift.outputs import Signal, signal
from streamdrift.windows.counts import WindowCounts, by_flag
from streamdrift.windows.sample import Sample

_TIES = 0.15, 4  # a share of events with one and the same score, and a multiple of the reference's, that is a fault
_LOST = 0.6  # the share of the scores' correlation with the features that a retrained model would not lose
_WEAK = 0.2  # a correlation, all features together, that is too weak to go by
_ERRORS = 4  # standard errors


def vet(window: WindowCounts, sample: Sample, norms: ScoreBaseline, profile: FeatureReference) -> dict[str, Signal]:
    signals, events = {}, window.scores.total
    if norms.ties < 0.45:
        usual = min(0.85, max(_TIES[0], _TIES[1] * norms.ties))
        limit = min(0.9, usual + _ERRORS * np.sqrt(usual * (1 - usual) / events))
        signals["score_ties"] = signal(by_flag(window.scores).sum(axis=0).max() / events, limit)
    if (strength := np.linalg.norm(profile.correlation)) >= _WEAK:
        columns = profile.ranks.encode(sample.features)
        kept = with_score(columns, sample) / len(sample) / profile.deviation @ profile.correlation / strength**2
        signals["score_disagreement"] = signal(1 - kept, _LOST + _ERRORS / strength / np.sqrt(len(sample)))
    return signals
