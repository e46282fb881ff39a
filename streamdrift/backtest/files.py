"""Reads a file of events as batches."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from streamdrift.backtest.frames import Frame
from streamdrift.config import Settings
from streamdrift.ingest.batch import Batch, read_events
from streamdrift.ingest.payloads import Payloads

ROWS = 50_000


def batches(path: Path, settings: Settings) -> Iterator[Batch]:
    if path.suffix == ".parquet":
        for frame in pl.scan_parquet(path).collect_batches(chunk_size=ROWS):
            yield read_events(Frame(frame, settings.fields), settings)
        return
    with path.open("rb") as file:
        while lines := file.readlines(400 * ROWS):
            yield read_events(Payloads(lines, settings.fields), settings)
