import csv
import json
import runpy
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamdrift import sample_weight
from streamdrift.cli import run as run_command
from streamdrift.errors import UserError
from streamdrift.outputs.plans import Plan
from streamdrift.times import DAY, instant
from tests.retraining.histories import FIRST, chargebacks, day, history, plan, weights

ROOT = Path(__file__).parents[2]
PLAN = {
    "periods": [
        {"start": "2026-03-01T00:00:00Z", "end": "2026-03-02T00:00:00Z", "weight": 0.5},
        {"start": "2026-03-02T00:00:00Z", "end": "2026-03-03T00:00:00Z", "weight": 2, "positive_weight": 4},
        {"start": "2026-03-05T00:00:00Z", "end": "2026-03-06T00:00:00Z", "weight": 3},
    ]
}
TIMES = [datetime(2026, 3, date, hour, tzinfo=UTC) for date, hour in [(1, 23), (2, 0), (3, 0), (5, 12), (6, 0)]]


@pytest.fixture
def command(tmp_path, capsys):
    def run(events, *options):
        events.write_parquet(file := tmp_path / "history.parquet")
        words = ["plan", file, "--set", "retraining.history=14", "--set", "retraining.horizon=1d", *options]
        run_command(list(map(str, words)))
        return capsys.readouterr()

    return run


def printed(result):
    return msgspec.json.decode(result.out, type=Plan)


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        [time.isoformat() for time in TIMES],
        [time.timestamp() for time in TIMES],
        np.array([time.replace(tzinfo=None) for time in TIMES], "datetime64[ns]"),
        pl.Series(TIMES).dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_sample_weight_reads_any_form_of_time(times):
    assert sample_weight(PLAN, times).tolist() == [0.5, 2, 0, 3, 0]


@pytest.mark.parametrize(
    ("labels", "second"),
    [
        ([1, 1, 1, 1, 1], 8),
        (np.array([0, 1, np.nan, 0, 0]), 8),
        (pl.Series([None, True, False, None, None]), 8),
        (["0", "true", "", "0", "0"], 8),
        ([1, None, 1, 1, 1], 2),
    ],
)
def test_sample_weight_weights_positives_when_it_is_given_labels(labels, second):
    assert sample_weight(PLAN, TIMES, labels=labels).tolist() == [0.5, second, 0, 3, 0]


@pytest.mark.parametrize(("labels", "said"), [([1], "one label for each"), ([0, 0, 7, 0, 0], "number 3 is not")])
def test_sample_weight_names_a_mistake_in_the_labels(labels, said):
    with pytest.raises(UserError, match=said):
        sample_weight(PLAN, TIMES, labels=labels)


def test_plan_for_a_file_of_chargebacks_with_an_outage_and_two_versions(command, tmp_path):
    events = chargebacks(history(20, events=200)).with_columns(
        a=pl.when(day() != 9).then("a"), model_version=pl.format("v{}", day() // 12)
    )
    result = command(events, "--set", "labels.absent=negative", "--weights", tmp_path / "weights.csv")
    made, written = printed(result), pl.read_csv(tmp_path / "weights.csv")["weight"].to_numpy()
    known = events["label_ts"] < FIRST + 20 * DAY
    np.testing.assert_allclose(written, sample_weight(made, events["ts"], labels=known))
    assert (written > 2 * sample_weight(made, events["ts"])).any()
    assert 9 not in weights(made)
    assert "as a was null or stuck" in result.err
    assert "reported after the plan's start" in result.err
    assert made.advice.version == "v1"


def test_sample_weight_puts_only_naive_times_in_the_zone():
    assert sample_weight(PLAN, np.array(["2026-03-02T08", "NaT"], "datetime64[s]"), "Asia/Tokyo").tolist() == [0.5, 0]
    assert sample_weight(PLAN, pl.Series(TIMES), "Asia/Tokyo").tolist() == [0.5, 2, 0, 3, 0]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_sample_weight_reads_a_typed_series_as_it_does_its_datetimes(library, zone):
    hours = pl.datetime_range(datetime(2026, 2, 28), datetime(2026, 3, 7), "1h", time_zone=zone, eager=True)
    times = [*hours, None]
    series = pl.Series(times) if library == "polars" else pd.Series(times)
    expected = sample_weight(PLAN, times, "Asia/Tokyo").tolist()
    assert len(set(expected)) > 2
    assert sample_weight(PLAN, series, "Asia/Tokyo").tolist() == expected


def test_sample_weight_reads_any_form_of_plan():
    events = history(3)
    made = plan(events, 2)
    for form in made, (line := msgspec.json.encode(made)), line.decode(), json.loads(line):
        assert sample_weight(form, events["ts"]).tolist() == [1] * 200 + [0] * 100


@pytest.mark.parametrize(("given", "times"), [(PLAN, ["soon"]), ("plans.jsonl", TIMES), ({"model": "fraud"}, TIMES)])
def test_sample_weight_names_a_mistake(given, times):
    with pytest.raises(UserError, match="is not a"):
        sample_weight(given, times)


def test_plan_needs_no_score_id_or_order(command):
    made = printed(command(history(40).drop("score", "id").sample(fraction=1, shuffle=True, seed=0)))
    assert (made.start, made.method) == (instant(FIRST + 40 * DAY), "ddg-da")
    assert max(weights(made), key=weights(made).get) % 7 >= 5


@pytest.mark.parametrize(("start", "days"), [("now", 0), ("3d", 3)])
def test_plan_takes_a_start_that_counts_back_from_now(command, start, days):
    def next_midnight():
        return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1 - days)

    before = next_midnight()
    events = history(20).with_columns(pl.col("ts") + int(before.timestamp()) * 1000 - (FIRST + 18 * DAY))
    assert printed(command(events, "--start", start)).start in (before, next_midnight())


