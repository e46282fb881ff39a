"""The population stability index (PSI) of the score and of every feature, for each version and calendar month."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, reduce
from itertools import compress
from operator import add
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.sample.bins import DECILES, BinCounter, Bins
from streamdrift.baseline.sample.columns import feature_columns
from streamdrift.baseline.version import VersionScale
from streamdrift.config import ModelSettings, limits
from streamdrift.detectors import Histogram
from streamdrift.ingest.kinds import FEW
from streamdrift.ingest.table import Table
from streamdrift.outputs import rounded
from streamdrift.outputs.monthly import ColumnStability, Stability
from streamdrift.stored import Stored
from streamdrift.times import DAY, NO_TIME, Span, instant, month_of
from streamdrift.windows import grid
from streamdrift.windows.counts import by_flag
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import NO_COUNTS, Tally

_ALPHA = 0.05  # of the bound


class FeatureCounts(Stored, frozen=True):
    """Sampled rows in the bins of each feature, one feature after another, weighted by the events they stand for."""

    counts: np.ndarray
    weight: float
    squares: float  # of the weights

    @classmethod
    def of(cls, counter: BinCounter, columns: np.ndarray, events: int) -> "FeatureCounts":
        """Of a simple random sample from so many events."""
        weight = events / max(1, columns.shape[1])
        return cls(counter.count(columns) * weight, float(events), events * weight)

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return self.weight**2 / self.squares

    def __add__(self, other: "FeatureCounts") -> "FeatureCounts":
        return FeatureCounts(self.counts + other.counts, self.weight + other.weight, self.squares + other.squares)


class Basis(Stored, frozen=True, dict=True):
    """What a month's features are compared with. It is stored, since the month may outlast its reference."""

    reference: int  # its fingerprint
    bins: list[Bins]
    expected: np.ndarray  # as `FeatureCounts.counts`
    size: float

    def count(self, table: Table, events: int) -> FeatureCounts:
        columns = feature_columns(table, [each.name for each in self.bins], [each.textual for each in self.bins])
        return FeatureCounts.of(self._counter, columns, events)

    @cached_property
    def _counter(self) -> BinCounter:
        return BinCounter(self.bins)


class Deciles(Stored, frozen=True):
    """Those of a version's scores, as bins of the grid, and the events between them."""

    cuts: list[int]
    counts: list[int]


class Month(Stored, frozen=True):
    """One version's month so far."""

    version: str
    name: str
    span: Span  # of the windows that it counts
    told: int  # how far its last record went or, before one, when it began
    scores: Tally = NO_COUNTS  # by bin of the grid, so that they can be binned again while a scale is refined
    deciles: Deciles | None = None
    features: FeatureCounts | None = None
    unread: list[str] = []  # features that have been excluded since the reference


PARTS: dict[str, type] = {"month": Month, "basis": Basis}


