"""Reads settings from a YAML file and `key=value` overrides."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from streamdrift.config.kinds import text
from streamdrift.config.mistakes import explain
from streamdrift.config.section import Mistake, at, keys_of
from streamdrift.config.settings import ModelSettings, Settings
from streamdrift.config.yaml_text import NULLS, expand, parse
from streamdrift.errors import UserError


def load(file: Path | None = None, overrides: Iterable[str] = ()) -> Settings:
    """The defaults, then `file`, then each override in turn."""
    return checked(as_given(file, overrides))


def load_mapping(file: Path | None, changes: Mapping[str, Any]) -> Settings:
    """`load`, for overrides that are Python values. Keys may be dotted, or sections nested."""
    return checked(reduce(merged, (_nested(key, value) for key, value in changes.items()), as_given(file)))


def as_given(file: Path | None, overrides: Iterable[str] = ()) -> dict[str, Any]:
    """What the file and the overrides say, unchecked."""
    return reduce(merged, map(_override, overrides), _read(file) if file else {})


def checked(given: dict[str, Any]) -> Settings:
    try:
        settings = Settings.read({key: value for key, value in given.items() if key != "models"})
        with at("models", given.get("models")):
            models = _models(keys_of(given.get("models", {})), given, settings)
        return replace(settings.with_unit_cutoff(), models=models)
    except Mistake as mistake:
        raise UserError(explain(mistake)) from None


def merged(base: Any, change: Any) -> Any:
    """`base` with `change` laid over it, section by section."""
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: merged(base.get(key), value) for key, value in change.items()}
    return change


def _models(models: Mapping[str, Any], given: dict[str, Any], settings: Settings) -> dict[str, ModelSettings]:
    """Each inherits, key by key, what is `given` for all."""
    shared, read = {key: value for key, value in given.items() if key in ModelSettings.model_fields}, {}
    for name, own in models.items():
        with at(name, own):
            read[text(name)] = ModelSettings.read(merged(_heritable(shared, own), own))
        if read[name].fields.model != settings.fields.model:
            raise ValueError(f"fields.model is how {name} is recognised, so it cannot differ by model: set it once")
    for name, own in read.items():
        with at(name, own):
            read[name] = own.with_unit_cutoff()
    return read


def _heritable(shared: dict[str, Any], own: Any) -> dict[str, Any]:
    """A score means nothing on another scale, so a model with a range of its own inherits none."""

    def inside(section: Any, first: str, second: str) -> Any:
        inner = section.get(first) if isinstance(section, dict) else None
        return inner.get(second) if isinstance(inner, dict) else None

    if inside(own, "values", "score_range") in (None, inside(shared, "values", "score_range")):
        return shared
    kept = {key: value for key, value in shared.items() if key != "cutoff"}
    if isinstance(limits := inside(shared, "alerts", "limits"), dict):
        kept["alerts"] = shared["alerts"] | {"limits": {key: limits[key] for key in limits if key != "mean_score"}}
    return kept


def _read(file: Path) -> dict[str, Any]:
    try:
        given = parse(file.read_bytes(), str(file))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    if not isinstance(given, dict | None):
        raise UserError(f"{file} must hold settings as `key: value` lines, such as `cutoff: 0.5`.")
    return given or {}


def _override(override: str) -> Any:
    key, equals, written = (part.strip() for part in override.partition("="))
    if not equals or not re.fullmatch(r"[\w.-]+|models\..+", key):
        name = re.split(r"[^\w.-]", key)[0]  # the rest may be a password
        raise UserError(f"--set {name} needs the form key=value, such as window.size=1h.")
    if written.startswith(("[", "{")):
        value = parse(written, f"--set {key}")
    else:
        value = None if written in NULLS else expand(written)
    return _nested(key, value)


def _nested(key: str, value: Any) -> Any:
    # A model's name may hold dots of its own.
    named = re.fullmatch(rf"models\.(.+?)\.((?:{'|'.join(ModelSettings.model_fields)})(?:\.[^.]+)?)", key)
    for part in reversed(["models", named[1], *named[2].split(".")] if named else key.split(".")):
        value = {part: value}
    return value
