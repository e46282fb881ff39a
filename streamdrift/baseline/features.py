"""What a complete reference says about the features. The sampled events are let go once this is made."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.forest_rows import ForestRows
from streamdrift.baseline.statistics import features
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.detectors.encoding import Distinct, Encoder
from streamdrift.detectors.feature_ranks import CATEGORIES, FAMILIAR_FROM, Aspect, FeatureRanks
from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.table import Table
from streamdrift.stats.ranks import midranks
from streamdrift.stats.shares import TINY, dispersion
from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.counts import entity_weights, one_for_each_entity
from streamdrift.windows.sample import Sample

MATTERS = 0.1  # the influence from which the score is said to follow a feature: a small effect, in Cohen's terms
_PROVEN = 4  # standard errors of a correlation; among hundreds of columns, chance reaches 3
_RANK_SD = 0.3  # about the standard deviation of ranks
# A feature is one of context if this share of a column's variance lies between windows. A strong daily rhythm
# gives 0.2, and the hour or the weather about 0.9.
_BETWEEN_WINDOWS = 0.5
_VARIED = 0.02  # a variance; a column with less, such as a rare category, shows nothing of its feature's nature
_HIGH_SCORE = 0.98  # a quantile near where most models flag, with enough events above it to share out by value
_UNSEEN = -1.0  # a code that no text has


class FeatureReference(Stored, frozen=True, dict=True):
    """The features' ranks, their statistics in each window, and how closely the score follows each."""

    ranks: FeatureRanks
    left_out: dict[str, str]  # fields that are not features, and why
    spans: list[Span]
    observed: np.ndarray  # a row for each span, and a column for each statistic
    events: np.ndarray
    dispersion: np.ndarray
    deviation: np.ndarray  # this and the next two have an entry for each encoded column
    correlation: np.ndarray  # with the score's rank; zero where it is slight
    influence: np.ndarray  # how closely the score follows the column: about a correlation, or zero if unproven
    forest_rows: ForestRows | None
    risks: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, spans: Sequence[Span], samples: Sequence[Sample], listed: bool, zone: str | None) -> "FeatureReference":
        """`listed` says that the user chose the features. `zone` is None where the windows are random folds."""
        joined = Sample.join(samples)
        left_out = {} if listed else not_features(joined.features, joined.time)
        ranks = FeatureRanks.of(joined.features, left_out)
        bins = joined.cell % grid.BINS
        risks = features.risks_of(ranks, joined.features, bins > np.quantile(bins, _HIGH_SCORE))
        statistics = features.FeatureStatistics(ranks, risks)
        encoder, tables = statistics.encoder, [sample.features for sample in samples]
        by_window, squares, covariances, rows = [], [], [], []
        for table, sample in zip(_as_seen_by_the_others(tables, ranks, joined.features), samples, strict=True):
            window, weights = encoder.distinct(table), entity_weights(sample)
            by_window.append(statistics.measure(window, weights))
            squares.append(features.means(encoder, window, window.weigh(weights), power=2))
            covariances.append(with_score(encoder, window, sample))
            rows.append(encoder.as_bytes(window, one_for_each_entity(sample)))

        measured, owner, aspect = Measurement.stack(by_window), encoder.owner, encoder.aspect
        mean, events = (side[: len(owner)] for side in measured.pooled())
        square = Measurement.stack(squares).pooled().observed
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-12))

        # Within windows, so that no rhythm can fake it.
        correlation = sum(covariances) / len(joined) / deviation
        # A rare category explains little of the whole, however much it moves the score of its own events.
        binary = (aspect != Aspect.RANK) & (aspect != Aspect.SPREAD)
        influence = np.minimum(1, np.abs(correlation) * np.where(binary, np.maximum(1, _RANK_SD / deviation), 1))
        influence[np.abs(correlation) * np.sqrt(events) <= _PROVEN] = 0
        correlation[(np.abs(correlation) < MATTERS) | (influence == 0) | (aspect == Aspect.SPREAD)] = 0

        of_all = np.ones(measured.events.shape[1])
        of_all[: len(owner)] = dispersion(mean, square, events)
        made = cls(ranks, left_out, list(spans), *measured, of_all, deviation, correlation, influence, None, risks)
        # A feature of context would tell any window apart, and a spread tells a forest nothing that a rank does not.
        usable = np.flatnonzero(~made.contextual[owner] & (aspect != Aspect.SPREAD))
        made = replace(made, forest_rows=ForestRows.of(spans, rows, usable, zone) if len(usable) else None)
        vars(made)["statistics"] = statistics  # which spares making them again
        return made

    @cached_property
    def statistics(self) -> features.FeatureStatistics:
        return features.FeatureStatistics(self.ranks, self.risks)

    @cached_property
    def contextual(self) -> np.ndarray:
        """For each feature, whether it is much the same within a window, as the hour or the weather is."""
        owner, aspect = self.ranks.layout()
        observed, events = self.observed[:, : len(owner)], self.events[:, : len(owner)]
        mean, total = Measurement(observed, events).pooled()
        between, variance = (events * (observed - mean) ** 2).sum(axis=0) / np.maximum(total, TINY), self.deviation**2
        varied = (variance > _VARIED) | ((aspect == Aspect.RANK) & (variance > 1e-4))
        telling = (between > _BETWEEN_WINDOWS * variance) & varied
        return np.isin(np.arange(len(self.ranks.features)), owner[telling])

    def influence_by_feature(self) -> dict[str, float]:
        """Comparing events within a window cannot measure that of a feature of context, so it is taken to matter."""
        influence = np.where(self.contextual, MATTERS, 0)
        np.maximum.at(influence, self.ranks.layout()[0], self.influence)
        return dict(zip(self.ranks.names, influence.tolist(), strict=True))


def with_score(encoder: Encoder, window: Distinct, sample: Sample) -> np.ndarray:
    """For each column, its covariance with the score's standardised rank, times the number of events."""
    bins, count = sample.cell % grid.BINS, len(sample)
    score = (midranks(np.bincount(bins))[bins] - 0.5) * count / (count + 1) * np.sqrt(12)
    products, scores = encoder.sums(window, window.weigh(score))
    return products - scores * features.means(encoder, window, window.weigh(np.ones(count))).observed


def _as_seen_by_the_others(windows: Sequence[Table], ranks: FeatureRanks, whole: Table) -> list[Table]:
    """Each window, with each text made unfamiliar that is familiar only thanks to the window itself.

    A later window has no part in what is familiar. Without this it would seem to have more new values than usual.
    """
    windows = [replace(window, values=window.values.copy()) for window in windows]
    for feature in (each for each in ranks.features if each.textual and len(each.familiar) > CATEGORIES):
        in_whole = np.rint(feature.familiar_shares * np.count_nonzero(~np.isnan(feature.values(whole))))
        having = [window for window in windows if feature.name in window.texts]
        columns = [window.values[:, len(window.numbers) + window.texts.index(feature.name)] for window in having]
        places = np.split(feature.places(np.concatenate(columns)), np.cumsum([len(each) for each in columns])[:-1])
        for codes, place in zip(columns, places, strict=True):
            elsewhere = in_whole - np.bincount(place[place >= 0], minlength=len(in_whole))
            unseen = (place >= 0) & (elsewhere[place] < FAMILIAR_FROM)
            codes[unseen] = _UNSEEN - place[unseen]
    return list(windows)
