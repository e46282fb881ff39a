"""A group of settings: a frozen dataclass whose annotations say how each key is read.

A library for this would take several times as long to import as a command takes to report a mistake.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform, get_args, get_origin

from streamdrift.config.kinds import Kind, choice, or_null
from streamdrift.config.scale import UnitScore
from streamdrift.times import Duration


class Mistake(Exception):
    """A value that cannot be used, and the keys that lead to it."""

    def __init__(self, path: list[str], value: object = None, advice: str = "") -> None:
        self.path, self.value, self.advice = path, value, advice


class UnknownKey(Mistake):
    """A key that its section does not have."""


@contextmanager
def at(key: object, value: object) -> Iterator[None]:
    """Says where a mistake in the block lies."""
    try:
        yield
    except ValueError as error:
        raise Mistake([str(key)], value, str(error)) from None
    except Mistake as mistake:
        mistake.path.insert(0, str(key))
        raise


def keys_of(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("it is a section: give its keys, as `key: value`")
    return dict(value)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Section:
    """`read` checks what a user gave. A section that code makes, or changes, is taken as it is."""

    model_fields: ClassVar[dict[str, Any]]  # the annotation of each key

    def __init_subclass__(cls) -> None:
        cls.model_fields = {each.name: each.type for each in fields(dataclass(frozen=True, kw_only=True)(cls))}  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((key, getattr(self, key)) for key in self.model_fields)

    @classmethod
    def read(cls, given: object) -> Self:
        if isinstance(given, cls):
            return given
        given, values = keys_of(given), {}
        for key, default in cls():
            if key in given:
                value = _unless_empty(given[key], default)
                with at(key, value):
                    values[key] = (default if isinstance(default, Section) else cls.kind(key)).read(value)
        if unknown := [key for key in given if key not in cls.model_fields]:
            raise UnknownKey([str(unknown[0])])
        (section := cls(**values)).check()
        return section

    @classmethod
    def kind(cls, key: str) -> Kind:
        return _kind(cls.model_fields[key])

    def check(self) -> None:
        """Raises a `ValueError` or a `Mistake` if the values do not fit together."""

    def model_copy(self, update: Mapping[str, Any]) -> Self:
        return replace(self, **update)  # type: ignore[type-var]

    def written(self) -> dict[str, Any]:
        """As JSON would hold it, without the keys that may be secret."""
        return {each.name: _written(getattr(self, each.name)) for each in fields(self) if each.repr}  # type: ignore[arg-type]


def _unless_empty(value: object, default: object) -> object:
    """A key with nothing after it is read as an empty section. Where none belongs, it is an empty list or null."""
    if not isinstance(value, dict) or value or isinstance(default, Section | dict):
        return value
    return () if default == () else None


def _kind(annotation: Any) -> Kind:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return arguments[1]
    return choice(*arguments) if origin is Literal else or_null(_kind(arguments[0]))


def _written(value: object) -> Any:
    match value:
        case Section():
            return value.written()
        case UnitScore():
            return value.written
        case Duration() | Path():
            return str(value)
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case tuple():
            return list(map(_written, value))
        case dict():
            return {key: _written(each) for key, each in value.items()}
    return value
