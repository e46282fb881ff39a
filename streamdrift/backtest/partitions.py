"""Replays a topic's partitions side by side, each in offset order, as a monitor would have read them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from streamdrift.backtest import label_file
from streamdrift.backtest.label_file import LabelFile
from streamdrift.backtest.parallel.judges import Backtest, Judges
from streamdrift.backtest.result import Result
from streamdrift.backtest.run import Run
from streamdrift.config import Settings
from streamdrift.engine.messages import Source
from streamdrift.files.chunks import Chunk, Decoded, decode
from streamdrift.files.inputs import Input
from streamdrift.ingest.reading import read_labels
from streamdrift.times import NO_TIME
from streamdrift.windows.watermark import SPAN


def chunk_rows(partitions: int) -> int:
    """How many records a chunk should hold, given that every partition may be a chunk ahead of the slowest."""
    return max(500, 50_000 // partitions)


def feed(
    source: Input,
    settings: Settings,
    backtest: Backtest,
    readers: Mapping[Source, Iterator[Decoded]],
    labels: Path | pl.DataFrame | None,
    on_records: Callable[[int], None] = lambda _: None,
) -> Result:
    """The result of all of these readers, and of `labels`. `on_records` is told how many have been read."""
    file = None if labels is None else LabelFile(labels, settings)
    if file:
        readers = {where: own if where.labels else file.inlined(own) for where, own in readers.items()}
        readers[label_file.SOURCE] = file.dated()
    if file and file.has_dated and not settings.topics.labels:  # so that events are indexed
        settings = with_labels_topic(settings, "labels")
    with closing(Judges(settings, backtest)) as judges:
        run = Run(settings, backtest.files, source.where, list(readers), source.run, judges)
        _side_by_side(run, readers, on_records)
        if file:
            run.engine.wait_until(file.last)
            file.account(run.intake)
        return run.finish(source.name)


def with_labels_topic(settings: Settings, topic: str | None) -> Settings:
    return settings.model_copy(update={"topics": settings.topics.model_copy(update={"labels": topic})})


def _side_by_side(run: Run, readers: Mapping[Source, Iterator[Decoded]], on_records: Callable[[int], None]) -> None:
    """Always reads the source that is furthest behind, so that few windows are open at once."""
    reached, records = dict.fromkeys(sorted(readers), NO_TIME), 0
    while reached:
        source = min(reached, key=reached.__getitem__)
        if (decoded := next(readers[source], None)) is None:
            run.engine.exhausted(source)
            del reached[source]
            continue
        run.add(decoded, source)
        batch = decoded.batch
        if len(latest := (batch.label_time if source.labels else batch.time)[batch.reason == 0][-SPAN:]):
            reached[source] = int(np.median(latest))
        on_records(records := records + len(batch))


def reader(source: Source, chunks: Iterable[Chunk], settings: Settings) -> Iterator[Decoded]:
    """Of one partition, whose chunks need their `received`."""
    if not source.labels:
        yield from decode(chunks, settings)
        return
    for chunk in chunks:
        assert chunk.received is not None
        rows = chunk.rows(settings.guarded_fields)
        yield Decoded(chunk, rows, read_labels(rows, settings, chunk.received))
