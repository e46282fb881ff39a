"""The domain classifier: if a forest can tell a window's events from the reference's, the inputs have moved."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamdrift.detectors.encoding import Encoder
from streamdrift.detectors.feature_ranks import FeatureRanks
from streamdrift.detectors.forest import Forest
from streamdrift.ingest.table import Table
from streamdrift.stats.ranks import auc_of_scores


class Separation(NamedTuple):
    """How well a window can be told from the reference, and by which features."""

    auc: float  # on rows that the forest had not seen; 0.5 when it can tell nothing
    importance: dict[str, float]  # the AUC lost without each feature, the largest first


class Encoded(NamedTuple):
    """A reference whose rows are ranked and split already. They may lack the last columns, if those are all zero."""

    to_learn: np.ndarray
    to_test: np.ndarray
    tested: np.ndarray  # which of those; a forest predicts them all once, and not for each window again


class DomainClassifier:
    """Takes columns by name, such as a dict of lists: numbers or text, with None or NaN for what is missing.

    It cannot tell a harmless change from a harmful one. Up to `rows` rows a side are used, half to learn from
    and half to test on, and then the other way round.

    >>> rng = np.random.default_rng(0)
    >>> detector = DomainClassifier({"amount": rng.normal(0, 1, 1000), "age": rng.normal(0, 1, 1000)})
    >>> found = detector.measure({"amount": rng.normal(1, 1, 1000), "age": rng.normal(0, 1, 1000)})
    >>> found.auc > 0.7, next(iter(found.importance))
    (True, 'amount')

    The monitor takes the steps of `measure` one by one, on encoded rows, so that one forest serves many windows.
    """

    def __init__(self, reference: Mapping[str, Any] | Encoded, rows: int = 3000, seed: int = 0) -> None:
        self._rows, self._seed = rows, seed
        if isinstance(reference, Encoded):
            self._reference = reference
            return
        table = _table(reference)
        self._ranks = FeatureRanks.of(table)
        if len(table) < 4 or not self._ranks.features:
            raise ValueError("the reference needs a feature and at least four rows")
        self._encoder = Encoder(self._ranks)
        even, odd = self._halves(table)
        self._reference = Encoded(even, odd, np.arange(len(odd)))

    def measure(self, window: Mapping[str, Any]) -> Separation:
        (even, odd), names = self._halves(_table(window)), self._ranks.names
        if len(odd) < 2:
            return Separation(0.5, dict.fromkeys(names, 0.0))
        swapped = DomainClassifier(
            Encoded(self._reference.to_test, self._reference.to_learn, np.arange(len(self._reference.to_learn))),
            seed=self._seed,
        )
        auc, importance = 0.0, np.zeros(len(names))
        for classifier, to_learn, to_test in ((self, even, odd), (swapped, odd, even)):
            forest = classifier.fit(to_learn)
            auc += classifier.auc(forest, to_test) / 2
            for at, loss in classifier.importance(forest, to_test, self._encoder.owner).items():
                importance[at] += loss / 2
        return Separation(auc, {names[at]: float(importance[at]) for at in np.argsort(-importance, kind="stable")})

    def fit(self, window: np.ndarray) -> Forest:
        return Forest.fit(self._reference.to_learn, window, self._seed)

    def auc(self, forest: Forest, window: np.ndarray) -> float:
        """`window` must hold no row that the forest has learned from."""
        of_reference = forest.predict_once(self._reference.to_test).take(self._reference.tested)
        return auc_of_scores(of_reference, forest.predict(window))

    def auc_events(self, window: np.ndarray) -> float:
        """The number of ranks whose mean would vary by chance as much as the AUC does."""
        return 1 / (1 / max(1, len(self._reference.tested)) + 1 / max(1, len(window)))

    def importance(self, forest: Forest, window: np.ndarray, owner: np.ndarray) -> dict[int, float]:
        """By the position of a feature; `owner` gives that for each column."""
        return forest.importance(self._reference.to_test[self._reference.tested], window, owner)

    def _halves(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """In an order that depends on the seed and not on the order given."""
        rows = self._encoder.as_bytes(self._encoder.distinct(table), np.ones(len(table), bool))[
            np.argsort(table.digest())
        ]
        rows = np.random.default_rng([self._seed, len(rows)]).permutation(rows)[: self._rows]
        return rows[::2], rows[1::2]


def _table(columns: Mapping[str, Any]) -> Table:
    listed = {str(name): list(column) for name, column in dict(columns).items()}
    return Table.of(listed, max(map(len, listed.values()), default=0))
