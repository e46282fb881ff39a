"""The features of some events, as one matrix."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from streamdrift.config.limits import FEATURES
from streamdrift.ingest.columns import Column, Names, as_floats, number, numbered, slices, spelled, taken, text
from streamdrift.ingest.hashing import hash_texts, mix
from streamdrift.stats.ties import tie_bounds
from streamdrift.stored import Stored

TEXT_LENGTH = 80  # characters kept of a text value
_WIDE = 256  # columns; a table with no more takes at most 2 kB a row
_SPARSE = 0.02  # the share of a wide table's cells that must be filled, or else of a column's for it to be kept


class Table(Stored, frozen=True):
    """A column of `values` for each name in `numbers`, then one for each in `texts`; NaN is missing.

    A text is held as its code, a hash small enough to be exact in a float, and `words` spells it out.
    A feature with values of both kinds has a column of each. Names are sorted and no column is empty,
    so equal events give equal tables whatever format or batches they came in.
    """

    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    values: np.ndarray
    words: dict[int, str]

    @classmethod
    def of(cls, columns: Mapping[str, Column | Names], rows: int, categorical: Collection[str] = ()) -> "Table":
        """The numbers of a `categorical` column are codes, and so are held as texts. `Names` has only those in use."""
        numbers, texts, codes, words = {}, {}, [np.empty(0, np.uint64)], []
        for name, column in sorted(columns.items()):
            with suppress(TypeError, ValueError, OverflowError):
                if name not in categorical and not isinstance(column, Names):
                    numbers[name] = as_floats(column)
                    continue
            own_numbers, own_texts, own_codes, own_words = _split(column, name in categorical)
            if own_numbers is not None:
                numbers[name] = own_numbers
            if own_words:
                texts[name] = own_texts
                codes.append(own_codes)
                words += own_words
        values = np.array([*numbers.values(), *texts.values()]).reshape(len(numbers) + len(texts), rows)
        values += 0.0
        values[~np.isfinite(values)] = np.nan  # one zero and one NaN, bit for bit
        return cls(tuple(numbers), tuple(texts), values.T, _in_order(np.concatenate(codes), words))._without_empty()

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> "Table":
        """All their rows. If that makes a wide table, it has only the columns that are `worth_keeping`."""
        if len(tables) == 1 or sum(map(len, _all_names(tables))) <= _WIDE:
            return cls.stacked(tables)
        common = set(worth_keeping(_filled(tables), sum(map(len, tables)), 2 * FEATURES))
        return cls.stacked(tables, common)._without_empty().with_own_words()

    @classmethod
    def stacked(cls, tables: Sequence["Table"], only: Collection[str] | None = None) -> "Table":
        """All their rows, with all their columns or `only` those of some names."""
        if len(tables) == 1:
            return tables[0]
        numbers, texts = (sorted(own if only is None else own.intersection(only)) for own in _all_names(tables))
        values = np.concatenate([table._exactly(numbers, texts) for table in tables])
        words: dict[int, str] = {}
        for own in {id(table.words): table.words for table in tables}.values():
            words |= own
        return cls(tuple(numbers), tuple(texts), values, words)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return sorted({*self.numbers, *self.texts})

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The rows are given by their numbers, not by a mask."""
        return Table(self.numbers, self.texts, taken(self.values, rows), self.words)._without_empty()

    def split(self, sizes: Sequence[int]) -> list["Table"]:
        """Into tables of so many rows, one after another."""
        return [self] if len(sizes) == 1 else list(map(self.take, slices(sizes)))

    def with_own_words(self) -> "Table":
        """Without the words that no row has. A table shares those of the one that it was taken from until then."""
        codes = np.sort(self.values[:, len(self.numbers) :], axis=None)
        codes = codes[: codes.searchsorted(np.nan)]
        used = codes[tie_bounds(codes)[:-1]].astype(np.int64).tolist()
        return Table(self.numbers, self.texts, self.values, {code: self.words[code] for code in used})

    def select(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> np.ndarray:
        """These columns in this order, all NaN where the table lacks one.

        A name that it lacks may be there in another case, as a warehouse exports a reference in capitals.
        """
        if lacking := {*numbers, *texts}.difference(self.numbers, self.texts):
            own = {name.casefold(): name for name in self.numbers + self.texts}
            alike = {name: own.get(name.casefold(), name) for name in lacking}
            numbers, texts = ([alike.get(name, name) for name in names] for names in (numbers, texts))
        return self._exactly(numbers, texts)

    def _exactly(self, numbers: Sequence[str], texts: Sequence[str]) -> np.ndarray:
        if tuple(numbers) == self.numbers and tuple(texts) == self.texts:
            return self.values
        number_at = {name: at for at, name in enumerate(self.numbers)}
        text_at = {name: at for at, name in enumerate(self.texts, len(self.numbers))}
        at = np.array([number_at.get(name, -1) for name in numbers] + [text_at.get(name, -1) for name in texts], int)
        selected = np.full((len(self), len(at)), np.nan)
        selected[:, at >= 0] = self.values[:, at[at >= 0]]
        return selected

    def digest(self) -> np.ndarray:
        """A hash of each row's names and values."""
        cells = mix(np.ascontiguousarray(self.values).view(np.uint64) ^ hash_texts(self.numbers + self.texts))
        return np.where(np.isnan(self.values), np.uint64(0), cells).sum(axis=1, dtype=np.uint64)

    def _without_empty(self) -> "Table":
        numbers, texts, values = self.numbers, self.texts, self.values
        doubtful = np.isnan(values[:1]).all(axis=0).nonzero()[0]
        if len(doubtful) and len(empty := doubtful[np.isnan(values[:, doubtful]).all(axis=0)]):
            present = np.ones(values.shape[1], bool)
            present[empty] = False
            numbers, texts = tuple(compress(numbers, present)), tuple(compress(texts, present[len(numbers) :]))
            values = values[:, present]
        return Table(numbers, texts, np.ascontiguousarray(values), self.words)


def worth_keeping(filled: Counter[str], rows: int, most: int) -> list[str]:
    """The names to give a column, from how many rows have each, so that a table's size follows that of its events.

    Where names are many and most cells would be empty, the names are data, as in a map by customer.
    """
    sparse = len(filled) > _WIDE and filled.total() < _SPARSE * rows * len(filled)
    return [name for name, count in filled.most_common(most) if not sparse or count >= _SPARSE * rows]


def _in_order(codes: np.ndarray, words: list[str]) -> dict[int, str]:
    order = codes.argsort()
    return dict(zip(codes[order].tolist(), np.array(words, object)[order].tolist(), strict=True))


def _split(column: Column | Names, categorical: bool) -> tuple[np.ndarray | None, np.ndarray, np.ndarray, list[str]]:
    """The numbers in a column, if any, and the codes of its texts; then the distinct codes, and their words.

    Text that spells a number is that number.
    """
    which, cells = (column.codes, column.names) if isinstance(column, Names) else _distinct(column)
    read = list(map(number, cells))
    # NULs that pad a text do not change its hash, so they must not change its spelling.
    texts = {at: text(cells[at])[:TEXT_LENGTH].rstrip("\0") for at, value in enumerate(read) if value is None}
    if categorical:  # 742, 742.0 and "0742" are one code
        texts |= {at: spelled(value) for at, value in enumerate(read) if value is not None and math.isfinite(value)}
    numbers = None if categorical or len(texts) == len(cells) else np.array(read, np.float64)[which]
    words, codes = list(texts.values()), np.full(len(cells), np.nan)
    codes[list(texts)] = hashes = hash_texts(words) >> np.uint64(12)
    return numbers, codes[which], hashes, words


def _distinct(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Where each row's value is among the distinct ones, and those."""
    if isinstance(column, np.ndarray):
        values, which = np.unique(column, return_inverse=True)
        return which, values.tolist()
    try:
        return numbered(column)
    except TypeError:
        return numbered([str(cell) if isinstance(cell, list | dict) else cell for cell in column])


def _all_names(tables: Sequence[Table]) -> tuple[set[str], set[str]]:
    """Of numbers, and of texts."""
    return set().union(*(table.numbers for table in tables)), set().union(*(table.texts for table in tables))


def _filled(tables: Sequence[Table]) -> Counter[str]:
    filled: Counter[str] = Counter()
    for table in tables:
        for name, count in zip(table.numbers + table.texts, (~np.isnan(table.values)).sum(axis=0), strict=True):
            filled[name] += count
    return filled
