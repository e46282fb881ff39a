"""What is normal for a model's scores. Its versions share one rhythm and variability, and each has its own levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from streamdrift.baseline.expectation import PRIOR_WINDOWS, Expectation
from streamdrift.baseline.score_statistics import FLAG_RATE, KL_BINS, MEAN, SEGMENT_SIGNALS, ScoreStatistics
from streamdrift.baseline.seasonal import Baseline
from streamdrift.config import ModelSettings
from streamdrift.detectors import Histogram
from streamdrift.detectors.score_kl import divergence
from streamdrift.drift.classic import Classic
from streamdrift.ingest.columns import YES
from streamdrift.labels.bands import Bands
from streamdrift.stats.glm import log_odds
from streamdrift.times import DAY, HOUR, Span
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, by_flag
from streamdrift.windows.summary import SEGMENT_CELLS
from streamdrift.windows.tally import Tally

SEGMENT_EVENTS = 100  # that a segment needs in the reference to be watched


class ScoreBaseline:
    def __init__(self, lessons: Sequence[WindowCounts], timed: bool, settings: ModelSettings) -> None:
        self.settings, self.timed = settings, timed
        self.segments = _watched(lessons)
        names = {code: name for lesson in lessons for code, name in lesson.segment_names.items()}
        self.segment_names = [names[code] for code in self.segments.tolist()]
        versions = [version for version, _ in Counter(lesson.version for lesson in lessons).most_common()]
        self.lessons: Mapping[str, list[WindowCounts]] = {
            v: [each for each in lessons if each.version == v] for v in versions
        }
        self.primary = versions[0]
        self.has_flags = any(by_flag(lesson.scores)[YES].any() for lesson in lessons)
        scales = {
            name: ScoreStatistics(own, settings, self.segments, self.has_flags) for name, own in self.lessons.items()
        }
        observed, n = np.swapaxes([scales[lesson.version].measure(lesson) for lesson in lessons], 0, 1)

        # Of each statistic: its segment, or -1 for the whole, and its place among `SIGNALS`.
        segment, kind = np.divmod(np.arange(n.shape[1] - KL_BINS.stop), len(SEGMENT_SIGNALS))
        self.owner, self.kind = np.r_[np.full(KL_BINS.stop, -1), segment], np.r_[np.arange(KL_BINS.stop), kind]
        # Where the business sets the flag or the cutoff, a flag rate means the same whatever a version's scale.
        self.shared = (self.kind == FLAG_RATE) & (settings.cutoff != "auto" or self.has_flags)
        groups = np.array([versions.index(lesson.version) for lesson in lessons])
        spans = [lesson.span for lesson in lessons]
        dispersion = scales[self.primary].dispersion()
        zone = settings.window.timezone
        self.baseline = Baseline(spans if timed else None, zone, observed, n, dispersion, groups, self.shared)
        self._kl_movement = self._movement_of_kl(observed[:, KL_BINS], n[:, 0])
        self._sizes, self._clock = n[:, 0], np.array([span.start for span in spans])
        self._kl_freedom = float(np.median(self.baseline.expect(spans[0]).freedom[KL_BINS]))

        # A new version's levels are used after about a day of windows, and fixed after about a day of events.
        distinct = len(set(spans)) if timed else len(spans)
        per_day = DAY / np.median([span.end - span.start for span in spans]) if timed else 24
        self.windows_to_learn = int(min(np.clip(per_day, 3, 24), max(2, distinct)))
        self.events_to_learn = min(20_000, n[:, 0].sum() / distinct * self.windows_to_learn)
        self.ties = scales[self.primary].histogram.counts.max() / scales[self.primary].histogram.total

    def kl_threshold(self, expected: Expectation, span: Span, events: int, alpha: float, min_effect: float) -> float:
        """Twice the KL is chi-squared by sampling, plus a movement that at worst lies all in one direction."""
        shares, freedom = expected.mean, self._kl_freedom + PRIOR_WINDOWS
        bins = max(1, int((shares > 1e-3).sum()) - 1)
        error = float(np.minimum(shares * (1 - shares) ** 2 * expected.error, 0.5 / bins).sum()) / bins
        skew = 1 + 2 / np.sqrt(events)  # thin bins give this direction of KL a longer tail than chi-squared has
        sampling = chdtri(bins, alpha) * (skew / events + error)
        # A misfit at this hour may hide under the noise of the reference's few windows, and stand out in a burst.
        apart = np.abs((self._clock - span.start + DAY // 2) % DAY - DAY // 2)
        alike = self._sizes[apart <= max(apart.min(), HOUR // 2)]
        hidden = chdtri(bins, 0.05) * max(0, 1 - alike.mean() / events) ** 2 / alike.sum()
        movement = self._kl_movement if self.timed else float((shares * (1 - shares) ** 2) @ expected.movement) / 4
        return float(
            max(sampling + hidden + stdtrit(freedom, alpha / 2) ** 2 * movement, bins / events + min_effect**2) / 2
        )

    def _movement_of_kl(self, observed: np.ndarray, events: np.ndarray) -> float:
        shares = self.baseline.fitted[:, KL_BINS] / self.baseline.fitted[:, KL_BINS].sum(axis=1, keepdims=True)
        bins = (shares > 1e-3).sum(axis=1) - 1
        excess = (
            2 * divergence(shares, observed * events[:, None]) * len(events) / max(1, len(events) - 1) - bins / events
        )
        return max(0.0, float(np.average(excess, weights=events)))


@dataclass(frozen=True, eq=False)
class VersionBaseline:
    """One version's place against the norms, from some of its windows."""

    norms: ScoreBaseline
    lessons: Sequence[WindowCounts]
    primary: bool  # the baseline is this version's own
    shift: float = 0.0  # how far the population had moved when its lessons were learned, in standard deviations

    @cached_property
    def scale(self) -> ScoreStatistics:
        return ScoreStatistics(self.lessons, self.norms.settings, self.norms.segments, self.norms.has_flags)

    @cached_property
    def probits(self) -> np.ndarray:
        """Where each bin would rank among the reference's events, in standard deviations, whenever it was learned."""
        edge = 0.5 / self.scale.histogram.total
        own = ndtri(np.clip(self.scale.ranks, edge, 1 - edge))
        return own + np.sqrt(2) * ndtri(self._means[1][MEAN]) + self.shift  # type: ignore[no-any-return]

    @cached_property
    def bands(self) -> Bands:
        return Bands(self.scale.histogram.counts, self.probits, self.scale.flagged(np.arange(grid.CELLS)))

    @cached_property
    def classic(self) -> Classic:
        windows = [Histogram(by_flag(lesson.scores).sum(axis=0)) for lesson in self.lessons]
        folds = self.primary and not self.norms.timed
        return Classic(windows, folds, grid.FLOORS[max(1, self.scale.cutoff)], self.norms.settings.alerts)

    def expect(self, span: Span) -> Expectation:
        expected = self.norms.baseline.expect(span)
        if self.primary:
            return expected
        observed, predicted, n = self._means
        error = expected.dispersion / ((n + 0.5) * observed * (1 - observed)) + expected.movement / 2
        own = ~self.norms.shared
        return expected.shifted(own * (log_odds(observed) - log_odds(predicted)), own * error)

    @cached_property
    def _means(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Over its lessons: each statistic, what the baseline expected of it, and its number of events."""
        observed, n = np.swapaxes([self.scale.measure(lesson) for lesson in self.lessons], 0, 1)
        predicted = self.norms.baseline.means([lesson.span for lesson in self.lessons])
        total = n.sum(axis=0)
        return ((observed * n).sum(axis=0) + 0.25) / (total + 0.5), np.average(predicted, 0, n + 1e-9), total


def _watched(lessons: Sequence[WindowCounts]) -> np.ndarray:
    """The segments that recur in the reference. One that does not may be a name, and has no normal to compare with."""
    each = [Tally.of(lesson.segments.keys // SEGMENT_CELLS, lesson.segments.counts) for lesson in lessons]
    events, windows = Tally.join(each), Tally.of(np.concatenate([tally.keys for tally in each]))
    return events.keys[(events.counts >= SEGMENT_EVENTS) & (windows.counts >= max(2, len(lessons) / 8))]
