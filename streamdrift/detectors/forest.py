"""A river forest that tells two samples apart, kept as plain arrays: storable, and fast on whole windows."""

from collections import deque
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from streamdrift.deferred_imports import deferring
from streamdrift.ingest.columns import stacked, widened
from streamdrift.stats.ranks import auc_of_scores
from streamdrift.stored import Stored

TREES, DEPTH = 10, 8
COLUMNS = 12  # the most promising; river's time grows with their number
MIN_TRAINING_ROWS = 1200  # rows a side that a Hoeffding tree needs before it has split enough; fewer are shown again
# A column with a smaller standard deviation, of 255, has erratic correlations, and a vaster matrix would be slow.
_VARIED, _MOST_VARIED = 50, 256
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(float)  # a column for each byte
_AS_FLOAT = np.arange(256.0).astype(object)  # river takes Python floats, and these need not be made anew for each row


class Forest(Stored, frozen=True, dict=True):
    """Rows are bytes, made by `Encoder.as_bytes`. Nodes of all trees share the arrays, and a leaf leads to itself.

    The reference's rows may lack their last columns, which then count as zero.
    """

    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # left and right
    vote: np.ndarray  # the share of the window's rows in each node

    @classmethod
    def fit(cls, reference: np.ndarray, window: np.ndarray, seed: int) -> "Forest":
        return cls.of(train(widened(reference, window.shape[1]), window, seed))

    @classmethod
    def of(cls, forest: Any) -> "Forest":
        roots, nodes = [], list[tuple[int, float, tuple[int, int], float]]()
        # river's one public view of a tree needs pandas. A test holds these arrays to river's own predictions.
        for tree in forest:
            roots.append(root := len(nodes))
            names = tree._native_adapter.feature_names
            for at, (feature, threshold, left, right, counts, *_) in enumerate(tree._native_model.nodes(), root):
                if feature < 0:
                    nodes.append((0, 0.0, (at, at), counts[1] / sum(counts) if any(counts) else 0.5))
                else:
                    nodes.append((names[feature], threshold, (root + left, root + right), 0.5))
        column, threshold, children, vote = map(np.array, zip(*nodes, strict=True))
        return cls(np.array(roots), column, threshold, children, vote)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """How likely each row is to be the window's."""
        return self._leaves.sum_of_votes(widened(rows, self._width)) / len(self.roots)

    def predict_once(self, rows: np.ndarray) -> np.ndarray:
        """The same, remembered for as long as it is asked about this very array."""
        if self._remembered[0] is not rows:
            self._remembered[:] = rows, self.predict(rows)
        return self._remembered[1]

    def importance(self, reference: np.ndarray, window: np.ndarray, owner: np.ndarray) -> dict[int, float]:
        """By feature, the AUC that is lost when its columns are shuffled across both samples."""

        def auc(rows: np.ndarray) -> float:
            return auc_of_scores(*np.split(self.predict(rows), [len(reference)]))

        rows = stacked([reference, window])
        whole, shuffled = auc(rows), np.random.default_rng(0).permutation(rows)
        used = np.unique(owner[self.column[self.children[:, 0] != self.children[:, 1]]])
        return {int(feature): whole - auc(np.where(owner == feature, shuffled, rows)) for feature in used}

    @cached_property
    def _width(self) -> int:
        return int(self.column.max()) + 1

    @cached_property
    def _remembered(self) -> list[np.ndarray]:
        return [np.empty(0), np.empty(0)]

    @cached_property
    def _leaves(self) -> "Leaves":
        return Leaves(self)


class Leaves:
    """A forest's leaves as boxes, so that rows need not walk its trees. The idea is QuickScorer's (Lucchese, 2015).

    For each column and byte there is a bit for every leaf that admits it. The bits that all columns leave are the
    row's leaves, one in each tree.
    """

    def __init__(self, forest: Forest) -> None:
        is_leaf = forest.children[:, 0] == forest.children[:, 1]
        self._columns, column = np.unique(forest.column, return_inverse=True)
        shape = len(is_leaf), len(self._columns)
        least, most, nodes = np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8), forest.roots
        last_on_left = forest.threshold.clip(0, 254).astype(np.uint8)
        while len(nodes := nodes[~is_leaf[nodes]]):
            (left, right), split, last = forest.children[nodes].T, column[nodes], last_on_left[nodes]
            least[left] = least[right] = least[nodes]
            most[left] = most[right] = most[nodes]
            most[left, split] = np.minimum(most[left, split], last)
            least[right, split] = np.maximum(least[right, split], last + 1)
            nodes = np.concatenate([left, right])
        # Some are repeated, without a vote, to fill the last byte.
        count, byte = np.count_nonzero(is_leaf), np.arange(256, dtype=np.uint8)[:, None]
        leaves = np.resize(np.flatnonzero(is_leaf), count + -count % 8)
        least, most = (np.ascontiguousarray(end[leaves].T)[:, None] for end in (least, most))
        self._admitted = np.packbits((least <= byte) & (byte <= most)).reshape(len(self._columns), 256, -1)
        self._votes = (forest.vote[leaves] * (np.arange(len(leaves)) < count)).reshape(-1, 8)  # by byte of leaves

    def sum_of_votes(self, rows: np.ndarray) -> np.ndarray:
        leaves = np.full((len(rows), len(self._votes)), 255, np.uint8)
        for column, admitted in zip(rows.T[self._columns].astype(np.intp), self._admitted, strict=True):
            leaves &= admitted.take(column, axis=0)
        places = leaves.T.astype(np.intp, order="C")
        places += 256 * np.arange(len(self._votes))[:, None]
        return (self._votes @ _BITS).take(places).sum(axis=0)


