"""The conditions that a slice can be made of, and how strongly the events that meet one have changed."""

from collections.abc import Sequence
from math import floor, log10
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from streamdrift.baseline.sample.columns import LARGEST, SCORE, SCORES, SEGMENT, narrowed, quantiles
from streamdrift.detectors.feature_ranks import CATEGORIES, NULL
from streamdrift.drift.slices.stretch import Side, Sides, Stretch, may_be_shown
from streamdrift.outputs.slices import Condition
from streamdrift.stats.shares import TINY
from streamdrift.windows import grid

# The quantiles at which a number is cut: finely where it is what changed, and coarsely where it may say where.
_FINE = [0.002, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99, 0.998]
_COARSE = [0.05, 0.2, 0.5, 0.8, 0.95]
_MOST_DIGITS = 4  # few enough that a number which is really an account's gives nothing away
_TOLD_APART = 0.75  # of the cuts, which must stay distinct when they are rounded
_RECURRING = 0.02  # the share from which one value of a number with many is a tie
_RISE = 1.25  # what some events gain the others lose, and a rise says more
_ONE_VALUE = 1.05  # "is 1" is plainer than "is above 0"


class Clause(NamedTuple):
    """A closed interval in one column, and how it is published."""

    column: int
    low: float
    high: float
    conditions: tuple[Condition, ...]


def masks(clauses: Sequence[Clause], side: Side) -> np.ndarray:
    """A row for each clause, which says which events meet it."""
    values = side.columns[[clause.column for clause in clauses]]
    low, high = np.array([(each.low, each.high) for each in clauses], np.float32).reshape(-1, 2).T[:, :, None]
    return (values >= low) & (values <= high)


def meets(clauses: Sequence[Clause], side: Side) -> np.ndarray:
    return np.logical_and.reduce(masks(clauses, side))


def g_statistic(hits: np.ndarray, size: np.ndarray, usual_hits: np.ndarray, usual_size: np.ndarray) -> np.ndarray:
    """The likelihood-ratio statistic for two shares being the same. Its root is about a standard normal's size."""

    def log_likelihood(hits: np.ndarray, size: np.ndarray) -> np.ndarray:
        share = np.clip(hits / np.maximum(size, TINY), 0, 1)
        return size * (xlogy(share, share) + xlogy(1 - share, 1 - share))

    apart = log_likelihood(hits, size) + log_likelihood(usual_hits, usual_size)
    return np.maximum(2 * (apart - log_likelihood(hits + usual_hits, size + usual_size)), 0)


def strength(clauses: Sequence[Clause], sides: Sides) -> float:
    """The G statistic of the events that meet them all."""
    counts = [np.float64(each) for side in sides for each in (side.weights @ meets(clauses, side), side.weights.sum())]
    return float(g_statistic(*map(np.asarray, counts)))


def of_one_value(clauses: Sequence[Clause]) -> np.ndarray:
    return np.array([each.low == each.high for each in clauses], bool)


def plainness(one_value: np.ndarray, share: np.ndarray, usual_share: np.ndarray) -> np.ndarray:
    """What to weigh clauses' strengths by. A range that holds most events either way is better said by the rest."""
    weight = np.where(share > usual_share, _RISE, 1) * np.where(one_value, _ONE_VALUE, 1)
    return weight * (one_value | (np.minimum(share, usual_share) <= 0.5))


def strongest(clauses: Sequence[Clause], sides: Sides) -> Clause | None:
    if not clauses:
        return None
    hits, usual_hits = ((masks(clauses, side) @ side.weights).astype(float) for side in sides)
    size, usual_size = (np.array(side.weights.sum(), float) + TINY for side in sides)
    weighed = g_statistic(hits, size, usual_hits, usual_size)
    weighed *= plainness(of_one_value(clauses), hits / size, usual_hits / usual_size)
    return clauses[int(weighed.argmax())] if weighed.any() else None


def clauses_on(column: int, stretch: Stretch, sides: Sides, fine: bool) -> list[Clause]:
    """Their values come from `sides`, and so owe nothing to any events that are kept back."""
    if column == SCORE:
        return ranges(column, stretch, sides, fine)
    if column == SEGMENT:
        return [in_segment(name, stretch) for name in stretch.segments]
    feature = stretch.features[column]
    found = [Clause(column, NULL, NULL, (Condition(feature.name, missing=True),))]
    if not feature.textual:
        found += ranges(column, stretch, sides, fine)
    if may_be_shown(feature, stretch.fixed) and (fine or len(feature.familiar)):
        found += filter(None, (_one_value(column, value, stretch) for value in _common_values(column, stretch, sides)))
    return found


