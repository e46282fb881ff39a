"""Events as columns of single-precision numbers, in which any condition on a feature is an interval."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from streamdrift.detectors.encoding import own_values
from streamdrift.detectors.feature_ranks import NULL, Feature
from streamdrift.ingest.table import Table
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import segment_codes

LARGEST = float(np.finfo(np.float32).max)
SEGMENT, SCORE = -2, -1  # the columns after those of the features
SCORES = expit(grid.LOGITS).astype(np.float32)  # what stands for the scores in each bin of the grid
_CODES = 2**24  # as many as single precision tells apart; one in 3,000 of 5,000 merchants then shares its code


def narrowed(values: np.ndarray, textual: bool) -> np.ndarray:
    """Numbers, or the codes of texts, as they are in a column."""
    if textual:
        return (values.astype(np.int64) & (_CODES - 1)).astype(np.float32)
    return values.clip(-LARGEST, LARGEST).astype(np.float32)


def feature_columns(table: Table, names: Sequence[str], textual: Sequence[bool]) -> np.ndarray:
    """A row for each of these features, and an entry in it for each event."""
    own, is_text = own_values(table, names, textual), np.array(textual, bool)
    absent = np.isinf(own)
    of_absent, own[absent] = own[absent], 0
    columns = narrowed(own, textual=False)
    columns[is_text] = narrowed(own[is_text], textual=True)
    columns[absent] = of_absent
    return columns


def columns_of(sample: Sample, features: Sequence[Feature]) -> np.ndarray:
    """Those of the features, and then `SEGMENT` and `SCORE`."""
    columns = feature_columns(sample.features, [each.name for each in features], [each.textual for each in features])
    segment = np.where(sample.segment == 0, NULL, narrowed(segment_codes(sample.segment), textual=True))
    return np.vstack([columns, segment, SCORES[sample.cell % grid.BINS]], dtype=np.float32)


def quantiles(values: np.ndarray, weights: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """Of the values that are present, and none if none is. Each is one of the values."""
    present = np.flatnonzero(np.isfinite(values))
    if not len(present):
        return values[:0]
    order = present[np.argsort(values[present])]
    below = np.cumsum(weights[order])
    return values[order[np.minimum(np.searchsorted(below, np.multiply(levels, below[-1])), len(order) - 1)]]


def effective_size(weights: np.ndarray) -> float:
    """Kish's: the number of equally weighted events that would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0
