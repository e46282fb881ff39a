"""Says how a feature has changed, without spelling out a value that could be someone's name or card number."""

import numpy as np

from streamdrift.detectors.feature_ranks import CATEGORIES, Aspect, Feature
from streamdrift.ingest.table import Table
from streamdrift.outputs import Change, Comparison, MovedFeature, rounded
from streamdrift.stats.ranks import midranks


def percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.095 or share < 5e-5 else f"{100 * share:.2g}%"


def appearance(name: str, share: float) -> MovedFeature:
    size = 2 * np.arcsin(np.sqrt(share))
    return MovedFeature(name, "appeared", rounded(size), False, f"is new, and in {percent(share)} of events")


def describe(
    feature: Feature, column: int, size: float, observed: float, expected: float, table: Table
) -> tuple[Change, str]:
    """`column` counts among the feature's own, and `size` is its signed change in standard deviations."""
    shares = f"in {percent(observed)} of events (normally {percent(expected)})"
    by = f" by {abs(size):.2f} SD" if abs(size) < 2.5 else ""  # ranks cannot measure a larger change
    values = feature.values(table)
    values = values[~np.isnan(values)]
    match feature.aspects[column]:
        case Aspect.NULL:
            return "went_null" if size > 0 else "appeared", f"is null {shares}"
        case Aspect.OTHER_TYPE:
            return "changed_type", f"is {'a number' if feature.textual else 'text'} {shares}"
        case Aspect.RANK:
            usual = np.interp(expected, midranks(feature.shares)[1::2], feature.knots)
            now = _number(np.median(values)) if len(values) else _number(usual)
            typical = "" if now == _number(usual) else f" (median {now}, normally about {_number(usual)})"
            return "shifted", f"shifted {'up' if size > 0 else 'down'}{by}{typical}"
        case Aspect.SPREAD:
            return "spread", f"is spread {'more' if size > 0 else 'less'} widely{by}"
        case Aspect.UNFAMILIAR:
            strangers, counts = np.unique(values[~np.isin(values, feature.familiar)], return_counts=True)
            example = _spelled(feature, strangers[counts.argmax()], table) if counts.max(initial=0) >= 3 else None
            return "new_category", f"has a new value{f', mostly {example},' if example else ''} {shares}"
        case Aspect.GROUP:
            found = np.bincount(feature.places(values) + 1, None, len(feature.familiar) + 1)[1:] / max(1, len(values))
            at = CATEGORIES + int((np.sign(size) * (found - feature.familiar_shares))[CATEGORIES:].argmax())
            shares = f"in {percent(found[at])} of events (normally {percent(feature.familiar_shares[at])})"
        case _:
            at = column - feature.aspects.index(Aspect.CATEGORY)
    return "categories", f"is {_spelled(feature, feature.familiar[at], table) or f'its value no. {at + 1}'} {shares}"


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
