"""Which of an event's fields are features, and what they are called."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from streamdrift.config import FieldSettings
from streamdrift.config.limits import NAME_LENGTH
from streamdrift.config.paths import OBJECT, covers, overlaps

ROLES = (
    "score",
    "time",
    "id",
    "label",
    "label_id",
    "label_time",
    "flagged",
    "model",
    "version",
    "segment",
    "entity",
    "amount",
)


def role_paths(fields: FieldSettings) -> list[str]:
    """The fields that are read for every event."""
    return sorted({path for role in ROLES if (path := getattr(fields, role))})


def named_paths(fields: FieldSettings) -> list[str]:
    """Every field that the settings name."""
    listed = () if fields.features == "auto" else fields.features
    return [*role_paths(fields), *listed, *fields.show_values, *fields.exclude]


def feature_names(paths: Iterable[str], fields: FieldSettings) -> Mapping[str, str]:
    """The name of each feature among these dotted paths, by its path."""
    return _feature_names(tuple(paths), fields)


@lru_cache(maxsize=256)  # it is asked for each model in each batch, and the answer seldom changes
def _feature_names(paths: tuple[str, ...], fields: FieldSettings) -> Mapping[str, str]:
    names = {path: path.removeprefix(f"{OBJECT}.") for path in paths if len(path) <= NAME_LENGTH}
    if fields.features != "auto":
        wanted = {path: name for path, name in names.items() if any(covers(own, path) for own in fields.features)}
    else:
        roles = set(role_paths(fields)) - {fields.segment, fields.amount}
        wanted = {path: name for path, name in names.items() if path != name} or names
        wanted = {path: name for path, name in wanted.items() if path not in roles}
    # A list, or JSON in a text, is one value. So it is left out whole if any part of it is hidden.
    return {path: name for path, name in wanted.items() if not any(overlaps(own, path) for own in fields.hidden)}
