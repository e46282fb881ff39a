"""Features as columns from 0 to 1, measured against a reference, so that no outlier or unit can distort them."""

from collections.abc import Collection
from enum import IntEnum

import numpy as np

from streamdrift.ingest.kinds import is_small_set
from streamdrift.ingest.table import Table
from streamdrift.stats.ranks import midranks
from streamdrift.stored import Stored

KNOTS = 64  # quantiles kept of a number
CATEGORIES = 16  # values that get a column of their own; a number with no more is a category too
GROUPS = 8  # columns that the other familiar values share, so that a surge of any one shows
NULL, OTHER_TYPE = np.inf, -np.inf  # what stands for each among a feature's values
FAMILIAR_FROM = 3  # events of the reference that a value must be in; a rarer one may never come again


class Aspect(IntEnum):
    """What a column says of its feature. Those from RANK on are NaN where the feature has no value of its kind."""

    NULL = 0
    OTHER_TYPE = 1  # text where the reference had numbers, or the reverse
    RANK = 2
    SPREAD = 3  # the squared distance of the rank from the middle
    UNFAMILIAR = 4  # a value that the reference had seldom or never
    CATEGORY = 5
    GROUP = 6
    # These are statistics of a whole window, and have no encoded column.
    LOW = 7  # below the first knot
    HIGH = 8  # above the last
    FAR = 9  # far outside both
    SURGE = 10  # taken over by one value
    LEVEL = 11  # the mean of the values themselves, which goes on where ranks end
    RISK = 12  # the share of high scores that the reference would have had, with the window's mix of a text's values


class Feature(Stored, frozen=True):
    """One feature's distribution in the reference: quantiles of a number, and the common values of a category."""

    name: str
    textual: bool
    knots: np.ndarray
    shares: np.ndarray  # of the reference in each place: below the first knot, on it, between it and the next, ...
    familiar: np.ndarray  # values, the commonest first
    familiar_shares: np.ndarray
    words: list[str] | None  # the first of those spelled out, where they may be shown

    @classmethod
    def of(cls, name: str, table: Table) -> "Feature":
        numbers, codes = (np.sort(column[~np.isnan(column)]) for column in table.select([name], [name]).T)
        textual = len(codes) > len(numbers)
        values, counts = np.unique(codes if textual else numbers, return_counts=True)
        order = np.empty(0, int)
        if textual or (len(values) <= CATEGORIES and is_small_set(numbers)):
            order = np.argsort(-counts, kind="stable")[: (counts >= FAMILIAR_FROM).sum()]
        knots = np.empty(0)
        if not textual:
            knots = np.unique(numbers[np.rint(np.arange(1, KNOTS) / KNOTS * (len(numbers) - 1)).astype(int)])
        ends = np.column_stack([numbers.searchsorted(knots, "left"), numbers.searchsorted(knots, "right")])
        shares = np.diff(np.concatenate([[0], ends.ravel(), [len(numbers)]])) / max(1, len(numbers))
        words = [table.words[int(code)] for code in values[order]] if textual and is_small_set(codes) else None
        return cls(name, textual, knots, shares, values[order], counts[order] / counts.sum(), words)

    @property
    def aspects(self) -> list[Aspect]:
        aspects = [Aspect.NULL, Aspect.OTHER_TYPE] + ([] if self.textual else [Aspect.RANK, Aspect.SPREAD])
        if len(self.familiar):
            aspects.append(Aspect.UNFAMILIAR)
            aspects += [Aspect.CATEGORY] * len(self.familiar[:CATEGORIES])
            aspects += [Aspect.GROUP] * len(self.familiar[CATEGORIES:][:GROUPS])
        return aspects

    @property
    def commonest_share(self) -> float:
        return float(max(self.familiar_shares.max(initial=0), self.shares[1::2].max(initial=0)))

    def share_of(self, values: np.ndarray) -> np.ndarray:
        """Of each value in the reference; zero for one that was too rare to be kept."""
        if len(self.familiar):
            place = self.places(values)
            return np.where(place >= 0, self.familiar_shares[place], 0)
        place = _places(self.knots, values)
        return np.where(place % 2 == 1, self.shares[place], 0)

    def places(self, values: np.ndarray) -> np.ndarray:
        """Of each value among `familiar`; -1 for any other."""
        order = np.argsort(self.familiar)
        place = order[np.minimum(self.familiar[order].searchsorted(values), len(order) - 1)]
        return np.where(self.familiar[place] == values, place, -1)

    def values(self, table: Table) -> np.ndarray:
        """Those of its own kind, NaN elsewhere."""
        return (table.select([], [self.name]) if self.textual else table.select([self.name]))[:, 0]

    def columns(self, own: np.ndarray) -> np.ndarray:
        """One row for each of `aspects`, from its values, among which may be NULL and OTHER_TYPE."""
        columns = [own == NULL, own == OTHER_TYPE]
        if not self.textual:
            rank = midranks(self.shares)[_places(self.knots, own)]
            columns += [rank, (2 * rank - 1) ** 2]
        if len(self.familiar):
            place = self.places(own)
            column = np.where(place < CATEGORIES, place, CATEGORIES + (place - CATEGORIES) % GROUPS)
            columns += [*(column == np.arange(-1, min(len(self.familiar), CATEGORIES + GROUPS))[:, None])]
        stacked = np.array(columns, np.float32)
        stacked[Aspect.RANK :, np.isinf(own)] = np.nan
        return stacked


class FeatureRanks(Stored, frozen=True):
    """The features of a reference, in the order of their columns."""

    features: list[Feature]

    @classmethod
    def of(cls, reference: Table, without: Collection[str] = ()) -> "FeatureRanks":
        return cls([Feature.of(name, reference) for name in reference.names if name not in without])

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the position of its feature, and its aspect."""
        pairs = [(at, aspect) for at, feature in enumerate(self.features) for aspect in feature.aspects]
        owner, aspect = np.array(pairs, int).reshape(-1, 2).T
        return owner, aspect


def _places(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    below = np.searchsorted(knots, values)
    return 2 * below + (np.append(knots, np.nan)[below] == values)
