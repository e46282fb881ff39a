"""The default rule: each signal against its forecast, with thresholds from the stream's own errors."""

from statistics import fmean

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from streamdrift.baseline.statistics.layout import JOINT, SCORES
from streamdrift.baseline.statistics.scores import KL_BINS
from streamdrift.baseline.version import VersionScale
from streamdrift.detectors.score_kl import divergence
from streamdrift.drift.rules.rule import Decision
from streamdrift.drift.sequential import runs as x_of_y
from streamdrift.drift.sequential.pools import BURST_WINDOWS, ONE, Pools
from streamdrift.drift.sequential.runs import Runs
from streamdrift.drift.sequential.tracker import Tracker
from streamdrift.outputs import Signal, rounded, signal
from streamdrift.signals import SCORE_MEANS
from streamdrift.stats.shares import angle, share_at, times_odds
from streamdrift.windows.counts import WindowCounts


class CalibratedRule:
    """Goes by the tracker's alarms, and adds the test of KL."""

    def decide(self, runs: Runs, window: WindowCounts, scale: VersionScale, pools: Pools, tracker: Tracker) -> Decision:
        signals = _divergence(pools, tracker) | _means(pools, scale, SCORES in tracker.alarms)
        exceeded = [name for name in signals.keys() & {"score_kl"} if signals[name].exceeded]
        runs = x_of_y.advance(runs, exceeded, window.span.start, BURST_WINDOWS + 1, BURST_WINDOWS + 1)
        tracker.update(pools, diverged="score_kl" in x_of_y.running(runs))
        signals |= _creep(tracker, scale)
        since = {subject: alarm.since for subject, alarm in tracker.alarms.items()}
        return Decision(runs, signals, since.get(SCORES), since.get(JOINT), judges_inputs=True)


def _means(pools: Pools, scale: VersionScale, in_alarm: bool) -> dict[str, Signal]:
    """In the version's own terms, each from the shortest pool that is flagged.

    Without one it is from the window alone or, during an alarm, from as much of that as can be pooled.
    """
    layout = pools.thresholds.layout
    own = layout.with_signals
    columns = own[pools.usable[ONE, own]]
    is_auc = columns == layout.auc
    otherwise = np.where(in_alarm & ~is_auc, pools.usable[:, columns].sum(axis=0) - 1, ONE)
    flagged = pools.flagged[:, columns]
    at = np.where(flagged.any(axis=0), flagged.argmax(axis=0), otherwise), columns
    observed, expected, told = pools.observed[at], pools.expected[at], pools.told[at]
    bounds = _bounds(pools, at, (observed > expected) | is_auc)
    # A signal must be exceeded, or not, whichever of the two it is measured from.
    alike = (np.abs(observed - told) > np.abs(bounds - told)) == (
        np.abs(observed - expected) > np.abs(bounds - expected)
    )
    figures = np.array([observed, np.where(alike & (observed != told), told, expected), bounds])
    if not scale.primary:
        figures[:, ~is_auc] = times_odds(figures[:, ~is_auc], -scale.offset[columns[~is_auc]]).round(8)
    found = zip(layout.signal[columns].tolist(), figures.T.tolist(), pools.sizes[at[0]].tolist(), strict=True)
    return {name: (_auc_signal if name == "domain_auc" else _signal)(own, windows) for name, own, windows in found}


def _signal(figures: list[float], windows: int) -> Signal:
    observed, expected, bound = figures
    value, threshold = abs(observed - expected), abs(bound - expected)
    return Signal(
        rounded(value), rounded(threshold), value > threshold, rounded(observed), rounded(expected), int(windows)
    )


def _auc_signal(figures: list[float], windows: int) -> Signal:
    """An AUC is shown as it is, and not as its distance from what was expected."""
    observed, _, bound = figures
    return replace(signal(observed, bound), windows=windows)


def _creep(tracker: Tracker, scale: VersionScale) -> dict[str, Signal]:
    """The slow test is made once a day, and is shown only while its alarm lasts, with the figures that began it."""
    alarm = tracker.alarms.get(SCORES)
    if not alarm or not (creep := alarm.creep):
        return {}
    figures = times_odds(np.array([creep.observed, creep.expected, creep.bound]), -scale.offset[creep.column])
    return {f"slow_{SCORE_MEANS[creep.column]}": _signal(figures.tolist(), creep.windows)}


def _bounds(pools: Pools, at: tuple[np.ndarray, np.ndarray], above: np.ndarray) -> np.ndarray:
    """About where these pools of these statistics begin to be unusual, on one side."""
    observed, expected, unusual = pools.observed[at], pools.expected[at], pools.unusual[at]
    low, high = pools.thresholds.negligible(expected, at[1])
    by_chance = share_at(angle(expected) + np.where(above, 1, -1) * pools.limit[at] * pools.error[at])
    bound = np.where(above, np.maximum(by_chance, high), np.minimum(by_chance, low))
    # The arcsine only approximates the test, which has other conditions too. Where they differ, the test decides.
    beyond = np.where(above, observed > bound, observed < bound)
    at_value = expected + (observed - expected) * np.where(unusual, 0.99, 1.01)
    return np.where(beyond == unusual, bound, at_value)


def _divergence(pools: Pools, tracker: Tracker) -> dict[str, Signal]:
    """Twice the KL is chi-squared by sampling, plus a movement that at worst lies all in one direction."""
    if not pools.usable[ONE, KL_BINS.start]:
        return {}
    variability, thresholds = pools.fit.variability, pools.thresholds
    events, observed = pools.events[ONE, KL_BINS].max(), pools.observed[ONE, KL_BINS]
    counts = events * observed / observed.sum()
    expectations = np.array([pools.expected[ONE], *tracker.by_reference(pools.recent.spans[-1:])])[:, KL_BINS]
    value = float(divergence(expectations / expectations.sum(axis=1, keepdims=True), counts).min())

    filled = expectations[0] > 1e-3  # ties leave some bins empty
    freedom = max(1, np.count_nonzero(filled) - 1)
    sampling = fmean(variability.per_event[KL_BINS][filled].tolist()) / events
    movement = np.maximum(pools.latest_variance[KL_BINS][filled] - sampling, 0)
    skew = 1 + 2 / np.sqrt(events)  # thin bins give this direction of KL a longer tail than chi-squared has
    by_chance = chdtri(freedom, thresholds.alpha[KL_BINS.start]) * sampling * skew
    by_chance += fmean(pools.limit[ONE, KL_BINS].tolist()) ** 2 * movement.sum() / 2
    negligible = freedom / events + (thresholds.effect + thresholds.tolerance)[KL_BINS.start] ** 2
    return {"score_kl": signal(value, max(by_chance, negligible) / 2)}
