"""Records that stay in the buffers in which they were read, since an object for each would cost as much as decoding."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import overload

import numpy as np

NEWLINE = ord("\n")
_CACHED = 2**19  # bytes that are worked on at once, so that what is made of them stays in the processor's cache
_NONE = -1  # the size of a record with no value


class Packed(Sequence[bytes | None]):
    """Record i has `sizes[i]` bytes from `starts[i]` in `buffers[buffer[i]]`.

    The records of a buffer are in order, and each ends in a line break or is followed by one. Nothing but white
    space is between them, so a run of them can be decoded as JSON Lines.
    """

    def __init__(
        self,
        buffers: Sequence[bytes | bytearray],
        starts: np.ndarray,
        sizes: np.ndarray,
        buffer: np.ndarray | None = None,
    ) -> None:
        self.buffers, self.starts, self.sizes = buffers, starts, sizes
        self.buffer = np.zeros(len(starts), np.intp) if buffer is None else buffer

    @classmethod
    def of(cls, records: Sequence[bytes | None]) -> "Packed":
        if isinstance(records, Packed):
            return records
        sizes = np.array([_NONE if record is None else len(record) for record in records], np.int64)
        return cls._copied([record or b"" for record in records], sizes)

    @classmethod
    def _copied(cls, records: Sequence[bytes | memoryview], sizes: np.ndarray) -> "Packed":
        steps = np.maximum(sizes, 0) + 1
        return cls([b"\n".join([*records, b""])], np.cumsum(steps) - steps, sizes)

    @classmethod
    def lines(cls, text: bytes) -> "Packed":
        """Each line that has its line break, with it."""
        octets, pieces = np.frombuffer(text, np.uint8), range(0, len(text) + 1, _CACHED)
        ends = np.concatenate([np.flatnonzero(octets[at : at + _CACHED] == NEWLINE) + at + 1 for at in pieces])
        sizes = np.diff(ends, prepend=0)
        return cls([text], ends - sizes, sizes)

    @classmethod
    def among(cls, data: bytearray, starts: np.ndarray, sizes: np.ndarray) -> "Packed":
        """Of records that have other bytes before each. Those are overwritten."""
        octets, ends = np.frombuffer(data, np.uint8), starts + np.maximum(sizes, 0)
        gap_starts, gap_sizes, width = ends[:-1], starts[1:] - ends[:-1], 1
        while width <= gap_sizes.max(initial=0):  # two strokes of one width cover any gap of up to twice that
            if len(gaps := np.flatnonzero((gap_sizes >= width) & (gap_sizes < 2 * width))):
                strokes = np.ndarray(len(octets) - width + 1, f"S{width}", data, strides=(1,))
                strokes[gap_starts[gaps]] = strokes[starts[gaps + 1] - width] = b"\n" * width
            width *= 2
        return cls([data], starts, sizes)

    @classmethod
    def join(cls, parts: Sequence["Packed"]) -> "Packed":
        if len(parts) == 1:
            return parts[0]
        before = np.cumsum([0, *(len(part.buffers) for part in parts)])
        return cls(
            [buffer for part in parts for buffer in part.buffers],
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.buffer + earlier for part, earlier in zip(parts, before, strict=False)]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, rows: int) -> bytes | None: ...

    @overload
    def __getitem__(self, rows: slice) -> "Packed": ...

    def __getitem__(self, rows: int | slice) -> "bytes | Packed | None":
        if isinstance(rows, slice):
            return Packed(self.buffers, self.starts[rows], self.sizes[rows], self.buffer[rows])
        start, size = int(self.starts[rows]), int(self.sizes[rows])
        return None if size == _NONE else bytes(self.buffers[self.buffer[rows]][start : start + size])

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self.pick(slice(None)))

    @property
    def size(self) -> int:
        """The bytes that it keeps in memory."""
        return sum(map(len, self.buffers))

    def pick(self, rows: np.ndarray | slice) -> list[bytes | None]:
        records = zip(self._views(rows), self.sizes[rows].tolist(), strict=True)
        return [None if size == _NONE else view.tobytes() for view, size in records]

    def take(self, rows: np.ndarray) -> "Packed":
        """These records, in a buffer of their own."""
        return self._copied(self._views(rows), self.sizes[rows])

    def without_blank(self) -> tuple["Packed", np.ndarray]:
        """The records that are more than white space, and where they were."""
        doubtful = np.flatnonzero(self.first_bytes() <= ord(" "))
        blank = [not (record or b"").strip() for record in self.pick(doubtful)]
        kept = np.delete(np.arange(len(self)), doubtful[np.array(blank, bool)])
        return Packed(self.buffers, self.starts[kept], self.sizes[kept], self.buffer[kept]), kept

    def first_bytes(self) -> np.ndarray:
        """A line break for a record that has none."""
        firsts = np.full(len(self), NEWLINE, np.uint8)
        for rows in self._slices(np.flatnonzero(np.diff(self.buffer)) + 1):
            filled, octets = self.sizes[rows] > 0, np.frombuffer(self.buffers[self.buffer[rows.start]], np.uint8)
            firsts[rows][filled] = octets[self.starts[rows][filled]]
        return firsts

    def runs(self) -> Iterator["Run"]:
        """All the records, a few at a time."""
        for rows in self._slices(np.flatnonzero(np.diff(self.buffer) | np.diff(self.starts // _CACHED)) + 1):
            yield Run(self[rows])

    @cached_property
    def _buffer_views(self) -> list[memoryview]:
        return [memoryview(buffer) for buffer in self.buffers]

    def _views(self, rows: np.ndarray | slice) -> list[memoryview]:
        starts, views = self.starts[rows], self._buffer_views
        ends = starts + np.maximum(self.sizes[rows], 0)
        places = zip(self.buffer[rows].tolist(), starts.tolist(), ends.tolist(), strict=True)
        return [views[at][start:end] for at, start, end in places]

    def _slices(self, cuts: Iterable[int]) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *cuts, len(self)])] if len(self) else []


class Run:
    """Some records that follow one another in one buffer."""

    def __init__(self, records: Packed) -> None:
        self.records = records
        self._starts = records.starts - (first := records.starts[0])
        self._ends = self._starts + np.maximum(records.sizes, 0)
        self.text = memoryview(records.buffers[records.buffer[0]])[first : first + self._ends[-1]]
        self.octets = np.frombuffer(self.text, np.uint8)

    def at_most(self, marked: np.ndarray) -> np.ndarray:
        """For each record, a close bound on its marked bytes, given a mark for each of the `octets`."""
        bits = np.packbits(marked)
        words = np.append(bits, np.zeros(16 - len(bits) % 8, np.uint8)).view(np.uint64)
        before = np.append(0, np.cumsum(np.bitwise_count(words), dtype=np.int64))
        return np.asarray(before[self._ends // 64 + 1] - before[self._starts // 64])

    def is_braced(self) -> bool:
        """Whether every record begins and ends as a JSON object does, so that none can run on into the next."""
        if (self.records.sizes < len("{}")).any():
            return False
        last = self._ends - 1
        last -= self.octets[last] == NEWLINE
        last -= self.octets[last] == ord("\r")
        return bool(((self.octets[self._starts] == ord("{")) & (self.octets[last] == ord("}"))).all())
