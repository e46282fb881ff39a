"""The domain classifier: if a forest can tell a window's events from the reference's, the inputs have moved."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamdrift.detectors.feature_ranks import FeatureRanks
from streamdrift.detectors.forest import Forest, as_bytes
from streamdrift.ingest.table import Table


class Separation(NamedTuple):
    auc: float  # on rows that the forest had not seen; 0.5 when it can tell nothing
    importance: dict[str, float]  # the AUC lost without each feature, the largest first


class DomainClassifier:
    """Takes columns by name, such as a dict of lists: numbers or text, with None or NaN for what is missing.

    It cannot tell a harmless change from a harmful one. Up to `rows` rows a side are used, half to learn from
    and half to test on, and then the other way round.

    >>> rng = np.random.default_rng(0)
    >>> detector = DomainClassifier({"amount": rng.normal(0, 1, 1000), "age": rng.normal(0, 1, 1000)})
    >>> found = detector.measure({"amount": rng.normal(1, 1, 1000), "age": rng.normal(0, 1, 1000)})
    >>> found.auc > 0.7, next(iter(found.importance))
    (True, 'amount')
    """

    def __init__(self, reference: Mapping[str, Any], rows: int = 3000, seed: int = 0) -> None:
        table, self._rows, self._seed = _table(reference), rows, seed
        self._ranks = FeatureRanks.of(table)
        if len(table) < 4 or not self._ranks.features:
            raise ValueError("the reference needs a feature and at least four rows")
        self._reference = self._shuffled(table)

    def measure(self, window: Mapping[str, Any]) -> Separation:
        current, names = self._shuffled(_table(window)), self._ranks.names
        if len(current) < 4:
            return Separation(0.5, dict.fromkeys(names, 0.0))
        found, importance = 0.0, np.zeros(len(names))
        for learn, test in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
            forest = Forest.fit(self._reference[learn], current[learn], self._seed)
            unseen = self._reference[test], current[test]
            found += forest.auc(*unseen) / 2
            for at, loss in forest.importance(*unseen, self._ranks.layout()[0]).items():
                importance[at] += loss / 2
        return Separation(found, {names[at]: float(importance[at]) for at in np.argsort(-importance, kind="stable")})

    def _shuffled(self, table: Table) -> np.ndarray:
        """In an order that depends on the seed and not on the order given."""
        rows = as_bytes(self._ranks.encode(table))
        return np.random.default_rng([self._seed, len(rows)]).permutation(rows[np.argsort(table.digest())])[
            : self._rows
        ]


def _table(columns: Mapping[str, Any]) -> Table:
    listed = {str(name): list(column) for name, column in dict(columns).items()}
    return Table.of(listed, max(map(len, listed.values()), default=0))
