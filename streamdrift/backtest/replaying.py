"""Replays a file, a folder or a frame."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from streamdrift.advice import fields, window_sizes
from streamdrift.backtest.dumps import replay_dump
from streamdrift.backtest.parallel import workers
from streamdrift.backtest.parallel.judges import Backtest
from streamdrift.backtest.parallel.shards import Seeds
from streamdrift.backtest.partitions import feed, with_labels_topic
from streamdrift.backtest.result import Result
from streamdrift.config import ModelSettings, Settings
from streamdrift.engine.local import ONLY
from streamdrift.errors import UserError
from streamdrift.files.bootstrap import read_bootstrap
from streamdrift.files.chunks import Decoded
from streamdrift.files.inputs import Input, OnProgress, no_progress
from streamdrift.files.ordering import OutOfOrder, as_stored, sorted_by_time
from streamdrift.outputs import Notice
from streamdrift.words import did_you_mean


def replay(
    events: Path | pl.DataFrame,
    settings: Settings,
    on_progress: OnProgress = no_progress,
    tell: Callable[[str], None] | None = None,
    labels: Path | pl.DataFrame | None = None,
    cores: int | None = None,
) -> Result:
    """Raises `UserError` if not one event can be used. Lesser troubles are among the result's notices.

    `tell` is given what should not wait for the result. `labels` are those that came apart from the events.
    By default it may use all `cores`.
    """
    done = 0.0

    def follow(stage: str, share: float, records: int) -> None:
        nonlocal done
        done = share if stage == "Replaying" else 0.0
        on_progress(stage, share, records)

    source = Input(events, settings, follow)
    fields.check(source)
    if tell and (delay := window_sizes.many_plans(source.head.batch, settings)):
        tell(delay)
    seeds = Seeds(with_classes(settings, source.settings))
    backtest = Backtest(read_bootstrap(seeds.settings), seeds, cores or workers.cores(), lambda: done)
    result = (replay_dump if source.dump else _replay_file)(source, backtest, labels)
    if not result.intake.summarised:
        raise UserError(fields.nothing_usable(source, result.intake))
    models = result.standings.keys()
    absent = [
        Notice("", f"The settings name the model `{name}`, which has no events here.{did_you_mean(name, models)}")
        for name in sorted(settings.models.keys() - models)
    ]
    sizes = window_sizes.advice(result.windows, settings, result.intake.partitions)
    notices = [*fields.notices(source, labels is not None), *absent, *result.notices, *sizes]
    return replace(result, settings=source.settings, notices=notices)


def with_classes(settings: Settings, settled: Settings) -> Settings:
    """With the classes that were found in the events, so that a reference file is read in the same order."""

    def fields(own: ModelSettings, other: ModelSettings) -> dict[str, object]:
        return {"fields": own.fields.model_copy(update={"classes": other.fields.classes})}

    models = {name: own.model_copy(update=fields(own, settled.model(name))) for name, own in settings.models.items()}
    return settings.model_copy(update=fields(settings, settled) | {"models": models})


def without_plans(settings: Settings) -> Settings:
    """No verdict rests on a plan, and plans can take most of a replay's time."""

    def off(own: ModelSettings) -> dict[str, object]:
        return {"retraining": own.retraining.model_copy(update={"period": None})}

    models = {name: own.model_copy(update=off(own)) for name, own in settings.models.items()}
    return settings.model_copy(update=off(settings) | {"models": models})


def _replay_file(source: Input, backtest: Backtest, labels: Path | pl.DataFrame | None) -> Result:
    """Most files are in order, so each is taken to be until it shows otherwise."""
    with suppress(OutOfOrder):
        return _run(source, backtest, as_stored(source, "Replaying"), labels)
    result = _run(source, backtest, sorted_by_time(source, "Replaying"), labels)
    result.intake.sorted = True
    return result


def _run(source: Input, backtest: Backtest, events: Iterator[Decoded], labels: Path | pl.DataFrame | None) -> Result:
    settings = with_labels_topic(source.settings, None)  # a file has none, so its ids need no index
    return feed(source, settings, backtest, {ONLY: events}, labels).noting(source.notes)
