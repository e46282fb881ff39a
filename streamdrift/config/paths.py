"""The dotted paths by which settings name an event's fields."""

from functools import lru_cache

OBJECT = "features"  # a field of this object may be named without it


def spellings(path: str) -> tuple[str, ...]:
    """The paths in an event that a setting's path may stand for."""
    return (path,) if within(path, OBJECT) else (path, f"{OBJECT}.{path}")


@lru_cache(maxsize=4096)
def splits(path: str) -> tuple[tuple[str, str], ...]:
    """Each way to cut a path in two, the shortest first part first."""
    return tuple((path[:at], path[at + 1 :]) for at, char in enumerate(path) if char == ".")


def within(path: str, outer: str) -> bool:
    """Naming an object names all that is in it."""
    return f"{path}.".startswith(f"{outer}.")


def covers(named: str, path: str) -> bool:
    """Whether a setting that has `named` names the field at this path."""
    return any(within(path, spelling) for spelling in spellings(named))


def overlaps(named: str, path: str) -> bool:
    """The same, or some part of the field, such as a key of the objects in a list."""
    return any(within(path, spelling) or within(spelling, path) for spelling in spellings(named))
