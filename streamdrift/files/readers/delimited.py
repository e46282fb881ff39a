"""Reads CSV and TSV, as databases and spreadsheets write them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from streamdrift.config import FieldSettings
from streamdrift.errors import UserError
from streamdrift.files.readers.frames import UNREADABLE, folded, respelled
from streamdrift.files.readers.numerals import Numerals
from streamdrift.files.readers.splitting import Splitter, lines_of
from streamdrift.ingest.fields.selection import role_paths

_HEAD = 50  # lines among which the header is looked for
_WRAPPED = 10  # that it may span, as cells can hold line breaks
_UNNAMED = "unnamed first column"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_FIGURE = re.compile(r"[-+]?\d[-+\d.,:/ eETZ]*")  # a number, a date or a time


def read_table(text: IO[str], name: str, fields: FieldSettings) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """Frames of text, each with the line numbers of its rows."""
    head = list(islice(lines_of(text), _HEAD))
    if not "".join(head).strip():
        return
    skipped, delimiter = _find_header(head, fields)
    splitter = Splitter(head[skipped:], text, delimiter, skipped, name)
    header, numerals = None, None
    for cells, numbers in splitter.blocks():
        header = header or _names(splitter.header, cells.row(0), name, fields)
        frame = pl.DataFrame({name: own for name, own in zip(header, cells, strict=True) if name})
        numerals = numerals or Numerals.of(frame, fields)
        yield numerals.plain(frame), numbers


def _refuse_headless(first: Sequence[str], second: Sequence[str | None], name: str, fields: FieldSettings) -> None:
    """A row is no header if it names no known field, and has figures wherever the next row has them."""
    cells = [cell.strip() for cell in first]
    if len(cells) < 2 or set(map(folded, cells)) & set(map(folded, role_paths(fields))):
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


def _names(header: Sequence[str], below: Sequence[str | None], name: str, fields: FieldSettings) -> list[str]:
    """Columns with no name are dropped, and a name that recurs is numbered. `below` is the first row."""
    _refuse_headless(header, below, name, fields)
    if not header[0].strip() and _DATE.match(below[0] or ""):  # pandas writes an index so
        header = [_UNNAMED, *header[1:]]
    names, counts = [], Counter[str]()
    for cell in map(str.strip, header):
        counts[cell] += 1
        if counts[cell] > 1 and folded(cell) in map(folded, role_paths(fields)):
            raise UserError(f"{name} has two columns named {cell!r}. Rename the one that is not to be used.")
        names.append(f"{cell} ({counts[cell]})" if cell and counts[cell] > 1 else cell)
    spellings = respelled(names, fields)
    return [*(spellings.get(name, name) for name in names), UNREADABLE]
