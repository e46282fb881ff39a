"""Picks the windows whose labels all later ones are compared with, and fits to them."""

from collections.abc import Sequence

import numpy as np

from streamdrift.labels.window import Arrivals, LabelledWindow
from streamdrift.outputs import HarmKind
from streamdrift.performance.bursts import BurstCap
from streamdrift.performance.calibration import MIN_LABELS, Calibration
from streamdrift.performance.loss_null import LossNull
from streamdrift.performance.losses import Loss, losses, missed
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import FOREVER

# The reference is extended with quiet windows until it has so many positives, by entity. Its rate is then known to a
# seventh, which is enough to confirm that missed positives have doubled.
WANTED_POSITIVES = 50
_MIN_DISPERSION = 0.25  # however large entities are, a few whose events all agree must not pass for harm


class LabelledReference:
    """The reference's labels, fitted twice.

    `calibration` counts every event, and gives estimates of performance. Tests use a second fit in which bursts are
    discounted as they are in later windows, so that a burst in the reference hides no harm.
    """

    def __init__(self, outcomes: Outcomes, arrivals: Sequence[Arrivals], absent_is_unknown: bool) -> None:
        self.outcomes, self._absent_is_unknown = outcomes, absent_is_unknown
        self.calibration = Calibration(outcomes, arrivals)
        by_entity = outcomes.by_entity()
        # A burst at one score raises that score's own rate, so the first cap is against one rate for all scores.
        loss = missed(by_entity, self.calibration, absent_is_unknown)
        loss = loss._replace(predicted=loss.units * loss.observed.sum() / (loss.units.sum() + 1e-9))
        self._robust = Calibration(BurstCap(loss).applied(by_entity, loss), arrivals)
        self._cap = BurstCap(missed(by_entity, self._robust, absent_is_unknown))
        capped = self._capped(by_entity)
        self._robust = Calibration(capped, arrivals)
        own = losses(capped, self._robust, absent_is_unknown)
        # An entity's outcome is the mean of its events', which varies less than one event's unless they all agree.
        min_dispersion = max(_MIN_DISPERSION, by_entity.eligible.sum() / outcomes.eligible.sum())
        self.nulls = {kind: LossNull(kind, loss, min_dispersion) for kind, loss in own.items()}

    def losses(self, outcomes: Outcomes) -> dict[HarmKind, Loss]:
        """Of later windows, counted by entity, with their bursts capped."""
        return losses(self._capped(outcomes), self._robust, self._absent_is_unknown)

    def _capped(self, outcomes: Outcomes) -> Outcomes:
        """Twice, since a burst's own events raise its window's cap until they have been taken out."""
        for _ in range(2):
            outcomes = self._cap.applied(outcomes, missed(outcomes, self._robust, self._absent_is_unknown))
        return outcomes


def pick(
    windows: Sequence[LabelledWindow], outcomes: Outcomes, until: int, count: int, first_label: int
) -> tuple[np.ndarray, bool]:
    """The rows that make the labelled reference, and whether they are all that it needs.

    The reference of scores, of `count` windows, ended at `until`.
    """
    positives = outcomes.positives.sum(axis=(1, 2))
    from_file = np.array([window.from_file for window in windows], bool)
    if positives[from_file].sum() >= MIN_LABELS:
        return np.flatnonzero(from_file), True
    quiet = np.array([window.events.quiet for window in windows], bool) & ~from_file
    own = np.flatnonzero(quiet & (outcomes.end <= until))
    first_half = own[: (len(own) + 1) // 2]
    if outcomes.labels[first_half].any():
        since_first_labelled = np.cumsum(outcomes.labels * quiet) > 0
        rows, earliest_end = np.flatnonzero(quiet & since_first_labelled), until
    else:  # labels are a later addition, and windows from before it have had only their slowest
        rows = np.flatnonzero(quiet & (outcomes.end > first_label))
        earliest_end = outcomes.end[rows[count - 1]] if len(rows) >= count else FOREVER
    independent = outcomes.take(rows).by_entity().positives.sum(axis=(1, 2))
    enough = (outcomes.end[rows] >= earliest_end) & (np.cumsum(independent) >= WANTED_POSITIVES)
    return (rows[: enough.argmax() + 1], True) if enough.any() else (rows, False)
