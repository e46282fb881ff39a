"""A replay's output files, made from what `run` published."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import msgspec

from streamdrift.backtest.result import write_folder
from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.outputs import DriftEvent, Window
from streamdrift.outputs.details import Detail
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.report.history import History, Record
from streamdrift.report.page import render_history, write_page
from streamdrift.times import FOREVER, NO_TIME, Span, instant, millis, month_of, spoken


class Written(NamedTuple):
    """How many of each were."""

    windows: int
    events: int
    plans: int


class _Spool:
    """Windows on disk, since a year of them for many models would not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0
        self._places: dict[datetime, list[tuple[tuple[str, str], int, int]]] = {}  # by start
        self._names: dict[tuple[str, str], tuple[str, str]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._places.values()))

    def add(self, window: Window) -> None:
        size, name = self._file.write(msgspec.json.encode(window)), (window.model, window.version)
        self._places.setdefault(window.start, []).append((self._names.setdefault(name, name), self._size, size))
        self._size += size

    def in_order(self) -> Iterator[msgspec.Raw]:
        for start in sorted(self._places):
            for _, offset, size in sorted(self._places[start]):
                self._file.seek(offset)
                yield msgspec.Raw(self._file.read(size))


def write_published(records: Iterable[Record], settings: Settings, span: Span, folder: Path) -> Written:
    """It keeps the windows and plans that start in `span`, and the incidents, commands and months that overlap it."""
    history, events, plans = History(), list[DriftEvent](), dict[str, Plan]()
    try:
        with TemporaryFile() as file:
            windows = _Spool(file)
            for record in (record for record in records if _bears_on(span, record, settings)):
                if isinstance(record, DriftEvent):
                    events.append(record)
                    continue
                history.add(record)
                if isinstance(record, Window):
                    windows.add(record)
                elif isinstance(record, Plan):
                    plans[record.id] = record
            over = {event.incident for event in events if event.type == "resolved" and millis(event.time) < span.start}
            events = sorted((each for each in events if each.incident not in over), key=lambda e: (e.time, e.model))
            for event in events:
                history.add(event)
            if not windows and not events:
                raise UserError(_nothing(settings, span))
            own = sorted((p for p in plans.values() if p.model in history.models), key=lambda p: (p.start, p.model))
            write_folder(folder, windows.in_order(), events, own, _details(history, events, span))
    except OSError as error:
        raise UserError(f"Cannot keep the windows in a temporary file: {error.strerror}. Set TMPDIR.") from None
    write_page(render_history(f"the group {settings.kafka.group}", history), folder)
    return Written(len(windows), len(events), len(own))


def _bears_on(span: Span, record: Record, settings: Settings) -> bool:
    """Whether an earlier drift event does is known only once its incident's end is."""
    match record:
        case Window() | Plan():
            return span.start <= millis(record.start) < span.end
        case DriftEvent():
            return millis(record.time) <= span.end
        case Applied():
            return span.start <= millis(record.command.until or record.time) and millis(record.time) <= span.end
        case Stability() | Cohort():
            zone = settings.model(record.model).window.timezone
            after = span.start == NO_TIME or month_of(span.start, zone) <= record.month
            return after and (span.end == FOREVER or record.month <= month_of(span.end - 1, zone))
    return True


def _details(history: History, events: Iterable[DriftEvent], span: Span) -> list[Detail]:
    """The status is of the present, and so no part of a stretch that has an end."""
    models = [model for _, model in sorted(history.models.items())]
    return [
        *(history.evidence[event.id] for event in events if event.id in history.evidence),
        *sorted(history.commands.values(), key=lambda answer: (answer.time, answer.command.model)),
        *(month for model in models for _, month in sorted(model.stability.items())),
        *(month for model in models for _, month in sorted(model.cohorts.items())),
        *(model.status for model in models if model.status and span.end == FOREVER),
    ]


def _nothing(settings: Settings, span: Span) -> str:
    since = "" if span.start == NO_TIME else f" from {spoken(instant(span.start))}"
    until = "" if span.end == FOREVER else f" before {spoken(instant(span.end))}"
    advice = "These times are those of the events." if since or until else "Give the settings that `run` has."
    return f"The group {settings.kafka.group} has published no window{since}{until}. {advice}"