def test_plan_from_an_earlier_start_ignores_what_came_later(command):
    events = history(20).with_columns(label_ts=pl.col("ts") + DAY)
    made = printed(result := command(events, "--start", instant(FIRST + 15 * DAY).isoformat()))
    assert f"from {instant(FIRST + 14 * DAY):%F} 00:00 UTC to" in result.err
    assert "too few of their labels" in result.err
    assert max(weights(made)) == 13
    assert made == printed(command(events.filter(day() < 15)))


def test_weights_file_has_every_row_and_no_formula(command, tmp_path):
    ids = ["=cmd()", "+1", "@a", "-2+3", " =1", "-7", 'a,"b"\n']
    events = history(20).with_columns(id=pl.Series(ids + [f"e{row}" for row in range(len(ids), 2000)]))
    made = printed(command(events, "--weights", tmp_path / "weights.csv"))
    with (tmp_path / "weights.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows[:8]] == ["'=cmd()", "'+1", "'@a", "'-2+3", "' =1", "-7", 'a,"b"\n', "e7"]
    expected = sample_weight(made, events["ts"]).tolist()
    assert [float(row["weight"]) for row in rows] == expected
    assert sample_weight(made, [row["ts"] for row in rows]).tolist() == expected


def test_weights_keep_the_order_of_the_file_and_a_stray_date_moves_nothing(command, tmp_path):
    events = history(3).reverse().with_columns(ts=pl.when(pl.col("id") == "e299").then(2 * FIRST).otherwise("ts"))
    made = printed(command(events, "--weights", tmp_path / "weights.csv"))
    written = pl.read_csv(tmp_path / "weights.csv")
    assert made.start == instant(FIRST + 3 * DAY)
    assert written["id"].equals(events["id"])
    assert written["weight"].to_list() == [0] + [1] * 299


def test_weights_never_overwrite_the_history(command, tmp_path):
    with pytest.raises(UserError, match="overwrite"):
        command(history(2), "--weights", tmp_path / "history.parquet")


def test_plan_is_for_the_chosen_model_and_counts_unreadable_rows(command):
    events = history(4).with_columns(
        model=pl.when(day() < 2).then(pl.lit("aml")).otherwise(pl.lit("fraud")),
        ts=pl.when(pl.col("id") == "e1").then(pl.lit("soon")).otherwise(pl.col("ts").cast(pl.String)),
    )
    result = command(events.drop("score"), "--model", "aml")
    assert (printed(result).model, list(weights(printed(result)))) == ("aml", [0, 1])
    assert "Rows left out: 1, as " in result.err


@pytest.mark.parametrize(
    ("events", "options", "advice"),
    [
        (history(2).drop("label"), [], "fields.label"),
        (history(2).rename({"label": "is_fraud"}), [], "--set fields.label=is_fraud"),
        (history(2).drop("ts", "score"), [], "fields.time"),
        (history(2, events=5), [], "longer history"),
        (history(2).with_columns(model=day()), [], "--model"),
        (history(2), ["--start", "soon"], "not a time"),
        (history(2), ["--set", "retraining.period=null"], "retraining.period"),
        (history(2), ["--weights", "no/such/folder/weights.csv"], "Cannot write"),
    ],
)
def test_plan_names_a_mistake(command, events, options, advice):
    with pytest.raises(UserError, match=advice):
        command(events, *options)


def test_plan_does_not_take_blocked_events_for_negatives_when_it_cannot_tell_them(command):
    with pytest.raises(UserError, match="which events were flagged"):
        command(history(3).drop("flagged", strict=False), "--set", "labels.absent=negative_unless_flagged")


def test_example_retrains_a_better_model(capsys):
    runpy.run_path(str(ROOT / "examples" / "retrain.py"))
    uniform, planned = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert planned < 0.85 * uniform
