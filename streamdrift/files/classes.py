"""The classes of a multiclass model, as the first records of a file show them."""

from collections.abc import Iterable

from streamdrift.config import FieldSettings, limits
from streamdrift.files.chunks import Chunk


def classes_in(head: Chunk, fields: FieldSettings) -> tuple[str, ...]:
    """The indexes of a list of probabilities, the keys of an object, or the endings of fields such as `score_low`."""
    opened = fields.model_copy(update={"classes": ("0", "1")})  # so that the score is taken to have parts
    seen = head.rows(opened).seen()
    for mark in "._":
        if 2 <= len(found := _endings(seen, fields.score + mark)) <= limits.CLASSES:
            return found
    return ()


def _endings(paths: Iterable[str], start: str) -> tuple[str, ...]:
    found = [path.removeprefix(start) for path in paths if path.startswith(start)]
    return tuple(sorted(found, key=int) if all(map(str.isdecimal, found)) else found)
