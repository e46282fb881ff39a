"""The plain kinds of value: text, lists, files, numbers and choices. YAML gives each as text, and Python as itself."""

import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
NULL: Schema = {"type": "null"}
LIST: Schema = {"items": TEXT, "type": "array"}
_BOUNDS = {  # by their names in JSON Schema
    "exclusiveMaximum": (operator.lt, "less than"),
    "exclusiveMinimum": (operator.gt, "greater than"),
    "maximum": (operator.le, "less than or equal to"),
    "minimum": (operator.ge, "greater than or equal to"),
}


class Kind:
    """How a value is read, and its JSON Schema as a file has it. `read` raises a `ValueError` that gives advice."""

    def __init__(self, read: Callable[[Any], Any], schema: Schema) -> None:
        self.read, self.schema = read, schema


def any_of(*schemas: Schema) -> Schema:
    return {"anyOf": [form for schema in schemas for form in schema.get("anyOf", [schema])]}


def or_null(kind: Kind) -> Kind:
    return Kind(lambda value: None if value is None else kind.read(value), any_of(kind.schema, NULL))


def choice(*words: str) -> Kind:
    def read(value: object) -> object:
        if not isinstance(value, str) or value not in words:
            raise ValueError(f"it should be {', '.join(map(repr, words[:-1]))} or {words[-1]!r}")
        return value

    return Kind(read, ({"enum": list(words)} if len(words) > 1 else {"const": words[0]}) | TEXT)


def whole(least: int, most: int | None = None) -> Kind:
    return _bounded(_whole, "integer", maximum=most, minimum=least)


def number(
    least: float | None = None, most: float | None = None, above: float | None = None, below: float | None = None
) -> Kind:
    return _bounded(_finite, "number", exclusiveMaximum=below, exclusiveMinimum=above, maximum=most, minimum=least)


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it needs one value")
    return value


def names(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        listed = tuple(value)
        if all(isinstance(name, str) for name in listed):
            return listed
    raise ValueError("write a list, such as [a, b]")


def _file(value: object) -> Path:
    return Path(value if isinstance(value, os.PathLike) else text(value))


def _whole(value: object) -> int:
    if not (found := re.fullmatch(r"\s*([+-]?\d+(?:_\d+)*)(?:\.0+)?\s*", str(value), re.ASCII)):
        raise ValueError("it should be a valid integer")
    return int(found[1])


def _finite(value: object) -> float:
    try:
        read = float(str(value))
    except ValueError:
        raise ValueError("it should be a valid number") from None
    if not math.isfinite(read):
        raise ValueError("it should be a finite number")
    return read


def _bounded(parse: Callable[[object], float], name: str, **given: float | None) -> Kind:
    bounds = {key: bound for key, bound in given.items() if bound is not None}

    def read(value: object) -> float:
        parsed = parse(value)
        for key, bound in bounds.items():
            holds, words = _BOUNDS[key]
            if not holds(parsed, bound):
                raise ValueError(f"it should be {words} {bound}")
        return parsed

    return Kind(read, bounds | {"type": name})


Text = Annotated[str, Kind(text, TEXT)]
Names = Annotated[tuple[str, ...], Kind(names, LIST)]
File = Annotated[Path, Kind(_file, {"format": "path"} | TEXT)]
