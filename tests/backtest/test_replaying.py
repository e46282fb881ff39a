"""`streamdrift.replay`: the same events give the same outputs, in whatever form they come."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
import zstandard

import streamdrift
from streamdrift.backtest.api import _events
from streamdrift.errors import UserError
from streamdrift.ingest.reasons import Reason
from streamdrift.times import DAY, YEAR, instant
from tests.backtest.exports import DAILY, START, as_read, outputs, payments

EVENTS = payments()
PLANNED = DAILY | {"retraining.period": "4d", "retraining.history": 3, "retraining.horizon": "4d"}
FILES = {
    "events.csv": lambda events: events.write_csv().encode(),
    "events.tsv.gz": lambda events: gzip.compress(events.write_csv(separator="\t").encode()),
    "events.jsonl": lambda events: events.write_ndjson().encode(),
    "newest-first.jsonl.zst": lambda events: zstandard.compress(events.reverse().write_ndjson().encode()),
}


@pytest.fixture(scope="module")
def expected():
    return streamdrift.replay(EVENTS, PLANNED)


def as_pandas(events):
    return pd.DataFrame(events.to_dict(as_series=False))


def test_the_planted_drift_is_found_and_planned_for(expected):
    (incident,) = expected.incidents
    assert incident[0].since == instant(START + 18 * DAY)
    assert incident[0].window.features[0].name == "amount"
    assert [window.events for window in expected.windows] == [200] * 24
    assert len(expected.plans) >= 5


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_outputs(tmp_path, expected, name):
    (tmp_path / name).write_bytes(FILES[name](EVENTS))
    assert outputs(streamdrift.replay(str(tmp_path / name), PLANNED)) == outputs(expected)


def test_so_does_a_folder_of_parquet(tmp_path, expected):
    for at, part in enumerate(EVENTS.iter_slices(400)):  # part-10 comes before part-2
        part.write_parquet(tmp_path / f"part-{at}.parquet")
    result = streamdrift.replay(tmp_path, PLANNED)
    assert outputs(result) == outputs(expected)
    assert (result.intake.sorted, result.intake.late) == (True, 0)


def test_so_does_a_pandas_frame(expected):
    assert outputs(streamdrift.replay(as_pandas(EVENTS), PLANNED)) == outputs(expected)


def test_so_do_events_without_ids_in_any_order(tmp_path):
    events = EVENTS.drop("id").with_columns(pl.col("ts").dt.truncate("1d"))
    events.sample(fraction=1, shuffle=True, seed=0).write_csv(file := tmp_path / "events.csv")
    assert outputs(streamdrift.replay(file, DAILY)) == outputs(streamdrift.replay(events.lazy(), DAILY))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.set_index("ts"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"city": "category", "id": float, "label": bool}),
        lambda frame: frame.assign(ts=frame.ts.dt.tz_localize("UTC").dt.tz_convert("+05:30")),
        lambda frame: frame.iloc[:, :4].assign(features=frame.iloc[:, 4:].to_dict("records")),
        lambda frame: frame.assign(amount=[str(value) if at % 2 else value for at, value in enumerate(frame.amount)]),
    ],
)
def test_pandas_types_are_read_as_meant(change):
    assert as_read(_events(change(as_pandas(EVENTS[:300])))) == as_read(EVENTS[:300])


def test_settings_lie_over_a_file(tmp_path):
    (file := tmp_path / "settings.yaml").write_text("window: {size: 1d}\nreference: {windows: 99}")
    result = streamdrift.replay(EVENTS[:2000], {"reference": {"windows": 8}, "retraining.period": None}, config=file)
    assert (result.verdicts["reference"], len(result.windows)) == (8, 10)


def test_mistakes_are_user_errors():
    with pytest.raises(UserError, match="Cannot replay a list"):
        streamdrift.replay([{"score": 0.5}])
    with pytest.raises(UserError, match=r"Did you mean `window\.size`"):
        streamdrift.replay(EVENTS, {"size": "1d"})
    with pytest.raises(UserError, match="is empty"):
        streamdrift.replay(as_pandas(EVENTS[:0]))


def test_a_result_that_judged_nothing_warns():
    with pytest.warns(UserWarning, match=r"reference\.windows=12"):
        streamdrift.replay(EVENTS, DAILY | {"reference.windows": 168})


def test_the_written_files_hold_the_result(tmp_path, expected):
    expected.write(tmp_path)
    for name, records in zip(("windows", "events", "plans"), outputs(expected), strict=True):
        lines = (tmp_path / f"{name}.jsonl").read_text().splitlines()
        assert len([json.loads(line, parse_constant=pytest.fail) for line in lines]) == len(records)


@pytest.mark.parametrize(("year", "reason"), [(1970, Reason.PAST), (2099, Reason.FUTURE)])
@pytest.mark.parametrize("row", [0, 1000])
def test_a_wild_date_is_counted_and_moves_nothing(expected, year, reason, row):
    wild = EVENTS[:1].with_columns(ts=pl.lit(datetime(year, 1, 1), pl.Datetime("ms")))
    result = streamdrift.replay(pl.concat([EVENTS[:row], wild, EVENTS[row:]]), DAILY)
    assert result.intake.losses() == [(reason, 1)]
    assert [(w.start, w.events, w.verdict) for w in result.windows] == [
        (w.start, w.events, w.verdict) for w in expected.windows
    ]


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_the_night_that_daylight_saving_ends_loses_and_doubles_no_window(step):
    first = datetime(2026, 10, 24, 18, tzinfo=UTC)
    times = pl.Series([first + timedelta(minutes=minute) for minute in range(12 * 60)])
    clocks = times.dt.convert_time_zone("Europe/London").dt.replace_time_zone(None)
    events = EVENTS[: len(times)].with_columns(ts=clocks)[::step]
    result = streamdrift.replay(events, {"window.timezone": "Europe/London", "reference.windows": 8})
    assert [(w.start, w.events) for w in result.windows] == [(first + timedelta(hours=at), 60) for at in range(12)]


def envelope(partition, offset, payload):
    record = {"topic": "scored", "partition": partition, "offset": offset, "ts": START + YEAR, "key": None}
    return json.dumps(record | {"payload": payload}) + "\n"


def test_a_nightly_batch_on_a_topic_is_late_until_lateness_is_a_day(tmp_path):
    batches = EVENTS.sample(fraction=1, shuffle=True, seed=0).sort(pl.col("ts").dt.date(), maintain_order=True)
    lines = [envelope(0, *record) for record in enumerate(batches.write_ndjson().splitlines())]
    (file := tmp_path / "dump.json").write_text("".join(lines))
    settings = DAILY | {"window.size": "6h"}
    with pytest.warns(UserWarning, match=r"late: .* set window\.lateness to a batch's span, such as 1d"):
        streamdrift.replay(file, settings)
    assert streamdrift.replay(file, settings | {"window.lateness": "1d"}).intake.summarised == len(EVENTS)


def test_a_kcat_dump_gives_what_its_events_do(tmp_path, expected):
    payloads = EVENTS.write_ndjson().splitlines()
    lines = [envelope(part, *record) for part in range(3) for record in enumerate([None, *payloads[part::3]])]
    (file := tmp_path / "dump.json").write_text("".join(lines))
    result = streamdrift.replay(file, PLANNED)
    assert outputs(result) == outputs(expected)
    assert (result.intake.partitions, result.intake.losses()) == (3, [(Reason.TOMBSTONE, 3)])


def test_a_reference_file_gives_a_verdict_to_the_first_window(tmp_path):
    EVENTS[:2800].write_csv(file := tmp_path / "normal.csv")
    result = streamdrift.replay(EVENTS[3400:4200], DAILY | {"reference.file": file})
    assert (result.windows[0].verdict, result.windows[-1].verdict.alarm) == ("stable", True)
    with pytest.raises(UserError, match=r"reference\.file: .* fewer than two windows"):
        streamdrift.replay(EVENTS, {"reference.file": file})
