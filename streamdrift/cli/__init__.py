"""The commands. Results go to standard output, and progress and logs to standard error."""

import gc
import os
import sys
from typing import Annotated

import typer

from streamdrift.cli.check import check
from streamdrift.cli.demo import demo
from streamdrift.cli.operate import accept, ack, expect
from streamdrift.cli.plan import plan
from streamdrift.cli.publish import publish
from streamdrift.cli.record import record
from streamdrift.cli.replay import replay
from streamdrift.cli.report import report
from streamdrift.cli.run import run
from streamdrift.cli.serve import serve
from streamdrift.cli.status import status
from streamdrift.errors import UserError

app = typer.Typer(
    help="A drift monitor for models whose scores flow through Kafka.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(run)
app.command()(check)
app.command()(status)
app.command()(ack)
app.command()(accept)
app.command()(expect)
app.command()(serve)
app.command()(report)
app.command()(replay)
app.command()(record)
app.command()(publish)
app.command()(plan)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"streamdrift {version('streamdrift')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show it and exit.")] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small, so threads would only spin. It counts only while numpy is yet to be imported.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # by default, the collector walks a batch of events many times while it is decoded
    try:
        app()
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
