"""What is kept of a window that shows what is normal."""

import numpy as np

from streamdrift.stored import Stored
from streamdrift.times import Span
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import Tally


class WindowCounts(Stored, frozen=True):
    span: Span
    version: str
    scores: Tally
    segments: Tally
    segment_names: dict[int, str]
    sample: Sample | None = None  # until the reference is complete

    @classmethod
    def of(cls, span: Span, summary: Summary, sample: Sample | None = None) -> "WindowCounts":
        return cls(span, summary.slot.version, summary.scores, summary.segments, summary.segment_names, sample)


def by_flag(scores: Tally) -> np.ndarray:
    """A histogram for each of NO, YES and UNKNOWN."""
    return scores.dense(grid.CELLS).reshape(grid.FLAGS, grid.BINS)
