"""Picks the windows of the labelled reference, and fits it again whenever their labels change."""

from collections.abc import Collection, Mapping

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.labels import bands
from streamdrift.labels.bands import Bands
from streamdrift.labels.series import NO_WINDOWS, WindowSeries
from streamdrift.performance.calibration import MIN_LABELS
from streamdrift.performance.delays import PooledArrivals
from streamdrift.performance.outcome_table import OutcomeTable
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import FOREVER, NO_TIME

# The reference is extended with quiet windows until it has so many positives, by entity. Its rate is then known to a
# seventh, which is enough to confirm that missed positives have doubled.
WANTED_POSITIVES = 50


class ReferenceFit:
    """One normal's labelled reference, and the outcomes that are set against it. None of it is stored."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.windows = NO_WINDOWS
        self.reference: LabelledReference | None = None  # unless they have too few labels
        self._fitted_to: Outcomes | None = None
        self._own = OutcomeTable(settings.labels)
        self._candidates: OutcomeTable | None = None  # until its windows are final
        self._versions: dict[str, OutcomeTable] = {}

    @property
    def end(self) -> int:
        """Of its last window that is not from a file."""
        return int(self.windows.end[~self.windows.from_file].max(initial=NO_TIME))

    def pick(
        self,
        candidates: WindowSeries,
        banding: Mapping[str, Bands],
        now: int,
        labels_until: int,
        until: int,
        first_label: int,
    ) -> bool:
        """Fits to some of them, and says whether those are final. The reference of scores ended at `until`."""
        self._candidates = self._candidates or OutcomeTable(self._settings.labels)
        outcomes = self._candidates.of(candidates, banding, now, labels_until)
        rows, enough = _picked(candidates, outcomes, until, self._settings.reference.windows, first_label)
        self.fit(candidates.take(rows), banding, now, labels_until)
        if final := enough and bool(outcomes.mature[rows].all()):
            self._candidates = None
        return final

    def fit(self, windows: WindowSeries, banding: Mapping[str, Bands], now: int, labels_until: int) -> None:
        self.windows, outcomes = windows, self._own.of(windows, banding, now, labels_until)
        if outcomes is not self._fitted_to:
            self.reference, self._fitted_to = None, outcomes
            if outcomes.positives.sum() >= MIN_LABELS:
                arrivals = PooledArrivals.of([window.arrivals(banding[window.version], now) for window in windows])
                self.reference = LabelledReference(outcomes, arrivals, self._settings.labels.absent == "unknown")

    def forget(self) -> None:
        self.reference = self._fitted_to = None

    def outcomes_of(self, version: str, windows: WindowSeries, bands: Bands, now: int, labels_until: int) -> Outcomes:
        """They hold until the version's are next asked for."""
        if version not in self._versions:
            self._versions[version] = OutcomeTable(self._settings.labels)
        return self._versions[version].of(windows, {version: bands}, now, labels_until)

    def keep(self, versions: Collection[str]) -> None:
        self._versions = {version: table for version, table in self._versions.items() if version in versions}


def _picked(
    windows: WindowSeries, outcomes: Outcomes, until: int, count: int, first_label: int
) -> tuple[np.ndarray, bool]:
    """The rows that make the labelled reference, and whether they are all that it needs.

    The reference of scores has `count` windows.
    """
    if outcomes.positives[windows.from_file].sum() >= MIN_LABELS:
        return np.flatnonzero(windows.from_file), True
    quiet = windows.quiet & ~windows.from_file
    own = np.flatnonzero(quiet & (outcomes.end <= until))
    first_half = own[: (len(own) + 1) // 2]
    if outcomes.labels[first_half].any():
        since_first_labelled = np.cumsum(outcomes.labels * quiet) > 0
        rows, earliest_end = np.flatnonzero(quiet & since_first_labelled), until
    else:  # labels are a later addition, and windows from before it have had only their slowest
        rows = np.flatnonzero(quiet & (outcomes.end > first_label))
        earliest_end = outcomes.end[rows[count - 1]] if len(rows) >= count else FOREVER
    independent = bands.total(outcomes.by_entity().positives)[rows]
    enough = (outcomes.end[rows] >= earliest_end) & (np.cumsum(independent) >= WANTED_POSITIVES)
    return (rows[: enough.argmax() + 1], True) if enough.any() else (rows, False)
