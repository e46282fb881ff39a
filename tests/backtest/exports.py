"""A small export of scored payments, and ways to compare what is read from its copies."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl

from streamdrift.config import load
from streamdrift.files.inputs import Input
from streamdrift.files.ordering import in_time_order
from streamdrift.times import DAY, millis

START = millis(datetime(2026, 3, 2, tzinfo=UTC))
DAILY = {"window.size": "1d", "reference.windows": 14, "retraining.period": None}


def payments(days=24, per_day=200, drift=range(18, 24), seed=0):
    """In time order, a minute or more apart. On the days of `drift`, amounts and scores jump."""
    rng = np.random.default_rng(seed)
    count = days * per_day
    minutes = np.arange(count) * 1440 // per_day
    size = rng.normal(size=count) + 2.5 * np.isin(minutes // 1440, drift)
    score = 1 / (1 + np.exp(1.5 - size))
    return pl.DataFrame(
        {
            "id": np.arange(count) + 1,
            "ts": pl.Series(START + minutes * DAY // 1440).cast(pl.Datetime("ms")),
            "score": score.round(4),
            "label": (rng.random(count) < score).astype(int),
            "amount": (500 * np.exp(size)).round(2),
            "balance": pl.Series(rng.normal(0, 2000, count).round(2)).scatter(np.arange(5, count, 50), None),
            "online": rng.random(count) < 0.4,
            "city": rng.choice(["Zürich", "NA", "Paris, TX", 'The "Loop"'], count),
        }
    )


def as_read(source, *overrides):
    """What the engine is given: the accepted events in time order, and the reasons of the others."""
    events, reasons = [], []
    for *_, batch in in_time_order(Input(source, load(None, overrides))):
        reasons += batch.reason[batch.reason > 0].tolist()
        batch = batch.take(np.flatnonzero(batch.reason == 0))
        rows = range(len(batch))
        own = batch.id, batch.time, batch.score, batch.label, batch.features(np.array(rows, int)).digest()
        events += zip(*(column.tolist() for column in own), map(batch.model.__getitem__, rows), strict=True)
    return events, reasons


def outputs(result):
    return result.windows, result.events, result.plans


def options(settings):
    return [
        word for key, value in settings.items() for word in ("--set", f"{key}={'null' if value is None else value}")
    ]


def command(*words, **how):
    """`streamdrift`, in a process of its own."""
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "timeout": 120} | how
    return subprocess.run([sys.executable, "-m", "streamdrift", *map(str, words)], **how)
