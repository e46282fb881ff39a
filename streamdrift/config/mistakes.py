"""What is said of a mistake in the settings."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from streamdrift.config.section import Mistake, Section, UnknownKey
from streamdrift.config.settings import ModelSettings, Settings

_HARMLESS = r"[\w ./%,+-]{0,60}"  # any other text may be a line with a password that strayed, and is never shown


def explain(mistake: Mistake) -> str:
    path, value = mistake.path, mistake.value
    if isinstance(mistake, UnknownKey):
        return f"Unknown setting `{'.'.join(path)}`. {_suggest(path)}"
    harmless = path[0] not in ("kafka", "registry") and re.fullmatch(_HARMLESS, str(value))
    written = f"{value:.15g}" if isinstance(value, float) else "null" if value is None else value
    return f"Bad value for `{'.'.join(path)}`{f' ({written})' if harmless else ''}: {mistake.advice}."


def _suggest(path: list[str]) -> str:
    prefix = path[:2] if path[0] == "models" else []
    *section, name = path[len(prefix) :]
    if prefix and not section and name in Settings.model_fields:
        return f"Only these can differ by model: {', '.join(ModelSettings.model_fields)}."
    known = list(_keys(ModelSettings if prefix else Settings))
    beside = {key[-1]: key for key in known if key[:-1] == section}
    close = [beside[match] for match in get_close_matches(name.lower(), beside, 1)]
    close += [key for key in known if name in (key[-1], "_".join(key))]
    if ".".join([*section, name]) in map(".".join, known):
        return "In a file, put each part of the name on a line of its own, indented under the one before."
    if close:
        return f"Did you mean `{'.'.join(prefix + close[0])}`?"
    return f"Choose from: {', '.join(beside)}."


def _keys(section: type[Section]) -> Iterator[list[str]]:
    for name, default in section():
        yield [name]
        if isinstance(default, Section):
            yield from ([name, *rest] for rest in _keys(type(default)))
