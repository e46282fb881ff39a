"""What is drawn for a drift event: the windows of its incident, pooled, beside the reference."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamdrift.baseline.history import Rows
from streamdrift.baseline.sample.bins import Bins
from streamdrift.baseline.sample.columns import SCORES
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.baseline.statistics.scores import KL_BINS, ScoreStatistics
from streamdrift.baseline.version import VersionScale
from streamdrift.config.scale import ScoreScale
from streamdrift.detectors.feature_ranks import CATEGORIES
from streamdrift.drift.blame.changes import spelled
from streamdrift.drift.blame.words import number
from streamdrift.drift.sequential.alarms import Alarm
from streamdrift.drift.slices.clauses import round_cuts, to_digits
from streamdrift.drift.slices.stretch import Stretch
from streamdrift.outputs import Comparison, DriftEvent, Evidence
from streamdrift.signals import SCORE_MEANS
from streamdrift.stats.shares import times_odds
from streamdrift.times import Span, millis
from streamdrift.windows import grid

FEATURES = 4
_EIGHTHS = [1, 3, 5, 7, 9, 11, 13, 14]  # of the cuts of KL's 16 bins, with the last sixteenth
_TAILS = "tail_98", "tail_99_5"
_WORTH_A_BIN = 1e-3  # the share from which nulls, or other values, are drawn


def evidence(
    event: DriftEvent, history: Rows, alarms: Mapping[Subject, Alarm], stretch: Stretch, scale: VersionScale
) -> Evidence | None:
    """Where labels show harm, it is of the windows that had it. A feature that moved only later is then left out."""
    harm = event.window.labels.harm if event.window.labels else None
    span = Span(*map(millis, (harm.start, harm.end) if harm else (event.since, event.window.end)))
    scores = _compare_scores(span, history, scale, stretch)
    known = set(scale.fixed.features.ranks.names) - {each.name for each in alarms if alarms[each].since >= span.end}
    names = [feature.name for feature in event.window.features if feature.name in known and stretch.windows]
    return (
        Evidence(event.id, scores, [_compare_feature(name, stretch) for name in names[:FEATURES]]) if scores else None
    )


def _compare_scores(span: Span, history: Rows, scale: VersionScale, stretch: Stretch) -> Comparison | None:
    """Those of the windows in a span, from their statistics, which last for as long as late labels take.

    A release whose scale is not yet known has none. Its sampled scores are shown beside the reference's own.
    """
    events = history.events[:, KL_BINS.start] * (history.spans[:, 0] < span.end) * (history.spans[:, 1] > span.start)
    units = scale.fixed.settings.scale
    if events.any():
        own = times_odds(history.observed[:, scale.fixed.layout.scores].astype(float), -scale.offset)
        shares = np.average(own, 0, events)
        in_bins = shares[KL_BINS] / shares[KL_BINS].sum()
        tails = shares[[SCORE_MEANS.index(name) for name in _TAILS]]
        return _scores(scale.statistics, units, np.r_[1 - np.cumsum(in_bins)[_EIGHTHS], tails])
    if not stretch.windows or stretch.windows[0].span.start >= span.end:
        return None
    now, cuts = stretch.whole.now, np.minimum(_cuts(scale.fixed.scale), grid.BINS - 1)
    return _scores(scale.fixed.scale, units, np.array([now.share(stretch.risks >= SCORES[cut]) for cut in cuts]))


def _compare_feature(name: str, stretch: Stretch) -> Comparison:
    column, normal = stretch.fixed.features.ranks.names.index(name), stretch.whole.normal
    bins = Bins.of(stretch.features[column], normal.columns[column], normal.weights, CATEGORIES)
    if bins.ranked:
        # Edges are rounded as they are shown, so that each bin holds what its name says.
        edges = round_cuts(bins.values)
        bins = Bins(name, False, True, np.array(edges, np.float32))
        names = [*(f"≤ {number(edge)}" for edge in edges), f"> {number(edges[-1])}" if edges else "any value", "text"]
    else:
        names = [spelled(column, value, stretch) or f"no. {at}" for at, value in enumerate(bins.values.tolist(), 1)]
        names.append("other")
    now, usual = (bins.count(side.columns[column], side.weights) / side.weights.sum() for side in stretch.whole)
    drawn = (np.arange(len(bins)) < len(bins) - 2) | (np.maximum(now, usual) >= _WORTH_A_BIN)
    return _comparison(name, np.array([*names, "missing"], object)[drawn].tolist(), usual[drawn], now[drawn])


def _cuts(statistics: ScoreStatistics) -> np.ndarray:
    return np.r_[statistics.kl.cuts[_EIGHTHS], [statistics.tails[name] for name in _TAILS]]


def _scores(statistics: ScoreStatistics, units: ScoreScale, above: np.ndarray) -> Comparison:
    """`above` has the share of events from each of `_cuts` on. Ties make some cuts the same, or put them at an end."""
    cuts, first = np.unique(_cuts(statistics), return_index=True)
    inner = (cuts > 0) & (cuts < grid.BINS)
    cuts, above = cuts[inner], np.minimum.accumulate(np.clip(above[first][inner], 0, 1))
    edges = _told_apart(units.from_unit(grid.FLOORS[cuts]).tolist())
    safer, riskier = ">≤" if units.is_reversed else "<≥"
    bins = [*(f"{safer} {edge}" for edge in edges), f"{riskier} {edges[-1]}" if edges else "any value"]
    reference = statistics.histogram.between(cuts) / statistics.histogram.total
    return _comparison("score", bins, reference, -np.diff(np.r_[1, above, 0]))


def _told_apart(edges: list[float]) -> list[str]:
    """To three digits, or to more where scores crowd near an end of their scale."""
    spellings = ([f"{to_digits(edge, digits):.10g}" for edge in edges] for digits in range(3, 11))
    return next(each for each in spellings if len(set(each)) == len(edges))


def _comparison(name: str, bins: Sequence[str], reference: np.ndarray, window: np.ndarray) -> Comparison:
    before, after = ([to_digits(share) for share in each.tolist()] for each in (reference, window))
    return Comparison(name, list(bins), before, after)