class MonthlyStability:
    """A month is compared with the first complete reference that it meets, so a new normal hides none of its drift.

    A window belongs to the month in which it starts.
    """

    def __init__(self, model: str, settings: ModelSettings, stored: Mapping[str, Any]) -> None:
        self._model, self._zone = model, settings.window.timezone
        self._months: dict[str, Month] = _of_kind("month", stored)  # both by month and version
        self._bases: dict[str, Basis] = _of_kind("basis", stored)

    def add(
        self, span: Span, summary: Summary, features: Table, reference: Reference, scale: VersionScale | None
    ) -> list[Stability]:
        """Counts one version's window, with the features of its uniform sample.

        `scale` is None while the reference is incomplete.
        """
        version = summary.slot.version
        name = max([month_of(span.start, self._zone), *(each.name for each in self._months.values())])
        key = f"{name}/{version}"
        self._months.setdefault(key, Month(version, name, Span(span.start, span.start), span.start))
        if reference.complete:
            for waiting in self._months.keys() - self._bases.keys():
                self._begin(waiting, reference)
        month = self._months[key] = self._counted(
            self._months[key], self._bases.get(key), span, summary, features, reference
        )
        if scale and key in self._bases and self._bases[key].reference == reference.baseline.fingerprint:
            self._months[key] = replace(month, deciles=_deciles(scale.statistics.histogram))

        ended = [each for each in self._bases if self._months[each].name < name]
        due = month.span.end - month.told >= DAY or month_of(span.end, self._zone) > name
        records = self._tell([*ended, key] if due and key in self._bases else ended)
        for each in ended:
            del self._months[each], self._bases[each]
        return records

    def flush(self) -> list[Stability]:
        """A record of each month that has had events since its last."""
        return self._tell(list(self._bases))

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {f"month/{key}": month for key, month in self._months.items()}
        return parts | {f"basis/{key}": basis for key, basis in self._bases.items()}

    def _begin(self, key: str, reference: Reference) -> None:
        """Gives a month its bins. The features of its windows so far are those that the reference has kept."""
        fixed, month = reference.baseline, self._months[key]
        sample, columns, weights = fixed.sample, fixed.sample.columns.whole(), fixed.sample.weights()
        pairs = zip(fixed.features.ranks.features, columns, strict=False)
        bins = [Bins.of(feature, column, weights, FEW) for feature, column in pairs]
        counter, samples = BinCounter(bins), np.split(columns[: len(bins)], sample.rows.cumsum()[:-1], axis=1)
        by_window = [FeatureCounts.of(counter, *each) for each in zip(samples, sample.events.tolist(), strict=True)]
        expected = reduce(add, by_window)
        self._bases[key] = Basis(fixed.fingerprint, bins, expected.counts, expected.size)

        own = [
            each.version == month.version and month.span.start <= each.span.start and each.span.end <= month.span.end
            for each in reference.windows
        ]
        if any(own) and sample.real and reference.until != NO_TIME:
            month = replace(month, features=reduce(add, compress(by_window, own)))
        if month.version in fixed.by_version:
            month = replace(month, deciles=_deciles(fixed.scales[month.version].histogram))
        self._months[key] = replace(month, unread=sorted(fixed.excluded))

    def _counted(
        self, month: Month, basis: Basis | None, span: Span, summary: Summary, features: Table, reference: Reference
    ) -> Month:
        scores = Tally.of_dense(month.scores.dense(grid.BINS) + by_flag(summary.scores).sum(axis=0))
        month = replace(month, span=Span(month.span.start, max(month.span.end, span.end)), scores=scores)
        if not basis or not len(features):
            return month
        if reference.complete:
            month = replace(month, unread=sorted({*month.unread, *reference.baseline.excluded}))
        counts = basis.count(features, summary.events)
        return replace(month, features=month.features + counts if month.features else counts)

    def _tell(self, keys: list[str]) -> list[Stability]:
        records = []
        for key in sorted(keys):
            month = self._months[key]
            if month.span.end > month.told and month.scores.total:
                self._months[key] = replace(month, told=month.span.end)
                columns = _columns(month, self._bases[key])
                records.append(Stability(self._model, month.version, month.name, instant(month.span.end), columns))
        return records


def stability_index(actual: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    """PSI = Σ (a - e) ln(a / e) between two samples' counts, and Yurdakul's bound on it: χ²(bins - 1) (1/n + 1/m).

    A bin that only one of them has is given half an event in the other.
    """
    filled, n, m = (actual > 0) | (expected > 0), actual.sum(), expected.sum()
    a, e = (np.where(counts > 0, counts, 0.5)[filled] / counts.sum() for counts in (actual, expected))
    return float((a - e) @ np.log(a / e)), float(chdtri(max(1, filled.sum() - 1), _ALPHA) * (1 / n + 1 / m))


def _columns(month: Month, basis: Basis) -> list[ColumnStability]:
    found = []
    if deciles := month.deciles:
        actual = Histogram(month.scores.dense(grid.BINS)).between(np.array(deciles.cuts, int))
        found.append(("score", stability_index(actual, np.array(deciles.counts))))
    if features := month.features:
        ends = np.cumsum([len(each) for each in basis.bins], dtype=int)
        pairs = zip(np.split(features.counts, ends), np.split(basis.expected, ends), strict=True)
        found += [
            (bins.name, stability_index(actual * features.size / actual.sum(), expected * basis.size / expected.sum()))
            for bins, (actual, expected) in zip(basis.bins, pairs, strict=False)
            if bins.name not in month.unread
        ]
    return [ColumnStability(name, rounded(psi), rounded(bound), month.scores.total) for name, (psi, bound) in found]


@lru_cache(limits.MODELS)  # every window asks for those of its scale, which seldom changes
def _deciles(scores: Histogram) -> Deciles:
    cuts = np.unique(scores.cuts(DECILES))
    return Deciles(cuts.tolist(), scores.between(cuts).tolist())


def _of_kind(kind: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(f"{kind}/"): part for name, part in stored.items() if name.startswith(f"{kind}/")}
