"""Says how a feature has changed, without spelling out a value that could be someone's name or card number."""

from typing import NamedTuple

import numpy as np

from streamdrift.baseline.sample.columns import narrowed
from streamdrift.baseline.statistics.features import far_outside
from streamdrift.detectors.feature_ranks import CATEGORIES, Aspect
from streamdrift.drift.blame.shifts import as_a_whole, describe_shift
from streamdrift.drift.blame.words import in_share, number, percent, sampled_percent
from streamdrift.drift.slices.clauses import to_digits
from streamdrift.drift.slices.stretch import Side, Stretch
from streamdrift.outputs import Change, MovedFeature, rounded
from streamdrift.stats.shares import angle

_NEARLY_ALL = 0.95


def appearance(name: str, share: float) -> MovedFeature:
    size = float(angle(np.array(share)))
    detail = f"is new, and in {percent(share)} of events" if share else "is new, and comes and goes"
    return MovedFeature(name, "appeared", rounded(size), False, detail)


class Moved(NamedTuple):
    """The statistic of a feature that tells its change best."""

    aspect: Aspect
    place: int  # among the feature's statistics of that aspect
    size: float  # signed, in standard deviations
    observed: float  # where these are shares, they are of all events, with or without a value
    expected: float


def describe(column: int, moved: Moved, stretch: Stretch) -> tuple[Change, str]:
    """`column` is the position of the feature."""
    feature, rose = stretch.features[column], moved.size > 0
    shares = in_share(sampled_percent(moved.observed), sampled_percent(moved.expected))
    in_a_tail = moved.aspect in (Aspect.LOW, Aspect.HIGH, Aspect.FAR)
    if in_a_tail and _mostly_outside(column, stretch) and (whole := as_a_whole(column, stretch.whole)):
        return "out_of_range", whole
    match moved.aspect:
        case Aspect.NULL:
            return "went_null" if rose else "appeared", f"is null {shares}"
        case Aspect.OTHER_TYPE:
            return "changed_type", f"is {'a number' if feature.textual else 'text'} {shares}"
        case Aspect.RANK | Aspect.SPREAD:
            return describe_shift(column, moved.aspect, moved.observed, moved.expected, stretch)
        case Aspect.LOW:
            return "out_of_range" if rose else "shifted", f"is below {_rough(feature.knots[0])} {shares}"
        case Aspect.HIGH:
            return "out_of_range" if rose else "shifted", f"is above {_rough(feature.knots[-1])} {shares}"
        case Aspect.FAR:
            return "out_of_range", f"{_far_out(column, stretch)} {shares}"
        case Aspect.UNFAMILIAR:
            kind = "a rare or new value" if moved.expected else "a new value"
            return "new_category", f"has {kind}{_mostly(column, stretch)} {shares}"
        case Aspect.SURGE | Aspect.GROUP:
            return _one_value(column, moved, stretch)
    return "categories", f"{_has(column, moved.place, stretch)} {shares}"


def spelled(column: int, value: float, stretch: Stretch) -> str | None:
    """A value of a column, if it may be shown."""
    return stretch.word(column, value) if stretch.features[column].textual else number(to_digits(value))


def _one_value(column: int, moved: Moved, stretch: Stretch) -> tuple[Change, str]:
    """For a statistic that does not say which value it is about."""
    feature, (now, normal) = stretch.features[column], stretch.whole
    familiar = narrowed(feature.familiar, feature.textual)
    values = familiar[CATEGORIES:] if moved.aspect == Aspect.GROUP else np.unique(_present(column, now))
    share, usual = _shares(values, column, now), _shares(values, column, normal)
    change = (share - usual) * (1 if moved.aspect == Aspect.SURGE else np.sign(moved.size))
    if not len(values) or change.max() <= 0:
        return "categories" if len(familiar) else "stuck", "has lately had one value more or less often than usual"
    at = change.argmax()
    shares = in_share(sampled_percent(share[at]), sampled_percent(usual[at]))
    if not len(familiar) and not feature.textual:
        return "stuck", f"is stuck at {_quoted(column, values[at], stretch)} {shares}"
    if values[at] in familiar:
        return "categories", f"{_has(column, int((familiar == values[at]).argmax()), stretch)} {shares}"
    word = _quoted(column, values[at], stretch)
    return "new_category", f"has one {'rare' if usual[at] else 'new'} value{f', {word},' if word else ''} {shares}"


def _shares(values: np.ndarray, column: int, side: Side) -> np.ndarray:
    distinct, at = np.unique(np.r_[values, side.columns[column]], return_inverse=True)
    counts = np.bincount(at[len(values) :], side.weights, len(distinct))
    return counts[at[: len(values)]] / counts.sum()


def _has(column: int, place: int, stretch: Stretch) -> str:
    """For the familiar value in this place."""
    feature = stretch.features[column]
    if word := _quoted(column, narrowed(feature.familiar, feature.textual)[place], stretch):
        return f"is {word}"
    return f"has the value that is normally no. {place + 1} by frequency" if place else "has its commonest value"


def _mostly(column: int, stretch: Stretch) -> str:
    feature, values = stretch.features[column], _present(column, stretch.whole.now)
    strangers = values[~np.isin(values, narrowed(feature.familiar, feature.textual))]
    distinct, counts = np.unique(strangers, return_counts=True)
    common = counts.max(initial=0) > max(2, len(strangers) / 2)
    word = _quoted(column, distinct[counts.argmax()], stretch) if common else None
    return f", mostly {word}," if word else ""


def _mostly_outside(column: int, stretch: Stretch) -> bool:
    knots, values = stretch.features[column].knots, _present(column, stretch.whole.now)
    return bool(2 * np.count_nonzero((values < knots[0]) | (values > knots[-1])) > len(values))


def _far_out(column: int, stretch: Stretch) -> str:
    knots, values = stretch.features[column].knots, _present(column, stretch.whole.now)
    far = values[far_outside(values, knots[0], knots[-1])]
    outside = f"outside its usual range of {_rough(knots[0])} to {_rough(knots[-1])}"
    if not len(far):
        return f"is far {outside}"
    median = np.quantile(far, 0.5, method="nearest")
    if len(far) > 2 and np.mean(far == median) >= _NEARLY_ALL:
        return f"is {spelled(column, median, stretch)}, {outside},"
    return f"is far {outside}, around {_rough(median)},"


def _present(column: int, side: Side) -> np.ndarray:
    return side.columns[column][np.isfinite(side.columns[column])]


def _quoted(column: int, value: float, stretch: Stretch) -> str | None:
    word = spelled(column, value, stretch)
    return f'"{word}"' if word is not None and stretch.features[column].textual else word


def _rough(value: float) -> str:
    """To three digits, or to four for a whole number such as a year."""
    return number(to_digits(value) if value % 1 == 0 else to_digits(value, 3))
