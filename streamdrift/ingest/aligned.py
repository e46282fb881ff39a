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
        if (width := len(cells[0])) != len(cells[-1]):
            return None
        try:
            lines = "\n".join(cells) + "\n"
        except TypeError:
            return None
        even = lines[width :: width + 1] == "\n" * len(cells) and lines.count("\n") == len(cells)
        return cls(lines, width) if even and lines.isascii() else None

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
