"""Reads a column of values as they were meant, whichever types the producer chose."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import accumulate, count, pairwise
from string import ascii_letters
from typing import Any
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from streamdrift.config.limits import MAGNITUDE, NAME_LENGTH
from streamdrift.ingest.aligned import Aligned
from streamdrift.ingest.hashing import hash_integers, hash_texts

# An array holds numbers, instants as datetime64, or times without an offset as timedelta64 since 1970-01-01 00:00.
# A list holds anything else, with None for missing. `Aligned` stands for a list of texts.
Column = np.ndarray | list[Any] | Aligned
NO, YES, UNKNOWN, UNREADABLE = range(4)
_LARGEST_AMOUNT = 1e12  # anything more is a placeholder, and sums of such would overflow
_TRUTHS = {"yes": 1.0, "y": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "f": 0.0}
_WORD_STARTS = frozenset(ascii_letters) - frozenset("infINFtT")  # those of inf, nan, false and true are left out
_BLANKS = frozenset(("", "null", "none", "na", "n/a", "nan", "nat"))


class Names(Struct, frozen=True):
    """A column with few distinct values: row i is `names[codes[i]]`, and the empty name is none."""

    codes: np.ndarray
    names: list[str]

    def __getitem__(self, row: int) -> str:
        return self.names[self.codes[row]]

    def take(self, rows: np.ndarray | slice) -> "Names":
        return Names(self.codes[rows], self.names)

    def equal(self, name: str) -> np.ndarray:
        return self.codes == (self.names.index(name) if name in self.names else -1)

    def hashes(self) -> np.ndarray:
        return hash_texts(self.names)[self.codes]

    def too_long(self) -> np.ndarray:
        return np.array([len(name) > NAME_LENGTH for name in self.names], bool)[self.codes]


def side_by_side(columns: dict[str, Names], rows: int) -> Names:
    """With a column of codes for each field. A name is `field=value`."""
    codes, names = np.zeros((rows, len(columns)), np.int64), [""]
    for at, (field, own) in enumerate(columns.items()):
        codes[:, at] = np.where(own.equal(""), 0, own.codes + len(names))
        names += [f"{field}={name}" for name in own.names]
    return Names(codes, names)


def widened(table: np.ndarray, width: int) -> np.ndarray:
    """With at least so many columns. The added ones hold no value: NaN, or zero."""
    if table.shape[1] >= width:
        return table
    blank = np.nan if table.dtype.kind == "f" else 0
    return np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=blank)


def lean(column: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """The same values for reading, in no memory of their own if they are all equal, or are those of `like`."""
    if like is not None and (column == like).all():
        return like
    uniform = len(column) and column[0] == column[-1] and (column == column[0]).all()
    # `np.broadcast_to` would do, but takes several times as long, and this is asked ten times for each window.
    return np.ndarray(len(column), column.dtype, column[:1].tobytes(), strides=(0,)) if uniform else column


def taken(column: Any, rows: np.ndarray | slice) -> Any:
    """These rows of an array, or of `Names`. A slice copies nothing."""
    if isinstance(column, Names):
        return column.take(rows)
    return column[rows] if isinstance(rows, slice) else column.take(rows, axis=0)


def stacked(parts: Sequence[Any]) -> Any:
    """Arrays, or `Names`, one after another. Tables are widened to the widest."""
    if isinstance(parts[0], Names):
        distinct = sorted({name for part in parts for name in part.names})
        code_of = {name: code for code, name in enumerate(distinct)}
        return Names(stacked([np.array([*map(code_of.get, part.names)])[part.codes] for part in parts]), distinct)
    if parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [widened(part, width) for part in parts]
    return np.concatenate(parts)


def groups(*keys: np.ndarray) -> list[np.ndarray]:
    """The positions that share each combination of keys, in their original order."""
    order, bounds = grouped(*keys)
    return [order[start:end] for start, end in pairwise(bounds)]


def grouped(*keys: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The `groups` laid end to end, and the bounds between them."""
    if not (rows := len(keys[0])):
        return np.arange(0), [0]
    if not (varying := [key for key in keys if (key != key[0]).any()]):
        return np.arange(rows), [0, rows]
    order = np.lexsort([_narrowed(key) for key in varying[::-1]])
    changed = reduce(np.logical_or, (own[1:] != own[:-1] for own in (key[order] for key in varying)))
    return order, [0, *(np.flatnonzero(changed) + 1).tolist(), rows]