class _Unweighted:
    """In place of the metric by which river would weigh each tree. A real one is slow to clone."""

    def clone(self) -> "_Unweighted":
        return self

    def get(self) -> float:
        return 1.0


@cache
def _river() -> tuple[Any, Any]:
    """A model without features never needs it. What it imports for its other estimators takes 0.3 s and 40 MB."""
    with deferring({"scipy.integrate": [], "scipy.stats": ["f", "multivariate_normal"]}):
        from river import drift, forest
    return drift, forest


def train(reference: np.ndarray, window: np.ndarray, seed: int) -> Any:
    drift, forest = _river()
    # At its defaults the forest is made for endless streams, and learns too slowly to tell two samples apart.
    model = forest.ARFClassifier(
        n_models=TREES,
        max_features=None,
        leaf_prediction="mc",
        grace_period=100,
        delta=0.05,
        tau=0.12,
        max_depth=DEPTH,
        disable_weighted_vote=True,
        metric=_Unweighted(),
        drift_detector=drift.NoDrift(),
        warning_detector=drift.NoDrift(),
        seed=seed,
    )
    columns = promising(reference, window).tolist()
    rows = np.fromiter(_AS_FLOAT[np.concatenate([reference, window])[:, columns]].tolist(), object)
    rng, passes = np.random.default_rng(seed), min(10, max(1, round(2 * MIN_TRAINING_ROWS / len(rows))))
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(passes)])
    in_order, is_window = rows[order], order >= len(reference)
    first, last = (dict(zip(columns, rows[at], strict=True)) for at in (0, -1))
    model.predict_proba_one(first)  # which makes its trees
    # This is the forest's own online bagging (Oza and Russell). Its `learn_one` would also test every tree on every
    # row, for votes and drift detectors that are turned off here, and take eight times as long.
    for tree in model:
        tree.learn_one(first, False)  # these two number the columns and the classes for its compiled part
        tree.learn_one(last, True)
        # A Poisson number of uniform draws gives each row a Poisson weight, more quickly than a draw for each.
        weights = np.bincount(rng.integers(len(order), size=rng.poisson(len(order))), minlength=len(order))
        drawn = np.flatnonzero(weights)
        examples = in_order[drawn].tolist(), is_window[drawn].tolist(), weights[drawn].astype(float).tolist()
        deque(map(tree._native_model.learn_one, *examples), maxlen=0)  # a loop that is not interpreted
    return model


class Moments(NamedTuple):
    """Of some rows' columns."""

    rows: int
    mean: np.ndarray
    variance: np.ndarray
    varied: np.ndarray  # a mask of the columns that `correlation` is among
    correlation: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Moments":
        values = rows.T.astype(np.float32, order="C")
        mean = values.sum(axis=1) / len(rows)
        values -= mean[:, None]
        variance = np.vecdot(values, values) / len(rows)
        varied = variance > _VARIED**2
        varied &= varied.cumsum() <= _MOST_VARIED
        own, deviation = values[varied], np.sqrt(variance[varied])
        return cls(len(rows), mean, variance, varied, own @ own.T / (len(rows) * deviation * deviation[:, None]))

    def of_varied(self) -> "Moments":
        """Without the other columns."""
        mean, variance, varied = (each[self.varied] for each in (self.mean, self.variance, self.varied))
        return Moments(self.rows, mean, variance, varied, self.correlation)


def mean_changes(reference: Moments, window: Moments) -> np.ndarray:
    """For each column, in standard errors."""
    share, shift = window.rows / (reference.rows + window.rows), np.abs(reference.mean - window.mean)
    variance = (1 - share) * reference.variance + share * window.variance + share * (1 - share) * shift**2
    return shift / (np.sqrt(variance) + 1e-6) / np.sqrt(1 / reference.rows + 1 / window.rows)


def correlation_changes(reference: Moments, window: Moments) -> np.ndarray:
    """For each column, the largest change in a correlation of it, in standard errors."""
    varied, changes = reference.varied & window.varied, np.zeros(len(window.varied))
    before, now = (
        side.correlation.compress(varied[side.varied], axis=0).compress(varied[side.varied], axis=1)
        for side in (reference, window)
    )
    changes[varied] = np.abs(before - now).max(axis=0, initial=0)
    return changes / np.sqrt(1 / reference.rows + 1 / window.rows)


def promising(reference: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The columns that differ most; where some clearly do, only those, as the others would draw the first splits."""
    sides = Moments.of(reference), Moments.of(window)
    shift, pairing = mean_changes(*sides), correlation_changes(*sides)
    # Both columns of a pair have its change. Without rounding, the processor's own error would choose between them.
    promise = np.maximum(shift, pairing - 1).round(2)
    order = np.argsort(-promise, kind="stable")
    clear = (promise > 4).sum()
    return np.sort(order[: min(COLUMNS, clear + 1 if clear else (promise > 0).sum() or 1)])
