"""What a complete reference says about the features. The sampled events are let go once this is made."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.stats import rankdata

from streamdrift.detectors.feature_ranks import Aspect, FeatureRanks
from streamdrift.ingest.kinds import not_features
from streamdrift.verdicts.domain import Pool
from streamdrift.verdicts.scale import dispersion
from streamdrift.verdicts.span import Span
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample

VALUES = 1_500_000  # feature values kept while a reference is learned, over all its windows


class Profile(Struct, frozen=True):
    """The arrays have a column for each of `ranks`, and `observed` and `n` a row for each window."""

    ranks: FeatureRanks
    left_out: dict[str, str]
    spans: list[Span]
    observed: np.ndarray
    n: np.ndarray
    dispersion: np.ndarray
    influence: np.ndarray  # how closely the score follows the column: about a correlation, or zero if unproven
    pool: Pool | None

    @classmethod
    def of(cls, spans: Sequence[Span], samples: Sequence[Sample], listed: bool, zone: str | None) -> "Profile":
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

        covariance = np.zeros(len(mean))
        for window, sample in zip(windows, samples, strict=True):  # within windows, so that no rhythm can fake it
            score = rankdata(sample.cell % grid.BINS) / (len(sample) + 1) - 0.5
            covariance += score @ np.nan_to_num(window - means(window)[0]) * np.sqrt(12) / total
        correlation = np.abs(covariance) / np.sqrt(variance)
        # A rare category explains little of the whole, however much it moves the score of its own events.
        aspect = ranks.layout()[1]
        binary = (aspect != Aspect.RANK) & (aspect != Aspect.SPREAD)
        influence = np.minimum(1, correlation * np.where(binary, np.maximum(1, 0.3 / np.sqrt(variance)), 1))
        influence *= correlation * np.sqrt(total) > 4

        # A feature that is much the same within a window, such as the day of the week, tells any window apart.
        between = (n * (observed - mean) ** 2).sum(axis=0) / total
        steady = (between < 0.3 * variance) | (variance < 1e-9)
        owner = ranks.layout()[0]
        usable = ~np.isin(owner, owner[~steady & (variance > 0.02)]) & (aspect != Aspect.SPREAD)
        pool = Pool.of(spans, windows, np.flatnonzero(usable), zone) if usable.any() else None
        return cls(ranks, left_out, list(spans), observed, n, dispersion(mean, square, total), influence, pool)


def means(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each column, and how many values it is a mean of."""
    present = ~np.isnan(columns)
    n = present.sum(axis=0).astype(float)
    return columns.sum(axis=0, where=present, dtype=float) / np.maximum(n, 1), n
