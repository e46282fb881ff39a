"""Sorts more rows than memory holds."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

import numpy as np
import polars as pl

from streamdrift.errors import UserError
from streamdrift.files.chunks import PLACE, Chunk

_KEY = "\0key"
_BLOCK = 1000  # rows; a merge holds at most one block of each run, beside the rows that it is about to yield
_RUNS = 200  # merged at once; more are first merged into longer runs


class _Block(NamedTuple):
    """A sorted part of a run on disk."""

    key: int  # of its first row, as is the place
    place: int
    start: int  # in the temporary file
    size: int
    rows: int


class Sorter:
    """Orders records by a key, and those with equal keys by their place, in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._runs: list[list[_Block]] = []

    def add(self, chunk: Chunk, keys: np.ndarray) -> None:
        self._runs.append(self._write([chunk.framed().with_columns(pl.Series(_KEY, keys)).sort(_KEY, PLACE)]))

    def drain(self, rows: int) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Everything that was added, with its keys, about so many rows at a time."""
        with closing(self):
            while len(self._runs) > _RUNS:
                self._runs = [*self._runs[_RUNS:], self._write(self._merge(self._runs[:_RUNS], rows))]
            for frame in self._merge(self._runs, rows):
                yield Chunk.unframed(frame.drop(_KEY)), frame[_KEY].to_numpy()

    def close(self) -> None:
        self._file.close()

    def _merge(self, runs: list[list[_Block]], rows: int) -> Iterator[pl.DataFrame]:
        """Blocks are read in order of their first rows, so whatever is before the next one's is final."""
        blocks = sorted(block for run in runs for block in run)
        held, fresh = [], 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=bool(blocks)):
            held.append(self._read(block))
            fresh += block.rows
            if following and fresh < rows:
                continue
            pool = pl.concat(held, how="diagonal_relaxed", rechunk=True).sort(_KEY, PLACE)
            key, place = pool[_KEY], pool[PLACE]
            final = len(pool)
            if following:
                final = int(((key < following.key) | ((key == following.key) & (place < following.place))).sum())
            yield from pool.head(final).iter_slices(rows + _BLOCK)
            held, fresh = [pool.slice(final)], 0

    def _write(self, frames: Iterable[pl.DataFrame]) -> list[_Block]:
        blocks = []
        for block in (block for frame in frames for block in frame.iter_slices(_BLOCK)):
            data = block.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest()).getvalue()
            try:
                blocks.append(_Block(block[_KEY][0], block[PLACE][0], self._file.seek(0, 2), len(data), len(block)))
                self._file.write(data)
            except OSError as error:
                raise UserError(
                    f"Cannot sort the events in {gettempdir()}: {error.strerror}. Set TMPDIR to a folder with room."
                ) from None
        return blocks

    def _read(self, block: _Block) -> pl.DataFrame:
        self._file.seek(block.start)
        return pl.read_ipc_stream(self._file.read(block.size))
