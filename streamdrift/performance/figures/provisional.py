"""Performance in windows that are not mature, as insurers reckon with claims that are not yet reported.

The positives so far are compared with those that the reference had had by the same age. That ratio, times what the
scores predict in the end, is the Cape Cod estimate of the final count.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv

from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import Interval, Provisional, rounded
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.delays import DelayCurve
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import instant

# The latest windows are pooled until so many labels are due. That gives a count to within a quarter, and more would
# dilute a recent change.
_DUE = 60
_FEWEST_DUE = 5  # with fewer, an interval says nothing
_ENDS = np.array([0.025, 0.975])


class _Count(NamedTuple):
    """The events of one class and flag in some young windows."""

    observed: float
    due: float  # by now, had nothing changed
    final: float  # the same, in the end
    dispersion: float  # the variance of `observed` over a Poisson count's, with the error of the delay curve

    @property
    def scale(self) -> float:
        return self.final / self.due

    @property
    def shape(self) -> float:
        """Of its gamma posterior, under Jeffreys's prior."""
        return self.observed / self.dispersion + 0.5


def provisional(
    outcomes: Outcomes, calibration: Calibration, absent_is_unknown: bool, dispersion: float
) -> Provisional | None:
    """None until the reference has shown how long labels take. `dispersion` is that of the missed positives."""
    rows = np.flatnonzero(~outcomes.mature & (outcomes.age >= 0))[::-1]
    if not len(rows) or not calibration.settled:
        return None
    reports = np.einsum("wfb,fb->wf", outcomes.eligible[rows[-1] :], calibration.report_rates)[rows - rows[-1]]
    due = reports * calibration.arrived(outcomes.age[rows])
    measured = (due.sum(axis=0) >= _FEWEST_DUE) & calibration.measures(absent_is_unknown)
    if not measured.any():
        return None
    count = int(np.searchsorted(np.cumsum(due[:, measured], axis=0).min(axis=1), _DUE)) + 1
    young, reports, due = outcomes.take(rows[:count]), reports[:count].sum(axis=0), due[:count].sum(axis=0)

    rates = calibration.p_positive if absent_is_unknown else calibration.report_rates
    final, observed = (young.events.sum(axis=0) * rates).sum(axis=1), young.positives.sum(axis=0).sum(axis=1)
    missed, caught = (
        _count(observed[flag], due[flag], final[flag], due[flag] / reports[flag], curve, dispersion)
        if measured[flag]
        else None
        for flag, curve in ((PASSED, calibration.missed_delay), (FLAGGED, calibration.caught_delay))
    )
    return Provisional(
        start=instant(young.start[-1]),
        end=instant(young.end[0]),
        positives=round(observed.sum()),
        arrived=rounded(due[measured].sum() / reports[measured].sum()),
        missed=_in_the_end(missed) if missed else None,
        expected_missed=rounded(missed.final) if missed else None,
        precision=_precision(caught, young, calibration, absent_is_unknown) if caught else None,
        recall=_share(caught, missed) if caught and missed else None,
    )


def _count(observed: float, due: float, final: float, arrived: float, curve: DelayCurve, dispersion: float) -> _Count:
    """The share that has arrived is known from the curve's labels, with a binomial error."""
    of_curve = (1 - arrived) / (arrived * max(1, curve.labels))
    return _Count(observed, due, final, max(1, dispersion) * (1 + max(observed, due) * of_curve))


def _in_the_end(count: _Count, per: float = 1, most: float = np.inf) -> Interval:
    ends = gammaincinv(count.shape, _ENDS) * count.dispersion
    values = np.r_[count.observed, min(ends[0], count.observed), ends[1]] * count.scale / per
    return Interval(*map(rounded, np.minimum(values, most)))


def _share(part: _Count, rest: _Count) -> Interval:
    """The ratio of two gamma variables to their sum is a beta one."""
    ends = betaincinv(part.shape, rest.shape, _ENDS)
    own, others = ends * part.dispersion * part.scale, (1 - ends) * rest.dispersion * rest.scale
    low, high = own / (own + others)
    estimate = part.observed * part.scale
    value = estimate / max(estimate + rest.observed * rest.scale, 1e-12)
    return Interval(rounded(value), rounded(min(low, value)), rounded(max(high, value)))


def _precision(caught: _Count, young: Outcomes, calibration: Calibration, absent_is_unknown: bool) -> Interval:
    """Where alerts are reviewed, it is among those that will have been, however many that is."""
    if not absent_is_unknown:
        return _in_the_end(caught, per=young.events[:, FLAGGED].sum(), most=1)
    flagged, reviews = young.eligible[:, FLAGGED].sum(axis=1), calibration.reviews
    true, false = (flagged @ curve.share(young.age) / flagged.sum() for curve in (reviews.positives, reviews.negatives))
    return _share(
        _count(caught.observed, caught.due, caught.due / true, true, reviews.positives, 1),
        _count(young.negatives[:, FLAGGED].sum(), 1, 1 / false, false, reviews.negatives, 1),
    )
