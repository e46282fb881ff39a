"""Tells features from the identifiers, timestamps, counters and free text that travel with them."""

import re

import numpy as np
from scipy.stats import rankdata

from streamdrift.ingest.table import Table

FEW = 64  # distinct values
_ID_NAME = re.compile(r"(^|[._ -])(id|uuid|guid|ID|Id)$|[a-z](Id|ID)$")
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")


def not_features(table: Table, time: np.ndarray) -> dict[str, str]:
    """The fields to leave out, each with what it seems to be. A field goes by its commoner kind of value."""
    found, order = {}, np.argsort(time, kind="stable")
    for name in table.names:
        numbers, codes = table.select([name], [name])[order].T
        has_number, has_text = ~np.isnan(numbers), ~np.isnan(codes)
        if has_text.sum() > has_number.sum():
            kind = _text_kind(name, codes[has_text], table.words)
        else:
            kind = _number_kind(name, numbers[has_number], time[order][has_number])
        if kind:
            found[name] = kind
    return found


def is_small_set(codes: np.ndarray) -> bool:
    """Whether these texts are a small, recurring set. Any other may hold names or card numbers, and is never shown."""
    counts = np.unique(codes, return_counts=True)[1]
    return 0 < len(counts) <= min(FEW, len(codes) / 10) and bool((counts == 1).sum() <= 0.02 * len(codes))


def _text_kind(name: str, codes: np.ndarray, words: dict[int, str]) -> str | None:
    distinct, counts = np.unique(codes, return_counts=True)
    examples = [words[int(code)] for code in distinct[:20]]
    if all(_DATE.match(word) for word in examples):
        return "a timestamp"
    if len(codes) < 20:
        return None
    if (
        (counts == 1).sum() > 0.1 * len(codes)
        or len(distinct) > 1000
        or (len(distinct) > FEW and _ID_NAME.search(name))
    ):
        return "free text" if sum(" " in word for word in examples) > len(examples) / 2 else "an identifier"
    early, _, late = np.array_split(codes, 3)
    if len(distinct) >= 3 and np.isin(late, early).mean() < 0.05:
        return "a value that changes with time"
    return None


def _number_kind(name: str, values: np.ndarray, time: np.ndarray) -> str | None:
    distinct = len(np.unique(values))
    if len(values) < 20 or distinct < 3:
        return None
    if time[0] < time[-1] and abs(np.corrcoef(rankdata(values), rankdata(time))[0, 1]) > 0.93:
        return "a timestamp" if np.median(np.abs(values)) >= 1e9 else "a running counter"
    if (values == np.rint(values)).all():
        # Amounts crowd at the low end of their range, while identifiers spread over it.
        scattered = distinct > 0.9 * len(values) and np.median(values) > max(1e4, 0.3 * values.max())
        if scattered or values.min() >= 1e9 or (distinct > FEW and _ID_NAME.search(name)):
            return "an identifier"
    return None
