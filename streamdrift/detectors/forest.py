"""A river forest that tells two samples apart, kept as plain arrays: storable, and fast on whole windows."""

from typing import Any

import numpy as np

from streamdrift.stats.ranks import auc
from streamdrift.stored import Stored

TREES, DEPTH = 10, 8
COLUMNS = 12  # the most promising; river's time grows with their number
MIN_TRAINING_ROWS = 1200  # rows a side that a Hoeffding tree needs before it has split enough; fewer are shown again


class Forest(Stored, frozen=True):
    """Rows are bytes, made by `as_bytes`. Nodes of all trees share the arrays, and a leaf leads to itself."""

    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # left and right
    vote: np.ndarray  # the share of the window's rows in each node

    @classmethod
    def fit(cls, reference: np.ndarray, window: np.ndarray, seed: int) -> "Forest":
        return cls.of(train(reference, window, seed))

    @classmethod
    def of(cls, forest: Any) -> "Forest":
        nodes: list[Any] = []

        def add(node: Any) -> int:
            at = len(nodes)
            nodes.append(
                (0, 0.0, (at, at), node.stats.get(True, 0) / total if (total := sum(node.stats.values())) else 0.5)
            )
            if hasattr(node, "children"):
                nodes[at] = node.feature, node.threshold, tuple(map(add, node.children)), 0.5
            return at

        # river's one public view of a tree needs pandas. A test holds these arrays to river's own predictions.
        roots = [add(root) for tree in forest if (root := tree._root_for_inspection())]
        column, threshold, children, vote = map(np.array, zip(*nodes, strict=True))
        return cls(np.array(roots), column, threshold, children, vote)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """How likely each row is to be the window's."""
        cells, starts = rows.ravel(), np.arange(len(rows))[:, None] * rows.shape[1]
        node = np.tile(self.roots, (len(rows), 1))
        for _ in range(DEPTH):
            node = self.children.ravel()[2 * node + (cells[starts + self.column[node]] > self.threshold[node])]
        return self.vote[node].mean(axis=1)

    def auc(self, reference: np.ndarray, window: np.ndarray) -> float:
        distinct, place = np.unique(self.predict(np.concatenate([reference, window])), return_inverse=True)
        negatives, positives = (
            np.bincount(side, minlength=len(distinct)) for side in np.split(place, [len(reference)])
        )
        return float(auc(negatives, positives))

    def importance(self, reference: np.ndarray, window: np.ndarray, owner: np.ndarray) -> dict[int, float]:
        """By feature, the AUC that is lost when its columns are shuffled across both samples."""
        rows, whole = np.concatenate([reference, window]), self.auc(reference, window)
        shuffled = np.random.default_rng(0).permutation(rows)
        used = np.unique(owner[self.column[self.children[:, 0] != self.children[:, 1]]])
        return {
            int(feature): whole - self.auc(*np.split(np.where(owner == feature, shuffled, rows), [len(reference)]))
            for feature in used
        }


def as_bytes(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.nan_to_num(columns, nan=0.5) * 255, np.uint8)


def train(reference: np.ndarray, window: np.ndarray, seed: int) -> Any:
    from river import drift, forest  # takes a second, which a model without features never pays

    # At its defaults the forest is made for endless streams, and learns too slowly to tell two samples apart.
    model = forest.ARFClassifier(
        n_models=TREES,
        max_features=None,
        lambda_value=1,
        leaf_prediction="mc",
        grace_period=100,
        delta=0.05,
        tau=0.12,
        max_depth=DEPTH,
        disable_weighted_vote=True,
        drift_detector=drift.NoDrift(),
        warning_detector=drift.NoDrift(),
        seed=seed,
    )
    columns = promising(reference, window).tolist()
    rows = np.concatenate([reference, window])[:, columns].astype(float).tolist()
    rng = np.random.default_rng(seed)
    for _ in range(min(10, max(1, round(2 * MIN_TRAINING_ROWS / len(rows))))):
        for at in rng.permutation(len(rows)).tolist():
            model.learn_one(dict(zip(columns, rows[at], strict=True)), at >= len(reference))
    return model


def contrast(reference: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, in standard errors: the change in its mean, and the largest change in a correlation of it."""
    sides = [rows.astype(np.float32) for rows in (reference, window)]
    error = np.sqrt(1 / len(reference) + 1 / len(window))
    shift = np.abs(sides[0].mean(axis=0) - sides[1].mean(axis=0)) / (np.concatenate(sides).std(axis=0) + 1e-6)
    # A column that is nearly constant has erratic correlations, and a vast matrix would be slow.
    varied = np.flatnonzero(np.minimum(*(side.std(axis=0) for side in sides)) > 50)[:256]
    pairing = np.zeros(len(shift))
    if len(varied) > 1:
        pairing[varied] = np.abs(np.corrcoef(sides[0][:, varied].T) - np.corrcoef(sides[1][:, varied].T)).max(axis=0)
    return shift / error, pairing / error


def promising(reference: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The columns that differ most; where some clearly do, only those, as the others would draw the first splits."""
    shift, pairing = contrast(reference, window)
    promise = np.maximum(shift, pairing - 1)
    order = np.argsort(-promise, kind="stable")
    clear = (promise > 4).sum()
    return np.sort(order[: min(COLUMNS, clear + 1 if clear else (promise > 0).sum() or 1)])
