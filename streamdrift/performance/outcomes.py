"""What is known of the outcomes in some windows, once `labels.absent` has been applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, Bands
from streamdrift.performance.window import NEVER, LabelledWindow


@dataclass(frozen=True)
class Outcomes:
    """A row for each page. The counts are by flag and band, and leave out events whose outcome cannot be known."""

    start: np.ndarray
    end: np.ndarray
    age: np.ndarray  # since the start; NEVER once mature
    mature: np.ndarray
    events: np.ndarray
    scope: np.ndarray  # the events that labels could reach
    negatives: np.ndarray
    positives: np.ndarray
    labels: np.ndarray  # how many did, in all

    @classmethod
    def of(
        cls,
        pages: Sequence[LabelledWindow],
        banding: Mapping[str, Bands],
        now: int,
        heard: int,
        settings: LabelSettings,
    ) -> "Outcomes":
        """Windows mature only up to when a label was last `heard`: a feed that has stopped says nothing."""
        counts = np.array([page.counts(banding[page.entry.version], now) for page in pages])
        counts = counts.reshape(-1, 4, 2, bands.COUNT)
        if settings.absent == "negative_unless_flagged":
            counts[:, :, FLAGGED] = 0
        events, scope, negatives, positives = counts.swapaxes(0, 1)
        start, end = np.array([page.entry.span for page in pages], np.int64).reshape(-1, 2).T
        labels = counts[:, 2:].sum(axis=(1, 2, 3))
        mature = (end + settings.maturity <= heard) | np.array([page.from_file for page in pages], bool)
        for at in np.flatnonzero(~mature & (labels >= scope.sum(axis=(1, 2)))).tolist():
            mature[at] = pages[at].trusted
        if settings.absent != "unknown":
            negatives[mature] = scope[mature] - positives[mature]
        return cls(
            start, end, np.where(mature, NEVER, now - 1 - start), mature, events, scope, negatives, positives, labels
        )

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: np.ndarray | slice) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def known(self) -> np.ndarray:
        return self.negatives + self.positives  # type: ignore[no-any-return]

    @property
    def representative(self) -> bool:
        """Whether labels reach all kinds of score, as those of reviewed events alone do not."""
        events, known = self.events.sum(axis=0), self.known.sum(axis=0)
        return bool(known.any() and events[known > 0].sum() >= 0.9 * events.sum())
