"""What the history may learn from: nothing that is in alarm, until it is taken as normal."""

from collections.abc import Collection, Mapping

import numpy as np

from streamdrift.baseline.features import MATTERS
from streamdrift.baseline.history import History
from streamdrift.baseline.statistics.layout import JOINT, SCORES, Layout, Subject
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.drift.sequential.alarms import Alarm
from streamdrift.drift.sequential.pools import Pools
from streamdrift.stats.shares import log_odds


def set_aside(
    history: History,
    alarms: Mapping[Subject, Alarm],
    going_on: Collection[Subject],
    pools: Pools,
    influence: Mapping[str, float],
) -> None:
    """Nothing is learned from a subject in alarm, nor from the windows that led up to it."""
    layout, end = pools.thresholds.layout, pools.recent.end
    for subject in alarms.keys() - going_on:
        lead_up = max(pools.recent.first, alarms[subject].first - history.pace.day // 4)
        columns = _unlearned({subject: alarms[subject]}, layout, influence)
        history.set_aside(columns, pools.window_expected[: end - lead_up][::-1])
    unseen = (pools.recent.events[-1] == 0) & pools.fit.known
    if (columns := _unlearned(alarms, layout, influence) | unseen).any():
        history.set_aside(columns, pools.window_expected[:1])


def take_as_normal(history: History, alarms: Mapping[Subject, Alarm], pools: Pools) -> np.ndarray:
    """Moves the history of these subjects to the levels of their alarms.

    Returns the log odds by which what the reference predicts of the scores must move with it.
    """
    layout, events = pools.thresholds.layout, pools.window_events
    by_reference = Measurement(pools.by_reference(pools.recent.spans)[::-1], events).pooled().observed
    before = Measurement(pools.window_expected, events).pooled().observed
    after, total = Measurement(pools.recent.observed[::-1], events).pooled()
    moved = np.zeros(len(layout))
    for subject, alarm in alarms.items():
        columns = layout.of([subject]) & (total > 0)
        history.rebase(columns, alarm.first, before, after)
        history.take_back(columns, alarm.first)
        if subject == SCORES:
            moved[columns] = (log_odds(pools.fit.expectation.possible(after)) - log_odds(by_reference))[columns]
    return moved


def _unlearned(alarms: Mapping[Subject, Alarm], layout: Layout, influence: Mapping[str, float]) -> np.ndarray:
    """The forest sees whatever any feature does, and the scores suffer from any that is broken and matters."""
    features = {subject.name: alarm for subject, alarm in alarms.items() if subject.kind == "feature"}
    columns = layout.of([*alarms, JOINT] if features else alarms)
    if any(alarm.broken and influence[name] >= MATTERS for name, alarm in features.items()):
        columns |= layout.of_scores
    return columns
