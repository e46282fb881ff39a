"""`streamdrift record`, and the same for `streamdrift replay kafka:TOPIC`."""

import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from streamdrift.cli.logs import quiet_client
from streamdrift.cli.options import kafka_settings, time_range
from streamdrift.cli.terminal import progress, say
from streamdrift.config import Settings
from streamdrift.words import count

if TYPE_CHECKING:
    from streamdrift.engine.losses import RunDecisions
    from streamdrift.files.recordings import Written
    from streamdrift.ingest.records.block import Block
    from streamdrift.outputs.operations import Applied


def record(
    topic: str,
    file: Path,
    since: str | None,
    until: str | None,
    overwrite: bool,
    config: Path | None,
    overrides: list[str],
) -> None:
    settings = kafka_settings(config, [*overrides, f"topics.scored={topic}"])
    start, end = time_range(since, until, settings.window.timezone)
    written = _save(file, _blocks(settings, start, end), settings, overwrite, *_run_decisions(settings, start, end))
    counts = " and ".join(f"{count(n, 'record')} of {name}" for name, n in written.records.items())
    say(f"Saved {counts} to {file} ({written.size / 1e6:,.1f} MB).")


@contextmanager
def on_disk(source: Path, config: Path | None, overrides: list[str]) -> Iterator[Path]:
    """`source` itself or, for kafka:TOPIC, a passing recording, so that every replay of a sweep sees the same."""
    if (topic := str(source).removeprefix("kafka:")) == str(source):
        yield source
        return
    settings = kafka_settings(config, [*overrides, f"topics.scored={topic}"])
    with recorded(_blocks(settings), settings, *_run_decisions(settings)) as file:
        yield file


@contextmanager
def recorded(
    blocks: Iterable["Block"],
    settings: Settings,
    run: "RunDecisions | None" = None,
    commands: Sequence["Applied"] = (),
) -> Iterator[Path]:
    """A recording that is deleted after use."""
    with TemporaryDirectory(prefix="streamdrift-") as folder:
        _save(file := Path(folder, f"kafka:{settings.topics.scored}"), blocks, settings, False, run, commands)
        yield file


def _save(
    file: Path,
    blocks: Iterable["Block"],
    settings: Settings,
    overwrite: bool,
    run: "RunDecisions | None",
    commands: Sequence["Applied"],
) -> "Written":
    from streamdrift.files import recordings

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves no copy of the events behind
    return recordings.write(file, blocks, settings, overwrite, run, commands)


def _run_decisions(
    settings: Settings, since: int | None = None, until: int | None = None
) -> tuple["RunDecisions", list["Applied"]]:
    from streamdrift.kafka.tools.decisions import applied_commands, run_decisions

    quiet_client()
    decisions, denied = run_decisions(settings, since, until)
    for topic in denied:
        say(f"There is no right to read {topic}, so a replay may count events that `run` left out.", "yellow")
    if (commands := applied_commands(settings, since)) is None:
        say("There is no right to read the windows topic, so a replay will follow no command.", "yellow")
    return decisions, commands or []


def _blocks(settings: Settings, since: int | None = None, until: int | None = None) -> Iterator["Block"]:
    from streamdrift.kafka.client.topics import inputs
    from streamdrift.kafka.tools.reading import reading

    quiet_client()
    with reading(settings.kafka, inputs(settings)) as reader, progress() as on_progress:
        records = 0
        for block, share in reader.between(since, until):
            yield block
            on_progress("Recording", share, records := records + len(block))
