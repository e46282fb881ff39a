"""The slow test. A forecast that follows normal change would also follow an attack that comes slowly enough."""

import numpy as np
from scipy.special import ndtr, ndtri

from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.history import Rows
from streamdrift.baseline.moving import Fit
from streamdrift.baseline.statistics.scores import FLAG_RATE, MEAN, SHORTFALL, Measurement
from streamdrift.drift.sequential.alarms import Creep
from streamdrift.stats.shares import TINY, log_odds, root_deviance, times_odds

DAYS = 7  # that are pooled, so that every weekday is in it
_ODDS = 1.8  # a factor; a year of growth and seasons can move a flag rate by half. For the mean rank it is 0.5 SD
_ERRORS = 3  # standard errors; the test is made only once a day, and of two statistics


def find_creep(week: Rows, fit: Fit, fixed: FixedBaseline, accepted: np.ndarray) -> Creep | None:
    """Whether the week's flag rate, or its mean rank, is far from what the fixed reference predicts.

    `accepted` has the log odds by which each level has been moved on purpose since.
    """
    reference, events = fixed.expectation, week.events.astype(float)
    now = Measurement(fit.expectation.within_range(week.observed), events)
    observed, total = now.pooled()

    def compared_with(predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What that leads one to expect of the week, and which statistics are far from it."""
        expected = times_odds(Measurement(reference.possible(predicted), events).pooled().observed, accepted)
        variance = 2 * fit.variability.of_pools(total, expected, observed)[-1]  # the reference was about a week too
        unlikely = np.abs(root_deviance(observed, expected, total)) > _ERRORS * np.sqrt(variance)
        return expected, unlikely & (np.abs(log_odds(observed) - log_odds(expected)) > np.log(_ODDS))

    # It must be far from the forecast with the mix, and from the one without.
    regression = reference.forecast(week).regression
    with_mix, found = compared_with(regression)
    if not found[[FLAG_RATE, MEAN]].any():
        return None
    expected, by_clock = compared_with(reference.other_forecasts(week, regression)[0])
    found &= by_clock
    # In thin traffic most flags may be those of a few bursts, and any week may have more of them than another.
    then = Measurement(reference.within_range(fixed.rows.observed), fixed.rows.events)
    found &= (observed - expected) ** 2 > _ERRORS**2 * (_variance_of_mean(now) + _variance_of_mean(then))
    # Nor is a change in the flag rate told that the reference had at the same mean rank, as in a run of dry days.
    found[FLAG_RATE] &= abs(log_odds(observed[FLAG_RATE]) - log_odds(with_mix[SHORTFALL])) > np.log(_ODDS) * 0.75
    # A flag rate that has risen with all the scores shows riskier customers, and is left to the test of the mean.
    shift = np.sqrt(2) * (ndtri(observed[MEAN]) - ndtri(expected[MEAN]))
    with_the_rest = ndtr(ndtri(expected[FLAG_RATE]) + shift)
    if observed[FLAG_RATE] > expected[FLAG_RATE]:
        found[FLAG_RATE] &= log_odds(observed[FLAG_RATE]) - log_odds(with_the_rest) > np.log(_ODDS)
    for column in (FLAG_RATE, MEAN):
        if found[column]:
            bound = times_odds(expected[column], np.log(_ODDS) * np.sign(observed[column] - expected[column]))
            return Creep(column, float(observed[column]), float(expected[column]), float(bound), len(week))
    return None


def _variance_of_mean(windows: Measurement) -> np.ndarray:
    """The cluster-robust one, with each window as a cluster. Unlike `Variability`, it feels every burst."""
    mean, total = windows.pooled()
    return ((windows.events * (windows.observed - mean) / np.maximum(total, TINY)) ** 2).sum(axis=0)
