"""A version's own scale, which its first quiet windows show."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.version import VersionScale
from streamdrift.labels.bands import Bands
from streamdrift.stored import Stored
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts

_SCALE_EVENTS, _SCALE_WINDOWS = 20_000, 168  # a new scale is refined until it has either: 20 events in its top 0.1%


class VersionWarmup(Stored, frozen=True):
    """What a version has shown of its own scale since the reference."""

    first: WindowCounts  # stands in until it has had a quiet window
    windows: list[WindowCounts] = []
    beyond_reference: np.ndarray | None = None  # see `VersionScale`
    inherited: list[str] = []  # features that had moved, harmlessly, before it came
    shift: float = 0.0  # how far the population had moved unlearned, which its own scores cannot show
    takes_after: str | None = None  # the version of the reference file that it is taken to be


class Warmup:
    """What follows from one state of a version's warm-up."""

    def __init__(self, reference: Reference, state: VersionWarmup) -> None:
        self._reference, self.state = reference, state

    @cached_property
    def scale(self) -> VersionScale:
        fixed = self._reference.baseline
        windows = self._own_windows or [self.state.first]
        return VersionScale(fixed, windows, self._name_in_reference == fixed.primary, self.state.beyond_reference)

    @cached_property
    def bands(self) -> Bands:
        return bands_of(self.scale, 0 if self.scale.primary else self.state.shift)

    @property
    def ready(self) -> bool:
        """Whether its scale is known, which takes about a day of quiet windows."""
        fixed = self._reference.baseline
        return self.scale.primary or len(self._own_windows) >= min(np.clip(fixed.pace.day, 3, 24), len(fixed.rows))

    def after(self, window: WindowCounts, beyond_reference: np.ndarray) -> "Warmup":
        """With one more quiet window, unless it has had enough."""
        windows, state = self._own_windows, self.state
        if self.scale.primary or len(windows) >= _SCALE_WINDOWS:
            return self
        if self.ready and sum(each.scores.total for each in windows) >= _SCALE_EVENTS:
            return self
        beyond = beyond_reference * window.cells_by_entity()[1].sum()
        beyond += 0 if state.beyond_reference is None else state.beyond_reference
        return self.changed(windows=[*state.windows, window], beyond_reference=beyond)

    def changed(self, **changes: object) -> "Warmup":
        return Warmup(self._reference, replace(self.state, **changes))

    @property
    def _name_in_reference(self) -> str:
        return self.state.takes_after or self.state.first.version

    @property
    def _own_windows(self) -> list[WindowCounts]:
        return self._reference.baseline.by_version.get(self._name_in_reference, []) + self.state.windows


def bands_of(scale: VersionScale, shift: float) -> Bands:
    """`shift` is how far the population had moved when the scale was learned, in standard deviations."""
    statistics = scale.statistics
    return Bands.of(statistics.histogram.counts, scale.probits + shift, statistics.flagged(np.arange(grid.CELLS)))
