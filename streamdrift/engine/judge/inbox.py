"""Labels that have been read, each waiting for event time to reach its own."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.labels.joining.join import search
from streamdrift.stored import Stored
from streamdrift.times import DAY, NO_TIME
from streamdrift.windows.labels import NO_LABELS, Labels

# How long a label waits for an event that is later than itself. One that is dated by its day alone is up to that early.
EARLY = DAY
_CHUNK = 4096  # labels in one part of the state, which is written again as it grows; about 170 kB


class Cursor(Stored, frozen=True):
    """What a reader has had: of the first `count` labels to arrive, those known before `time`."""

    count: int = 0
    time: int = NO_TIME


class LabelChunk(Stored, frozen=True):
    """Labels that arrived one after another."""

    first: int  # how many labels arrived before these
    earliest: int
    latest: int
    labels: Labels


class Inbox:
    """Shared by all models of a judge, since a label need not name its model."""

    def __init__(self, stored: Mapping[str, LabelChunk], count: int) -> None:
        self._chunks = sorted(stored.values(), key=lambda chunk: chunk.first)
        self.count = count

    def __len__(self) -> int:
        return sum(len(chunk.labels) for chunk in self._chunks)

    def add(self, labels: Labels) -> None:
        first, self.count = self.count, self.count + len(labels)
        if self._chunks and len((last := self._chunks[-1]).labels) == first - last.first < _CHUNK:
            first, labels = last.first, Labels.join([self._chunks.pop().labels, labels])
        self._chunks.append(LabelChunk(first, int(labels.known.min()), int(labels.known.max()), labels))

    def take(self, model: int, cursor: Cursor, until: int, ids: np.ndarray) -> tuple[Labels, Cursor]:
        """A model's labels that take effect between `cursor` and `until`, and those that came early for these ids."""
        parts, sorted_ids = [], None
        for chunk in self._chunks:
            labels, had = chunk.labels, cursor.count - chunk.first
            if chunk.earliest >= until or (had >= len(labels) and chunk.latest < cursor.time - EARLY):
                continue
            due = (labels.known >= cursor.time) | (np.arange(len(labels)) >= had)
            if len(ids) and len(early := np.flatnonzero(~due & (labels.known >= cursor.time - EARLY))):
                early = early[labels.time[early] == NO_TIME]
                sorted_ids = np.sort(ids) if sorted_ids is None else sorted_ids
                due[early[search(labels.id[early], sorted_ids)[0]]] = True
            parts.append(labels.take(due & (labels.known < until) & ((labels.model == model) | (labels.model == 0))))
        cursor = Cursor(self.count, max(until, cursor.time))
        if not parts:
            return NO_LABELS, cursor
        labels = Labels.join(parts)
        return labels.take(np.argsort(labels.known, kind="stable")), cursor

    def forget(self, cursors: Sequence[Cursor]) -> None:
        """Drops what is behind all of these. Only a bare label can have come before its event, and so waits on."""
        count, time = min(cursor.count for cursor in cursors), min(cursor.time for cursor in cursors)
        self._chunks = [c for c in self._chunks if c.latest >= time - EARLY or c.first + len(c.labels) > count]
        for at, chunk in enumerate(self._chunks):
            had = chunk.latest < time and chunk.first + len(chunk.labels) <= count
            if had and not (bare := chunk.labels.time == NO_TIME).all():
                self._chunks[at] = replace(chunk, labels=chunk.labels.take(bare))

    def parts(self) -> dict[str, object]:
        return {f"chunk/{chunk.first}": chunk for chunk in self._chunks}
