"""What a complete reference says about the features. The sampled events are let go once this is made."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from streamdrift.baseline.score_statistics import dispersion
from streamdrift.detectors.feature_ranks import Aspect, FeatureRanks
from streamdrift.drift.domain import Pool
from streamdrift.ingest.kinds import not_features
from streamdrift.stored import Stored
from streamdrift.times import DAY, HOUR, Span
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample

VALUES = 1_500_000  # feature values kept while a reference is learned, over all its windows


class FeatureReference(Stored, frozen=True):
    """The arrays have a column for each of `ranks`, and `observed` and `n` a row for each window."""

    ranks: FeatureRanks
    left_out: dict[str, str]
    spans: list[Span]
    observed: np.ndarray
    n: np.ndarray
    dispersion: np.ndarray
    deviation: np.ndarray
    correlation: np.ndarray  # with the score's rank; zero where it is slight
    influence: np.ndarray  # how closely the score follows the column: about a correlation, or zero if unproven
    clocked: np.ndarray  # whether it is a value of a feature that only tells the time, such as the hour
    pool: Pool | None

    @classmethod
    def of(cls, spans: Sequence[Span], samples: Sequence[Sample], listed: bool, zone: str | None) -> "FeatureReference":
        """`zone` is None where the windows are random folds."""
        joined = Sample.join(samples)
        left_out = {} if listed else not_features(joined.features, joined.time)
        ranks = FeatureRanks.of(joined.features, left_out)
        windows = [ranks.encode(sample.features) for sample in samples]
        observed, n = np.swapaxes([means(window) for window in windows], 0, 1)
        total = np.maximum(n.sum(axis=0), 1)
        mean = (observed * n).sum(axis=0) / total
        square = sum(np.nansum(window**2, axis=0, dtype=float) for window in windows) / total
        variance = np.maximum(square - mean**2, 1e-12)

        # Within windows, so that no rhythm can fake it.
        correlation = sum(map(with_score, windows, samples)) / sum(map(len, samples)) / np.sqrt(variance)
        # A rare category explains little of the whole, however much it moves the score of its own events.
        owner, aspect = ranks.layout()
        binary = (aspect != Aspect.RANK) & (aspect != Aspect.SPREAD)
        influence = np.minimum(1, np.abs(correlation) * np.where(binary, np.maximum(1, 0.3 / np.sqrt(variance)), 1))
        influence *= np.abs(correlation) * np.sqrt(total) > 4
        correlation *= (np.abs(correlation) >= 0.1) & (influence > 0) & (aspect != Aspect.SPREAD)

        # A feature that is much the same within a window, such as the day of the week, tells any window apart.
        between = (n * (observed - mean) ** 2).sum(axis=0) / total
        steady = (between < 0.3 * variance) | (variance < 1e-9)
        unsteady = np.isin(owner, owner[~steady & (variance > 0.02)])
        clocked = unsteady & (aspect >= Aspect.RANK) & _tell_the_time(ranks, joined, owner[unsteady])[owner]
        usable = ~unsteady & (aspect != Aspect.SPREAD)
        pool = Pool.of(spans, windows, np.flatnonzero(usable), zone) if usable.any() else None
        spread = dispersion(mean, square, total)
        return cls(
            ranks, left_out, list(spans), observed, n, spread, np.sqrt(variance), correlation, influence, clocked, pool
        )


def means(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each column, and how many values it is a mean of."""
    present = ~np.isnan(columns)
    n = present.sum(axis=0).astype(float)
    return columns.sum(axis=0, where=present, dtype=float) / np.maximum(n, 1), n


def with_score(columns: np.ndarray, sample: Sample) -> np.ndarray:
    """For each column, its covariance with the score's standardised rank, times the number of events."""
    score = rankdata(sample.cell % grid.BINS) / (len(sample) + 1) - 0.5
    return score @ np.nan_to_num(columns - means(columns)[0]) * np.sqrt(12)  # type: ignore[no-any-return]


def _tell_the_time(ranks: FeatureRanks, sample: Sample, among: np.ndarray) -> np.ndarray:
    """For each feature, whether the time of day or of the week all but decides its value, again and again."""
    found = np.zeros(len(ranks.features), bool)
    cycles = [cycle for cycle in (DAY, 7 * DAY) if np.ptp(sample.time) > 1.9 * cycle]
    for at in np.unique(among).tolist():
        values = ranks.features[at].values(sample.features)
        time, rank = sample.time[~np.isnan(values)], rankdata(values[~np.isnan(values)])
        # A week shows each of its days only once: seven values, each holding until the next takes over.
        changes = np.count_nonzero(np.diff(rank[np.argsort(time, kind="stable")]))
        found[at] = len(np.unique(rank)) == 7 and changes <= np.ptp(time) / DAY + 1
        for cycle in cycles:
            slots, slot, sizes = np.unique(time % cycle // (HOUR // 2), return_inverse=True, return_counts=True)
            left = ((rank - (np.bincount(slot, rank) / sizes)[slot]) ** 2).sum() / max(1, len(rank) - len(slots))
            found[at] |= len(rank) > 2 * len(slots) and left < 0.15 * rank.var()
    return found
