"""How long the reference's labels took to come, to the instant.

Later windows are held to that, so it must not follow them. Plans need the delay as it is now, and by whole periods:
that is `stats.chain_ladder`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import YES
from streamdrift.labels.window import Arrivals
from streamdrift.performance.outcomes import Outcomes

# `gap` is the pause that this share of the labels followed at most. It covers a weekly batch, and not one outage.
_GAP_QUANTILE = 0.9


class PooledArrivals(NamedTuple):
    """The `Arrivals` of several windows as one."""

    every: Arrivals
    window: np.ndarray  # the position of each row's

    @classmethod
    def of(cls, windows: Sequence[Arrivals]) -> "PooledArrivals":
        every = Arrivals(*map(np.concatenate, zip(*windows, strict=True)))
        return cls(every, np.repeat(np.arange(len(windows)), [len(each.time) for each in windows]))


class DelayCurve:
    """The share of one kind of label that has come by each age of a window.

    It is the Nelson-Aalen estimate of the cumulative rate of labels, scaled to end at 1. Each label is divided by the
    events of the windows that have reached its age, so a young window counts only for the ages that it has seen.
    """

    def __init__(self, outcomes: Outcomes, arrivals: PooledArrivals, label: int, flag: int) -> None:
        """`arrivals` are those of the windows of `outcomes`. The curve is of events with this label and flag."""
        every = arrivals.every
        wanted = np.flatnonzero((every.label == label) & (every.flag == flag))
        window, time, counts = arrivals.window[wanted], every.time[wanted], every.labels[wanted]

        # A window's labels weigh together what `outcomes` counts of them, which is less where a burst was discounted.
        counted = (outcomes.positives if label == YES else outcomes.negatives)[:, flag].sum(axis=1)
        arrived = np.bincount(window, counts, len(outcomes))
        counts = counts * np.minimum(1, counted[window] / arrived[window])
        self.labels = float(counts.sum())  # that the curve rests on

        ages = time - outcomes.start[window]
        order, oldest_first = np.argsort(ages), np.argsort(-outcomes.age)
        at_risk = np.r_[1, 1 + np.cumsum(outcomes.eligible[oldest_first, flag].sum(axis=1))]
        reached = np.searchsorted(-outcomes.age[oldest_first], -ages[order], side="right")
        steps = np.r_[0.5 / at_risk[-1], counts[order] / at_risk[reached]]  # half a label keeps the curve off zero
        self._ages, self._shares = ages[order], np.cumsum(steps) / steps.sum()
        self._first, self._time, self._counts = outcomes.start.min(), time, counts

    @cached_property
    def gap(self) -> int:
        """Labels that come in batches are ahead of the curve just after one, and behind it before, by up to this."""
        if not self.labels:
            return 0
        deliveries, delivery = np.unique(self._time, return_inverse=True)
        gaps, sizes = np.diff(deliveries, prepend=self._first), np.bincount(delivery, self._counts)
        return int(np.quantile(gaps, _GAP_QUANTILE, weights=sizes, method="inverted_cdf"))

    def share(self, age: np.ndarray) -> np.ndarray:
        return self._shares[np.searchsorted(self._ages, age, side="right")]
