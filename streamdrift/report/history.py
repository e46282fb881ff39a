"""The read model: all that the monitor has said, sorted out by model, from a result, a folder or the topics."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from streamdrift.outputs import DriftEvent, Evidence, Verdict, Window
from streamdrift.outputs.details import Detail
from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import ModelStatus, MonitorStatus
from streamdrift.report.incidents import Incident
from streamdrift.report.timeline import ALWAYS, Timeline
from streamdrift.times import Span

PLANS = 60  # the latest of each model are kept

Record = Window | DriftEvent | Plan | Detail | MonitorStatus


@dataclass
class ModelHistory:
    """What has been said of one model."""

    name: str
    versions: dict[str, Timeline] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)  # in the order in which they opened
    stability: dict[tuple[str, str], Stability] = field(default_factory=dict)  # by version and month
    cohorts: dict[tuple[str, str], Cohort] = field(default_factory=dict)
    status: ModelStatus | None = None

    @property
    def span(self) -> Span | None:
        return span_of(self.versions.values())

    def verdicts(self, span: Span = ALWAYS) -> Counter[Verdict]:
        return sum((timeline.verdicts(span) for timeline in self.versions.values()), Counter())


class History:
    """Records of one kind must come in each model's order. Between kinds, any order will do."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.models: dict[str, ModelHistory] = {}
        self.incidents: dict[str, Incident] = {}  # by id
        self.evidence: dict[str, Evidence] = {}  # by the id of its drift event
        self.status = MonitorStatus()
        # These two may name a model that the monitor has never had.
        self.commands: dict[str, Applied] = {}  # by id
        self._plans: dict[str, dict[datetime, Plan]] = defaultdict(dict)
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        match record:
            case Window():
                versions = self._model(record.model).versions
                if record.version not in versions:
                    versions[record.version] = Timeline(record)
                versions[record.version].add(record)
            case DriftEvent():
                self._add_event(record)
            case Plan():
                (plans := self._plans[record.model])[record.start] = record
                if len(plans) > PLANS:
                    del plans[min(plans)]
            case Evidence():
                self.evidence[record.event] = record
            case Applied():
                self.commands.setdefault(record.command.id, record)
            case Stability():
                self._model(record.model).stability[record.version, record.month] = record
            case Cohort():
                self._model(record.model).cohorts[record.version, record.month] = record
            case ModelStatus():
                self._model(record.model).status = record
            case MonitorStatus():
                self.status = record
                for status in record.models:
                    self.add(status)

    @property
    def span(self) -> Span | None:
        return span_of(timeline for model in self.models.values() for timeline in model.versions.values())

    def plans(self, model: str) -> list[Plan]:
        return [plan for _, plan in sorted(self._plans.get(model, {}).items())]

    def commands_to(self, model: str) -> list[Applied]:
        return [answer for answer in self.commands.values() if answer.command.model == model]

    def log(self, model: str | None = None) -> list[DriftEvent | Applied]:
        """Of one model or of all, in event time."""
        incidents = self.incidents.values() if model is None else self.models[model].incidents
        commands = self.commands.values() if model is None else self.commands_to(model)
        return in_order([event for incident in incidents for event in incident.events], commands)

    def _add_event(self, event: DriftEvent) -> None:
        if event.incident not in self.incidents:
            self.incidents[event.incident] = Incident(len(self.incidents) + 1)
            self._model(event.model).incidents.append(self.incidents[event.incident])
        events = self.incidents[event.incident].events
        if all(event.id != earlier.id for earlier in events):
            events.append(event)

    def _model(self, name: str) -> ModelHistory:
        if name not in self.models:
            self.models[name] = ModelHistory(name)
        return self.models[name]


def span_of(timelines: Iterable[Timeline]) -> Span | None:
    spans = [(timeline.start, timeline.end) for timeline in timelines]
    return Span(min(start for start, _ in spans), max(end for _, end in spans)) if spans else None


def in_order(events: Iterable[DriftEvent], commands: Iterable[Applied]) -> list[DriftEvent | Applied]:
    """At one boundary, a command follows what the window gave, and comes before the resolution that it causes."""

    def place(entry: DriftEvent | Applied) -> tuple[datetime, int]:
        return entry.time, 1 if isinstance(entry, Applied) else 2 if entry.type == "resolved" else 0

    return sorted([*events, *commands], key=place)
