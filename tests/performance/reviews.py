"""Takes a `PerformanceMonitor` through hourly windows, without the rest of the engine."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from benchmarks.traffic import HOUR, START
from streamdrift.config import load
from streamdrift.files.readers.frames import Frame
from streamdrift.ingest.reading import read_events
from streamdrift.labels.bands import Bands
from streamdrift.performance.harm.findings import HarmState
from streamdrift.performance.monitor import PerformanceMonitor
from streamdrift.signals import SCORE_MEANS
from streamdrift.stats.ranks import midranks
from streamdrift.times import Span, millis
from streamdrift.windows import grid
from streamdrift.windows.labels import NO_LABELS
from streamdrift.windows.summary import Slot
from streamdrift.windows.tumbling import Draft
from tests.engine.stages import restored

REFERENCE = 48
FIRST = millis(START)


def payments(traffic, known=True, delay=0.0, cutoff=-1):
    """Each has a card of its own."""
    events = traffic.labelled(known, delay, flagged=traffic.risk > cutoff)
    return events.select("id", "ts", "score", "flagged", "label", "label_ts", card=pl.col("id"))


def with_burst(events, hours, each, card=-1, **columns):
    """One card makes `each` payments in each of these hours. By default they pass, and are fraud."""
    time = pl.Series(FIRST + np.repeat(hours, each) * HOUR + HOUR // 2).cast(events["ts"].dtype)
    burst = pl.DataFrame({"id": len(events) + np.arange(len(time)), "ts": time, "label_ts": time}).with_columns(
        **{"score": 0.02, "flagged": False, "label": 1.0, "card": card} | columns
    )
    return pl.concat([events, burst.select(events.columns)], how="vertical_relaxed").sort("ts", maintain_order=True)


def bands_of(scores):
    counts = grid.histogram(scores)
    edge = 0.5 / counts.sum()
    return Bands.of(counts, ndtri(np.clip(midranks(counts), edge, 1 - edge)), np.arange(grid.CELLS) // grid.BINS == 1)


def hourly(events, settings):
    batch = read_events(Frame(events, settings.fields), settings)
    hour = (batch.time - FIRST) // HOUR
    for number in range(hour.max() + 1):
        start, own = FIRST + number * HOUR, batch.take(np.flatnonzero(hour == number))
        draft = Draft(Slot("model", start, start, "1"), own, 0, settings)
        rows, _, _ = draft.entrants(np.empty(0, np.uint64), np.empty(0, np.uint8))
        yield Span(start, start + HOUR), draft.summary(rows, own.features(rows))


class Reviews:
    """`letters` has a C for each hour in which harm stood, and `harms` has the findings."""

    def __init__(self, events, *options, restarts=False):
        settings = load(None, [f"reference.windows={REFERENCE}", "fields.exclude=[card]", *options])
        monitor, state, until = PerformanceMonitor("model", settings, False, {}), HarmState(), FIRST + REFERENCE * HOUR
        banding = {"1": bands_of(events.filter(pl.col("ts").dt.epoch("ms") < until)["score"].to_numpy())}
        self.harms = []
        for span, summary in hourly(events, settings):
            monitor.add(span, summary, True, np.zeros(len(SCORE_MEANS)))
            monitor.receive(NO_LABELS, span)
            if span.start >= until and (review := monitor.review(banding, ["1"], until, bool(state.harm)).get("1")):
                state = review.advance(state)
                self.state = review.state(state.harm, monitor.latest)
            monitor.expire([], until, bool(state.harm), lambda _: 0)
            self.harms.append(state.harm)
            if restarts:
                monitor = PerformanceMonitor("model", settings, False, restored("performance", monitor.parts()))
        self.letters = "".join("C" if harm else "-" for harm in self.harms)
        self.kept = sum(name.startswith("events/") for name in monitor.parts())
