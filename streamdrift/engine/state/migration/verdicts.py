"""Migrates a model's reference, its versions and their incidents.

Format 1 has no history of recent windows. Each version begins one from the reference at its next window, as
`streamdrift.drift.succession.first_state` describes.
"""

import numpy as np
from msgspec.structs import asdict

from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.forest_rows import ForestRows
from streamdrift.baseline.reference import LearnedReference
from streamdrift.baseline.statistics.features import CHECKS
from streamdrift.baseline.statistics.layout import JOINT, SCORES, Subject
from streamdrift.detectors.feature_ranks import FeatureRanks
from streamdrift.drift.domain import DomainState
from streamdrift.drift.monitor import DriftState
from streamdrift.drift.sequential.alarms import Alarm
from streamdrift.drift.sequential.runs import Run
from streamdrift.drift.sequential.tracker import TrackerState
from streamdrift.engine.judge.model.monitor_state import MonitorState
from streamdrift.engine.judge.model.version_monitor import VersionState
from streamdrift.engine.judge.model.warmup import VersionWarmup
from streamdrift.engine.state import codec, format1
from streamdrift.engine.state.migration import labels
from streamdrift.engine.state.migration.convert import changed, unchanged
from streamdrift.engine.state.migration.summaries import sample
from streamdrift.incidents.lifecycle import Incident
from streamdrift.outputs import DriftEvent, Window
from streamdrift.times import Span
from streamdrift.windows.counts import WindowCounts


def part(old: format1.Frozen, name: str) -> tuple[str, str, object]:
    """`name` is the old one without its first word. Returns the present owner, name and value."""
    match old:
        case format1.AssessorHead():
            kept = asdict(old)
            told = ["one_class"] if kept.pop("told_of_one_class") else []
            return "monitor", "state", codec.decode(codec.encode(kept | {"told": told}), MonitorState)
        case format1.Lesson():
            return "reference", f"window/{name}", _window_counts(old)
        case format1.LearnedReference():
            return "reference", "learned", LearnedReference(_features(old.profile), old.timed, old.until)
        case format1.VersionProgress():
            return "versions", f"state/{name}", _version_state(old)
    assert isinstance(old, format1.Schooling)
    windows = [_window_counts(each) for each in old.lessons]
    warmup = VersionWarmup(_window_counts(old.first), windows, None, old.inherited, old.shift, old.takes_after)
    return "versions", f"warmup/{name}", warmup


def _window_counts(old: format1.Lesson) -> WindowCounts:
    return changed(old, WindowCounts, sample=sample(old.sample) if old.sample else None)


def _features(old: format1.Profile) -> FeatureReference:
    """It has no events for the statistics that show a broken feature, so they are learned from later windows."""
    checks = len(old.ranks.features) * len(CHECKS)
    observed, events = (np.pad(each, ((0, 0), (0, checks))) for each in (old.observed, old.n))
    return FeatureReference(
        unchanged(old.ranks, FeatureRanks),
        old.left_out,
        [Span(*span) for span in old.spans],
        observed,
        events,
        np.r_[old.dispersion, np.ones(checks)],
        old.deviation,
        old.correlation,
        old.influence,
        changed(old.pool, ForestRows, normal=old.pool.normal[:, 0]) if old.pool else None,
    )


def _version_state(old: format1.VersionProgress) -> VersionState:
    drift, incident = _drift_state(old), None
    if old.incident:
        # All that is in alarm has been told of, whichever kind of cause it now turns out to be.
        features = [key.removeprefix("feature/") for key in drift.tracker.alarms if key.startswith("feature/")]
        causes = [*drift.tracker.alarms, *(f"{kind}/{name}" for kind in ("broken", "release") for name in features)]
        event = unchanged(old.incident, DriftEvent)
        change = _flag_change(old.judged or old.incident.window)
        incident = Incident(event, causes, old.blamed, (min(0, change), max(0, change)))
    return VersionState(
        latest=unchanged(old.latest, Window),
        judged=unchanged(old.judged, Window) if old.judged else None,
        incident=incident,
        number=old.number,
        absent=old.absent,
        unjudged=old.unjudged,
        drift=drift,
        harm=labels.harm_state(old.case),
        cleared=old.cleared,
        shift=old.shift,
    )


def _drift_state(old: format1.VersionProgress) -> DriftState:
    starts = {Subject("feature", name): streak.since for name, streak in old.features.moved.items() if streak.on}
    if segments := [streak.since for streak in old.scores.segments.values() if streak.on]:
        starts |= {Subject("segment", each.name): min(segments) for each in (old.judged or old.latest).segments}
    for subject, streaks in ((SCORES, old.scores.overall), (JOINT, old.features.joint)):
        if since := [streak.since for streak in streaks.values() if streak.on]:
            starts[subject] = min(since)
    alarms = {subject.key: Alarm(since, 0, 0) for subject, since in starts.items()}
    # Under the classic rule a streak has the name of its signal, and the numbers of the windows that exceeded it.
    runs = {
        name: Run(tuple(at in streak.flags for at in range(min(streak.flags), old.number + 1)), streak.since, streak.on)
        for name, streak in (old.scores.overall | old.features.joint).items()
        if name != "scores" and streak.flags
    }
    return DriftState(tracker=TrackerState(alarms), rule=runs, domain=unchanged(old.features.domain, DomainState))


def _flag_change(window: format1.Window) -> float:
    signal = window.signals.get("flag_rate")
    if not signal or signal.observed is None or signal.expected is None:
        return 0.0
    observed, expected = (np.array([signal.observed, signal.expected]) * window.events + 0.5) / (window.events + 1)
    return float(np.log(observed / (1 - observed) * (1 - expected) / expected))
