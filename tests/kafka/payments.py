"""Streams of scored payments for the tests on Kafka, and what `replay` makes of them."""

import json
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from unittest.mock import patch

import msgspec
import numpy as np
import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.cli import main
from streamdrift.config import load
from streamdrift.times import DAY, HOUR, MINUTE

START = 20_000 * DAY
MODELS = "cards", "transfers", "wallets"
SMALL = ["reference.windows=24", "retraining.period=12h", "retraining.history=4", "retraining.horizon=12h"]
LABELLED = [*SMALL, "labels.maturity=4h"]


def payments(hours, models=MODELS, per_hour=120, drift=lambda hour: hour >= 48 and hour % 24 < 12, seed=0):
    """In time order. It ends late in a window, so that a live run closes just those that a replay does."""
    rng = np.random.default_rng(seed)
    count = round((hours - 0.25) * per_hour * len(models))
    times = START + np.sort(rng.integers(0, hours * HOUR - 15 * MINUTE, count))
    amount = rng.normal(size=count) + 2.5 * np.array([drift(hour) for hour in (times - START) // HOUR])
    age = rng.normal(size=count)
    score = 1 / (1 + np.exp(1.5 - amount - 0.5 * age))
    label = rng.random(count) < score
    return [
        {
            "id": f"{seed}-{row}",
            "ts": int(times[row]),
            "model": models[row % len(models)],
            "score": round(float(score[row]), 6),
            "label": int(label[row]),
            "features": {"amount": round(float(amount[row]), 4), "age": round(float(age[row]), 4)},
        }
        for row in range(count)
    ]


def encoded(event):
    return json.dumps(event).encode() if isinstance(event, dict) else event


def command(name, overrides, *arguments):
    settings = [word for override in overrides for word in ("--set", override)]
    return [sys.executable, "-m", "streamdrift", name, *map(str, arguments), *settings]


def called(name, overrides, *arguments, status=0):
    """Runs a command in this process, which saves its imports, and returns all that it printed."""
    with (
        redirect_stdout(said := StringIO()),
        redirect_stderr(said),
        patch("sys.argv", command(name, overrides, *arguments)[2:]),
        patch("signal.signal"),
        patch.object(logging.root, "handlers", []),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert ended.value.code == status, said.getvalue()
    return said.getvalue()


def written(events, folder):
    (file := folder / "events.jsonl").write_bytes(b"".join(encoded(event) + b"\n" for event in events))
    return file


def replayed(events, overrides, folder):
    """The drift events and the plans, by model."""
    return outputs_of(replay(written(events, folder), load(None, overrides)))


def outputs_of(result):
    return [by_model(map(msgspec.json.encode, records)) for records in (result.events, result.plans)]


def outputs_in(folder):
    return [by_model((folder / name).read_bytes().splitlines()) for name in ("events.jsonl", "plans.jsonl")]


def by_model(lines):
    """Only the order within a model is promised."""
    return sorted(map(json.loads, lines), key=lambda record: record["model"])