def slices(sizes: Iterable[int]) -> list[slice]:
    """The rows of parts of these sizes that are laid end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _narrowed(key: np.ndarray) -> np.ndarray:
    """numpy sorts 16 bits by radix, several times as fast."""
    return key.astype(np.uint16) if key.min() >= 0 and key.max() < 2**16 else key


def compact(cells: list[Any]) -> Column:
    """The same values with no object for each, if they are all floats or all `Aligned`."""
    if cells and type(cells[0]) is float and set(map(type, cells)) == {float}:
        return as_floats(cells)
    return Aligned.of(cells) or cells


def joined(parts: Sequence[Column]) -> Column:
    if parts and all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    texts = [part for part in parts if isinstance(part, Aligned)]
    if len(texts) == len(parts) and len({part.width for part in texts}) == 1:
        return Aligned("".join(part.lines for part in texts), texts[0].width)
    cells: list[Any] = []
    for part in parts:
        cells += listed(part)
    return cells


def is_blank(cell: Any) -> bool:
    """Whether a value says that there is none, in a field where these words can mean nothing else."""
    return cell is None or str(cell).strip().lower() in _BLANKS


def text(cell: Any) -> str:
    """One spelling for texts that look the same, such as an accent typed apart from its letter."""
    if isinstance(cell, str) and cell.isascii():
        return cell.strip()
    return normalize("NFKC", spelled(cell).encode(errors="replace").decode()).strip()


def spelled(cell: Any) -> str:
    """The same for 7, 7.0 and "7", and empty for a missing value."""
    if cell is None or cell != cell:
        return ""
    return str(int(cell) if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()) else cell)


def number(cell: Any) -> float | None:
    """The number that a value spells, NaN if it is missing, or None if it is text."""
    if isinstance(cell, str) and cell[:1] in _WORD_STARTS:  # which spares an exception
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        return math.nan if cell is None else {"": math.nan, "true": 1.0, "false": 0.0}.get(str(cell).strip().lower())


def plain_numbers(cells: list[Any]) -> np.ndarray | None:
    """As floats, if every value is a number already. Finding that out so is quicker than looking at their types."""
    try:
        return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except (struct.error, OverflowError):
        return None


def as_floats(column: Column) -> np.ndarray:
    """Raises TypeError, ValueError or OverflowError unless every value is a number, spells one or is missing."""
    return np.asarray(column, np.float64) if isinstance(column, np.ndarray) else np.fromiter(column, np.float64)


def numbers(column: Column) -> np.ndarray:
    """NaN where a value is missing, and infinity where it is no number."""
    try:
        return as_floats(column)
    except (TypeError, ValueError, OverflowError):
        return np.array([math.inf if (value := number(cell)) is None else value for cell in column], np.float64)


def hundredths(column: Column) -> np.ndarray:
    """Amounts of money as whole numbers, which add up exactly. A debit may have a minus sign, and counts alike."""
    amounts = np.abs(numbers(column))
    return np.rint(np.where(amounts < _LARGEST_AMOUNT, amounts, 0) * 100).astype(np.int64)


def truths(column: Column, yes: Sequence[str] | None = None, no: Sequence[str] | None = None) -> np.ndarray:
    """NO, YES, UNKNOWN or UNREADABLE for each value. A list of words takes the place of the usual ones."""
    usual = {key: truth for key, truth, words in ((0.0, NO, no), (1.0, YES, yes)) if not words}
    named = {meaning(word): truth for truth, words in ((NO, no), (YES, yes)) for word in words or ()}
    return _looked_up(column, dict.fromkeys(_BLANKS, UNKNOWN) | usual | named, UNREADABLE)


def targets(column: Column, words: Mapping[str, int]) -> np.ndarray:
    """Labels as numbers, or as the numbers of these words. NaN is a missing one, and infinity an unreadable one."""
    if words:
        known = dict.fromkeys(_BLANKS, math.nan) | {_word(word): number for word, number in words.items()}
        found = names(column)
        return np.array([known.get(_word(name), math.inf) for name in found.names], np.float64)[found.codes]
    values = numbers(column).copy()
    doubtful = np.flatnonzero(np.abs(values) > MAGNITUDE).tolist()
    values[doubtful] = [math.nan if is_blank(column[row]) else math.inf for row in doubtful]
    return values


def _word(name: str) -> str:
    """The same for "7.0" and "7", and in any case of letters."""
    value = number(name)
    return text(name).casefold() if value is None else spelled(value)


def decisions(column: Column, acting: Sequence[str] | None) -> np.ndarray:
    """`truths` for flags. Given the decisions that count as acting, every other one is NO, even `none`."""
    if not acting:
        return truths(column)
    return _looked_up(column, {"": UNKNOWN, "null": UNKNOWN} | dict.fromkeys(map(meaning, acting), YES), NO)


def meaning(cell: Any) -> float | str:
    """The same for 1, "1.0", true and "Yes", and for words that differ only in case. Empty for a missing value."""
    if (value := number(cell)) is not None:
        return "" if math.isnan(value) else value
    word = text(cell).casefold()
    return _TRUTHS.get(word, word)


def names(column: Column) -> Names:
    cells = listed(column)
    if cells and cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):  # quicker than hashing each
        return Names(np.zeros(len(cells), np.int64), [text(cells[0])])
    which, distinct = numbered(cells)
    texts = list(map(text, distinct))
    code_of = {name: code for code, name in enumerate(sorted(set(texts)))}
    return Names(np.array([code_of[name] for name in texts], np.int64)[which], list(code_of))


def numbered(cells: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """Where each value is among the distinct ones, and those."""
    places: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), list(places)


def ids(column: Column) -> np.ndarray:
    """The hash of each id, the same for 7, 7.0 and "7"; zero for none."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and (column >= 0).all():
        return hash_integers(column)
    cells = listed(column)
    if (kinds := {str} if isinstance(cells, Aligned) else set(map(type, cells))) == {str}:
        return hash_texts(cells)
    with suppress(OverflowError):
        if kinds == {int}:
            return hash_integers(np.array(cells, np.uint64))
    return hash_texts(list(map(spelled, cells)))


def listed(column: Column) -> Sequence[Any]:
    return column.tolist() if isinstance(column, np.ndarray) else column


def _looked_up(column: Column, truth_of: dict[Any, int], otherwise: int) -> np.ndarray:
    if isinstance(column, np.ndarray):
        known = {key: truth for key, truth in truth_of.items() if isinstance(key, float)}
        matches = [column != column, *(column == key for key in known)]
        return np.select(matches, [UNKNOWN, *known.values()], otherwise).astype(np.int8)
    with suppress(TypeError, ValueError):  # true and false, or small whole numbers, which are quicker as bytes
        small = np.frombuffer(bytes(listed(column)), np.uint8)
        return np.array([truth_of.get(value, otherwise) for value in range(int(small.max()) + 1)], np.int8)[small]
    which, distinct = numbered(column)
    return np.array([truth_of.get(meaning(cell), otherwise) for cell in distinct], np.int8)[which]
