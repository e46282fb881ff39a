"""Tells features from the identifiers, timestamps, counters and free text that travel with them."""

import re
from collections.abc import Iterator

import numpy as np

from streamdrift.ingest.table import Table
from streamdrift.stats.ranks import midranks
from streamdrift.stats.ties import tie_sizes

FEW = 64  # distinct values
_ID_NAME = re.compile(r"(^|[._ -])(id|uuid|guid|ID|Id)$|[a-z](Id|ID)$")
_ROW_NUMBER = re.compile(r"Unnamed: [\d.]+|__index_level_\d+__|index|level_0")  # what pandas calls its index
_PERSONAL_NAME = re.compile(
    r"^name$|(first|last|full|given|family|sur)[._ -]?name|holder|customer|client|user|account|payer|payee|card"
    r"|e-?mail|phone|iban|address|device|session",
    re.IGNORECASE,
)
_PERSONAL_VALUE = re.compile(r"\S@\S|[\d*xX][\d*xX -]{11,}\d")  # an email address; a card number, masked or not
# The chance that two events share a value, from which on a text is a category: that of 1,000 equally common values.
_RECURRING = 0.001
_PLACEHOLDERS = 2  # such as "unknown" and "guest", which recur even among identifiers
_ID_RANGE = 500_000  # identifiers that are drawn at random have six digits or more
_FLAT = 0.4  # the share of its range that a sample's middle half takes: 0.5 if uniform, and 0.3 if bell-shaped
_GLANCED = 500  # events, which give a correlation to within 0.1
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")


def not_features(table: Table, time: np.ndarray) -> dict[str, str]:
    """The fields to leave out, each with what it seems to be. A field goes by its commoner kind of value."""
    return {name: kind for name, kind in kinds(table, time) if kind}


def kinds(table: Table, time: np.ndarray) -> Iterator[tuple[str, str | None]]:
    """Each field in turn, with what it seems to be, or None for a feature."""
    order = np.argsort(time, kind="stable")
    time = time[order]
    for name in table.names:
        numbers, codes = (column.take(order) for column in table.select([name], [name]).T)
        has_number, has_text = ~np.isnan(numbers), ~np.isnan(codes)
        if np.count_nonzero(has_text) > np.count_nonzero(has_number):
            yield name, _text_kind(name, codes[has_text], table.words)
        else:
            yield name, _number_kind(name, numbers[has_number], time[has_number])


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
    many = (counts == 1).sum() > 0.1 * len(codes) or len(distinct) > 1000
    named_as_id = len(distinct) > FEW and _ID_NAME.search(name)
    if (many or named_as_id) and (_is_personal(name, examples) or not _recurs(counts)):
        return "free text" if sum(" " in word for word in examples) > len(examples) / 2 else "an identifier"
    early, _, late = np.array_split(codes, 3)
    if len(distinct) >= 3 and np.isin(late, early).mean() < 0.05:
        return "a value that changes with time"
    return None


def _number_kind(name: str, values: np.ndarray, time: np.ndarray) -> str | None:
    """The values are in order of their time."""
    ordered, whole = np.sort(values), bool((values == np.rint(values)).all())
    counts = tie_sizes(ordered)
    if _ROW_NUMBER.fullmatch(name) and len(counts) > len(values) / 2 and whole:
        return "a row number"
    if len(values) < 20 or len(counts) < 3:
        return None
    if time[0] < time[-1] and _follows_time(values, time):
        return "a timestamp" if np.median(np.abs(values)) >= 1e9 else "a running counter"
    if whole and (_is_scattered(ordered, counts) or ordered[0] >= 1e9 or (len(counts) > FEW and _ID_NAME.search(name))):
        return "an identifier"
    return None


def _follows_time(values: np.ndarray, time: np.ndarray) -> bool:
    """Some of the values are enough to rule that out for most features."""
    if (step := len(values) // _GLANCED) > 1 and abs(_rank_correlation(values[::step], time[::step])) < 0.5:
        return False
    return abs(_rank_correlation(values, time)) > 0.93


def _rank_correlation(values: np.ndarray, time: np.ndarray) -> float:
    """Spearman's, with times that rise."""
    order = values.argsort()
    of_values, of_time = (midranks(own).repeat(own) - 0.5 for own in (tie_sizes(values[order]), tie_sizes(time)))
    spread = np.sqrt((of_values @ of_values) * (of_time @ of_time))
    return float(of_values @ of_time[order] / spread) if spread else 0.0


def _is_personal(name: str, examples: list[str]) -> bool:
    spelled_so = sum(bool(_PERSONAL_VALUE.search(word)) for word in examples) > len(examples) / 2
    return spelled_so or bool(_PERSONAL_NAME.search(name.rpartition(".")[2]))


def _recurs(counts: np.ndarray) -> bool:
    """Whether values recur as categories do. Simpson's index, unlike a count of values, does not grow with a sample."""
    counts = np.sort(counts)[:-_PLACEHOLDERS]
    events = int(counts.sum())
    return events > 1 and bool((counts * (counts - 1)).sum() >= _RECURRING * events * (events - 1))


@np.errstate(over="ignore", invalid="ignore")  # a placeholder may be the largest number that there is
def _is_scattered(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether numbers lie evenly over a wide range, as identifiers do. Measurements crowd around a usual value."""
    lowest, lower, upper, highest = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    wide_and_flat = highest - lowest >= _ID_RANGE and upper - lower >= _FLAT * (highest - lowest)
    return bool(wide_and_flat) and len(counts) > FEW and not _recurs(counts)
