"""Streams of scored payments for the tests on Kafka, and what `replay` makes of them."""

import json
import subprocess
import sys

import msgspec
import numpy as np

from streamdrift.backtest.replaying import replay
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
    done = subprocess.run(command(name, overrides, *arguments), capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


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
