"""Replays a topic's partitions side by side, each in offset order, as a monitor would have read them."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from streamdrift.backtest.run import Run
from streamdrift.config import Settings
from streamdrift.engine.messages import Source
from streamdrift.files.chunks import Chunk, Decoded, decode
from streamdrift.ingest.batch import read_labels
from streamdrift.times import NO_TIME
from streamdrift.windows.watermark import SPAN


def chunk_rows(partitions: int) -> int:
    """How many records a chunk should hold, given that every partition may be a chunk ahead of the slowest."""
    return max(500, 50_000 // partitions)


def feed(run: Run, partitions: Mapping[Source, Iterable[Chunk]], on_records: Callable[[int], None]) -> None:
    """Chunks need their `received`. `on_records` is told how many records have been read so far."""
    side_by_side(run, {source: _decoded(source, each, run.settings) for source, each in partitions.items()}, on_records)


def side_by_side(run: Run, readers: Mapping[Source, Iterator[Decoded]], on_records: Callable[[int], None]) -> None:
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


def _decoded(source: Source, chunks: Iterable[Chunk], settings: Settings) -> Iterator[Decoded]:
    if not source.labels:
        yield from decode(chunks, settings)
        return
    for chunk in chunks:
        assert chunk.received is not None
        rows = chunk.rows(settings.guarded_fields)
        yield Decoded(chunk, rows, read_labels(rows, settings, chunk.received))