def in_segment(name: str, stretch: Stretch) -> Clause:
    code = stretch.segments[name]
    return Clause(SEGMENT, code, code, (Condition(next(iter(stretch.fixed.segment_fields), "segment"), equals=name),))


def ranges(column: int, stretch: Stretch, sides: Sides, fine: bool) -> list[Clause]:
    """Above and below round numbers near a number's quantiles."""
    name = "score" if column == SCORE else stretch.features[column].name
    sources = sides if fine else [sides.normal]
    levels = _FINE if fine else _COARSE
    values = np.concatenate([quantiles(side.columns[column], side.weights, levels) for side in sources])
    cuts = _cuts_of_scores(values, stretch, sides) if column == SCORE else round_cuts(values)
    if column != SCORE and not stretch.fixed.sample.real:  # nothing is known of its tails
        knots = stretch.features[column].knots
        cuts = [cut for cut in cuts if len(knots) and knots[0] <= cut <= knots[-1]]
    return [each for cut in cuts for each in (between(column, name, cut, None), between(column, name, None, cut))]


def between(column: int, name: str, above: float | None, below: float | None) -> Clause:
    low, high, conditions = -LARGEST, LARGEST, []
    if above is not None:
        low = float(np.nextafter(np.float32(above), np.float32(LARGEST)))
        conditions.append(Condition(name, above=above))
    if below is not None:
        high = float(np.nextafter(np.float32(below), np.float32(-LARGEST)))
        conditions.append(Condition(name, below=below))
    return Clause(column, low, high, tuple(conditions))


def round_cuts(cuts: np.ndarray) -> list[float]:
    """To two digits, or to more for numbers such as years, which differ only later."""
    distinct = np.unique(cuts).tolist()
    for digits in range(2, _MOST_DIGITS + 1):
        rounded = sorted({to_digits(cut, digits) for cut in distinct})
        if len(rounded) >= _TOLD_APART * len(distinct):
            break
    return [cut for cut in rounded if abs(cut) < LARGEST / 2]


def to_digits(value: float, digits: int = _MOST_DIGITS) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def _cuts_of_scores(values: np.ndarray, stretch: Stretch, sides: Sides) -> list[float]:
    """Scores are known only to a bin of the grid, so no cut may fall in one that holds a tie."""
    distinct, units = np.unique(values), stretch.fixed.settings.scale
    cuts = round_cuts(distinct[:-1] / 2 + distinct[1:] / 2)
    in_bin = units.from_unit(SCORES[grid.bins(np.clip(units.to_unit(cuts), 0, 1))]).astype(np.float32)
    tied = [any(side.share(side.columns[SCORE] == score) >= _RECURRING for side in sides) for score in in_bin]
    return [cut for cut, is_tied in zip(cuts, tied, strict=True) if not is_tied]


def _common_values(column: int, stretch: Stretch, sides: Sides) -> list[float]:
    """Those of the reference, which may have gone, and the present ones, which may be new."""
    feature, values = stretch.features[column], sides.now.columns[column]
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    least = 1 if feature.textual or len(feature.familiar) else max(2, _RECURRING * len(values))
    commonest = np.argsort(-counts, kind="stable")[: min(CATEGORIES, np.count_nonzero(counts >= least))]
    return sorted({*narrowed(feature.familiar[:CATEGORIES], feature.textual).tolist(), *distinct[commonest].tolist()})


def _one_value(column: int, value: float, stretch: Stretch) -> Clause | None:
    feature = stretch.features[column]
    if feature.textual:
        word = stretch.word(column, value)
        return None if word is None else Clause(column, value, value, (Condition(feature.name, equals=word),))
    if abs(value) >= LARGEST / 2:
        return None
    if np.float32(to_digits(value)) == np.float32(value):
        return Clause(column, value, value, (Condition(feature.name, equals=to_digits(value)),))
    step = 10.0 ** (floor(log10(abs(value))) - _MOST_DIGITS + 1)  # it has more digits than may be shown
    return between(column, feature.name, *(to_digits((floor(value / step) + side) * step) for side in (0, 1)))
