"""The options that several commands take."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from streamdrift.errors import UserError
from streamdrift.times import Duration, instant, millis

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A YAML file of settings.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as window.size=1h.")
]


def moment(text: str, zone: str, ahead: bool = False) -> int:
    """A time without an offset is in `zone`. A duration counts back from now or, with `ahead`, forward."""
    with suppress(ValueError, OverflowError):
        length = 0 if text == "now" else Duration.parse(text)
        return millis(instant(time.time_ns() // 1_000_000 + (length if ahead else -length)))
    with suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(text)
        return millis((given if given.tzinfo else given.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC))
    relative = "a time from now, such as 6h" if ahead else "a time ago, such as 7d"
    raise UserError(f"{text!r} is not a time. Give one such as 2026-01-31 or 2026-01-31T09:00Z, or {relative}.")


def time_range(since: str | None, until: str | None, zone: str) -> tuple[int | None, int | None]:
    start, end = (None if text is None else moment(text, zone) for text in (since, until))
    if start is not None and end is not None and start >= end:
        raise UserError(f"--since {since} is not before --until {until}. Swap or change them.")
    return start, end
