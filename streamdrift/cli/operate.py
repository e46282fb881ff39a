"""`streamdrift ack`, `accept` and `expect`: what an operator tells a running monitor."""

import getpass
import time
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

import typer

from streamdrift.cli.logs import quiet_client
from streamdrift.cli.options import Config, Overrides, moment
from streamdrift.cli.terminal import printable, say
from streamdrift.errors import UserError
from streamdrift.times import instant, spoken

if TYPE_CHECKING:
    from streamdrift.config import Settings
    from streamdrift.outputs.status import MonitorStatus

Model = Annotated[str, typer.Argument(help="The model's name, as `status` shows it.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the log of commands.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who is recorded as giving it; by default, your login.")]
Wait = Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long to wait for the monitor's answer.")]

_WAIT = 60  # seconds; long enough for one copy to take over from another
_LONGEST = {"note": 2000, "by": 256}  # characters
_LISTED = 10  # names in a message
_AHEAD = "such as 2026-11-27T06:00, `now`, or a time from now, such as 6h"


def ack(
    incident: Annotated[str, typer.Argument(help="The incident's id, as its alert or `status` shows it.")],
    note: Note = "",
    by: By = None,
    wait: Wait = _WAIT,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Say that someone is on an incident. It pages again only if it gets worse."""
    settings, status = connect(config, overrides)
    models = {each.id: model.model for model in status.models for each in model.incidents}
    if incident not in models:
        known = f"The open ones are: {', '.join(list(models)[:_LISTED])}." if models else "None is open."
        raise UserError(f"No open incident has the id {incident!r}; it may have been resolved. {known}")
    _give(settings, status, wait, kind="ack", model=models[incident], incident=incident, note=note, by=by)


def accept(
    model: Model,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When the new normal began, such as 2026-01-31T09:00, or 6h for so long ago."
        ),
    ] = None,
    note: Note = "",
    by: By = None,
    wait: Wait = _WAIT,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Take a model's present behaviour as normal. Its incidents close, and its verdicts go on."""
    settings, status = connect(config, overrides)
    _require(model, status)
    start = None if since is None else instant(moment(since, settings.model(model).window.timezone))
    _give(settings, status, wait, kind="accept", model=model, since=start, note=note, by=by)


def expect(
    model: Model,
    since: Annotated[str, typer.Option("--from", metavar="TIME", help=f"When it starts, {_AHEAD}.")],
    until: Annotated[str, typer.Option(metavar="TIME", help="When it ends.")],
    note: Note = "",
    by: By = None,
    wait: Wait = _WAIT,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Announce a promotion or a migration. A change of scores then does not page, and is not learned."""
    settings, status = connect(config, overrides)
    _require(model, status)
    zone = settings.model(model).window.timezone
    start, end = (instant(moment(text, zone, ahead=True)) for text in (since, until))
    if start >= end:
        raise UserError(f"--from {since} is not before --until {until}. Swap or change them.")
    _give(settings, status, wait, kind="expect", model=model, since=start, until=end, note=note, by=by)


def connect(config: Path | None, overrides: list[str] | None) -> tuple["Settings", "MonitorStatus"]:
    from streamdrift.config import load
    from streamdrift.kafka.tools.operating import read_status

    quiet_client()
    settings = load(config, overrides or ())
    return settings, read_status(settings)


def _require(model: str, status: "MonitorStatus") -> None:
    """A mistaken command must not wait on the topic for a monitor that is away."""
    if model not in (names := [each.model for each in status.models]):
        listed = f"It has: {', '.join(map(repr, names[:_LISTED]))}." if names else "It has had no events."
        close = get_close_matches(model, names, 1)
        raise UserError(f"The monitor has no model {model!r}. " + (f"Did you mean {close[0]!r}?" if close else listed))


def _give(settings: "Settings", status: "MonitorStatus", wait: float, note: str, by: str | None, **fields: Any) -> None:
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
