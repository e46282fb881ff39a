"""A model's windows that wait for labels or have lately had them, and the joining of labels to those."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.hashing import hash_text
from streamdrift.labels.budget import within_budget
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.join import LabelIndex, last_of_each
from streamdrift.labels.window import FILE_PREFIX, LabelledWindow
from streamdrift.times import NO_TIME
from streamdrift.windows.labels import Labels

# The windows that a version may have waiting, which bounds its state. Two months of hourly ones fit, and shorter ones
# are kept several as one.
MAX_WAITING = 1500
# The share of bare labels from which only the index is counted. Fewer lose under a tenth of the positives, which is
# less than any test takes for a change.
_BARE = 0.1
_NO_WINDOW = -1
_hash_version = lru_cache(maxsize=1024)(hash_text)


class LabelStore:
    """The labelled windows of all a model's versions: a reference file's first, and then in order of time."""

    def __init__(self, maturity: int, stored: Mapping[str, Any]) -> None:
        self._maturity = maturity
        self.share = 1.0  # of the waiting events, that `keep_within` last had room for
        self.counts: Counter[str] = Counter()  # of labels from the topic: joined, repeated and unmatched
        keys = [name.removeprefix("events/") for name in stored if name.startswith("events/")]
        windows = [
            LabelledWindow(stored[f"events/{key}"], stored[f"labels/{key}"], key.startswith(FILE_PREFIX))
            for key in keys
        ]
        self.windows = sorted(windows, key=_order)

    @property
    def live(self) -> list[LabelledWindow]:
        """Those that are not from a reference file."""
        return [window for window in self.windows if not window.from_file]

    def add(self, events: WindowEvents, from_file: bool = False) -> None:
        own = [each for each in self.windows if each.version == events.version and each.from_file == from_file]
        if own and not from_file and self._has_room(last := own[-1], events):
            self.windows.remove(last)
            window = last.extended(events)
        else:
            tied = [each.events.sequence for each in own if each.span.start == events.span.start]
            window = LabelledWindow(replace(events, sequence=max(tied, default=-1) + 1), JoinedLabels(), from_file)
        insort(self.windows, window, key=_order)

    def join(self, labels: Labels, labels_until: int, now: int) -> None:
        """`labels` are in the order in which they became known, after `labels_until` and before `now`."""
        last = last_of_each(labels.id, labels.version)
        self.counts["repeated"] += len(labels) - len(last)
        labels, windows = labels.take(last), self.live
        by_id, placed = LabelIndex(labels.id, labels.version), _place(labels, windows)
        bare, indexed = placed == _NO_WINDOW, np.zeros(len(labels), bool)
        for number in range(len(windows)) if bare.any() else np.unique(placed).tolist():
            window = windows[number]
            ids, positions = by_id.of_version(_hash_version(window.version))
            rows, at = window.events.index.find(ids)
            if len(at := positions[at]) and (own := bare[at] | (placed[at] == number)).any():
                indexed[at[own]] = True
                label = labels.label[at[own]]
                window.update(window.joined.with_indexed(window.events.index, rows[own], label, now - 1, self.counts))
        for number, own in _groups(placed, ~bare & ~indexed):
            window = windows[number]
            rows, at = by_id.find(labels.id[own], _hash_version(window.version))
            current = labels.take(np.delete(own, rows[at != own[rows]]))  # a later one may name no version
            window.update(window.joined.with_others(window.events, current, now - 1, self.counts))
        self.counts["unmatched"] += int((bare & ~indexed).sum())
        if (bare & indexed).any() and (bare & (indexed | (labels.time == NO_TIME))).mean() >= _BARE:
            for window in windows:
                waiting = labels_until < window.span.end + self._maturity
                if waiting and window.indexed < window.total and not window.joined.index_only:
                    window.update(replace(window.joined, index_only=True))

    def keep_within(self, budget: int, mature: np.ndarray) -> None:
        """`mature` has an entry for each of the `live` windows."""
        live, self.share = within_budget(self.live, mature, budget)
        self.windows = [window for window in self.windows if window.from_file] + live

    def drop(self, keys: Collection[str]) -> None:
        self.windows = [window for window in self.windows if window.key not in keys]

    def parts(self) -> dict[str, object]:
        events: dict[str, object] = {f"events/{window.key}": window.events for window in self.windows}
        return events | {f"labels/{window.key}": window.joined for window in self.windows}

    def _has_room(self, last: LabelledWindow, events: WindowEvents) -> bool:
        waits = not last.labelled_at_once and not last.events.index.is_summed
        return waits and events.span.start - last.span.start < self._maturity / MAX_WAITING


def _place(labels: Labels, windows: Sequence[LabelledWindow]) -> np.ndarray:
    """The window of each full label. A bare one has none, and nor has one that could be either of two versions'."""
    versions: dict[str, list[int]] = defaultdict(list)
    for number, window in enumerate(windows):
        versions[window.version].append(number)
    placed, matches = np.full(len(labels), _NO_WINDOW), np.zeros(len(labels), int)
    for version, numbers in versions.items():
        start, end = np.array([windows[number].span for number in numbers]).T
        at = np.searchsorted(start, labels.time, side="right") - 1
        inside = (at >= 0) & (labels.time < end[at])
        inside &= (labels.version == _hash_version(version)) | (labels.version == 0)
        placed[inside] = np.array(numbers)[at[inside]]
        matches += inside
    return np.where(matches == 1, placed, _NO_WINDOW)


def _groups(keys: np.ndarray, wanted: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct key of the `wanted` rows, with its rows in order."""
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    distinct, first = np.unique(keys[rows], return_index=True)
    return list(zip(distinct.tolist(), np.split(rows, first)[1:], strict=True))


def _order(window: LabelledWindow) -> tuple[bool, int, str, int]:
    return not window.from_file, window.span.start, window.version, window.events.sequence
