"""Texts of one length, as ids, times and a model's name mostly are. They need no object each."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np


class Aligned(Sequence[str]):
    """ASCII texts of one width, held as the lines of a single text."""

    def __init__(self, lines: str, width: int) -> None:
        self.lines, self.width = lines, width

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Aligned | None":
        """None unless the values are such texts."""
        if isinstance(cells, Aligned):
            return cells
        if not cells or not isinstance(cells[0], str) or not isinstance(cells[-1], str):
            return None
        if len(cells[0]) != len(cells[-1]):
            return None
        try:
            return cls.joined("\n".join(cells), len(cells))
        except TypeError:
            return None

    @classmethod
    def joined(cls, text: str, count: int) -> "Aligned | None":
        """The same for so many texts that have been joined by line breaks."""
        lines, (step, uneven) = text + "\n", divmod(len(text) + 1, count)
        if uneven or not lines.isascii() or lines[step - 1 :: step] != "\n" * count:
            return None
        is_break = np.frombuffer(lines.encode(), np.uint8) == ord("\n")  # `str.count` is slow where there are many
        return cls(lines, step - 1) if np.count_nonzero(is_break) == count else None

    @property
    def grid(self) -> np.ndarray:
        """A row of bytes for each text."""
        return np.frombuffer(self.lines.encode(), np.uint8).reshape(len(self), self.width + 1)[:, : self.width]

    @property
    def is_uniform(self) -> bool:
        return self[0] == self[-1] and self.lines == f"{self[0]}\n" * len(self)

    def __len__(self) -> int:
        return len(self.lines) // (self.width + 1)

    @overload
    def __getitem__(self, rows: int) -> str: ...

    @overload
    def __getitem__(self, rows: slice) -> list[str]: ...

    def __getitem__(self, rows: int | slice) -> str | list[str]:
        starts = range(0, len(self.lines), self.width + 1)
        if isinstance(rows, slice):
            return [self.lines[start : start + self.width] for start in starts[rows]]
        return self.lines[starts[rows] : starts[rows] + self.width]

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines[:-1].split("\n"))

    def count(self, value: Any) -> int:
        return len(self) if value == self[0] and self.is_uniform else list(self).count(value)
