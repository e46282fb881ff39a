"""Writes the JSON Schemas in config/schemas from the code. Run it as `make schemas`."""

import json
from pathlib import Path
from typing import Any

import msgspec
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from streamdrift.config import Settings
from streamdrift.config.settings import Section
from streamdrift.outputs import DriftEvent
from streamdrift.outputs.plans import Plan
from streamdrift.times import Duration

FOLDER = Path(__file__).parents[1] / "config" / "schemas"
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_VARIABLE = {"type": "string", "pattern": r"\$\{\w+(:-[^}]*)?\}"}


class _AsWritten(GenerateJsonSchema):
    """Describes settings as a file has them, and not as they are once read."""

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        own, default = self.generate_inner(schema["schema"]), schema["default"]
        if isinstance(default, Section | dict):  # null when all its keys are commented out
            return {"anyOf": [own, {"type": "null"}]}
        forms = [*own.get("anyOf", [own]), _VARIABLE]
        if isinstance(default, Duration):
            return {"anyOf": [*forms, {"const": 0}], "default": str(default)}
        if default == Settings().kafka.bootstrap_servers:
            forms.append({"type": "array", "items": {"type": "string"}})
        return {"anyOf": forms, "default": self.encode_default(default)}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}  # a date alone will do

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    described = {
        "settings": Settings.model_json_schema(schema_generator=_AsWritten),
        "drift-event": msgspec.json.schema(DriftEvent),
        "plan": msgspec.json.schema(Plan),
    }
    return {f"{name}.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in described.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
