"""Reads from the pools which statistic carries an alarm, how far it has stepped, and whether it is coming back."""

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.history import History
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.baseline.statistics.scores import KL_BINS
from streamdrift.detectors.feature_ranks import Feature
from streamdrift.drift.sequential.alarms import Alarm, Step
from streamdrift.drift.sequential.broken import find_breakage
from streamdrift.drift.sequential.pools import TWO, Pools
from streamdrift.drift.sequential.settling import OUT_OF_DATE
from streamdrift.stats.shares import TINY, angle


def flagged(pools: Pools) -> list[Subject]:
    """The one that is furthest out first."""
    if not pools.flagged.any():
        return []
    layout, strength = pools.thresholds.layout, np.where(pools.flagged, np.abs(pools.z), 0).max(axis=0)
    columns = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    return [layout.subjects[at] for at in dict.fromkeys(layout.subject[columns].tolist())]


def strongest(subject: Subject, pools: Pools) -> tuple[int, int]:
    """The pool and the statistic that show its change best."""
    columns = pools.thresholds.layout.columns[subject]
    strength = np.where(pools.flagged[:, columns], np.abs(pools.z[:, columns]), 0)
    pool, at = np.unravel_index(strength.argmax(), strength.shape)
    return int(pool), int(columns[at])


def stepped(subject: Subject, feature: Feature | None, alarm: Alarm, pools: Pools, tolerance: float) -> Alarm:
    """With the step as it is now known, unless that is on its way out. `feature` is the subject, if that is one."""
    if alarm.recovery > 0:
        return alarm
    column = strongest(subject, pools)[1]
    if feature:
        if breakage := find_breakage(feature, pools.thresholds.layout.columns[subject], pools):
            column, alarm = breakage.column, replace(alarm, broken=max(alarm.broken, breakage.share))
        elif alarm.broken and alarm.step:  # it lasts as long as what broke it
            return alarm
    rows = slice(pools.recent.end - alarm.first)
    series = pools.recent.observed[::-1], pools.window_expected, pools.by_reference(pools.recent.spans)[::-1]
    weights = pools.window_events[rows, column] + TINY
    observed, forecast, reference = (angle(np.average(each[rows, column], weights=weights)) for each in series)
    # After a long alarm the forecast may be further out of date than the reference.
    from_reference = abs(observed - reference) < abs(observed - forecast) and tolerance > OUT_OF_DATE
    from_reference = from_reference and not pools.thresholds.layout.later[column]
    step = Step(column, float(observed - (reference if from_reference else forecast)), bool(from_reference))
    return replace(alarm, step=step, recovering_from=pools.recent.end)


def by_divergence(pools: Pools) -> Alarm:
    """The alarm that three windows with a high KL begin."""
    three = TWO + 1
    column = KL_BINS.start + int(np.abs(pools.z[three, KL_BINS]).argmax())
    step = Step(column, float(angle(pools.observed[three, column]) - angle(pools.expected[three, column])))
    window = pools.recent.between(pools.recent.end - 3, pools.recent.end)
    return Alarm(int(window.spans[0, 0]), window.first, window.first, step, recovering_from=window.end)


def recovering(alarm: Alarm, pools: Pools, history: History) -> Alarm:
    """After the latest window."""
    if not alarm.step:
        return alarm
    column, window = alarm.step.column, pools.recent.between(pools.recent.end - 1, pools.recent.end)
    missing = window.events[0, column] == 0
    # A statistic that is missing for good, and not only from this window, counts as back to normal.
    if missing and history.since(window.end - history.pace.pools[-1]).events[:, column].any():
        return alarm
    expected = pools.by_reference(window.spans)[0] if alarm.step.from_reference else pools.window_expected[0]
    if missing:
        return alarm.after(window.first, expected[column], expected[column], 0)
    variance = pools.latest_variance[column]
    return alarm.after(window.first, float(window.observed[0, column]), expected[column], variance)


def is_over(alarm: Alarm, history: History) -> bool:
    if not alarm.step:  # a small change shows only in the longest pool
        return bool(history.end - alarm.first > history.pace.pools[-1])
    return alarm.gone and history.end - alarm.recovering_from >= alarm.patience
