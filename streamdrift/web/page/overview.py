"""What the first page shows: who needs someone, and how every model stands."""

from datetime import datetime
from typing import NamedTuple

from streamdrift.outputs import Verdict
from streamdrift.outputs.status import OpenIncident, VersionStatus
from streamdrift.report.history import History, ModelHistory
from streamdrift.report.timeline import Run
from streamdrift.report.views import IncidentView
from streamdrift.times import DAY, Span
from streamdrift.words import count

DAYS = 30  # in a model's strip
_RUNS = 60  # in a strip


class Row(NamedTuple):
    """One model. The verdict and the strip are those of the versions that decide."""

    name: str
    verdict: Verdict | None
    until: datetime | None
    versions: list[VersionStatus]
    progress: float  # of its reference
    runs: list[Run]  # the gravest last
    accepted: bool  # whether its verdict is an alarm that has been accepted since


class Overview(NamedTuple):
    """The most urgent come first in each list."""

    verdict: Verdict
    headline: str
    alarms: list[IncidentView]
    untold: list[OpenIncident]  # alarms whose drift events are not there, or not yet read
    harmless: list[IncidentView]
    rows: list[Row]
    span: Span


def overview(history: History, current: bool) -> Overview:
    """Unless the history is `current`, a lack of alarms says nothing of the present."""
    views = [IncidentView(history, incident) for incident in history.incidents.values() if not incident.resolved]
    views.sort(key=lambda view: view.urgency)
    alarms = [view for view in views if view.incident.latest.verdict.alarm]
    whole = history.span or Span(0, 1)
    span = Span(max(whole.start, whole.end - DAYS * DAY), whole.end)
    applied = (each for each in history.commands.values() if each.command.kind == "accept" and not each.refused)
    accepted = {each.command.model: each.time for each in applied}  # the latest of each model
    rows = sorted((_row(model, span, accepted.get(model.name)) for model in history.models.values()), key=_urgency)
    harmless = [view for view in views if not view.incident.latest.verdict.alarm]
    stated = (each for model in history.models.values() if model.status for each in model.status.incidents)
    untold = [each for each in stated if each.verdict.alarm and each.id not in history.incidents]
    states = [(view.incident.latest.verdict, view.acknowledged) for view in alarms]
    states += [(each.verdict, each.acknowledged) for each in untold]
    return Overview(*_headline(states, rows, current), alarms, untold, harmless, rows, span)


def versions_of(model: ModelHistory) -> list[VersionStatus]:
    """Those in service. Without a status, as in a folder from the first release, those of the latest window."""
    if model.status:
        return model.status.versions
    end = model.span.end if model.span else None
    return [VersionStatus.of(timeline.latest) for timeline in model.versions.values() if timeline.end == end]


def _row(model: ModelHistory, span: Span, accepted: datetime | None) -> Row:
    versions = versions_of(model)
    verdict = max((each.verdict for each in versions if not each.shadow), key=_gravity, default=None)
    runs = [run for own in model.versions.values() if not own.latest.shadow for run in own.runs(span, _RUNS)]
    runs.sort(key=lambda run: _gravity(run.verdict))
    until = max((each.until for each in versions), default=None)
    progress = model.status.reference_progress if model.status else 1
    outdated = bool(verdict and verdict.alarm and until and accepted and accepted >= until)
    return Row(model.name, verdict, until, versions, progress, runs, outdated)


def _headline(alarms: list[tuple[Verdict, bool]], rows: list[Row], current: bool) -> tuple[Verdict, str]:
    """Each alarm is its verdict, and whether it is acknowledged."""
    if alarms:
        worst = max((verdict for verdict, _ in alarms), key=_gravity)
        waiting = sum(not acknowledged for _, acknowledged in alarms)
        if not waiting:
            return worst, f"{count(len(alarms), 'alarm')} open, and acknowledged."
        others = f", and {len(alarms) - waiting:,} more acknowledged" if waiting < len(alarms) else ""
        return worst, f"{count(waiting, 'alarm')} open{others}."
    if not rows:
        return Verdict.INSUFFICIENT, "Nothing has been published yet."
    if not current:
        return Verdict.INSUFFICIENT, "No alarm was open, but the present is not known."
    if blind := sum(not (row.verdict and row.verdict.judged) for row in rows):
        colour = Verdict.INSUFFICIENT if blind == len(rows) else Verdict.STABLE
        return (
            colour,
            f"No alarm is open. {count(blind, 'model')} of {len(rows):,} had no verdict in the latest window.",
        )
    return Verdict.STABLE, "No alarm is open."


def _gravity(verdict: Verdict) -> int:
    return list(Verdict).index(verdict)


def _urgency(row: Row) -> tuple[bool, int, str]:
    """A model with no verdict wants a look sooner than a stable one."""
    return row.verdict is Verdict.STABLE, -_gravity(row.verdict or Verdict.REFERENCE), row.name
