"""A model's windows that wait for labels or have lately had them, and the joining of labels to those."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.hashing import hash_text
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.performance.window import LabelledWindow
from streamdrift.times import NO_TIME
from streamdrift.windows.labels import Labels

PAGES = 1500  # that a version may have waiting; windows too short for that share a page
_BARE = 0.1  # the share of bare labels from which only the sample is counted


class LabelStore:
    def __init__(self, maturity: int, stored: Mapping[str, Any]) -> None:
        self._maturity = maturity
        self.counts: Counter[str] = Counter()  # what became of labels from the topic
        pages = []
        for name, part in stored.items():
            if (key := name.removeprefix("events/")) != name:
                entry, words = part, stored[f"labels/{key}"]
                pages.append(LabelledWindow(entry, words, key.startswith("file/")))
        self.pages = sorted(pages, key=_order)

    def add(self, entry: WindowEvents, from_file: bool = False) -> None:
        last = next((page for page in reversed(self.pages) if page.entry.version == entry.version), None)
        words = JoinedLabels(entry.said)
        if last and not from_file and self._has_room(last, entry):
            self.pages.remove(last)
            said, entry = np.r_[last.words.said, entry.said], last.entry.extended(entry)
            words = replace(last.words, said=said[: len(entry.ids)])
        insort(self.pages, LabelledWindow(entry, words, from_file), key=_order)

    def join(self, labels: Labels, now: int) -> None:
        """`labels` are in the order in which they became known, all before `now`."""
        _, last = np.unique(labels.id[::-1], return_index=True)
        latest = np.r_[np.flatnonzero(labels.id == 0)[:-1], len(labels) - 1 - last]
        self.counts["repeated"] += len(labels) - len(latest)
        labels = labels.take(latest)  # now in order of id
        pages = [page for page in self.pages if not page.from_file]
        home = self._homes(labels, pages)
        bare, in_sample = home < 0, np.zeros(len(labels), bool)
        for number in range(len(pages)) if bare.any() else np.unique(home).tolist():
            page = pages[number]
            at = np.minimum(np.searchsorted(labels.id, page.entry.ids), len(labels) - 1)
            rows = np.flatnonzero(labels.id[at] == page.entry.ids)
            if len(rows := rows[bare[at[rows]] | (home[at[rows]] == number)]):
                in_sample[at[rows]] = True
                page.write(page.words.joined(page.entry, rows, labels.label[at[rows]], now - 1, self.counts))
        rest = np.flatnonzero(~bare & ~in_sample)
        rest = rest[np.argsort(home[rest], kind="stable")]
        for own in np.split(rest, np.flatnonzero(np.diff(home[rest])) + 1) if len(rest) else []:
            page = pages[home[own[0]]]
            page.write(page.words.counted(page.entry, labels.take(own), now - 1, self.counts))
        self.counts["unmatched"] += int((bare & ~in_sample).sum())
        if (bare & in_sample).any() and (bare & (in_sample | (labels.time == NO_TIME))).mean() >= _BARE:
            for page in pages:
                if not page.words.sampled and now < page.entry.span.end + self._maturity:
                    page.write(replace(page.words, sampled=True))

    def drop(self, keys: Collection[str]) -> None:
        self.pages = [page for page in self.pages if page.key not in keys]

    def parts(self) -> dict[str, object]:
        entries: dict[str, object] = {f"events/{page.key}": page.entry for page in self.pages}
        return entries | {f"labels/{page.key}": page.words for page in self.pages}

    def _has_room(self, last: LabelledWindow, entry: WindowEvents) -> bool:
        waits = not last.from_file and not last.labelled_at_once
        return waits and entry.span.start - last.entry.span.start < self._maturity / PAGES

    @staticmethod
    def _homes(labels: Labels, pages: list[LabelledWindow]) -> np.ndarray:
        """The page of each full label; -1 for a bare one, and for one that could be either of two versions'."""
        versions: dict[str, list[int]] = defaultdict(list)
        for number, page in enumerate(pages):
            versions[page.entry.version].append(number)
        home, found = np.full(len(labels), -1), np.zeros(len(labels), int)
        for version, numbers in versions.items():
            start, end = np.array([pages[number].entry.span for number in numbers]).T
            at = np.searchsorted(start, labels.time, side="right") - 1
            inside = (at >= 0) & (labels.time < end[at])
            inside &= (labels.version == hash_text(version)) | (labels.version == 0)
            home[inside] = np.array(numbers)[at[inside]]
            found += inside
        return np.where(found == 1, home, -1)


def _order(page: LabelledWindow) -> tuple[bool, int, str]:
    return not page.from_file, page.entry.span.start, page.entry.version
