"""What is fitted to the windows whose labels all later ones are compared with."""

import numpy as np

from streamdrift.outputs import HarmKind
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.delays import PooledArrivals
from streamdrift.performance.harm.bursts import BurstCap
from streamdrift.performance.harm.loss_null import LossNull
from streamdrift.performance.harm.losses import Capped, Loss, Losses
from streamdrift.performance.outcomes import Outcomes

_MIN_DISPERSION = 0.25  # however large entities are, a few whose events all agree must not pass for harm


class LabelledReference:
    """The reference's labels, fitted twice.

    `calibration` counts every event, and gives estimates of performance. Tests use a second fit in which bursts are
    discounted as they are in later windows, so that a burst in the reference hides no harm.
    """

    def __init__(self, outcomes: Outcomes, arrivals: PooledArrivals, absent_is_unknown: bool) -> None:
        self.outcomes, self._absent_is_unknown = outcomes, absent_is_unknown
        self.calibration = Calibration(outcomes, arrivals)
        by_entity, uncapped = outcomes.by_entity(), Capped.none(len(outcomes))

        def calibrated(capped: Capped) -> Calibration:
            if by_entity is outcomes and (capped.kept == 1).all():
                return self.calibration
            return Calibration(by_entity.capped(np.arange(len(outcomes)), capped.kept), arrivals)

        # A burst at one score raises that score's own rate, so the first cap is against one rate for all scores.
        loss = Losses(by_entity, self.calibration, absent_is_unknown).missed(uncapped)
        loss = loss._replace(predicted=loss.units * loss.observed.sum() / (loss.units.sum() + 1e-9))
        losses = Losses(by_entity, calibrated(BurstCap(loss).applied(uncapped, loss)), absent_is_unknown)
        self._cap = BurstCap(losses.missed(uncapped))
        self._robust = calibrated(capped := self._capped(losses))
        own = Losses(by_entity, self._robust, absent_is_unknown).by_kind(capped)
        # An entity's outcome is the mean of its events', which varies less than one event's unless they all agree.
        min_dispersion = max(_MIN_DISPERSION, by_entity.eligible.sum() / outcomes.eligible.sum())
        self.nulls = {kind: LossNull(kind, loss, min_dispersion) for kind, loss in own.items()}

    def losses(self, outcomes: Outcomes) -> dict[HarmKind, Loss]:
        """Of later windows, counted by entity, with their bursts capped."""
        losses = Losses(outcomes, self._robust, self._absent_is_unknown)
        return losses.by_kind(self._capped(losses))

    def _capped(self, losses: Losses) -> Capped:
        """Twice, since a burst's own events raise its window's cap until they have been taken out."""
        capped = Capped.none(len(losses))
        for _ in range(2):
            capped = self._cap.applied(capped, losses.missed(capped))
        return capped
