"""What operators tell the monitor, and its answers. Both are published as JSON, exactly as declared here."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Command(Struct, frozen=True):
    """One `ack`, `accept` or `expect`."""

    id: str  # a command that comes twice under one id is applied once
    kind: Literal["ack", "accept", "expect"]
    model: str
    by: str
    issued: datetime
    note: str = ""
    incident: str | None = None  # for `ack`
    since: datetime | None = None  # for `accept`, where it is optional, and for `expect`
    until: datetime | None = None  # for `expect`


class Applied(Struct, frozen=True):
    """What became of a command."""

    command: Command
    time: datetime  # the window boundary at which it took effect, in event time; `issued` if there was none
    refused: bool
    summary: str
