"""A stretch of event time."""

from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int  # exclusive
