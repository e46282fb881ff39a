"""`streamdrift report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamdrift.cli.logs import start_logging
from streamdrift.cli.options import kafka_settings, time_range
from streamdrift.cli.terminal import progress, say
from streamdrift.errors import UserError
from streamdrift.times import FOREVER, NO_TIME, Span

if TYPE_CHECKING:
    from streamdrift.kafka.tools.following import Follower, Published


def report(out: Path, since: str | None, until: str | None, config: Path | None, overrides: list[str]) -> None:
    settings = kafka_settings(config, overrides)
    start, end = time_range(since, until, settings.window.timezone)
    from streamdrift.backtest.result import check_folder
    from streamdrift.kafka.tools.following import Follower
    from streamdrift.report.published import write_published

    start_logging()
    check_folder(out, None, settings)
    if (follower := Follower(settings)).missing:
        raise UserError(
            f"Kafka at {settings.kafka.bootstrap_servers} shows no topic {follower.missing[0]}. Give the settings that "
            "`run` has, and check the right to read it. If `run` went on without it, its log says how to make it."
        )
    span = Span(NO_TIME if start is None else start, FOREVER if end is None else end)
    windows, events, plans = write_published(_published(follower), settings, span, out)
    counts = f"windows ({windows:,}), events ({events:,}) and plans ({plans:,})"
    say(f"Wrote report.html, stability.csv, performance.csv, {counts} to {out}.")


def _published(follower: "Follower") -> Iterator["Published"]:
    with progress() as on_progress:
        records = 0
        for news in follower.so_far():
            yield from news.records
            on_progress("Reading", news.share, records := records + len(news.records))
