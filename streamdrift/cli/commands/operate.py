"""`streamdrift ack`, `accept` and `expect`: what an operator tells a running monitor."""

import getpass
import time
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from streamdrift.cli.logs import quiet_client
from streamdrift.cli.options import kafka_settings, moment
from streamdrift.cli.terminal import printable, say
from streamdrift.config import Settings
from streamdrift.errors import UserError
from streamdrift.times import instant, spoken

if TYPE_CHECKING:
    from streamdrift.outputs.status import MonitorStatus

_LONGEST = {"note": 2000, "by": 256}  # characters
_LISTED = 10  # names in a message


def ack(incident: str, note: str, by: str | None, wait: float, config: Path | None, overrides: list[str]) -> None:
    settings, status = connect(config, overrides)
    models = {each.id: model.model for model in status.models for each in model.incidents}
    if incident not in models:
        listed = ", ".join(f"{each} (model {model})" for each, model in list(models.items())[:_LISTED])
        known = f"The open ones are: {printable(listed)}." if models else "None is open."
        raise UserError(f"No open incident has the id {incident!r}; it may have been resolved. {known}")
    _give(settings, status, wait, kind="ack", model=models[incident], incident=incident, note=note, by=by)


def accept(
    model: str, since: str | None, note: str, by: str | None, wait: float, config: Path | None, overrides: list[str]
) -> None:
    settings, status = connect(config, overrides)
    _require(model, status)
    start = None if since is None else instant(moment(since, settings.model(model).window.timezone))
    _give(settings, status, wait, kind="accept", model=model, since=start, note=note, by=by)


def expect(
    model: str,
    since: str,
    until: str,
    note: str,
    by: str | None,
    wait: float,
    config: Path | None,
    overrides: list[str],
) -> None:
    settings, status = connect(config, overrides)
    _require(model, status)
    zone = settings.model(model).window.timezone
    start, end = (instant(moment(text, zone, ahead=True)) for text in (since, until))
    if start >= end:
        raise UserError(f"--from {since} is not before --until {until}. Swap or change them.")
    _give(settings, status, wait, kind="expect", model=model, since=start, until=end, note=note, by=by)


def connect(config: Path | None, overrides: list[str]) -> tuple[Settings, "MonitorStatus"]:
    settings = kafka_settings(config, overrides)
    from streamdrift.kafka.tools.operating import read_status

    quiet_client()
    return settings, read_status(settings)


def _require(model: str, status: "MonitorStatus") -> None:
    """A mistaken command must not wait on the topic for a monitor that is away."""
    if model not in (names := [each.model for each in status.models]):
        listed = f"It has: {', '.join(map(repr, names[:_LISTED]))}." if names else "It has had no events."
        close = get_close_matches(model, names, 1)
        raise UserError(f"The monitor has no model {model!r}. " + (f"Did you mean {close[0]!r}?" if close else listed))


def _give(settings: Settings, status: "MonitorStatus", wait: float, note: str, by: str | None, **fields: Any) -> None:
    from streamdrift.kafka.tools.operating import send_command
    from streamdrift.outputs.operations import Command

    note, by = _text("note", note), _text("by", by or _login())
    command = Command(id=uuid4().hex, by=by, issued=instant(time.time_ns() // 1_000_000), note=note, **fields)
    if not (answer := send_command(settings, command, wait)):
        assert status.heard
        raise UserError(
            f"No monitor answered in {wait:g} s; its last word is from {spoken(status.heard)}. It is stopped or "
            "behind, or was started without the commands topic. The command stays on that topic and is applied when "
            "`run` reaches it, so do not give it again: see `streamdrift status`."
        )
    if answer.refused:
        raise UserError(printable(answer.summary))
    say(answer.summary)
    say(f"Recorded for {command.by}, with effect from the window boundary at {spoken(answer.time)}.")


def _text(option: str, text: str) -> str:
    if len(text) > _LONGEST[option]:
        raise UserError(f"--{option} has over {_LONGEST[option]:,} characters. Shorten it.")
    return text.encode(errors="replace").decode()  # an argument need not be UTF-8


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise UserError("This account has no login name to record. Say who you are with --by NAME.") from None
