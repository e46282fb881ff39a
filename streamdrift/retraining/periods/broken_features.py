"""Finds the periods in which a feature was null or stuck, from the stored periods alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.retraining.periods.exclusions import TOLERATED
from streamdrift.retraining.periods.outcomes import LabelledPeriod
from streamdrift.retraining.periods.period_sample import PeriodSample
from streamdrift.stats.shares import TINY, angle
from streamdrift.stats.ties import tie_bounds
from streamdrift.times import DAY

BROKEN = 0.2  # the share of a period's usually sound values that must have gone null, or to one value
_DEVIATIONS = 6  # from the usual share, which is far more than chance or a restless feature gives
_MAD_TO_DEVIATION = 1.4826
_CLUMPING = 2  # times the sampling error of independent events, which neighbours in time are not
_MIN_PERIODS = 5  # for a usual share
_BINS = 10  # of a feature, in the test of whether it matters
_MIN_POSITIVES = 50  # for that test to have any power; with fewer, every feature is taken to matter
_SIGNIFICANT = 0.001
_NULL = np.float32(-1e38)  # below every value, and quicker to sort than NaN


class _Profile(NamedTuple):
    """One period's features."""

    rows: PeriodSample
    size: float  # Kish's effective number of rows
    shares: dict[str, tuple[float, float]]  # of nulls, and of the commonest value


class BrokenFeatures:
    """Compares each period with the others. It keeps their profiles only to save time."""

    def __init__(self, history: int) -> None:
        """A feature that has been out for the last `history` periods is taken to be retired, and not broken."""
        self._history = history
        self._profiles: dict[int, _Profile] = {}

    def find(self, samples: Mapping[int, PeriodSample], labelled: Mapping[int, LabelledPeriod]) -> dict[int, str]:
        """The name of a broken feature that matters, for each period that has one. All go by their start."""
        kept = {start: old for start, old in self._profiles.items() if samples.get(start) is old.rows}
        self._profiles = {start: kept.get(start) or _profile(rows) for start, rows in samples.items()}
        profiles, starts = list(self._profiles.values()), np.array(list(samples))
        names = sorted({name for profile in profiles for name in profile.shares})
        if len(profiles) < _MIN_PERIODS or not names:
            return {}
        shares = np.array([[profile.shares.get(name, (1, 0)) for name in names] for profile in profiles])
        broken = _outlying(shares, starts, np.array([profile.size for profile in profiles]))
        found: dict[int, str] = {}
        for at in np.flatnonzero(broken.any(axis=0)):
            out = broken[:, at]
            ongoing = np.logical_and.accumulate(out[::-1])[::-1]
            if ongoing.sum() >= self._history:
                out = out & ~ongoing
            new = [start for start in starts[out].tolist() if start not in found]
            sound = [labelled[start] for start in starts[~broken[:, at]].tolist() if start in labelled]
            if new and _matters(names[at], sound[-self._history :]):
                found |= dict.fromkeys(new, names[at])
        return found


def _outlying(shares: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`shares` are by period, feature and kind. Gives whether each feature is out in each period."""
    usual = np.broadcast_to(np.median(shares, axis=0), shares.shape).copy()
    spread = _MAD_TO_DEVIATION * np.median(abs(angle(shares) - angle(usual)), axis=0)
    noise = np.maximum(spread, _CLUMPING / np.sqrt(sizes)[:, None, None])

    def beyond(least: float) -> np.ndarray:
        return (shares - usual > least * (1 - usual)) & (angle(shares) - angle(usual) > _DEVIATIONS * noise)

    for at in np.flatnonzero(beyond(TOLERATED).any(axis=(1, 2))):  # what happens every week is no fault
        alike = ((starts - starts[at]) % (7 * DAY) == 0) & (starts != starts[at])
        if alike.any():
            usual[at] = np.maximum(usual[at], np.quantile(shares[alike], 0.25, axis=0, method="lower"))
    # A fault seldom begins or ends with a period, so less is enough in the periods on either side.
    if (out := beyond(BROKEN)).any():
        from scipy.ndimage import binary_propagation  # slow to import, and seldom needed

        out = binary_propagation(out, np.ones((3, 1, 1), bool), beyond(TOLERATED))
    return np.asarray(np.any(out, axis=2))


def _profile(rows: PeriodSample) -> _Profile:
    if not len(rows):
        return _Profile(rows, TINY, dict.fromkeys(rows.features.names, (0.0, 0.0)))
    names, weight = rows.features.names, rows.weights()
    weight, shares = weight / weight.sum(), {}
    for name, values in zip(names, _values(rows, names), strict=True):
        order = values.argsort()
        ordered = values[order]
        totals, nulls = np.add.reduceat(weight[order], tie_bounds(ordered)[:-1]), int(ordered[0] == _NULL)
        shares[name] = float(totals[0] * nulls), float(totals[nulls:].max(initial=0))
    return _Profile(rows, 1 / (weight @ weight), shares)


def _values(rows: PeriodSample, names: Sequence[str]) -> np.ndarray:
    """A row for each feature, with its number or the code of its text, whichever is there, and otherwise `_NULL`."""
    table, values = rows.features, np.full((len(names), len(rows)), _NULL)
    by_name = dict(zip(names, values, strict=True))
    for name, column in zip(table.numbers + table.texts, table.values.T, strict=True):
        if name in by_name:
            np.fmax(by_name[name], column, out=by_name[name])
    return values


def _matters(name: str, periods: list[LabelledPeriod]) -> bool:
    """Pearson's chi-squared test of whether the label depends on the feature."""
    positive = np.concatenate([np.empty(0, bool), *(period.positive for period in periods)])
    if min(positive.sum(), (~positive).sum()) < _MIN_POSITIVES:
        return True
    from scipy.stats import chi2_contingency  # slow to import, and not needed without labels

    values = np.concatenate([_values(period.rows, [name])[0, period.used] for period in periods])
    edges = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))
    bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, side="right")  # a common value has its own
    table = np.array([np.bincount(bins, positive), np.bincount(bins, ~positive)])
    return bool(chi2_contingency(table[:, table.any(axis=0)]).pvalue < _SIGNIFICANT)
