"""Compares settings by what each would have said, and by how that matches the incidents that are known."""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from streamdrift.advice import window_sizes
from streamdrift.backtest.result import Result
from streamdrift.config import FieldSettings, Settings
from streamdrift.errors import UserError
from streamdrift.files.inputs import Input
from streamdrift.ingest.batch import DEFAULT
from streamdrift.ingest.instants import instants
from streamdrift.outputs import Window
from streamdrift.times import DAY, NO_TIME, millis
from streamdrift.words import did_you_mean


class Known(NamedTuple):
    """An incident that is known to have happened."""

    start: int
    end: int
    model: str | None  # None for any

    def overlaps(self, window: Window) -> bool:
        """Labels come late, so a window that shows harm also stands for the windows that were harmed."""
        harm = window.labels and window.labels.harm
        return self.model in (None, window.model) and any(
            millis(span.start) < self.end and self.start < millis(span.end) for span in (window, harm) if span
        )


class Match(Struct, frozen=True):
    """How a replay's alarms compare with the incidents that are known."""

    hits: int  # known incidents during which some window was in alarm
    misses: int
    unjudged: int  # of the misses, those during which no window got a verdict
    false_alarms: int  # incidents whose alarm was raised during no known one
    median_delay_seconds: float | None  # from the start of a hit to the end of its first window in alarm


class Outcome(Struct, frozen=True):
    """What one combination of settings gave."""

    settings: list[str]
    judged: int  # windows
    incidents: int  # that came to an alarm
    pages: int  # of those
    alarm_seconds: float  # summed over models
    alarm_share: float  # of the time that was judged
    known: Match | None


def read_known(path: Path, settings: Settings) -> list[Known]:
    """A file with `start`, `end` and, if wanted, `model`. Times without an offset are in `window.timezone`."""
    fields = FieldSettings(time="start", label_time="end", time_format=settings.fields.time_format)
    source, known = Input(path, settings.with_fields(lambda _: fields), scored=False), []
    for chunk, rows, batch in source.events():
        column = [None] * len(chunk) if (given := rows.column("end")) is None else given
        ends = instants(column, settings.window.timezone, source.settings.fields.label_pattern)
        for row in range(len(chunk)):
            start, end, model = int(batch.time[row]), int(ends[row]), batch.model[row]
            if not source.timed or not NO_TIME < start <= end:
                raise UserError(
                    f"{path}, {source.where(int(chunk.place[row]))}: a known incident needs a `start` and an `end` "
                    "that is no earlier, such as 2026-03-01T09:00 and 2026-03-04T18:00."
                )
            dated = isinstance(cell := column[row], str) and not re.search(r":|\d{9}", cell)  # a day, with no clock
            known.append(Known(start, end + DAY * (dated or start == end), None if model == DEFAULT else model))
    return known


def outcome(overrides: list[str], result: Result, known: Sequence[Known] | None) -> Outcome:
    judged = [window for window in result.windows if window.verdict.judged]
    alarms = [window for window in judged if window.verdict.alarm]
    raised = [events for incident in result.incidents if (events := [e for e in incident if e.verdict.alarm])]
    in_alarm = _seconds(alarms)
    return Outcome(
        overrides,
        len(judged),
        len(raised),
        sum(any(event.severity == "page" for event in events) for events in raised),
        in_alarm,
        in_alarm / _seconds(judged) if judged else 0.0,
        None if known is None else _match(known, judged, [events[0].window for events in raised]),
    )


def warnings(result: Result, known: Sequence[Known] | None) -> list[str]:
    """Why its outcome may mislead: the settings do not fit the input, or a model went unjudged."""
    unjudged = window_sizes.advice(result.windows, result.settings, result.intake.partitions)
    return [
        *(notice.text for notice in result.notices if notice.warning and not notice.model),
        *unknown_models(result, known or ()),
        *result.intake.doubts,
        *(f"{notice.model}: {notice.text}" if len(result.standings) > 1 else notice.text for notice in unjudged),
    ]


def unknown_models(result: Result, known: Sequence[Known]) -> list[str]:
    names = {incident.model for incident in known if incident.model} - result.standings.keys()
    return [
        f"A known incident names the model `{name}`, which has no events here.{did_you_mean(name, result.standings)}"
        for name in sorted(names)
    ]


def _match(known: Sequence[Known], judged: list[Window], raising: list[Window]) -> Match:
    during = [(incident, list(filter(incident.overlaps, judged))) for incident in known]
    delays = [
        (min(ends) - incident.start) / 1000
        for incident, windows in during
        if (ends := [millis(window.end) for window in windows if window.verdict.alarm])
    ]
    unjudged = sum(not windows for _, windows in during)
    false = sum(not any(incident.overlaps(window) for incident in known) for window in raising)
    return Match(len(delays), len(known) - len(delays), unjudged, false, median(delays) if delays else None)


def _seconds(windows: list[Window]) -> float:
    """Versions that serve side by side share their time."""
    spans = {(window.model, window.start, window.end) for window in windows}
    return sum((end - start for _, start, end in spans), timedelta()).total_seconds()
