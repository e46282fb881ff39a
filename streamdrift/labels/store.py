"""A model's windows that wait for labels or have lately had them, and the joining of labels to those."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.config import LabelSettings
from streamdrift.ingest.columns import groups
from streamdrift.ingest.hashing import hash_text
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.joining.budget import within_budget
from streamdrift.labels.joining.directory import IdDirectory
from streamdrift.labels.joining.join import LabelIndex, last_of_each
from streamdrift.labels.series import NO_WINDOWS, WindowSeries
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


class LabelStore:
    """The labelled windows of all a model's versions."""

    def __init__(self, settings: LabelSettings, stored: Mapping[str, Any]) -> None:
        self._settings, self._maturity = settings, settings.maturity
        self.share = 1.0  # of the waiting events, that the budget last had room for
        self.counts: Counter[str] = Counter()  # of labels from the topic: joined, repeated and unmatched
        keys = [name.removeprefix("events/") for name in stored if name.startswith("events/")]
        windows = [
            LabelledWindow(stored[f"events/{key}"], stored[f"labels/{key}"], key.startswith(FILE_PREFIX))
            for key in keys
        ]
        self._directory = IdDirectory()
        self.live = _by_version([window for window in windows if not window.from_file])
        self.filed = _by_version([window for window in windows if window.from_file])  # from a reference file

    @property
    def windows(self) -> WindowSeries:
        return WindowSeries.join([*self.filed.values(), *self.live.values()])

    def add(self, events: WindowEvents, from_file: bool = False) -> None:
        held = self.filed if from_file else self.live
        own = held.get(events.version, NO_WINDOWS)
        if own and not from_file and self._has_room(last := own.each[-1], events):
            own, window = own.take(slice(-1)), last.extended(events)
        else:
            tied = [each.events.sequence for each in own.each[own.start == events.span.start]]
            window = LabelledWindow(replace(events, sequence=max(tied, default=-1) + 1), JoinedLabels(), from_file)
        held = dict(sorted((held | {events.version: WindowSeries.join([own, WindowSeries.of([window])])}).items()))
        self.filed, self.live = (held, self.live) if from_file else (self.filed, held)

    def join(self, labels: Labels, labels_until: int, now: int) -> set[str]:
        """`labels` are in the order in which they became known, after `labels_until` and before `now`.

        Returns the versions that had one.
        """
        last = last_of_each(labels.id, labels.version)
        self.counts["repeated"] += len(labels) - len(last)
        labels, windows = labels.take(last), [window for own in self.live.values() for window in own]
        by_id, placed = LabelIndex(labels.id, labels.version), _place(labels, self.live)
        bare, indexed = placed == _NO_WINDOW, np.zeros(len(labels), bool)
        asked = np.zeros(len(windows), bool)
        if bare.any():
            asked = self._directory.holders([window.events.index.keys for window in windows], labels.id[bare])
        asked[placed[~bare]] = True
        for number in np.flatnonzero(asked).tolist():
            window = windows[number]
            ids, positions = by_id.of_version(hash_text(window.version))
            rows, at = window.events.index.find(ids)
            if len(at := positions[at]) and (own := bare[at] | (placed[at] == number)).any():
                indexed[at[own]], label = True, labels.label[at[own]]
                joined = window.joined.with_indexed(window.events.index, rows[own], label, now - 1, self.counts)
                windows[number] = window.with_labels(joined)
        for number, own in _groups(placed, ~bare & ~indexed):
            window = windows[number]
            rows, at = by_id.find(labels.id[own], hash_text(window.version))
            current = labels.take(np.delete(own, rows[at != own[rows]]))  # a later one may name no version
            windows[number] = window.with_labels(
                window.joined.with_others(window.events, current, now - 1, self.counts)
            )
        self.counts["unmatched"] += int((bare & ~indexed).sum())
        if (bare & indexed).any() and (bare & (indexed | (labels.time == NO_TIME))).mean() >= _BARE:
            short = [
                (own.indexed < own.total) & (labels_until < own.end + self._maturity) for own in self.live.values()
            ]
            for number in np.flatnonzero(np.concatenate(short)).tolist():
                if not (window := windows[number]).joined.index_only:
                    windows[number] = window.with_labels(replace(window.joined, index_only=True))
        return self._relabel(windows)

    def keep_within_budget(self, labels_until: int) -> None:
        self.share, budget = 1.0, self._settings.budget
        if sum(np.maximum(own.total, own.indexed).sum() for own in self.live.values()) > budget:
            live = WindowSeries.join(list(self.live.values()))
            windows, self.share = within_budget(list(live), live.mature(labels_until, self._settings), budget)
            self.live = _by_version(windows)

    def drop(self, version: str, unwanted: np.ndarray) -> None:
        """`unwanted` has an entry for each of the version's `live` windows."""
        self.live[version] = self.live[version].take(~unwanted)
        if not self.live[version]:
            del self.live[version]

    def parts(self) -> dict[str, object]:
        windows = list(self.windows)
        events: dict[str, object] = {f"events/{window.key}": window.events for window in windows}
        return events | {f"labels/{window.key}": window.joined for window in windows}

    def _has_room(self, last: LabelledWindow, events: WindowEvents) -> bool:
        waits = not last.labelled_at_once and not last.events.index.is_summed
        return waits and events.span.start - last.span.start < self._maturity / MAX_WAITING

    def _relabel(self, windows: Sequence[LabelledWindow]) -> set[str]:
        """Takes these for its `live` windows, one version after another. Returns the versions that differ."""
        changed, rest = set(), iter(windows)
        for version, own in self.live.items():
            if new := {at: window for at, old in enumerate(own) if (window := next(rest)) is not old}:
                self.live[version] = own.relabelled(new)
                changed.add(version)
        return changed


def _by_version(windows: Sequence[LabelledWindow]) -> dict[str, WindowSeries]:
    own = defaultdict(list)
    for window in sorted(windows, key=lambda each: (each.version, each.span.start, each.events.sequence)):
        own[window.version].append(window)
    return {version: WindowSeries.of(each) for version, each in own.items()}


def _place(labels: Labels, live: Mapping[str, WindowSeries]) -> np.ndarray:
    """The window of each full label, numbered through one version after another.

    A bare label has none, and nor has one that could be either of two versions'.
    """
    placed, matches, first = np.full(len(labels), _NO_WINDOW), np.zeros(len(labels), int), 0
    for version, own in live.items():
        at = np.searchsorted(own.start, labels.time, side="right") - 1
        inside = (at >= 0) & (labels.time < own.end[at])
        inside &= (labels.version == hash_text(version)) | (labels.version == 0)
        placed[inside] = first + at[inside]
        matches += inside
        first += len(own)
    return np.where(matches == 1, placed, _NO_WINDOW)


def _groups(keys: np.ndarray, wanted: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct key of the `wanted` rows, with its rows in order."""
    rows = np.flatnonzero(wanted)
    return [(int(keys[rows[own[0]]]), rows[own]) for own in groups(keys[rows])]
