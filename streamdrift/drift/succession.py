"""The state that a version's tests begin with."""

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.drift.monitor import DriftMonitor, DriftState
from streamdrift.drift.sequential.alarms import Alarm, Ended
from streamdrift.drift.sequential.settling import tolerance
from streamdrift.drift.sequential.tracker import TrackerState


def carried_on(serving: DriftMonitor) -> DriftState:
    """For a new version, which takes over the history of one in service, and what it knows about the features."""
    state, end = serving.state, serving.tracker.baseline.history.end
    alarms = {
        subject.key: Alarm(alarm.since, end, alarm.unlearned_from, alarm.step, recovering_from=end)
        for subject, alarm in serving.tracker.alarms.items()
        if subject.kind == "feature" and not alarm.broken  # a release may well be what mends a broken one
    }
    tracker = replace(state.tracker, alarms=alarms, first=end)
    return DriftState(state.definition, tracker, new_fields=state.new_fields, known_fields=state.known_fields)


def widened(state: DriftState, at: int, columns: int) -> DriftState:
    """For a layout that has gained so many statistics before the one `at` this place."""

    def moved(alarm: Alarm) -> Alarm:
        step = alarm.step
        return replace(alarm, step=replace(step, column=step.column + columns)) if step and step.column >= at else alarm

    alarms, accepted = {key: moved(alarm) for key, alarm in state.tracker.alarms.items()}, state.tracker.accepted
    accepted = None if accepted is None else np.insert(accepted, [at] * columns, 0)
    return replace(state, tracker=replace(state.tracker, alarms=alarms, accepted=accepted))


def first_state(earlier: DriftState, fixed: FixedBaseline, days_since_reference: float) -> DriftState:
    """For a history that begins with the reference. Alarms of an earlier state stand until they can be tested.

    Their steps are dropped: each was measured from a forecast that is gone, and perhaps under another cutoff.
    """
    alarms = {key: Alarm(alarm.since, 0, 0) for key, alarm in earlier.tracker.alarms.items()}
    unsettled = Ended(0, tolerance(days_since_reference))
    ended = {subject.key: unsettled for subject in fixed.layout.subjects} if days_since_reference >= 1 else {}
    return replace(earlier, definition=fixed.definition, tracker=TrackerState(alarms, ended))
