"""Finds the stretch of windows in which labels show harm, and tells when it is over."""

import numpy as np
from scipy.special import ndtri

from streamdrift.outputs import Harm, HarmKind, rounded
from streamdrift.performance.harm.bursts import EntityErrors
from streamdrift.performance.harm.loss_null import size_of_ratio
from streamdrift.performance.harm.scan import LENGTHS, LossScan, stretches
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, instant, millis

# The probability that one test of one stretch errs, as a multiple of alerts.false_alarm_rate. It allows for there being
# four kinds and many stretches, each tested again as its labels come, and for how long a false finding would last.
HARM_ALPHA = 0.003
MIN_AGE = 3  # reviews for which a finding stands before it can be over: as many as the shortest stretch has windows
# A finding is kept down to this many standard errors and this share of a material change. Both are well under what it
# took to make it, so that the next few labels cannot withdraw it and bring it back.
_HELD_Z, _HELD_SHARE = 2.5, 2 / 3
_NORMAL_Z = 1.5  # standard errors under which a loss looks normal, as it does 93% of the time with no harm
_BETTER_Z = 3.5  # by which later windows must beat the harm; it is high because they are tested at every review
_ENTITY_ROUNDS = 8  # findings in a row that may each rest on one entity before the search ends; each costs a scan
_HIGHER_IS_BETTER = "precision", "auc"  # reported as one minus their loss


class HarmState(Stored, frozen=True):
    """Where the question of harm stands for one version."""

    harm: Harm | None = None
    age: int = 0  # reviews since harm was found
    closed_until: int = NO_TIME  # earlier windows have been answered for


class HarmScan:
    """The tests of one version's windows since the reference, for every kind of harm."""

    def __init__(self, outcomes: Outcomes, reference: LabelledReference, false_alarm_rate: float) -> None:
        self._outcomes, self._reference = outcomes.by_entity(), reference
        self._z_limit = -float(ndtri(false_alarm_rate * HARM_ALPHA))
        self._scans = self._scans_of(self._outcomes)

    def advance(self, state: HarmState) -> HarmState:
        closed_until = state.closed_until
        harm = self._find(closed_until) or self._retest(state.harm)
        if harm and state.harm and state.age >= MIN_AGE and (since := self._recovered_since(harm)) is not None:
            harm, closed_until = self._find(since), since
        return HarmState(harm, state.age + 1 if harm else 0, closed_until)

    def _scans_of(self, outcomes: Outcomes) -> dict[HarmKind, LossScan]:
        losses, nulls = self._reference.losses(outcomes), self._reference.nulls
        return {kind: LossScan(loss, nulls[kind], self._z_limit) for kind, loss in losses.items()}

    def _find(self, since: int) -> Harm | None:
        """The plainest harm from `since` on that still holds without the entities that add the most to it."""
        candidates = stretches(int(np.searchsorted(self._outcomes.start, since)), len(self._outcomes))
        scans, errors = self._scans, None
        for _ in range(_ENTITY_ROUNDS):
            if not (found := _plainest(scans, *candidates)):
                return None
            kind, first, stop = found
            if not any(self._outcomes.entities[first:stop]):
                return self._harm(kind, first, stop)
            errors = errors or EntityErrors(self._outcomes)
            errors.drop_worst(first, stop)
            scans = self._scans_of(errors.outcomes)
            if scans[kind].shows_harm(np.array([first]), np.array([stop])):
                return self._harm(kind, first, stop)
        return None

    def _retest(self, harm: Harm | None) -> Harm | None:
        """The same finding with the labels as they now are, unless those no longer bear it out.

        Once some of its windows are no longer kept, it stands as it was. Only later windows can then end it.
        """
        if not harm or self._outlived_windows(harm):
            return harm
        first, stop = np.searchsorted(self._outcomes.start, [millis(harm.start), millis(harm.end)]).tolist()
        scan = self._scans[harm.kind]
        excess = scan.excess(first, stop)
        held = excess.z() > _HELD_Z and excess.size > _HELD_SHARE * scan.null.material
        return self._harm(harm.kind, first, stop) if held else None

    def _outlived_windows(self, harm: Harm) -> bool:
        return bool(millis(harm.start) < self._outcomes.start[0])

    def _recovered_since(self, harm: Harm) -> int | None:
        """The start of the latest mature windows, if they look normal and are clearly better than the harm."""
        outcomes = self._outcomes
        later = outcomes.mature & outcomes.counted.any(axis=1) & (outcomes.start > millis(harm.start))
        newest_first = np.flatnonzero(later)[::-1]
        lengths = LENGTHS[: np.searchsorted(LENGTHS, len(newest_first), side="right")]
        recovered = np.ones(len(lengths), bool)
        for kind, scan in self._scans.items():
            sums = scan.loss.take(newest_first).running().take(lengths)
            excess = scan.null.excess(sums, lengths)
            recovered &= (excess.z() < _NORMAL_Z) | (excess.size < scan.null.material / 2)
            if kind == harm.kind:
                better = (_size(harm) - excess.size) * sums.predicted > _BETTER_Z * np.sqrt(sums.variance)
                if self._outlived_windows(harm):  # no more windows will be kept, so it is enough that all look normal
                    better[-1:] |= excess.testable[-1:]
                recovered &= better
        return int(outcomes.start[newest_first[lengths[recovered][0] - 1]]) if recovered.any() else None

    def _harm(self, kind: HarmKind, first: int, stop: int) -> Harm:
        scan, outcomes = self._scans[kind], self._outcomes
        sums = scan.sums(first, stop)
        observed, expected = sums.observed.item(), scan.null.expected(sums).item()
        if kind != "missed":
            observed, expected = observed / sums.units.item(), expected / sums.units.item()
        if kind in _HIGHER_IS_BETTER:
            observed, expected = 1 - observed, 1 - expected
        rows = first + np.flatnonzero(scan.loss.observed[first:stop])  # not the windows that are still without labels
        start, end = instant(outcomes.start[rows[0]]), instant(outcomes.end[rows[-1]])
        return Harm(kind, start, end, rounded(observed), rounded(expected), bool(outcomes.mature[rows].all()))


def _plainest(scans: dict[HarmKind, LossScan], first: np.ndarray, stop: np.ndarray) -> tuple[HarmKind, int, int] | None:
    """The first kind that shows harm in any of these stretches, and its strongest stretch."""
    for kind, scan in scans.items():
        if found := scan.strongest(first, stop):
            return kind, *found
    return None


def _size(harm: Harm) -> float:
    """A finding's excess, from its own figures."""
    observed, expected = harm.observed, harm.expected
    if harm.kind in _HIGHER_IS_BETTER:
        observed, expected = 1 - observed, 1 - expected
    return float(size_of_ratio(observed / max(expected, 1e-12)))
