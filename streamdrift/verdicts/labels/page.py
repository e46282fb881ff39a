"""An entry and its labels, counted in bands as they stand at some time."""

import numpy as np

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.times import NO_TIME
from streamdrift.verdicts.labels.bands import Bands
from streamdrift.verdicts.labels.entry import Entry, Words
from streamdrift.windows import grid
from streamdrift.windows.summary import label_parts

NEVER = -NO_TIME


class Page:
    def __init__(self, entry: Entry, words: Words, from_file: bool = False) -> None:
        """A page `from_file` is mature, and all its labels are known, whatever its times."""
        self.entry, self.from_file = entry, from_file
        self.key = f"{'file/' * from_file}{entry.span.start}/{entry.version}"
        self.write(words)

    def write(self, words: Words) -> None:
        self.words = words
        self._bands: Bands | None = None
        self._good_until = NO_TIME

    def hears_inline(self, before: int, now: int) -> bool:
        """Whether an inline label became known from `before` until `now`."""
        keys = self.entry.inline.keys
        if not len(keys) or (self.entry.span.end <= before and keys[-1] < before * 2 * grid.CELLS):
            return False
        known = np.maximum(label_parts(keys)[0], self.entry.span.end - 1)
        return bool(((known >= before) & (known < now)).any())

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
            return counts + bands.count(words.positive_cells) * (outcome == YES)

        positives = np.clip(labelled(YES), 0, scope)
        return np.array([events, scope, np.clip(labelled(NO), 0, scope - positives), positives], float)
