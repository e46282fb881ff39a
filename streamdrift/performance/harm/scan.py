"""A scan statistic: of all stretches of consecutive windows, the one in which a loss is most clearly too high."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamdrift.performance.harm.bursts import BURST_WINDOWS
from streamdrift.performance.harm.loss_null import Excess, LossNull
from streamdrift.performance.harm.losses import Loss

# Each is at most half as long again as the last, so a harm of any length nearly fills one. The shortest is one window
# more than a burst, and the longest is all that a version can have waiting.
LENGTHS = np.array([3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536])
_STEPS = 4  # stretches of one length begin a quarter of it apart; closer ones would say nearly the same


class LossScan:
    """One kind of loss over consecutive windows. A stretch runs from window `first` up to `stop`."""

    def __init__(self, loss: Loss, null: LossNull, z_limit: float) -> None:
        self.loss, self.null, self._z_limit = loss, null, z_limit

    def sums(self, first: int, stop: int) -> Loss:
        return self.loss.take(slice(first, stop)).total()

    def excess(self, first: int, stop: int) -> Excess:
        return self.null.excess(self.sums(first, stop), np.array([max(1, stop - first)]))

    def strongest(self, first: np.ndarray, stop: np.ndarray) -> tuple[int, int] | None:
        """Of the stretches that show harm, the one that is furthest out by its own sampling error.

        That is the likeliest extent of the harm. None if no stretch shows any.
        """
        if not self.loss.observed.any():
            return None
        surplus = np.concatenate([[0], np.cumsum(self.loss.observed - self.null.material_ratio * self.loss.predicted)])
        material = surplus[stop] > surplus[first]  # which rules out most stretches for the price of one sum
        first, stop = first[material], stop[material]
        if not len(first) or not (found := self.shows_harm(first, stop)).any():
            return None
        first, stop = first[found], stop[found]
        sums = self._running.between(first, stop)
        strength = self.null.excess(sums, stop - first).size * sums.predicted / np.sqrt(sums.variance + 1e-12)
        best = strength.argmax()
        return int(first[best]), int(stop[best])

    def shows_harm(self, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Whether each stretch has a material excess beyond doubt, and still has without its worst two windows."""
        sums, lengths = self._running.between(first, stop), stop - first
        found = self._beyond_doubt(sums, lengths)
        for length in np.unique(lengths[found]).tolist():
            rows = np.flatnonzero(found & (lengths == length))
            burst = self._worst_burst(first[rows], length)
            rest = sums.take(rows).minus(self._running.between(burst, burst + BURST_WINDOWS))
            found[rows] = self._beyond_doubt(rest, lengths[rows] - BURST_WINDOWS)
        return found

    @cached_property
    def _running(self) -> Loss:
        return self.loss.running()

    def _beyond_doubt(self, sums: Loss, lengths: np.ndarray) -> np.ndarray:
        excess = self.null.excess(sums, lengths)
        return (excess.size > self.null.material) & (excess.z(beyond=self.null.benign) > self._z_limit)

    def _worst_burst(self, first: np.ndarray, length: int) -> np.ndarray:
        """Where, in each stretch, the adjacent windows with the largest excess begin."""
        running = self._running.observed - self._running.predicted
        bursts = running[BURST_WINDOWS:] - running[:-BURST_WINDOWS]
        return first + sliding_window_view(bursts, length - BURST_WINDOWS + 1)[first].argmax(axis=1)


@lru_cache(maxsize=64)
def stretches(earliest: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `first` and `stop` of the stretches to be tested, among the windows from `earliest` up to `count`."""
    if count - earliest < LENGTHS[0]:
        return np.empty(0, int), np.empty(0, int)
    lengths = np.unique(np.minimum(LENGTHS, count - earliest))
    stops = [np.arange(count, earliest + length - 1, -max(1, length // _STEPS)) for length in lengths]
    stop = np.concatenate(stops)
    return stop - np.repeat(lengths, [len(each) for each in stops]), stop
