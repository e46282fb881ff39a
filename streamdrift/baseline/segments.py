"""Which segments are watched: those that recur. One that does not may be a name, and has no normal to compare with."""

from collections.abc import Collection, Sequence

import numpy as np

from streamdrift.config import limits
from streamdrift.ingest.hashing import hash_texts
from streamdrift.signals import PREDICTED
from streamdrift.stored import Stored
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import SEGMENT_CELLS, Summary, segment_codes
from streamdrift.windows.tally import NO_COUNTS, Tally

SEGMENT_EVENTS = 100  # that a segment needs to be watched: its mean rank is then known to 0.1 SD


class LaterSegments(Stored, frozen=True):
    """Segments that the reference lacks. The others are counted over stretches that are as long as the reference."""

    watched: list[tuple[int, str]] = []  # codes and names, in the order in which they qualified
    events: Tally = NO_COUNTS  # by code
    seen: Tally = NO_COUNTS  # in how many windows
    windows: int = 0

    def after(self, summaries: Sequence[Summary], watched: Collection[int], length: int) -> "LaterSegments":
        """With one more window. `watched` has the codes that need no counting, and `length` is the reference's."""
        earlier = self if self.windows < length else LaterSegments()
        now = _by_code(Tally.join([summary.segments for summary in summaries]))
        now = now.take(~np.isin(now.keys, list(watched)))
        events, seen = Tally.join([earlier.events, now]), Tally.join([earlier.seen, Tally.of(now.keys)])
        names = {code: name for summary in summaries for code, name in summary.segment_names.items()}
        due = np.intersect1d(_recurring(events, seen, length), now.keys)[: max(0, limits.SEGMENTS - len(watched))]
        more = [(code, names[code]) for code in due.tolist()]
        return LaterSegments([*self.watched, *more], events, seen, earlier.windows + 1)


def class_codes(classes: Sequence[str]) -> np.ndarray:
    """Predicted classes are counted as segments are, but only their shares are watched."""
    return segment_codes(hash_texts([f"{PREDICTED}={name}" for name in classes]))


def watched_in(windows: Sequence[WindowCounts], classes: Sequence[str]) -> dict[int, str]:
    """The names of a reference's segments, by code."""
    each = [_by_code(window.segments) for window in windows]
    events, seen = Tally.join(each), Tally.of(np.concatenate([tally.keys for tally in each]))
    names = {code: name for window in windows for code, name in window.segment_names.items()}
    return {
        code: names[code]
        for code in np.setdiff1d(_recurring(events, seen, len(windows)), class_codes(classes)).tolist()
    }


def _by_code(segments: Tally) -> Tally:
    return Tally.of(segments.keys // SEGMENT_CELLS, segments.counts)


def _recurring(events: Tally, seen: Tally, windows: int) -> np.ndarray:
    return events.keys[(events.counts >= SEGMENT_EVENTS) & (seen.counts >= max(2, windows / 8))]
