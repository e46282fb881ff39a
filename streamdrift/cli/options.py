"""What several commands make of their options: settings and times."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from streamdrift.config import Settings, load
from streamdrift.errors import UserError
from streamdrift.kafka.client.options import client_options
from streamdrift.times import Duration, instant, millis


def kafka_settings(config: Path | None, overrides: list[str]) -> Settings:
    """For a command that will connect, and so needs `kafka.client` to be right too."""
    settings = load(config, overrides)
    client_options(settings.kafka.client)
    return settings


def moment(text: str, zone: str, ahead: bool = False) -> int:
    """A time without an offset is in `zone`. A duration counts back from now or, with `ahead`, forward."""
    with suppress(ValueError, OverflowError):
        length = 0 if text == "now" else Duration.parse(text)
        return millis(instant(time.time_ns() // 1_000_000 + (length if ahead else -length)))
    with suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(text.replace(" UTC", "Z"))  # which is how messages write a time
        return millis((given if given.tzinfo else given.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC))
    relative = "a time from now, such as 6h" if ahead else "a time ago, such as 7d"
    raise UserError(f"{text!r} is not a time. Give one such as 2026-01-31 or 2026-01-31T09:00Z, or {relative}.")


def time_range(since: str | None, until: str | None, zone: str) -> tuple[int | None, int | None]:
    start, end = (None if text is None else moment(text, zone) for text in (since, until))
    if start is not None and end is not None and start >= end:
        raise UserError(f"--since {since} is not before --until {until}. Swap or change them.")
    return start, end
