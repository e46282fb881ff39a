"""Migrates a model's reference, its versions and their incidents."""

from streamdrift.baseline.reference import LearnedReference
from streamdrift.engine.judge.model_monitor import MonitorState
from streamdrift.engine.judge.version_monitor import VersionState, VersionWarmup
from streamdrift.engine.state import format1
from streamdrift.engine.state.migration.convert import changed, unchanged
from streamdrift.engine.state.migration.summaries import sample
from streamdrift.windows.counts import WindowCounts


def part(old: format1.Frozen, name: str) -> tuple[str, str, object]:
    """`name` is the old one without its first word. Returns the present owner, name and value."""
    match old:
        case format1.AssessorHead():
            return "monitor", "state", unchanged(old, MonitorState)
        case format1.Lesson():
            return "reference", f"window/{name}", _window_counts(old)
        case format1.LearnedReference():
            return "reference", "learned", unchanged(old, LearnedReference)
        case format1.VersionProgress():
            return "versions", f"state/{name}", unchanged(old, VersionState)
    return "versions", f"warmup/{name}", unchanged(old, VersionWarmup)


def _window_counts(old: format1.Lesson) -> WindowCounts:
    return changed(old, WindowCounts, sample=sample(old.sample) if old.sample else None)
