"""An alarm is a step in one statistic. It ends when half of that step is gone, by a CUSUM test (Page, 1954).

Waiting for a return to the old level would lock it on, since normal change goes on underneath.
"""

import numpy as np
from msgspec.structs import replace

from streamdrift.stats.shares import TINY, angle, share_at
from streamdrift.stored import Stored

_RECOVERED = 6.0  # a log likelihood ratio: odds of 400 to 1 that the step is gone
_CALM = 3  # windows that recovery takes at least, as no window counts for more than this part of it


class Step(Stored, frozen=True):
    """The statistic that shows an alarm best, and how far it has moved."""

    column: int
    size: float  # as an angle
    from_reference: bool = False  # whether it is measured from the fixed reference, and not from the forecast


class Creep(Stored, frozen=True):
    """What the slow test found in one statistic."""

    column: int
    observed: float
    expected: float  # by the fixed reference
    bound: float
    windows: int

    @property
    def step(self) -> Step:
        return Step(
            self.column, float(angle(np.array(self.observed)) - angle(np.array(self.expected))), from_reference=True
        )


class Alarm(Stored, frozen=True):
    """One subject that is out of line. Windows are given by their numbers in the history."""

    since: int  # when it began, in event time
    first: int  # the first window of its present step
    unlearned_from: int
    step: Step | None = None  # None for one that was taken over from other tests, until these bear it out
    recovery: float = 0.0  # the CUSUM statistic
    recovering_from: int = 0  # the window after the last in which that was zero
    patience: int = 0  # windows for which it must have been recovering
    creep: Creep | None = None  # if the slow test began it
    broken: float = 0.0  # for a feature, the share of events in which it is null, stuck or out of range

    @property
    def gone(self) -> bool:
        return self.recovery >= _RECOVERED

    def after(self, number: int, observed: float, expected: float, variance: float) -> "Alarm":
        """With one more window of its step's statistic. `variance` is that of the window's angle."""
        assert self.step
        stepped = float(share_at(angle(np.array(expected)) + self.step.size))
        step, middle = stepped - expected, (stepped + expected) / 2
        # The log likelihood ratio of no step against the whole step, for normal errors.
        evidence = step * (middle - observed) / max(variance * middle * (1 - middle), TINY**2)
        most = _RECOVERED / _CALM
        recovery = float(np.clip(self.recovery + np.clip(evidence, -most, most), 0, _RECOVERED))
        return replace(self, recovery=recovery, recovering_from=self.recovering_from if recovery else number + 1)


class Ended(Stored, frozen=True):
    """What is remembered of a subject's last alarm."""

    normal_from: int  # the first window after it; no pool reaches further back
    tolerance: float = 0.0  # standard deviations of normal change that may have gone on unseen, until it has settled
    relapses: int = 0  # how many alarms in a row had each begun within two days of the one before
