"""Migrates the windows that wait for labels, and the history that retraining plans draw on."""

from streamdrift.engine.state import format1
from streamdrift.engine.state.migration.convert import unchanged
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.performance.harm import HarmState
from streamdrift.performance.monitor import PerformanceState
from streamdrift.retraining.outcomes import LateLabels
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.retraining.planner import PlannerState


def performance_part(old: format1.Frozen, name: str) -> tuple[str, object]:
    """`name` is the old one without its first word. Returns the present name and value."""
    match old:
        case format1.Entry():
            return f"events/{name}", unchanged(old, WindowEvents)
        case format1.Words():
            return f"labels/{name}", unchanged(old, JoinedLabels)
    return "state", unchanged(old, PerformanceState)


def retraining_part(old: format1.Frozen, name: str) -> tuple[str, object]:
    match old:
        case format1.Rows():
            return name, unchanged(old, PeriodSample)
        case format1.Reports():
            return name, unchanged(old, LateLabels)
    return "state", unchanged(old, PlannerState)


def harm_state(old: format1.Case) -> HarmState:
    return unchanged(old, HarmState)
