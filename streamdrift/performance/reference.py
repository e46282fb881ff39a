"""Picks the windows whose labels are the standard for all later ones, and fits that standard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamdrift.labels.bands import Bands
from streamdrift.performance.calibration import ENOUGH, Calibration
from streamdrift.performance.loss_null import LossNull
from streamdrift.performance.losses import losses
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.window import NEVER, LabelledWindow

WANTED = 50  # positives; the reference is extended with quiet windows until it has so many


@dataclass(frozen=True)
class LabelledReference:
    outcomes: Outcomes
    calibration: Calibration
    yardstick: LossNull

    @classmethod
    def of(
        cls, pages: Sequence[LabelledWindow], outcomes: Outcomes, banding: Mapping[str, Bands], now: int, unknown: bool
    ) -> "LabelledReference | None":
        if outcomes.positives.sum() < ENOUGH:
            return None
        calibration = Calibration(outcomes, [page.arrivals(banding[page.entry.version], now) for page in pages])
        return cls(outcomes, calibration, LossNull(losses(outcomes, calibration, unknown)))


def pick(
    pages: Sequence[LabelledWindow], outcomes: Outcomes, until: int, windows: int, began: int
) -> tuple[np.ndarray, bool]:
    """The rows that make the standard, and whether they are all that it needs.

    The reference, of so many `windows`, ended at `until`, and the first label came at `began`.
    """
    positives = outcomes.positives.sum(axis=(1, 2))
    from_file = np.array([page.from_file for page in pages])
    if positives[from_file].sum() >= ENOUGH:
        return np.flatnonzero(from_file), True
    quiet = np.array([page.entry.quiet for page in pages]) & ~from_file
    own = np.flatnonzero(quiet & (outcomes.end <= until))
    if outcomes.labels[own[: (len(own) + 1) // 2]].any():
        rows, least = np.flatnonzero(quiet & (np.cumsum(outcomes.labels * quiet) > 0)), until
    else:  # labels are a later addition, and windows from before it have had only their slowest
        rows = np.flatnonzero(quiet & (outcomes.end > began))
        least = outcomes.end[rows[windows - 1]] if len(rows) >= windows else NEVER
    enough = (outcomes.end[rows] >= least) & (np.cumsum(positives[rows]) >= WANTED)
    return (rows[: enough.argmax() + 1], True) if enough.any() else (rows, False)
