"""Printing text that came from users, and progress bars."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

SEVERITY_COLOURS = {"page": "red", "ticket": "yellow", "info": None}  # the gravest first
_COLOURS = {"red": 31, "green": 32, "yellow": 33, "cyan": 36}  # their ANSI codes


def printable(text: str) -> str:
    """Names come from events, and may hold newlines or a terminal's control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str = "", colour: str | None = None) -> None:
    _write(printable(line), sys.stdout, colour)


def remark(line: str, colour: str | None = None) -> None:
    """On standard error, as it is no part of the result."""
    _write(printable(line), sys.stderr, colour)


def _write(text: str, stream: TextIO, colour: str | None = None) -> None:
    if colour and stream.isatty():
        text = f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"
    stream.write(f"{text}\n")
    stream.flush()


def say_json(document: bytes) -> None:
    _write(document.decode(), sys.stdout)


def say_table(rows: Sequence[Sequence[str]], words: int = 1) -> None:
    """The first row is the header. So many columns hold words, and the rest figures."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join([*map(str.ljust, row[:words], widths), *map(str.rjust, row[words:], widths[words:])]).rstrip())


@contextmanager
def progress(prefix: str | None = "") -> Iterator[Callable[[str, float, int], None]]:
    """A function to call with a stage of the work, the share of it that is done, and its records so far.

    With no `prefix`, nothing is shown.
    """
    if prefix is None or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[rate]:,.0f} records/s"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task, current, since, latest = bars.add_task(printable(prefix), total=1, rate=0), "", 0.0, bars.get_time()

        def on_progress(stage: str, share: float, records: int) -> None:
            nonlocal current, since, latest
            if stage != current:
                current, since = stage, latest
                bars.reset(task, description=printable(prefix + stage), rate=0)
            latest = bars.get_time()
            bars.update(task, completed=share, rate=records / max(latest - since, 1e-3))

        yield on_progress
