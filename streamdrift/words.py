"""Pieces of sentences that several messages share."""

from collections.abc import Collection
from difflib import get_close_matches


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}" if number == 1 else f"{number:,} {thing}s"


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence to append, if a known name is spelled much like this one or contains it."""
    close = get_close_matches(name, known, 1) or [other for other in known if name.casefold() in other.casefold()]
    return f" Did you mean `{close[0]}`?" if close else ""
