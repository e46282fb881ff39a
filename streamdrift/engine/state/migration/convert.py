"""Carries a struct of an older format into a present one, field by field."""

from typing import TypeVar

from msgspec.structs import asdict

from streamdrift.engine.state import codec, format1

T = TypeVar("T")


def unchanged(old: format1.Frozen, kind: type[T]) -> T:
    """For a struct that still has its fields. It raises if one has been renamed or dropped."""
    return codec.decode(codec.encode(old), kind)


def changed(old: format1.Frozen, kind: type[T], **fields: object) -> T:
    """The same, for a struct in which only these fields are new or have a new type."""
    return codec.decode(codec.encode(asdict(old) | fields), kind)
