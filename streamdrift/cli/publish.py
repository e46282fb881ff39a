"""`streamdrift publish`."""

from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from streamdrift.cli.logs import start_logging
from streamdrift.cli.options import Config, Overrides
from streamdrift.cli.terminal import progress
from streamdrift.errors import UserError


def publish(
    file: Annotated[Path, typer.Argument(help="A file of scored events, or a folder of them.")],
    config: Config = None,
    overrides: Overrides = None,
    rate: Annotated[float | None, typer.Option(min=0.001, help="Send this many events a second.")] = None,
    speed: Annotated[
        float | None, typer.Option(min=0.001, help="Keep the events' own rhythm, this many times as fast.")
    ] = None,
    partitions: Annotated[
        int | None, typer.Option(min=1, help="How many the topic gets if it is new; else the broker's default.")
    ] = None,
) -> None:
    """Send a file's events to the scored topic."""
    from streamdrift.config import load
    from streamdrift.files.publishing import payloads
    from streamdrift.kafka.client.topics import Topic
    from streamdrift.kafka.tools.pacing import at_rate, at_speed, paced
    from streamdrift.kafka.tools.publisher import send

    start_logging()
    settings = load(config, overrides or ())
    if rate and speed:
        raise UserError("--rate and --speed each set the pace: give one of them.")
    with progress() as on_progress:
        events = payloads(file, settings, on_progress)
        events = chain(list(islice(events, 1)), events)  # a file that cannot be read should leave no topic behind
        if rate:
            events = paced(at_rate(events, rate))
        elif speed:
            events = paced(at_speed(events, speed, settings))
        count = send(events, settings.kafka, Topic(settings.topics.scored, partitions or -1))
    typer.echo(f"Sent {count:,} events to {settings.topics.scored}.")
