"""`streamdrift publish`."""

from itertools import chain, islice
from pathlib import Path

from streamdrift.cli.logs import start_logging
from streamdrift.cli.options import kafka_settings
from streamdrift.cli.terminal import progress, say
from streamdrift.errors import UserError
from streamdrift.words import count


def publish(
    file: Path,
    rate: float | None,
    speed: float | None,
    partitions: int | None,
    config: Path | None,
    overrides: list[str],
) -> None:
    settings = kafka_settings(config, overrides)
    from streamdrift.files.publishing import payloads
    from streamdrift.kafka.client.topics import Topic
    from streamdrift.kafka.tools.pacing import at_rate, at_speed, paced
    from streamdrift.kafka.tools.publisher import send

    start_logging()
    if rate and speed:
        raise UserError("--rate and --speed each set the pace: give one of them.")
    with progress() as on_progress:
        events = payloads(file, settings, on_progress)
        events = chain(list(islice(events, 1)), events)  # a file that cannot be read should leave no topic behind
        if rate:
            events = paced(at_rate(events, rate))
        elif speed:
            events = paced(at_speed(events, speed, settings))
        sent = send(events, settings.kafka, Topic(settings.topics.scored, partitions or -1))
    say(f"Sent {count(sent, 'event')} to {settings.topics.scored}.")
