"""Outcomes that are drawn directly as counts by flag and band, from a model whose truth is known."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from streamdrift.ingest.columns import YES
from streamdrift.labels import bands
from streamdrift.labels.window import Arrivals
from streamdrift.performance.delays import PooledArrivals
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import FOREVER, HOUR

FLAGGED = np.array([bands.CENTRES < 1.5, bands.CENTRES >= 1.5])  # which cells have events: 7% are flagged
MIX = FLAGGED * norm.pdf(bands.CENTRES) / norm.pdf(bands.CENTRES).sum()
LOGIT = np.tile(1.5 * bands.CENTRES - 3, (2, 1))


def drawn(rng, windows, events=1000, logit=LOGIT, first=0):
    """Mature hourly windows in which every event has a label. `logit` may have an entry for each window."""
    counts = rng.poisson(events * MIX, (windows, *MIX.shape))
    positives = rng.binomial(counts, expit(logit)).astype(float)
    start, counts = (first + np.arange(windows)) * HOUR, counts.astype(float)
    return Outcomes(
        start=start,
        end=start + HOUR,
        age=np.full(windows, FOREVER),
        mature=np.ones(windows, bool),
        labels=counts.sum(axis=(1, 2)),
        counted=np.ones((windows, 2), bool),
        assumed=np.zeros((windows, 2), bool),
        entities=np.full(windows, None),
        money=np.full(windows, None),
        events=counts,
        eligible=counts,
        negatives=counts - positives,
        positives=positives,
    )


def at_once(outcomes):
    """The arrivals of positives that came with their events."""
    return PooledArrivals.of(
        [
            Arrivals(np.full(2, start), np.full(2, YES), np.arange(2), positives.sum(axis=1) + 1e-9)
            for start, positives in zip(outcomes.start, outcomes.positives, strict=True)
        ]
    )
