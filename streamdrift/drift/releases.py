"""Tests of a release that hold on any scale, and so from its first window."""

import numpy as np

from streamdrift.baseline.features import with_score
from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.detectors.encoding import Distinct
from streamdrift.outputs import Signal, signal
from streamdrift.windows.counts import WindowCounts, by_flag
from streamdrift.windows.sample import Sample

# Ties are a fault, such as a fallback score, from this share of events and this multiple of the reference's share.
_TIES, _TIMES_AS_MANY = 0.15, 4
_MOSTLY_TIED = 0.45  # a reference with that many, as a small tree gives, leaves no room to test for more
_LOST = 0.6  # the share of the scores' correlation with the features that a retrained model would not lose
_WEAK = 0.2  # a correlation, all features together, that is too weak to go by
_ERRORS = 4  # standard errors; a release has about 24 windows in which chance could reach that


def vet(window: WindowCounts, sample: Sample, features: Distinct, fixed: FixedBaseline) -> dict[str, Signal]:
    signals, events, reference = {}, window.scores.total, fixed.scale.histogram
    if (usual := reference.counts.max() / reference.total) < _MOSTLY_TIED:
        most = min(0.85, max(_TIES, _TIMES_AS_MANY * usual))
        limit = min(0.9, most + _ERRORS * np.sqrt(most * (1 - most) / events))
        signals["score_ties"] = signal(by_flag(window.scores).sum(axis=0).max() / events, limit)
    if (strength := np.linalg.norm(fixed.features.correlation)) >= _WEAK:
        # The window's correlations, projected on those of the reference.
        correlation = (
            with_score(fixed.features.statistics.encoder, features, sample) / len(sample) / fixed.features.deviation
        )
        kept = correlation @ fixed.features.correlation / strength**2
        signals["score_disagreement"] = signal(1 - kept, _LOST + _ERRORS / strength / np.sqrt(len(sample)))
    return signals
