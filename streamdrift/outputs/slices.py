"""Where a change lies. These are published as JSON inside a window, exactly as declared here."""

from msgspec import Struct


class Condition(Struct, frozen=True, omit_defaults=True):
    """It has exactly one of `equals`, `above`, `below` and `missing`."""

    feature: str
    equals: str | float | None = None
    above: float | None = None
    below: float | None = None
    missing: bool | None = None


class Slice(Struct, frozen=True):
    """The events that meet all of some conditions, and their share of all events."""

    where: list[Condition]
    share: float
    expected_share: float
