"""Windows in order of time, with what is asked of them all at every step kept as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.labels.maturity import is_mature
from streamdrift.labels.window import LabelledWindow
from streamdrift.times import NO_TIME


@dataclass(frozen=True, eq=False)
class WindowSeries:
    """A reference file's windows come first. Each array has an entry for each window."""

    each: np.ndarray  # its `LabelledWindow`, whose attributes the others repeat
    serial: np.ndarray
    key: np.ndarray
    version: np.ndarray
    start: np.ndarray
    end: np.ndarray
    total: np.ndarray
    indexed: np.ndarray
    quiet: np.ndarray
    from_file: np.ndarray
    labelled_at_once: np.ndarray
    no_label_until: np.ndarray  # none of its inline labels that are still to be seen is due before this

    @classmethod
    def of(cls, windows: Sequence[LabelledWindow]) -> "WindowSeries":
        """`windows` must be in order."""
        return cls(
            each=np.fromiter(windows, object),
            serial=np.array([window.serial for window in windows], np.int64),
            key=np.array([window.key for window in windows], object),
            version=np.array([window.version for window in windows], object),
            start=np.array([window.span.start for window in windows], np.int64),
            end=np.array([window.span.end for window in windows], np.int64),
            total=np.array([window.total for window in windows], np.int64),
            indexed=np.array([window.indexed for window in windows], np.int64),
            quiet=np.array([window.events.quiet for window in windows], bool),
            from_file=np.array([window.from_file for window in windows], bool),
            labelled_at_once=np.array([window.labelled_at_once for window in windows], bool),
            no_label_until=np.full(len(windows), NO_TIME),
        )

    @classmethod
    def join(cls, parts: Sequence["WindowSeries"]) -> "WindowSeries":
        """Windows that start at the same time stay in the order of their parts."""
        if len(parts) < 2:
            return parts[0] if parts else NO_WINDOWS
        joined = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        order = np.lexsort((joined.start, ~joined.from_file))
        return joined if (order[:-1] < order[1:]).all() else joined.take(order)

    def __len__(self) -> int:
        return len(self.each)

    def __iter__(self) -> Iterator[LabelledWindow]:
        return iter(self.each.tolist())

    def take(self, rows: np.ndarray | slice) -> "WindowSeries":
        return WindowSeries(*(column[rows] for column in vars(self).values()))

    def relabelled(self, windows: Mapping[int, LabelledWindow]) -> "WindowSeries":
        """With these in the place of the ones at their positions, from which they differ only in their labels."""
        each, serial = self.each.copy(), self.serial.copy()
        for at, window in windows.items():
            each[at], serial[at] = window, window.serial
        return replace(self, each=each, serial=serial)

    def among(self, keys: set[str]) -> np.ndarray:
        """Whether each has one of these keys."""
        return np.fromiter(map(keys.__contains__, self.key.tolist()), bool, len(self))

    def of_versions(self, versions: set[str]) -> np.ndarray:
        return np.fromiter(map(versions.__contains__, self.version.tolist()), bool, len(self))

    def mature(self, labels_until: int, settings: LabelSettings) -> np.ndarray:
        """Without counting their labels, so a window is complete only if its events brought them all."""
        return is_mature(self.end, self.labelled_at_once, labels_until, settings)

    def had_inline_label(self, since: int, now: int) -> bool:
        """Whether one became known from `since` until `now`. The next call must go on from `now`."""
        found = False
        for at in np.flatnonzero(self.no_label_until < now).tolist():
            found = found or self.each[at].next_inline_label(since) < now
            self.no_label_until[at] = self.each[at].next_inline_label(now)
        if now < since:  # count windows may end out of order
            self.no_label_until[:] = NO_TIME
        return found


NO_WINDOWS = WindowSeries.of([])
