"""The statistics of a version's recent windows, from which the next ones are predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import astuple, replace

from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.stats.shares import moved_alike
from streamdrift.stored import Stored
from streamdrift.times import DAY, Span

FOLDS = 5  # of the cross-validation; not 7, which would leave out every Monday at once
_DAYS_KEPT = 42  # six of each weekday, and always a payday
_FEWEST_KEPT = 168  # windows, however long they are: a quantile of the errors needs about that many
_MOST_VALUES = 1_000_000  # statistics kept over all windows, about 10 MB
_GROWTH = 7  # a fit is worth making again once the history has gained about one part in so many
_MOST_IN_A_DAY = 288  # windows of five minutes; with shorter ones, "a day" is this many


@dataclass(frozen=True)
class Pace:
    """Lengths of time in judged windows, at the rate at which the reference had them."""

    day: int  # 1 for windows of a day or more
    block: int  # windows from one update of the level to the next: a day, or less where the reference is short
    kept: int

    @classmethod
    def of(cls, spans: Sequence[Span], timed: bool, statistics: int, day_if_untimed: float) -> "Pace":
        in_a_day = len(spans) * DAY / (spans[-1].end - spans[0].start) if timed else day_if_untimed
        day = int(np.clip(round(in_a_day), 1, _MOST_IN_A_DAY))
        block = day if len(spans) >= 3 * day else max(1, len(spans) // FOLDS)
        kept = min(max(_DAYS_KEPT * day, _FEWEST_KEPT), _MOST_VALUES // statistics)
        return cls(day, block, max(kept, len(spans), 8 * day))

    @cached_property
    def pools(self) -> np.ndarray:
        """The numbers of windows that are tested together: 1, 2, 3, and from there doubling up to three days."""
        longest = max(6, 3 * self.day)
        doubling = [3 * 2**power for power in range(9) if 3 * 2**power <= longest / 1.4]
        return np.array([1, 2, *doubling, longest])


class Rows(Stored, frozen=True):
    """Consecutive windows, with a row for each and a column for each statistic.

    The windows of the reference have negative numbers, and the first one after it is number 0.
    """

    first: int
    spans: np.ndarray  # start and end, which are equal for a window that has no time
    observed: np.ndarray
    events: np.ndarray
    substitute: np.ndarray  # what is learned in place of a statistic that was set aside; NaN for any other
    largest_entity: np.ndarray  # its events, for each window

    @classmethod
    def of(cls, first: int, spans: Sequence[Span], measured: Measurement, largest_entity: Sequence[int]) -> "Rows":
        observed, events = (np.array(side, np.float32, ndmin=2) for side in measured)
        substitute = np.full(observed.shape, np.nan, np.float16)
        return cls(first, np.array(spans), observed, events, substitute, np.array(largest_entity))

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        first, *arrays = zip(*map(astuple, parts), strict=True)
        return cls(first[0], *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def end(self) -> int:
        return self.first + len(self)

    @property
    def normal(self) -> np.ndarray:
        """Which statistics may be learned from."""
        return np.isnan(self.substitute) & (self.events > 0)

    def same_as(self, other: "Rows") -> bool:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def widened(self, at: int, columns: int) -> "Rows":
        """With so many more statistics before the one `at` this place, of which these windows had no events."""
        observed, events = (np.insert(each, [at] * columns, 0, axis=1) for each in (self.observed, self.events))
        substitute = np.insert(self.substitute, [at] * columns, np.nan, axis=1)
        return replace(self, observed=observed, events=events, substitute=substitute)

    def without(self, columns: np.ndarray) -> "Rows":
        """As if these statistics had had no events."""
        substitute = np.where(columns, np.float16(np.nan), self.substitute)
        return replace(self, events=self.events * ~columns, substitute=substitute) if columns.any() else self

    def between(self, first: int, end: int) -> "Rows":
        first = max(first, self.first)
        rows = slice(first - self.first, max(0, end - self.first))
        return Rows(first, *[array[rows] for array in astuple(self)[1:]])


class History:
    """Rows in blocks. A full block changes only when a change is found or accepted, so it is seldom stored again."""

    def __init__(self, pace: Pace, blocks: Mapping[int, Rows]) -> None:
        self.pace, self.blocks = pace, dict(sorted(blocks.items()))

    @classmethod
    def of(cls, pace: Pace, rows: Rows) -> "History":
        numbers = range(rows.first // pace.block, (rows.end - 1) // pace.block + 1)
        return cls(pace, {at: rows.between(at * pace.block, (at + 1) * pace.block) for at in numbers})

    @property
    def first(self) -> int:
        return next(iter(self.blocks.values())).first

    @property
    def end(self) -> int:
        """The number of the next window."""
        return next(reversed(self.blocks.values())).end

    @property
    def last_fit(self) -> int:
        """The number of the first window that came after the regressions were last due to be fitted."""
        latest = next(reversed(self.blocks))
        due = (latest - latest % self._blocks_between_fits(latest)) * self.pace.block
        return due if due > self.pace.pools[-1] else 0  # until then there is only the reference to learn from

    def earlier_blocks(self) -> list[Rows]:
        """All but the block of the latest window, which is the one to be predicted."""
        return list(self.blocks.values())[:-1]

    def since(self, first: int) -> Rows:
        blocks = [block for at, block in self.blocks.items() if (at + 1) * self.pace.block > first]
        return Rows.join(blocks).between(first, self.end)

    def append(self, window: Rows) -> None:
        at = window.first // self.pace.block
        if at in self.blocks:
            self.blocks[at] = Rows.join([self.blocks[at], window])
        else:
            oldest = self.first if at % self._blocks_between_fits(at) else window.first - self.pace.kept
            self.blocks = {number: block for number, block in self.blocks.items() if block.end > oldest} | {at: window}

    def set_aside(self, columns: np.ndarray, expected: np.ndarray) -> None:
        """Learns `expected` in place of these statistics, in as many of the latest windows as it has rows."""
        first = self.end - len(expected)

        def change(block: Rows, numbers: np.ndarray) -> Rows:
            wanted = (numbers >= first)[:, None] & columns
            instead = expected[np.maximum(numbers - first, 0)].astype(np.float16)
            return replace(block, substitute=np.where(wanted, instead, block.substitute))

        self._change(change, first, self.end)

    def take_back(self, columns: np.ndarray, first: int) -> None:
        """Learns these statistics after all, from window `first` on."""

        def change(block: Rows, numbers: np.ndarray) -> Rows:
            wanted = (numbers >= first)[:, None] & columns & (block.events > 0)
            return replace(block, substitute=np.where(wanted, np.float16(np.nan), block.substitute))

        self._change(change, first, self.end)

    def rebase(self, columns: np.ndarray, end: int, before: np.ndarray, after: np.ndarray) -> None:
        """Moves these statistics in the windows before `end` by a step, as if they had always been at its level."""

        def change(block: Rows, numbers: np.ndarray) -> Rows:
            wanted = (numbers < end)[:, None] & columns
            observed, substitute = (
                np.where(wanted, moved_alike(values, before, after), values).astype(values.dtype)
                for values in (block.observed, block.substitute)
            )
            return replace(block, observed=observed, substitute=substitute)

        self._change(change, self.first, end)

    def _blocks_between_fits(self, block: int) -> int:
        """A power of two, so that fits keep their places as it grows.

        It is at most two days, or four once the history is full, or one if windows are long.
        """
        pace, four_days = self.pace, 2 ** int(np.log2(max(1, 4 * self.pace.day // self.pace.block)))
        full = (block - block % four_days) * pace.block - self.first >= pace.kept  # when a fit would last have been due
        days = 1 if pace.day < 24 else 4 if full else 2
        most, learned = days * pace.day // pace.block, block * pace.block - pace.pools[-1] - self.first
        return 2 ** int(np.log2(max(1, min(most, learned // (_GROWTH * pace.block)))))

    def _change(self, change: Callable[[Rows, np.ndarray], Rows], first: int, end: int) -> None:
        for at, block in self.blocks.items():
            if block.end > first and block.first < end:
                self.blocks[at] = change(block, np.arange(block.first, block.end))
