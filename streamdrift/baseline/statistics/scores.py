"""One version's scores in terms that mean the same for every version: ranks, quantiles and its own cutoff."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.baseline.segments import class_codes
from streamdrift.config import ModelSettings
from streamdrift.detectors import Histogram, MarginDensity, ScoreKL
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.signals import RATE, SCORE_MEANS, SHARE, TAILS
from streamdrift.stats.ranks import midranks
from streamdrift.stats.shares import TINY, dispersion
from streamdrift.tasks import task_of
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, all_by_flag
from streamdrift.windows.summary import COARSE, SEGMENT_CELLS

# The statistics of the scores, in order: `SCORE_MEANS`, the share in each bin of KL, the flag rate again, and then
# those of each segment, and the named shares.
# The second flag rate is expected from the window's own scores, and not from their forecast.
MEAN, FLAG_RATE = SCORE_MEANS.index("score_mean"), SCORE_MEANS.index("flag_rate")
KL_BINS = slice(len(SCORE_MEANS), len(SCORE_MEANS) + 16)
SHORTFALL = KL_BINS.stop
OVERALL = SHORTFALL + 1  # how many are about the scores as a whole
SEGMENT_SIGNALS = ("score_mean", "score_spread", "flag_rate", "tail_98")
SD_PER_LOGIT = 0.88  # standard deviations that normal scores move by, for each logit of their mean rank


class Measurement(NamedTuple):
    """Statistics, and the number of events that each is a mean of. One with no events has no meaning."""

    observed: np.ndarray
    events: np.ndarray

    @classmethod
    def join(cls, *parts: "Measurement") -> "Measurement":
        """Their statistics side by side."""
        return cls(*(np.concatenate(side, axis=-1) for side in zip(*parts, strict=True)))

    @classmethod
    def stack(cls, windows: Sequence["Measurement"]) -> "Measurement":
        """With a row for each window."""
        return cls(*(np.array(side) for side in zip(*windows, strict=True)))

    def pooled(self) -> "Measurement":
        """Its rows as one window."""
        events = self.events.sum(axis=0)
        return Measurement((self.observed * self.events).sum(axis=0) / np.maximum(events, TINY), events)


class ScoreStatistics:
    """Measures windows on the scale that some windows of one version set."""

    def __init__(
        self, windows: Sequence[WindowCounts], settings: ModelSettings, segments: np.ndarray, use_flags: bool
    ) -> None:
        """`segments` holds the codes of those that are watched.

        Without `use_flags` the flag rate is that of the cutoff, as it must be where the reference had no flags.
        """
        counts = all_by_flag(windows)
        self.histogram = Histogram(counts.sum(axis=0))
        self.cutoff = find_cutoff(counts) if settings.fixed_cutoff is None else int(grid.bins(settings.fixed_cutoff))
        if (task := task_of(settings)).top_share:
            self.cutoff = min(int(self.histogram.cuts(1 - task.top_share)), grid.BINS - 1)
        self.has_flags = bool(counts[[NO, YES]].any())
        cells = np.arange(grid.CELLS)
        self._counts_as_flagged = self.flagged(cells) if use_flags else cells % grid.BINS >= self.cutoff
        self.ranks = midranks(self.histogram.counts)
        self._spreads = spread_of(self.ranks)
        self._margin = MarginDensity(self.histogram, grid.FLOORS[max(1, self.cutoff)], settings.alerts.margin)
        self.kl = ScoreKL(self.histogram, KL_BINS.stop - KL_BINS.start)
        self.tails = dict(zip(TAILS, self.histogram.cuts(list(TAILS.values())), strict=True))
        self._named_cutoffs = [int(grid.bins(each)) for each in settings.named_cutoffs.values()]
        self._classes = class_codes(task.classes)
        self.shares = [RATE + name for name in settings.named_cutoffs] + [SHARE + name for name in task.classes]
        self._segments, self._order = segments, np.argsort(segments)

        rank = np.tile(midranks(self.histogram.counts.reshape(-1, COARSE).sum(axis=1)), grid.FLAGS)
        by_coarse_cell = {
            "score_mean": rank,
            "score_spread": spread_of(rank),
            "flag_rate": self._counts_as_flagged[COARSE // 2 :: COARSE],
            "tail_98": rank > TAILS["tail_98"],
        }
        self._by_coarse_cell = [by_coarse_cell[name] for name in SEGMENT_SIGNALS]

    def flagged(self, cells: np.ndarray) -> np.ndarray:
        return grid.is_flagged(cells, self.cutoff)

    def measure(self, window: WindowCounts) -> Measurement:
        cells, weights = window.cells_by_entity()
        histogram = Histogram(np.bincount(cells % grid.BINS, weights, grid.BINS))
        counts, events = histogram.counts, float(weights.sum())
        sums = {name: counts[cut:].sum() for name, cut in self.tails.items()} | {
            "score_mean": counts @ self.ranks,
            "score_spread": counts @ self._spreads,
            "flag_rate": weights @ self._counts_as_flagged[cells],
            "margin_density": self._margin.density(histogram) * events,
        }
        segment_sums, segment_events = self._sum_segments(window)
        shares = [counts[cut:].sum() for cut in self._named_cutoffs] + self._sum_classes(window)
        all_sums = np.concatenate(
            [
                [sums[name] for name in SCORE_MEANS],
                histogram.between(self.kl.cuts),
                [sums["flag_rate"]],
                segment_sums,
                shares,
            ]
        )
        all_events = np.maximum(
            np.concatenate([np.full(OVERALL, events), segment_events, np.full(len(shares), events)]), 0
        )
        return Measurement((all_sums / np.maximum(all_events, TINY)).clip(0.0, 1.0), all_events)

    def dispersion(self) -> np.ndarray:
        shares, total = self.histogram.counts / self.histogram.total, self.histogram.total
        values = {"score_mean": self.ranks, "score_spread": self._spreads}
        of_ranks = {name: dispersion(shares @ each, shares @ each**2, total) for name, each in values.items()}
        return np.array([of_ranks.get(name, 1.0) for name in (*statistic_names(len(self._segments)), *self.shares)])

    def _sum_classes(self, window: WindowCounts) -> list[float]:
        if not len(self._classes):
            return []
        keys, counts = window.segments_by_entity()
        return list((keys // SEGMENT_CELLS == self._classes[:, None]) @ counts.astype(float))

    def _sum_segments(self, window: WindowCounts) -> tuple[np.ndarray, np.ndarray]:
        if not len(self._segments):
            return np.empty(0), np.empty(0)
        keys, counts = window.segments_by_entity()
        code, cell = np.divmod(keys, SEGMENT_CELLS)
        watched = np.isin(code, self._segments)
        at = self._order[np.searchsorted(self._segments, code[watched], sorter=self._order)]
        cell, counts = cell[watched], counts[watched]
        sums = [np.bincount(at, counts * values[cell], len(self._segments)) for values in self._by_coarse_cell]
        return np.ravel(sums, "F"), np.bincount(at, counts, len(self._segments)).repeat(len(SEGMENT_SIGNALS))


def statistic_names(segments: int) -> list[str]:
    """The signal that each statistic of the scores belongs to, up to the named shares."""
    return [*SCORE_MEANS, *["score_kl"] * (KL_BINS.stop - KL_BINS.start), "flag_shortfall", *SEGMENT_SIGNALS * segments]


def spread_of(ranks: np.ndarray) -> np.ndarray:
    return (2 * ranks - 1) ** 2


def find_cutoff(counts: np.ndarray) -> int:
    """The first flagged bin: where the flags divide the scores best or, with no flags, where the scores suggest."""
    if counts[YES].any():
        passed = counts[NO] if counts[NO].any() else counts[UNKNOWN]
        # Set so that it flags as many as the business did, which holds even where rules flag some low scores too.
        flagged = counts[YES].sum() / (counts[YES].sum() + passed.sum())
        return min(int(Histogram(counts[YES] + passed).cuts(1 - flagged)), grid.BINS - 1)
    histogram = Histogram(counts.sum(axis=0))
    if 0.1 <= histogram.counts[grid.BINS // 2 :].sum() / histogram.total <= 0.9:  # a balanced model
        return grid.BINS // 2
    expected_positives = histogram.counts @ grid.FLOORS / histogram.total
    return min(int(histogram.cuts(1 - np.clip(expected_positives, 0.005, 0.995))), grid.BINS - 1)
