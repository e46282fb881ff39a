"""Writes the JSON Schemas in config/schemas from the code. Run it as `make schemas`."""

import json
from pathlib import Path

import msgspec

from streamdrift.config import ModelSettings, Settings
from streamdrift.config.kinds import NULL, Schema, any_of
from streamdrift.config.meanings import meanings
from streamdrift.config.section import Section
from streamdrift.outputs import DriftEvent
from streamdrift.outputs.plans import Plan
from streamdrift.times import Duration

FOLDER = Path(__file__).parents[1] / "config" / "schemas"
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_VARIABLE = {"pattern": r"\$\{\w+(:-[^}]*)?\}", "type": "string"}


def _settings() -> Schema:
    """Describes settings as a file has them, and not as they are once read."""
    sections = [ModelSettings(), *(default for _, default in Settings() if isinstance(default, Section))]
    described = {type(section).__name__: _section(section) for section in sections}
    return {"$defs": dict(sorted(described.items()))} | _section(Settings())


def _section(defaults: Section) -> Schema:
    kind = type(defaults)
    described = {key: {"description": meaning} for key, meaning in meanings(kind).items()}
    return {
        "additionalProperties": False,
        "description": kind.__doc__,
        "properties": {key: _setting(defaults, key) | described.get(key, {}) for key, _ in defaults},
        "title": kind.__name__,
        "type": "object",
    }


def _setting(defaults: Section, key: str) -> Schema:
    """A section is null when all its keys are commented out."""
    if isinstance(default := getattr(defaults, key), Section):
        return any_of({"$ref": f"#/$defs/{type(default).__name__}"}, NULL)
    if key == "models":
        return any_of({"additionalProperties": {"$ref": "#/$defs/ModelSettings"}, "type": "object"}, NULL)
    if isinstance(default, dict):
        return any_of(defaults.kind(key).schema, NULL)
    zero = [{"const": 0}] if isinstance(default, Duration) else []
    return any_of(defaults.kind(key).schema, _VARIABLE, *zero) | {"default": defaults.written().get(key)}


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    described = {
        "settings": _settings(),
        "drift-event": msgspec.json.schema(DriftEvent),
        "plan": msgspec.json.schema(Plan),
    }
    return {f"{name}.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in described.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
