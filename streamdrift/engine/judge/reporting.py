"""Writes a version's verdict into its window, and moves its incident on."""

from msgspec.structs import replace

from streamdrift.engine.judge.version_monitor import DriftResult, VersionMonitor
from streamdrift.incidents import lifecycle, wording
from streamdrift.outputs import DriftEvent, Severity, Verdict, Window
from streamdrift.performance.harm import HarmState
from streamdrift.performance.review import PerformanceReview
from streamdrift.times import NO_TIME, millis


def judged(
    watch: VersionMonitor, sighting: DriftResult, review: PerformanceReview | None, last_label: int, now: int
) -> DriftEvent | None:
    verdict, rests_on_labels, since = watch.conclude(sighting, review)
    progress, harm = watch.progress, watch.progress.case.harm
    window = replace(
        progress.latest,
        verdict=verdict,
        rests_on_labels=rests_on_labels,
        signals=sighting.scores.signals | sighting.features.signals,
        features=sighting.features.moved if verdict != Verdict.STABLE else [],
        segments=sighting.scores.segments,
        estimated=review.estimate() if review else None,
        labels=review.state(harm, last_label) if review and last_label != NO_TIME else None,
    )
    watch.progress = replace(progress, latest=window, judged=window)
    if harm:
        since = millis(harm.start) if since == NO_TIME else min(since, millis(harm.start))
    level = lifecycle.severity(progress.incident, verdict, sighting.scores.flag_change, True)
    return _move(watch, window, level, since, now)


def unjudged(watch: VersionMonitor, review: PerformanceReview | None, last_label: int, now: int) -> DriftEvent | None:
    """Without a window to judge, only labels about earlier ones can open an incident, and only retirement end it."""
    progress = watch.progress
    if not (harm := progress.case.harm):
        return withdrawn(watch, now) if progress.retired else None
    window = progress.judged or progress.latest
    labels = review.state(harm, last_label) if review else window.labels
    window = replace(window, verdict=Verdict.CONFIRMED, rests_on_labels=True, labels=labels)
    watch.progress = replace(progress, judged=window) if review else progress
    level = lifecycle.severity(progress.incident, Verdict.CONFIRMED, 0, not progress.retired)
    return _move(watch, window, level, millis(harm.start), now)


def withdrawn(watch: VersionMonitor, now: int) -> DriftEvent | None:
    """Ends the incident of a retired version, if it has one."""
    if not (last := watch.progress.incident):
        return None
    case = watch.progress.case
    watch.progress = replace(watch.progress, incident=None, case=HarmState(closed_until=now) if case.harm else case)
    window = watch.progress.judged or last.window
    return lifecycle.event(last, "resolved", window, last.severity, NO_TIME, now, wording.retired(window))


def orphaned(last: DriftEvent, now: int) -> DriftEvent:
    window = replace(last.window, verdict=Verdict.REFERENCE)
    return lifecycle.event(last, "resolved", window, last.severity, NO_TIME, now, wording.relearning(window))


def _move(watch: VersionMonitor, window: Window, level: Severity, since: int, now: int) -> DriftEvent | None:
    last = watch.progress.incident
    blamed = last is not None and watch.progress.blamed
    if not (kind := lifecycle.change(last, window, level, blamed)):
        return None
    if last and kind == "resolved":
        summary = wording.recovered(window, last.verdict)
    else:
        summary = wording.drifting(window, since, level)
    event = lifecycle.event(last, kind, window, level, since, now, summary)
    blamed |= window.verdict.alarm and bool(window.features)
    watch.progress = replace(watch.progress, incident=None if kind == "resolved" else event, blamed=blamed)
    return event
