"""An entry and its labels, counted in bands as they stand at some time."""

from bisect import bisect_left

import numpy as np

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.labels.bands import Bands
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.times import NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.summary import label_parts

NEVER = -NO_TIME


class LabelledWindow:
    def __init__(self, entry: WindowEvents, words: JoinedLabels, from_file: bool = False) -> None:
        """A page `from_file` is mature, and all its labels are known, whatever its times."""
        self.entry, self.from_file = entry, from_file
        known = np.unique(label_parts(entry.inline.keys)[0])
        self._inline_times: list[int] = np.maximum(known, entry.span.end - 1).tolist()
        self.labelled_at_once = entry.inline.total == entry.scores.total and known.tolist() == [NO_TIME]
        self.key = f"{'file/' * from_file}{entry.span.start}/{entry.version}"
        self.write(words)

    def write(self, words: JoinedLabels) -> None:
        self.words = words
        self._bands: Bands | None = None
        self._good_until = NO_TIME

    def hears_inline(self, before: int, now: int) -> bool:
        """Whether an inline label became known from `before` until `now`."""
        return bisect_left(self._inline_times, before) < bisect_left(self._inline_times, now)

    def counts(self, bands: Bands, now: int) -> np.ndarray:
        """By flag and band: all events, those that labels could reach, the negatives and the positives."""
        if bands is not self._bands or now > self._good_until:
            self._counts, self._bands = self._count(bands, NEVER if self.from_file else now), bands
        return self._counts

    @property
    def trusted(self) -> bool:
        """Whether a full count means that every event has its label: negatives outside the sample may be repeats."""
        return not len(self.words.others) or bool((self.words.said != UNKNOWN).all())

    def arrivals(self, bands: Bands, now: int) -> tuple[np.ndarray, np.ndarray]:
        """When the positives that were not flagged became known, and how many did each time."""
        inline, later = self.entry.inline, self.words.arrivals
        known, label, cell = label_parts(np.r_[inline.keys, later.keys])
        wanted = (label == YES) & bands.passed(cell) & ((known < now) | self.from_file)
        return np.maximum(known[wanted], self.entry.span.start), np.r_[inline.counts, later.counts][wanted]

    def _count(self, bands: Bands, now: int) -> np.ndarray:
        entry, words = self.entry, self.words
        known, label, cell = label_parts(entry.inline.keys)
        self._good_until = int(known[known >= now].min(initial=NEVER))
        events = bands.count(entry.scores.keys, entry.scores.counts)
        scope = bands.count(entry.cells) if words.sampled else events

        def labelled(outcome: int) -> np.ndarray:
            counts = bands.count(cell, entry.inline.counts * ((label == outcome) & (known < now)))
            if not len(entry.ids) and not len(words.others) and not len(words.positive_ids):
                return counts
            in_sample = bands.count(entry.cells[words.said == outcome])
            if words.sampled:
                return in_sample
            said, others = np.divmod(words.others.keys, grid.CELLS)
            counts = counts + in_sample - bands.count(entry.cells[entry.said == outcome])
            counts = counts + bands.count(others, words.others.counts * (said == outcome))
            return counts + bands.count(words.positive_cells) * (outcome == YES)  # type: ignore[no-any-return]

        positives = np.clip(labelled(YES), 0, scope)
        return np.array([events, scope, np.clip(labelled(NO), 0, scope - positives), positives], float)
