"""Says how a feature has changed, without spelling out a value that could be someone's name or card number."""

from typing import NamedTuple

import numpy as np

from streamdrift.baseline.statistics.features import far_outside, surge
from streamdrift.detectors.feature_ranks import CATEGORIES, Aspect, Feature
from streamdrift.ingest.table import Table
from streamdrift.outputs import Change, Comparison, MovedFeature, rounded
from streamdrift.stats.ranks import midranks
from streamdrift.stats.shares import angle

_MEASURABLE = 2.5  # standard deviations; ranks cannot measure a larger change


def percent(share: float) -> str:
    """To two digits, and never 0% or 100% of what is only near that."""
    if 0.995 <= share < 1:
        return f"{min(100 * share, 99.9):.1f}%"
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{100 * share:.0f}%" if share >= 0.0995 else f"{100 * share:.2g}%"


def sampled_percent(share: float) -> str:
    """For a share that is known from a few thousand events."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return percent(share)


def number(value: float) -> str:
    """As someone would write it, with commas from five digits on."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:g}"
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:g}"


def appearance(name: str, share: float) -> MovedFeature:
    size = float(angle(np.array(share)))
    return MovedFeature(name, "appeared", rounded(size), False, f"is new, and in {percent(share)} of events")


class Moved(NamedTuple):
    """The statistic of a feature that tells its change best."""

    aspect: Aspect
    place: int  # among the feature's statistics of that aspect
    size: float  # signed, in standard deviations
    observed: float
    expected: float


def describe(feature: Feature, moved: Moved, table: Table) -> tuple[Change, str]:
    shares, size = _shares(moved.observed, moved.expected), moved.size
    by = f" by {abs(size):.2f} SD" if abs(size) < _MEASURABLE else ""
    values = feature.values(table)
    values = values[~np.isnan(values)]
    match moved.aspect:
        case Aspect.NULL:
            return "went_null" if size > 0 else "appeared", f"is null {shares}"
        case Aspect.OTHER_TYPE:
            return "changed_type", f"is {'a number' if feature.textual else 'text'} {shares}"
        case Aspect.RANK:
            usual = np.interp(moved.expected, midranks(feature.shares)[1::2], feature.knots)
            now = np.median(values) if len(values) else usual
            agrees = (now - usual) * size > 0 and _number(now) != _number(usual)
            typical = f" (median {_number(now)}, normally about {_number(usual)})" if agrees else ""
            return "shifted", f"shifted {'up' if size > 0 else 'down'}{by}{typical}"
        case Aspect.SPREAD:
            return "spread", f"is spread {'more' if size > 0 else 'less'} widely{by}"
        case Aspect.LOW:
            return "out_of_range" if size > 0 else "shifted", f"is below {_number(feature.knots[0])} {shares}"
        case Aspect.HIGH:
            return "out_of_range" if size > 0 else "shifted", f"is above {_number(feature.knots[-1])} {shares}"
        case Aspect.FAR:
            far = values[far_outside(values, feature.knots[0], feature.knots[-1])]
            near = f", around {_number(np.median(far))}," if len(far) else ""
            usual_range = f"{_number(feature.knots[0])} to {_number(feature.knots[-1])}"
            return "out_of_range", f"is far outside its range of {usual_range}{near} {shares}"
        case Aspect.SURGE:
            return _surge(feature, moved, values, table)
        case Aspect.UNFAMILIAR:
            strangers, counts = np.unique(values[~np.isin(values, feature.familiar)], return_counts=True)
            example = _spelled(feature, strangers[counts.argmax()], table) if counts.max(initial=0) >= 3 else None
            return "new_category", f"has a new value{f', mostly {example},' if example else ''} {shares}"
        case Aspect.GROUP:
            found = np.bincount(feature.places(values) + 1, None, len(feature.familiar) + 1)[1:] / max(1, len(values))
            at = CATEGORIES + int((np.sign(size) * (found - feature.familiar_shares))[CATEGORIES:].argmax())
            shares = _shares(found[at], feature.familiar_shares[at])
        case _:
            at = moved.place
    return "categories", f"is {_familiar(feature, at, table)} {shares}"


def _surge(feature: Feature, moved: Moved, values: np.ndarray, table: Table) -> tuple[Change, str]:
    value = surge(feature, values, np.ones(len(values)))[0]
    if np.isnan(value) or moved.size <= 0:
        return "stuck", "has lately had one and the same value in many events"
    shares = _shares(np.mean(values == value), feature.share_of(np.array([value]))[0])
    if not len(feature.familiar) and not feature.textual:
        return "stuck", f"is stuck at {_number(value)} {shares}"
    if value in feature.familiar:
        return "categories", f"is {_familiar(feature, int(feature.places(np.array([value]))[0]), table)} {shares}"
    spelled = _spelled(feature, value, table)
    return "new_category", f"has one new value{f', {spelled},' if spelled else ''} {shares}"


def _shares(observed: float, expected: float) -> str:
    return f"in {percent(observed)} of events (normally {percent(expected)})"


def _familiar(feature: Feature, at: int, table: Table) -> str:
    return _spelled(feature, feature.familiar[at], table) or f"its value no. {at + 1}"


def compare(feature: Feature, table: Table) -> Comparison:
    """The feature's values in the reference and in this table, where it has any."""
    values = feature.values(table)
    values = values[~np.isnan(values)]
    if len(feature.familiar):
        common = feature.familiar[:CATEGORIES]
        bins = [(_spelled(feature, value, table) or f"no. {at}").strip('"') for at, value in enumerate(common, 1)]
        before, counts = feature.familiar_shares[:CATEGORIES], (values == common[:, None]).sum(axis=1)
        bins, before, counts = (
            [*bins, "other"],
            np.r_[before, 1 - before.sum()],
            np.r_[counts, len(values) - counts.sum()],
        )
    elif len(feature.knots):
        below = np.cumsum(feature.shares)[1::2]  # the share up to each knot
        picked = np.unique(np.minimum(np.searchsorted(below, np.arange(1, 10) / 10), len(below) - 1))
        edges = feature.knots[picked]
        bins = [f"≤ {_number(edge)}" for edge in edges] + [f"> {_number(edges[-1])}"]
        before, counts = (
            np.diff(np.r_[0, below[picked], 1]),
            np.bincount(np.searchsorted(edges, values), None, len(bins)),
        )
    else:
        bins, before, counts = ["any value"], np.ones(1), np.array([len(values)])
    after = counts / max(1, len(values))
    return Comparison(feature.name, bins, [rounded(max(0, share)) for share in before], list(map(rounded, after)))


def with_nulls(comparison: Comparison, before: float, after: float) -> Comparison:
    """Adds a bin for the events in which the feature has no value of its usual kind."""
    if before < 1e-3 and after < 1e-3:
        return comparison
    reference, window = (
        [rounded(share * (1 - null)) for share in shares] + [rounded(null)]
        for shares, null in ((comparison.reference, before), (comparison.window, after))
    )
    return Comparison(comparison.name, [*comparison.bins, "missing"], reference, window)


def _spelled(feature: Feature, value: float, table: Table) -> str | None:
    if not feature.textual:
        return _number(value, 4)
    if feature.words is None:
        return None
    words = dict(zip(feature.familiar.tolist(), feature.words, strict=True))
    return f'"{words.get(value) or table.words[int(value)]}"'


def _number(value: float, digits: int = 3) -> str:
    """Few enough digits that a number which is really an account's gives nothing away."""
    return f"{float(f'{value:.{digits}g}'):g}"
