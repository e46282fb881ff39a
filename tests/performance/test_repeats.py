"""The same event again, from a retry, a join or a change feed, counts once."""

import polars as pl

from benchmarks.traffic import START, Traffic
from tests.performance.reviews import Reviews, payments

LATE = pl.col("ts") >= START + pl.duration(hours=60)
EVENTS = payments(Traffic(0, 72, rate=600, bias=-3))


def with_copies(*copies):
    return pl.concat([EVENTS, *copies]).sort("ts", maintain_order=True)


def test_fraud_that_a_join_has_tripled_confirms_nothing():
    copies = EVENTS.filter(LATE, label=1)
    run = Reviews(with_copies(copies, copies))
    assert "C" not in run.letters
    assert run.state == Reviews(EVENTS).state


def test_the_same_ids_at_other_times_are_other_events():
    others = EVENTS.filter(LATE, label=1).with_columns(pl.col("ts").dt.truncate("1h"))
    assert "C" in Reviews(with_copies(others, others.with_columns(pl.col("ts") + pl.duration(seconds=1)))).letters


def test_the_last_label_wins():
    mistaken = EVENTS.filter(LATE).with_columns(label=1.0)
    corrected = EVENTS.with_columns(label_ts=pl.col("ts").dt.truncate("1h") + pl.duration(milliseconds=3_599_999))
    assert Reviews(pl.concat([corrected, mistaken]).sort("ts")).state.realised == Reviews(EVENTS).state.realised


def test_an_update_that_brings_the_label_completes_its_event():
    inserts = EVENTS.with_columns(label=pl.lit(None, pl.Float64))
    assert Reviews(with_copies(inserts)).state == Reviews(EVENTS).state
