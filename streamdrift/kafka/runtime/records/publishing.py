"""The records in which a judge's outputs are published."""

import msgspec

from streamdrift.config import Settings
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.client import Record
from streamdrift.outputs import DriftEvent, Evidence, Window, details
from streamdrift.outputs.details import Detail
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan

_JSON = {"content-type": "application/json"}


def event_source(settings: Settings) -> str:
    """It tells this group's drift events from those of others that share the topic."""
    return f"/streamdrift/{settings.kafka.group}"


def drift_record(settings: Settings, event: DriftEvent) -> Record:
    headers = {
        "ce_specversion": "1.0",
        "ce_id": event.id,
        "ce_source": event_source(settings),
        "ce_type": f"streamdrift.incident.{event.type}",
        "ce_subject": event.model,
        "ce_time": msgspec.to_builtins(event.time),
    }
    return Record(settings.topics.drift, msgspec.json.encode(event), event.model.encode(), headers=headers | _JSON)


def plan_record(settings: Settings, plan: Plan) -> Record:
    return Record(settings.topics.plans, msgspec.json.encode(plan), plan.model.encode(), headers=_JSON)


def windows_record(layout: Layout, output: Window | Detail) -> Record:
    """Keyed by model, so that each one's order is kept. Evidence names none, and needs no order."""
    about = output.command if isinstance(output, Applied) else output
    key = about.event if isinstance(about, Evidence) else about.model
    value, headers = details.ENCODER.encode(details.wrapped(output)), {"type": details.KINDS[type(output)]}
    return Record(layout.windows, value, key.encode(), headers=headers)
