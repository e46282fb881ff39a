"""Reads CSV and TSV, as databases and spreadsheets write them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings
from streamdrift.errors import UserError
from streamdrift.files.readers.frames import UNREADABLE, folded, respelled
from streamdrift.files.readers.numerals import Numerals
from streamdrift.ingest.selection import role_paths

_HEAD = 50  # lines among which the header is looked for
_WRAPPED = 10  # that it may span, as cells can hold line breaks
_UNNAMED = "unnamed first column"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_FIGURE = re.compile(r"[-+]?\d[-+\d.,:/ eETZ]*")  # a number, a date or a time
_CELLS = 1_000_000  # in one frame


def read_table(lines: Iterator[str], name: str, fields: FieldSettings) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """Frames of text, each with the line numbers of its rows."""
    head = list(islice(lines, _HEAD))
    if not "".join(head).strip():
        return
    skipped, delimiter = _find_header(head, fields)
    rows: Iterator[tuple[int, list[str | None]]] = _rows(chain(head[skipped:], lines), delimiter, skipped, name)
    given, first = next(rows)[1], list(islice(rows, 1))
    below = first[0][1] if first else given
    _refuse_headless(given, below if first else None, name, fields)
    if not (given[0] or "").strip() and _DATE.match(below[0] or ""):  # pandas writes an index so
        given[0] = _UNNAMED
    header, rows = _names(given, name, fields), chain(first, rows)
    numerals = None
    while some := list(islice(rows, max(1, _CELLS // len(header)))):
        numbers, cells = zip(*some, strict=True)
        flat = pl.Series(list(chain.from_iterable(cells)), dtype=pl.String).str.strip_chars()
        frame = pl.DataFrame({name: flat.gather_every(len(header), at) for at, name in enumerate(header) if name})
        numerals = numerals or Numerals.of(frame, fields)
        yield numerals.plain(frame), np.array(numbers)


def _refuse_headless(
    first: list[str | None], second: list[str | None] | None, name: str, fields: FieldSettings
) -> None:
    """A row is no header if it names no known field, and has figures wherever the next row has them."""
    cells = [(cell or "").strip() for cell in first[:-1]]
    if not second or len(cells) < 2 or set(map(folded, cells)) & set(map(folded, role_paths(fields))):
        return
    pairs = [
        (_FIGURE.fullmatch(cell), _FIGURE.fullmatch(below))
        for cell, below in zip(cells, second, strict=False)
        if cell and below
    ]
    if any(own for own, _ in pairs) and all(own for own, below in pairs if below):
        raise UserError(
            f"{name} has no header: its first line holds values, not names. "
            "Export it with one, as by header=true in Spark, or add a line that names its columns."
        )


def _find_header(head: list[str], fields: FieldSettings) -> tuple[int, str]:
    """The line and the delimiter that give most of the fields that settings name, else the commonest shape of row."""
    wanted, merits = set(map(folded, role_paths(fields))), {}
    starts = ["".join(head[at : at + _WRAPPED])[: csv.field_size_limit()] for at in range(len(head))]
    for delimiter in ",;\t|":
        rows = [next(csv.reader(io.StringIO(start), delimiter=delimiter), []) for start in starts]
        widths = Counter(map(len, rows))
        for number, row in enumerate(rows):
            named = len(wanted & {folded(cell.strip(' "')) for cell in row})
            worded = sum(bool(re.search(r"^\W*[^\W\d]", cell)) for cell in row) if len(row) > 1 else 0
            merits[number, delimiter] = named, worded * widths[len(row)], -number
    return max(merits, key=merits.__getitem__)


def _rows(lines: Iterable[str], delimiter: str, skipped: int, name: str) -> Iterator[tuple[int, list[str | None]]]:
    """The header, then each row that is not empty. Rows end with a cell that holds their text if it is unreadable."""
    latest = ""
    source = ((latest := line) for line in lines)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        number = skipped + reader.line_num + 1
        try:
            row, whole = next(reader), True
        except StopIteration:
            return
        except csv.Error:
            if not header or skipped + reader.line_num > number:
                raise UserError(f"{name}, line {number}: a quotation mark is never closed. Close it.") from None
            row, whole = [latest], False
        if not header:
            header = row
        elif row == header or not any(map(str.strip, row)):
            continue
        if spare := len(row) - len(header):
            # Writers may drop empty cells from the end of a row, so a short one is suspect only if the file ends in it.
            whole &= not any(map(str.strip, row[-spare:])) if spare > 0 else latest.endswith("\n")
            row = (row + [""] * -spare)[: len(header)]
        yield number, [*row, None] if whole else [*[None] * len(header), latest.rstrip("\n")]


def _names(header: list[str | None], name: str, fields: FieldSettings) -> list[str]:
    """Columns with no name are dropped, and a name that recurs is numbered."""
    names, counts = [], Counter[str]()
    for cell in header[:-1]:
        counts[cell := (cell or "").strip()] += 1
        if counts[cell] > 1 and folded(cell) in map(folded, role_paths(fields)):
            raise UserError(f"{name} has two columns named {cell!r}. Rename the one that is not to be used.")
        names.append(f"{cell} ({counts[cell]})" if cell and counts[cell] > 1 else cell)
    spellings = respelled(names, fields)
    return [*(spellings.get(name, name) for name in names), UNREADABLE]
