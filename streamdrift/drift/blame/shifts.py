"""Says how a number has moved, in its own units. Each verb is chosen by the figures that are quoted with it."""

import numpy as np

from streamdrift.baseline.sample.columns import quantiles
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.drift.blame.words import in_share, number, predicate, sampled_percent
from streamdrift.drift.slices.clauses import between, meets, ranges, round_cuts, strength, strongest, to_digits
from streamdrift.drift.slices.stretch import Sides, Stretch
from streamdrift.outputs import Change

_QUARTILES = [0.25, 0.5, 0.75]
_TIED = 0.08  # a share on one value, from which a median moves in steps and misleads
_SAME_ZEROS = 0.05  # the most that the share of zeros may change, for the other values to tell the story
_ALIKE = 0.5  # the least that one quartile may move of what another does, for the whole to have moved
_RESIZED = 0.1  # a smaller change in proportion, such as a year's, is better told as a shift
_FEWEST = 20  # events, for a median
_VISIBLE = 9  # a G statistic: three standard errors
_FRACTIONS = {2: "half", 3: "a third of", 4: "a quarter of", 10: "a tenth of", 100: "a hundredth of"}


def describe_shift(
    column: int, aspect: Aspect, observed: float, expected: float, stretch: Stretch
) -> tuple[Change, str]:
    """`observed` and `expected` are the mean rank or the spread of ranks, as `aspect` says."""
    sides = stretch.whole
    change: Change = "shifted" if aspect == Aspect.RANK else "spread"
    clauses = ranges(column, stretch, sides, fine=True)
    middle = round_cuts(quantiles(sides.normal.columns[column], sides.normal.weights, _QUARTILES[::2]))
    if aspect == Aspect.SPREAD and len(middle) == 2:
        clauses.append(between(column, stretch.features[column].name, *middle))
    clause = strongest(clauses, sides)
    if not clause or strength([clause], sides) < _VISIBLE:  # a slow change, which takes more events to see
        return change, _by_ranks(aspect, observed, expected)
    if whole := as_a_whole(column, sides):
        return "shifted", whole
    shares = (sampled_percent(side.share(meets([clause], side))) for side in sides)
    return change, f"{predicate(clause.conditions)} {in_share(*shares)}"


def as_a_whole(column: int, sides: Sides) -> str | None:
    """Where all its values have been multiplied, or moved, alike. Zeros that are many and stay so are left out."""
    zeros, usual_zeros = (side.share(side.columns[column] == 0) for side in sides)
    without_zeros = usual_zeros >= _TIED and abs(zeros - usual_zeros) <= _SAME_ZEROS
    found = []
    for side in sides:
        values = side.columns[column]
        kept = np.isfinite(values) & ((values != 0) | (not without_zeros))
        values, weights = values[kept], side.weights[kept]
        if len(values) < _FEWEST or np.unique(values, return_counts=True)[1].max() > max(2, _TIED * len(values)):
            return None
        found.append(quantiles(values, weights, [0, *_QUARTILES]).astype(float))
    (least, *now), (usual_least, *usual) = found
    median, usual_median = to_digits(now[1], 3), to_digits(usual[1], 3)
    if median == usual_median:
        return None
    apart = " apart from zeros" if without_zeros else ""
    has_size = min(least, usual_least) >= 0 and min(*now, *usual) > 0
    if has_size and abs(median / usual_median - 1) >= _RESIZED and _alike(np.log(now) - np.log(usual)):
        size = _size(median / usual_median)
        return f"is about {size} its usual size (median{apart} {number(median)}, normally {number(usual_median)})"
    if _alike(np.subtract(now, usual)):
        way = "up" if median > usual_median else "down"
        return f"shifted {way}, to a median{apart} of {number(median)} (normally {number(usual_median)})"
    return None


def _alike(moves: np.ndarray) -> bool:
    return bool(moves.min() * moves.max() > 0 and np.abs(moves).min() >= _ALIKE * np.abs(moves).max())


def _size(ratio: float) -> str:
    """What comes before "its usual size"."""
    if ratio >= 1.95:
        return f"{number(to_digits(ratio, 2))} times"
    for parts, words in _FRACTIONS.items():
        if 0.9 <= ratio * parts <= 1.1:
            return words
    if ratio < 0.5:
        return f"{number(to_digits(100 * ratio, 2))}% of"
    return f"{abs(ratio - 1):.0%} {'above' if ratio > 1 else 'below'}"


def _by_ranks(aspect: Aspect, observed: float, expected: float) -> str:
    if aspect == Aspect.SPREAD:
        return f"has lately varied {'more' if observed > expected else 'less'} than usual"
    return f"has lately been a little {'higher' if observed > expected else 'lower'} than usual"
