"""Keeps the fields of `fields.exclude` out of whatever shows a record or its shape."""

from collections.abc import Iterable
from typing import Any

from streamdrift.config import FieldSettings
from streamdrift.config.paths import spellings, within


def shown_paths(paths: Iterable[str], fields: FieldSettings) -> list[str]:
    """The keys of an excluded object may be data, so the object's own name stands for them all."""
    hidden = [spelling for path in fields.hidden for spelling in spellings(path)]
    return list(dict.fromkeys(next((outer for outer in hidden if within(path, outer)), path) for path in paths))


def without_excluded(event: dict[str, Any], fields: FieldSettings) -> dict[str, Any]:
    """A list or a text that an excluded path leads into is left out whole."""
    excluded = [spelling for path in fields.exclude for spelling in spellings(path)]

    def kept(value: dict[str, Any], prefix: str) -> dict[str, Any]:
        result = {}
        for key, item in value.items():
            path = f"{prefix}{key}"
            if any(within(path, outer) for outer in excluded):
                continue
            if not any(within(inner, path) for inner in excluded):
                result[key] = item
            elif isinstance(item, dict):
                result[key] = kept(item, f"{path}.")
        return result

    return kept(event, "")
