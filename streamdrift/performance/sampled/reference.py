"""The errors that are normal for each band of scores, from the first quiet windows that have their labels."""

from collections.abc import Sequence

import numpy as np

from streamdrift.performance.sampled.window import Cases, SampledWindow
from streamdrift.stats.shares import TINY
from streamdrift.stored import Stored
from streamdrift.tasks import SampledTask
from streamdrift.windows import grid

MIN_LABELS = 200  # which give each of two bands a cap
_BAND_LABELS, _BANDS = 100, 20
_CAP = 0.95  # the quantile of a band's errors at which they are winsorised, so that heavy tails cannot steer a test
_PRIOR_EVENTS = 20  # with the overall mean, added to each band, so that a thin one is near that
_KEPT = 20_000  # cases, from which figures are estimated
EVENTS, BY_BAND, OVERALL, SQUARES = range(4)  # the rows of `NormalErrors.sums`


class ErrorReference(Stored, frozen=True):
    """A loss is an error as a share of its band's cap. The last axis of an array has an entry for each of a task's."""

    until: int  # the end of its last window
    cuts: np.ndarray  # between the bands, as bins of the grid
    caps: np.ndarray  # by band
    by_band: np.ndarray  # the mean loss
    overall: np.ndarray
    events: int
    variance: np.ndarray  # of one event's loss about its band's mean
    movement: np.ndarray  # the variance component between windows, which no number of labels shrinks
    unit: np.ndarray  # of an effect: the standard deviation or, for a loss of one class, that class's share
    bins: np.ndarray  # this and the next two are `Cases`
    predictions: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, windows: Sequence[Cases], until: int, task: SampledTask) -> "ErrorReference":
        cases = Cases.join(windows)
        bands = int(np.clip(len(cases.bins) // _BAND_LABELS, 1, _BANDS))
        cuts = np.unique(np.quantile(cases.bins, np.arange(1, bands) / bands, method="nearest"))
        cuts = cuts[cuts > cases.bins.min()]
        band, errors = _bands(cuts, cases.bins), task.errors(cases.predictions, cases.targets)
        caps = np.ones((len(cuts) + 1, errors.shape[1]))
        for at in (at for at, loss in enumerate(task.losses) if loss.unbounded):
            sizes = np.abs(errors[:, at])
            least = max(TINY, float(np.quantile(sizes, _CAP)) / 100)  # for a band that is never wrong
            caps[:, at] = [max(least, np.quantile(sizes[band == each], _CAP)) for each in range(len(caps))]

        losses = np.clip(errors / caps[band], -1, 1)
        events, overall = len(losses), losses.mean(axis=0)
        by_band = (_by(band, losses) + _PRIOR_EVENTS * overall) / (np.bincount(band)[:, None] + _PRIOR_EVENTS)
        residuals = losses - by_band[band]
        variance = (residuals**2).mean(axis=0) + 1 / events  # of a loss that was never seen, too
        shares = {name: np.mean(cases.targets == at) for at, name in enumerate(task.classes)}
        unit = np.array(
            [shares.get(loss.of_class or "", each) for loss, each in zip(task.losses, variance**0.5, strict=True)]
        )

        # The method of moments for a one-way analysis of variance with random effects.
        window = np.repeat(np.arange(len(windows)), [len(each.bins) for each in windows])
        counts = np.bincount(window)[:, None]
        between = (_by(window, residuals) ** 2 / np.maximum(counts, 1)).sum(axis=0)
        movement = np.maximum(between - (counts > 0).sum(axis=0) * variance, 0) / events
        kept = cases.take(slice(None, None, -(-len(band) // _KEPT)))
        return cls(until, cuts, caps, by_band, overall, events, variance, movement, unit, *kept)


class NormalErrors:
    """What a reference says of later windows."""

    def __init__(self, reference: ErrorReference, task: SampledTask) -> None:
        self.reference, self._task = reference, task
        self._band_of = _bands(reference.cuts, np.arange(grid.BINS))  # by bin
        self._band = self._band_of[reference.bins]
        self._sizes = np.maximum(np.bincount(self._band, minlength=len(reference.caps)), 1)
        self._figures = task.figures(reference.predictions, reference.targets)

    def sums(self, window: SampledWindow, now: int) -> np.ndarray:
        """Its labels, their losses beyond their bands' means and beyond the overall mean, and the first's squares."""
        reference, labels = self.reference, window.labels(now)
        if not window.summed or window.summed[0] is not reference or window.summed[1] != labels:
            cases = window.cases(now)
            band = self._band_of[cases.bins]
            losses = np.clip(self._task.errors(cases.predictions, cases.targets) / reference.caps[band], -1, 1)
            excess = losses - reference.by_band[band]
            terms = [np.ones_like(losses), excess, losses - reference.overall, excess**2]
            window.summed = reference, labels, np.sum(terms, axis=1)
        return window.summed[2]

    def figures_for(self, events: np.ndarray) -> dict[str, float]:
        """The reference's figures, had it had these events in each bin of the grid: importance weighting, by band."""
        weights = (np.bincount(self._band_of, events, len(self._sizes)) / self._sizes)[self._band]
        return self._figures(weights) if weights.any() else {}


def _bands(cuts: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.searchsorted(cuts, bins, side="right")


def _by(group: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The sums of each group's rows."""
    return np.column_stack([np.bincount(group, column) for column in table.T])
