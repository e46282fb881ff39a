"""Small labelled histories, and a driver that takes a planner through one as the engine does."""

import numpy as np
import polars as pl
from scipy.special import expit

from streamdrift.config import load
from streamdrift.files.readers.frames import Frame
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.retraining.planner import Planner
from streamdrift.times import DAY, millis
from streamdrift.windows import grid
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Slot
from streamdrift.windows.tumbling import Draft
from tests.engine.stages import restored

FIRST = 20_006 * DAY  # a whole number of weeks from the epoch


def settings(*overrides):
    return load(None, ["retraining.history=14", "retraining.horizon=1d", "window.size=1d", *overrides])


def weekly(day):
    return 1.5 * (day % 7 >= 5)


def still(day):
    return 0.0 * day


def history(days, turn=weekly, events=100, bias=0.0, seed=0):
    """Events whose true boundary is turned by `turn(day)` radians."""
    rng = np.random.default_rng(seed)
    time = np.concatenate([day * DAY + np.sort(rng.integers(0, DAY, events)) for day in range(days)])
    angle, (a, b) = turn(time // DAY), rng.normal(size=(2, len(time)))
    label = rng.random(len(time)) < expit(3 * (a * np.cos(angle) + b * np.sin(angle)) + bias)
    ids = [f"e{row}" for row in range(len(time))]
    return pl.DataFrame(
        {"id": ids, "ts": FIRST + time, "score": expit(3 * a + bias), "label": label * 1, "a": a, "b": b}
    )


def chargebacks(events, median=5):
    """Only positives get a label, and half of them within `median` days."""
    wait = np.random.default_rng(0).lognormal(np.log(median * DAY), 0.6, len(events)).astype(int)
    reported = pl.when(pl.col("label") == 1)
    return events.with_columns(label=reported.then(1), label_ts=reported.then(pl.col("ts") + wait))


def day(column="ts"):
    return (pl.col(column) - FIRST) // DAY


def summary(events, config, version="1"):
    """Of events within one period."""
    batch = read_events(Frame(events, config.fields), config)
    start = int(batch.time[0]) // DAY * DAY
    draft = Draft(Slot("fraud", start, start, version), batch, 0, config)
    rows = draft.entrants(np.empty(0, np.uint64), np.empty(0, np.uint8))[0]
    return draft.summary(rows, batch.features(rows))


def labels(reports, config):
    """From a frame of id, label and label_ts."""
    return Labels.of(read_labels(Frame(reports, config.fields), config, reports["label_ts"].to_numpy()))


def stored(planner):
    return restored("retraining", planner.parts())


def fed(events, config, listed=False):
    """A planner that has had these events, and has made no plan."""
    planner = Planner("fraud", config, listed, {})
    for _, own in events.group_by(day(), maintain_order=True):
        planner.add(summary(own, config), int(grid.bins(0.5)))
    return planner


def plan(events, on, *overrides):
    return fed(events, settings(*overrides)).plan(FIRST + on * DAY)


def left_out(made):
    """The first day, the day after the last, the reason and the detail of each."""
    days = [[(millis(time) - FIRST) // DAY for time in (each.start, each.end)] for each in made.left_out]
    return [(*span, each.reason, each.detail) for span, each in zip(days, made.left_out, strict=True)]


def weights(made):
    """By day."""
    return {(millis(period.start) - FIRST) // DAY: period.weight for period in made.periods}
