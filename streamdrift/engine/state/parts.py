"""A judge's state is a set of immutable parts, each under a key of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

ModelParts = Mapping[str, Mapping[str, Any]]  # one model's, by owner and name


class Key(NamedTuple):
    """Names one part of the state."""

    model: str  # empty for the judge's own parts
    owner: str
    name: str  # its first word, before any slash, says what kind of part it is
