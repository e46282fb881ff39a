"""Splits the lines of a text table into cells."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from streamdrift.config import limits
from streamdrift.errors import UserError
from streamdrift.ingest.records.packed import Packed

_CHARACTERS = 5_000_000  # in one block
_CELLS = 2_000_000  # in one frame
_BLANKS = b" \t\v\f"

_Row = tuple[int, list[str | None]]  # with its line number
_Block = tuple[pl.DataFrame, np.ndarray]


def lines_of(text: IO[str]) -> Iterator[str]:
    return iter(partial(text.readline, limits.EVENT_BYTES), "")


class Splitter:
    """polars splits a block whose lines are all sound rows. Only the csv module can say what is wrong with another."""

    def __init__(self, head: list[str], rest: IO[str], delimiter: str, skipped: int, name: str) -> None:
        """`head` holds lines that were read already, from the header on, and `skipped` counts those before it."""
        self._head, self._rest, self._delimiter, self._name = iter(head), rest, delimiter, name
        self._done, self._latest = skipped, ""  # how many lines have been split, and the last of them
        self.header: list[str] = []
        while not self.header:
            self.header = self._next_row(self._reader([]))[0]

    def blocks(self) -> Iterator[_Block]:
        """The rows that are not empty, and their line numbers. A last column holds the text of any unreadable one."""
        while block := "".join([*self._head, self._rest.read(_CHARACTERS), next(lines_of(self._rest), "")]):
            if (frame := self._sound(block)) is not None:
                self._done += len(frame)
                yield frame, np.arange(self._done - len(frame), self._done) + 1
                continue
            rows, width = self._rows(list(lines_of(io.StringIO(block)))), len(self.header) + 1
            while some := list(islice(rows, max(1, _CELLS // width))):
                numbers, cells = zip(*some, strict=True)
                flat = pl.Series(list(chain.from_iterable(cells)), dtype=pl.String).str.strip_chars()
                yield pl.DataFrame({str(at): flat.gather_every(width, at) for at in range(width)}), np.array(numbers)

    def _sound(self, block: str) -> pl.DataFrame | None:
        data, width = block.encode(), len(self.header)
        lengths = Packed.lines(data).sizes
        if not block.endswith("\n") or lengths.max() > csv.field_size_limit() or len(lengths) * width > 2 * _CELLS:
            return None
        if '"' in block and not self._plainly_quoted(block):
            return None
        names = self._delimiter.join(map(str, range(width))).encode()
        try:
            frame = pl.read_csv(names + b"\n" + data, separator=self._delimiter, infer_schema=False)
        except pl.exceptions.PolarsError:  # a row has too many cells
            return None
        if not block.isascii() or any(blank in data for blank in _BLANKS):
            frame = pl.DataFrame([cells.str.strip_chars() for cells in frame])
        if len(frame) != len(lengths) or self._has_filler(frame):
            return None
        return frame.hstack([pl.Series(str(width), dtype=pl.String).extend_constant(None, len(frame))])

    def _plainly_quoted(self, block: str) -> bool:
        """Whether quotation marks only ever enclose a whole cell, on one line."""
        mark = re.escape(self._delimiter)
        return bool(pl.Series([block]).str.contains(rf'\A(?:(?:[^"\n{mark}]*|"(?:[^"\n]|"")*")[\n{mark}])*\z')[0])

    def _has_filler(self, frame: pl.DataFrame) -> bool:
        """Whether any row may be empty, or be the header again."""
        suspect = pl.Series([True])
        for cells, name in zip(frame, self.header, strict=True):
            suspect &= cells.is_in(["", name.strip()]).fill_null(True)
            if not suspect.any():
                return False
        return True

    def _rows(self, lines: list[str]) -> Iterator[_Row]:
        """Those that begin in these lines."""
        reader, end, header = self._reader(lines), self._done + len(lines), self.header
        while (number := self._done + 1) <= end:
            row, whole = self._next_row(reader)
            if row == header or not any(map(str.strip, row)):
                continue
            if spare := len(row) - len(header):
                # Writers may drop empty cells from a row's end, so a short one is suspect only if the file ends in it.
                whole &= not any(map(str.strip, row[-spare:])) if spare > 0 else self._latest.endswith("\n")
                row = (row + [""] * -spare)[: len(header)]
            yield number, [*row, None] if whole else [*[None] * len(header), self._latest.rstrip("\n")]

    def _reader(self, lines: list[str]) -> Iterator[list[str]]:
        """It reads on past these lines, as a cell may hold line breaks."""

        def counted() -> Iterator[str]:
            for line in chain(lines, self._head, lines_of(self._rest)):
                self._done, self._latest = self._done + 1, line
                yield line

        return csv.reader(counted(), delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _next_row(self, reader: Iterator[list[str]]) -> tuple[list[str], bool]:
        """Its cells, and whether it could be split into them."""
        number = self._done + 1
        try:
            return next(reader), True
        except csv.Error:
            if not self.header or self._done > number:
                raise UserError(f"{self._name}, line {number}: a quotation mark is never closed. Close it.") from None
            return [self._latest], False
