"""Which of an event's fields are features, and what they are called."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from streamdrift.config import FieldSettings
from streamdrift.config.limits import NAME_LENGTH
from streamdrift.config.paths import OBJECT, covers, overlaps, spellings, splits, within
from streamdrift.ingest.formats import envelopes

ROLES = (
    *("score", "time", "id", "label", "label_id", "label_time"),
    *("flagged", "model", "version", "segment", "entity", "amount"),
)


def role_paths(fields: FieldSettings) -> list[str]:
    """The fields that are read for every event."""
    of_classes = (path for paths in fields.class_paths for path in paths)
    return sorted({path for role in ROLES for path in fields.paths(role)}.union(of_classes))


def named_paths(fields: FieldSettings) -> list[str]:
    """Every field that the settings name."""
    return [*role_paths(fields), *_listed(fields), *fields.categorical, *fields.show_values, *fields.exclude]


@lru_cache(maxsize=256)
def opened_paths(fields: FieldSettings) -> frozenset[str]:
    """Where the settings show that a value has parts: `features`, and whatever a path leads into."""
    paths = (spelling for path in (*role_paths(fields), *_listed(fields)) for spelling in spellings(path))
    return frozenset((OBJECT, *_listed(fields), *(outer for path in paths for outer, _ in splits(path))))


def feature_names(paths: Iterable[str], fields: FieldSettings) -> Mapping[str, str]:
    """The name of each feature among these dotted paths, by its path."""
    return _feature_names(tuple(paths), fields)


def categorical_names(names: Mapping[str, str], fields: FieldSettings) -> set[str]:
    """Of the `feature_names`, those whose numbers are codes."""
    return {name for own in fields.categorical for path, name in names.items() if covers(own, path)}


@lru_cache(maxsize=256)  # it is asked for each model in each batch, and the answer seldom changes
def _feature_names(paths: tuple[str, ...], fields: FieldSettings) -> Mapping[str, str]:
    names = {path: path.removeprefix(f"{OBJECT}.") for path in paths if len(path) <= NAME_LENGTH}
    if fields.features != "auto":
        wanted = {path: name for path, name in names.items() if any(covers(own, path) for own in fields.features)}
    else:
        inside = {path: name for path, name in names.items() if path != name}
        wanted = names if all(name.partition(".")[0].isdecimal() for name in inside.values()) else inside
        roles = set(role_paths(fields)) - {*fields.segments, fields.amount}
        outer, _, last = fields.score.rpartition(".")
        if last.isdecimal():  # the other entries are the other classes' scores
            roles.add(outer.removesuffix(".values"))
        unread = envelopes.own_fields(fields.score)
        wanted = {
            path: name
            for path, name in wanted.items()
            if not any(within(path, role) for role in roles) and not any(within(name, own) for own in unread)
        }
    return {path: name for path, name in wanted.items() if not any(_hides(own, path) for own in fields.hidden)}


def _hides(hidden: str, path: str) -> bool:
    """A list is left out whole if a part of its entries is hidden, and so is JSON in a text."""
    lists = [outer for outer, rest in splits(path) if rest.partition(".")[0].isdecimal()]
    return overlaps(hidden, path) or any(
        outer in lists and not rest.isdecimal() for spelling in spellings(hidden) for outer, rest in splits(spelling)
    )


def _listed(fields: FieldSettings) -> tuple[str, ...]:
    return () if fields.features == "auto" else fields.features
