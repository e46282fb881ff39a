"""One version's scores in terms that mean the same for every version: ranks, quantiles and its own cutoff."""

from collections.abc import Sequence

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.detectors import Histogram, MarginDensity, ScoreKL
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.stats.ranks import midranks
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, by_flag
from streamdrift.windows.summary import COARSE, SEGMENT_CELLS
from streamdrift.windows.tally import Tally

TAILS = {"tail_98": 0.98, "tail_99_5": 0.995, "tail_99_9": 0.999}
# The statistics of a window, in order: these, the bins of KL, and then those of each segment.
SIGNALS = ("score_mean", "score_spread", "flag_rate", *TAILS, "margin_density")
KL_BINS = slice(len(SIGNALS), len(SIGNALS) + 16)
SEGMENT_SIGNALS = SIGNALS[:4]
MEAN, SPREAD, FLAG_RATE = range(3)
SD_PER_LOGIT = 0.88  # standard deviations that scores move by, for each logit of their mean rank


class ScoreStatistics:
    def __init__(
        self, lessons: Sequence[WindowCounts], settings: ModelSettings, segments: np.ndarray, flags: bool
    ) -> None:
        """`segments` holds the sorted codes of those that are watched.

        Unless the reference had `flags`, its flag rate is that of the cutoff, and so must later ones be.
        """
        counts = by_flag(Tally.join([lesson.scores for lesson in lessons]))
        self.histogram = Histogram(counts.sum(axis=0))
        self.cutoff = find_cutoff(counts) if settings.cutoff == "auto" else int(grid.bins(settings.cutoff))
        self.has_flags = bool(counts[[NO, YES]].any())
        cells = np.arange(grid.CELLS)
        self._counts_as_flagged = self.flagged(cells) if flags else cells % grid.BINS >= self.cutoff
        self.ranks = midranks(self.histogram.counts)
        self.margin = MarginDensity(self.histogram, grid.FLOORS[max(1, self.cutoff)], settings.alerts.margin)
        self._kl = ScoreKL(self.histogram, KL_BINS.stop - KL_BINS.start)
        self._tails, self._segments = self.histogram.cuts(list(TAILS.values())), segments

        rank = np.tile(midranks(self.histogram.counts.reshape(-1, COARSE).sum(axis=1)), grid.FLAGS)
        flagged = self._counts_as_flagged[COARSE // 2 :: COARSE]
        self._by_coarse_cell = np.array([rank, (2 * rank - 1) ** 2, flagged, rank > TAILS["tail_98"]])

    def flagged(self, cells: np.ndarray) -> np.ndarray:
        flag, bins = np.divmod(cells, grid.BINS)
        return (flag == YES) | ((flag == UNKNOWN) & (bins >= self.cutoff))  # type: ignore[no-any-return]

    def measure(self, lesson: WindowCounts) -> tuple[np.ndarray, np.ndarray]:
        """Each statistic of a window, and the number of events that it is a mean of."""
        counts, events = by_flag(lesson.scores).sum(axis=0), lesson.scores.total
        histogram = Histogram(counts)
        sums = np.r_[
            counts @ self.ranks,
            counts @ (2 * self.ranks - 1) ** 2,
            lesson.scores.counts @ self._counts_as_flagged[lesson.scores.keys],
            [counts[cut:].sum() for cut in self._tails],
            self.margin.density(histogram) * events,
            histogram.between(self._kl.cuts),
        ]
        segment_sums, segment_events = self._measure_segments(lesson.segments)
        n = np.r_[np.full(len(sums), float(events)), segment_events]
        return np.r_[sums, segment_sums] / np.maximum(n, 1), n

    def dispersion(self) -> np.ndarray:
        shares = self.histogram.counts / self.histogram.total
        columns = np.array([self.ranks, (2 * self.ranks - 1) ** 2]).T
        ranked = dispersion(shares @ columns, shares @ columns**2, self.histogram.total)
        return np.r_[ranked, np.ones(KL_BINS.stop - 2), np.tile([*ranked, 1, 1], len(self._segments))]  # type: ignore[no-any-return]

    def _measure_segments(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        code, cell = np.divmod(tally.keys, SEGMENT_CELLS)
        watched = np.isin(code, self._segments)
        at, cell, counts = np.searchsorted(self._segments, code[watched]), cell[watched], tally.counts[watched]
        sums = [np.bincount(at, counts * values[cell], len(self._segments)) for values in self._by_coarse_cell]
        return np.ravel(sums, "F"), np.bincount(at, counts, len(self._segments)).repeat(len(SEGMENT_SIGNALS))


def dispersion(mean: np.ndarray, square: np.ndarray, n: float | np.ndarray) -> np.ndarray:
    """From the mean and mean square of n values. One more at each end makes a constant behave as a rare share."""
    mean, square = (mean * n + 1) / (n + 2), (square * n + 1) / (n + 2)
    return np.clip((square - mean**2) / (mean * (1 - mean)), 0.05, 1)  # type: ignore[no-any-return]


def find_cutoff(counts: np.ndarray) -> int:
    """The first flagged bin: where the flags divide the scores best or, with no flags, where the scores suggest."""
    if counts[YES].any():
        passed = counts[NO] if counts[NO].any() else counts[UNKNOWN]
        # Set so that it flags as many as the business did, which holds even where rules flag some low scores too.
        flagged = counts[YES].sum() / (counts[YES].sum() + passed.sum())
        return min(int(Histogram(counts[YES] + passed).cuts(1 - flagged)), grid.BINS - 1)
    histogram = Histogram(counts.sum(axis=0))
    if 0.1 <= histogram.counts[grid.BINS // 2 :].sum() / histogram.total <= 0.9:
        return grid.BINS // 2
    expected_positives = histogram.counts @ grid.FLOORS / histogram.total
    return min(int(histogram.cuts(1 - np.clip(expected_positives, 0.005, 0.995))), grid.BINS - 1)
