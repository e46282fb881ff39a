"""The settings that shaped a result."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from streamdrift.config import ModelSettings, Settings
from streamdrift.config.meanings import meanings
from streamdrift.config.section import Section

# Only these are shown. The rest say where to connect and as whom, which changes no verdict and may be secret.
_SHOWN = tuple(ModelSettings.model_fields)


class Setting(NamedTuple):
    """A row of the table of settings."""

    key: str
    value: str
    changed: bool  # from the default or, for one model, from the others
    meaning: str


def settings_used(settings: Settings) -> list[Setting]:
    rows = [row for row in _rows(settings, Settings(), "") if row.key.partition(".")[0] in _SHOWN]
    for name, own in settings.models.items():
        rows += [row for row in _rows(own, settings, f"models.{name}.") if row.changed]
    return rows


def _rows(section: Section, usual: Section, prefix: str) -> Iterator[Setting]:
    meaning = meanings(type(section))
    for name, written in section.written().items():
        if isinstance(value := getattr(section, name), Section):
            yield from _rows(value, getattr(usual, name), f"{prefix}{name}.")
        else:
            text = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
            yield Setting(prefix + name, text, value != getattr(usual, name), meaning[name])
