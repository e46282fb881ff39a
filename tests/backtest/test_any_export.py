"""Scores on any scale, values in lists and envelopes, and the tables that warehouses write."""

import json
from base64 import b64encode
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import logit

import streamdrift
from streamdrift.config import load
from streamdrift.config.scale import ScoreScale
from streamdrift.errors import UserError
from streamdrift.files.inputs import Input
from streamdrift.files.label_files import read_label_file
from streamdrift.files.publishing import payloads
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.reading import read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.ingest.table import Table
from streamdrift.times import DAY, HOUR
from tests.backtest.exports import DAILY, START, as_read, options, payments
from tests.backtest.recipes import recipe
from tests.backtest.test_label_input import advised
from tests.ingest.test_decoding_events import GOOD, NOON, features, read

EVENTS = payments(days=3)
ROWS = [json.loads(line) for line in EVENTS.write_ndjson().splitlines()]
CLEAN = as_read(EVENTS)
SCORE = pl.col("score")


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="events.jsonl"):
        (file := tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return file

    return save


def refusal(source, *overrides):
    with pytest.raises(UserError) as caught:
        as_read(source, *overrides)
    return str(caught.value)


def followed(cli, file):
    """The overrides that a replay advises, and what it said."""
    _, out, err = cli("replay", file)
    return [option for option in advised(out + err) if not option.startswith(("window", "reference"))], out + err


@pytest.mark.parametrize("ends", [(0, 1), (0, 999), (850, 300), (-1, 1), "any", "any_reversed"])
def test_a_scale_is_monotone_and_has_an_inverse(ends):
    scale = ScoreScale(ends)
    scores = np.sinh(np.linspace(-14, 14, 999)) if isinstance(ends, str) else np.linspace(*scale.bounds, 999)
    units = scale.to_unit(scores)
    assert (np.sign(np.diff(units)) == (-1 if scale.is_reversed else 1)).all()
    assert 0 <= units.min() <= units.max() <= 1
    assert scale.from_unit(units) == pytest.approx(scores, rel=1e-6, abs=1e-9)


def test_a_score_off_its_scale_or_no_number_is_rejected():
    records = [{"score": score} for score in (850, 300, 299, "high", None)]
    batch = read(records, "values.score_range=[850,300]")
    assert batch.reason.tolist() == [0, 0, Reason.BAD_SCORE, Reason.BAD_SCORE, Reason.NO_SCORE]
    assert batch.score[:2].tolist() == [0, 1]
    assert read(records, "values.score_range=any").reason.tolist() == [0, 0, 0, Reason.BAD_SCORE, Reason.NO_SCORE]


def test_a_cutoff_is_in_the_units_of_its_own_model():
    settings = load(None, ["cutoff=0.5", "models.a.values.score_range=[800,300]", "models.a.cutoff=400"])
    assert (settings.model("a").cutoff, settings.model("a").written()["cutoff"]) == (0.8, 400)
    assert load(None, ["cutoff=0.5", "models.a.values.score_range=[0,999]"]).model("a").cutoff == "auto"
    for wrong in ("cutoff=1200", "alerts.limits={mean_score: [-5, 40]}"):
        with pytest.raises(UserError, match=r"0 (and|to) 999"):
            load(None, ["values.score_range=[0,999]", wrong])


def test_the_same_fault_is_found_at_the_same_time_on_every_scale():
    events = payments().drop("label").with_columns(flagged=SCORE > 0.7)
    scales = [
        (SCORE, [0, 1]),
        ((SCORE * 999).round(), [0, 999]),
        (850 - SCORE * 550, [850, 300]),
        (logit(SCORE), "any"),
    ]
    alarms = []
    for score, ends in scales:
        result = streamdrift.replay(events.with_columns(score=score), DAILY | {"values.score_range": ends})
        alarms.append([at for at, window in enumerate(result.windows) if window.verdict.alarm])
    assert alarms[0][0] in (18, 19)
    assert all(abs(own[0] - alarms[0][0]) <= 1 for own in alarms)


@pytest.mark.parametrize(
    ("score", "ends"),
    [
        (SCORE * 100, "[0,100]"),
        (850 - SCORE * 550, "[850,300]"),
        (logit(SCORE), "any"),
        (-logit(SCORE), "any_reversed"),
    ],
)
def test_advice_gives_the_range_and_the_direction(cli, score, ends):
    EVENTS.with_columns(score=score).write_csv("named.csv")
    assert followed(cli, "named.csv")[0] == [f"values.score_range={ends}"]
    EVENTS.with_columns(risk=score).drop("score").write_csv("other.csv")
    assert followed(cli, "other.csv")[0] == ["fields.score=risk", f"values.score_range={ends}"]


VENDOR = ["models.v.fields={score: risk, time: at, label: outcome, exclude: [name]}"]
VENDOR += ["models.v.values={score_range: [0, 1000], positive: [bad]}"]


def test_each_model_is_read_by_its_own_fields_and_values(saved, tmp_path):
    vendor = {"model": "v", "risk": 250, "at": "2026-07-01T12:00:00Z", "outcome": "bad", "name": "Ann", "km": 2}
    rows = [GOOD | {"name": "visa", "label": 0}, vendor, GOOD | {"name": "amex"}]
    pl.DataFrame(rows).write_csv(tmp_path / "events.csv")
    for file in (saved(rows), tmp_path / "events.csv"):
        batch = Input(file, load(None, VENDOR)).head.batch
        assert (batch.score.tolist(), batch.time.tolist()) == ([0.25] * 3, [NOON] * 3)
        assert batch.label.tolist() == [NO, YES, UNKNOWN]
        assert features(batch) == [{"amount": 3, "name": "visa"}, {"km": 2}, {"amount": 3, "name": "amex"}]
    assert b"Ann" not in Payloads([json.dumps(vendor).encode()], load(None, VENDOR).guarded_fields).redacted(0)
    with pytest.raises(UserError, match="cannot differ by model"):
        load(None, ["models.v.fields.model=name"])


def test_a_label_that_names_no_model_is_read_by_the_first_model_that_fits():
    batch = read([{"id": 1, "outcome": "bad"}, {"id": 2, "label": 0}, {"id": 3}], *VENDOR, reader=read_labels)
    assert (batch.reason.tolist(), batch.label[:2].tolist()) == ([0, 0, Reason.BAD_LABEL], [YES, NO])
    assert batch.id_texts(np.arange(3)) == ["1", "2", "3"]


def vector(*values):
    return {"type": 1, "size": None, "indices": None, "values": list(values)}


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda p: [1 - p, p], "score.1"),
        (lambda p: [[1 - p, p]], "score.0.1"),
        (lambda p: vector(1 - p, p), "score.1"),
        (lambda p: json.dumps([1 - p, p]), "score.1"),
        (lambda p: {"value": p}, "score.value"),
        (lambda p: [{"name": "fraud", "value": p}], "score.fraud"),
    ],
)
def test_advice_gives_the_path_to_a_score_inside_something(cli, saved, tmp_path, wrap, path):
    rows = [row | {"score": wrap(row["score"])} for row in ROWS]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "events.parquet")
    for file in (saved(rows), tmp_path / "events.parquet"):
        overrides, said = followed(cli, file)
        assert overrides == [f"fields.score={path}"]
        assert "`score` holds a list" in said or "`score` holds an object" in said
        assert as_read(file, *overrides) == CLEAN


def test_advice_gives_the_paths_to_a_time_and_a_label_inside_something(cli, saved):
    file = saved([row | {"ts": {"$date": row["ts"]}} for row in ROWS])
    assert as_read(file, *followed(cli, file)[0]) == CLEAN
    file = saved([row | {"label": [row["label"]]} for row in ROWS])
    assert as_read(file, *followed(cli, file)[0]) == CLEAN


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1.5, "GB"], {"0": 1.5, "1": "GB", "amount": 3}),
        (vector(1.5, 2), {"0": 1.5, "1": 2, "amount": 3}),
        ({"type": 0, "size": 3, "indices": [1], "values": [4.0]}, {"0": 0, "1": 4, "2": 0, "amount": 3}),
        ([{"key": "age", "value": 4}], {"age": 4}),
        ('{"age": 4}', {"age": 4}),
        ({"embedding": [1, 2], "tags": ["a", "b"]}, {"embedding.0": 1, "embedding.1": 2, "tags": "['a', 'b']"}),
    ],
)
def test_entries_are_features_in_json_in_parquet_and_once_published(saved, tmp_path, given, expected):
    files = [saved([event := GOOD | {"features": given}])]
    if given != [1.5, "GB"]:  # Parquet has no list of mixed types
        pq.write_table(pa.Table.from_pylist([event]), table := tmp_path / "events.parquet")
        files += [table, saved(map(json.loads, payloads(table, load())), "published.jsonl")]
    for file in files:
        assert features(Input(file, load()).head.batch) == [expected]


def test_a_parquet_map_is_an_object(tmp_path):
    pairs = pa.array([[("age", 4.0)], [("km", 2.0)]], pa.map_(pa.string(), pa.float64()))
    pq.write_table(pa.table({"ts": [NOON] * 2, "score": [0.5] * 2, "features": pairs}), file := tmp_path / "a.parquet")
    assert features(Input(file, load()).head.batch) == [{"age": 4}, {"km": 2}]


def test_a_list_with_a_hidden_part_is_left_out_whole():
    event = GOOD | {"parties": [{"name": "Ann", "iban": "X1"}], "rates": [1, 2]}
    for hidden in ("exclude=[parties.name, rates.1]", "exclude=[parties.0.name, rates.1]"):
        assert features(read([event], f"fields.{hidden}")) == [{"amount": 3, "rates.0": 1}]


@pytest.mark.parametrize(
    ("events", "overrides"),
    [
        (EVENTS, ["fields.features=[amont]"]),
        (EVENTS.select("ts", "score", features="blob" + pl.col("id").cast(str)), []),
    ],
)
def test_it_is_loud_when_no_expected_feature_can_be_watched(cli, events, overrides):
    events.write_csv("events.csv")
    out = cli("replay", "events.csv", *(word for each in overrides for word in ("--set", each))).out
    assert "WARNING: No feature of the model default can be watched" in out
    EVENTS.select("ts", "score").write_csv("events.csv")
    assert "No feature" not in cli("replay", "events.csv").out


def test_codes_are_categories_by_the_setting_or_by_their_type(tmp_path):
    records = [GOOD | {"mcc": code} for code in (742, 742.0, "0742", None)]
    assert [each.get("mcc") for each in features(read(records, "fields.categorical=[mcc]"))] == ["742"] * 3 + [None]
    for codes in ([742, 5411], ["742", "5411"]):
        pd.DataFrame({"ts": NOON, "score": 0.5, "mcc": pd.Categorical(codes)}).to_parquet(
            file := tmp_path / "a.parquet"
        )
        assert features(Input(file, load()).head.batch) == [{"mcc": "742"}, {"mcc": "5411"}]
    # A stream of JSON has no such types, so a reference for it must not go by them.
    assert features(Input(file, load(None, [f"reference.file={file}"])).head.batch)[0] == {"mcc": 742}


def test_a_pandas_index_is_no_feature_even_when_shuffled():
    rng = np.random.default_rng(0)
    columns = {name: rng.permutation(500) for name in ("Unnamed: 0", "__index_level_0__", "index", "income")}
    assert not_features(Table.of(columns, 500), np.arange(500)).keys() == columns.keys() - {"income"}


def test_a_reference_in_capitals_describes_the_same_features(tmp_path):
    payments(days=15, drift=(), seed=1).rename(str.upper).write_parquet(file := tmp_path / "reference.parquet")
    stream = payments(days=8, drift=range(5, 8)).drop("label")
    result = streamdrift.replay(stream, DAILY | {"reference.file": file})
    moved = [{feature.name for feature in window.features} for window in result.windows]
    assert "AMOUNT" in moved[-1]
    assert "BALANCE" not in set().union(*moved)


@pytest.mark.parametrize(
    ("times", "said", "unit", "first"),
    [
        (20514 + np.arange(600) // 200, "fields.time_format=days", "days", START),
        (np.arange(600) // 9, "fields.time_format", "hours", 0),
        (202603 + np.arange(600) // 200, "fields.time_format", "%Y%m", START - DAY),
    ],
)
def test_numbers_that_are_no_epoch_times_name_the_setting_that_reads_them(times, said, unit, first):
    events = EVENTS.with_columns(ts=times)
    assert said in refusal(events)
    assert as_read(events, f"fields.time_format={unit}")[0][0][1] == first
    assert read([GOOD | {"ts": int(times[-1])}]).reason.tolist() == [Reason.BAD_TIME]


def test_hours_written_as_ten_digits():
    hourly = EVENTS.with_columns(pl.col("ts").dt.truncate("1h"))
    assert as_read(hourly.with_columns(pl.col("ts").dt.strftime("%Y%m%d%H").cast(int))) == as_read(hourly)


def test_sparks_times_are_instants_whatever_the_zone(tmp_path):
    table = EVENTS.with_columns(label_ts=date(9999, 12, 31)).cast({"label_ts": pl.Datetime("ms")}).to_arrow()
    pq.write_table(table, file := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    batch = Input(file, load(None, ["window.timezone=America/New_York"])).head.batch
    assert (batch.time[0], batch.label_unreadable.all()) == (START, True)


def delta_table(folder, *commits):
    (log := folder / "_delta_log").mkdir()
    for number, actions in enumerate(commits):
        (log / f"{number:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))
    return log


def test_a_delta_table_has_only_the_files_that_its_log_keeps(tmp_path):
    for name, part in {"old": EVENTS, "a b": EVENTS[:100], "c": EVENTS[100:], "uncommitted": EVENTS}.items():
        part.write_parquet(tmp_path / f"{name}.parquet")
    old, first, second = ({"path": f"{name}.parquet"} for name in ("old", "a%20b", "c"))
    log = delta_table(tmp_path, [{"add": old}], [{"remove": old}, {"add": first}], [{"add": second}])
    assert as_read(tmp_path) == CLEAN
    (log / f"{0:020}.json").unlink()
    assert "log of the Delta table" in refusal(tmp_path)
    pq.write_table(pa.Table.from_pylist([{"add": first}]), log / f"{1:020}.checkpoint.parquet")
    assert as_read(tmp_path) == CLEAN
    (log / f"{3:020}.json").write_text(json.dumps({"add": second | {"deletionVector": {"cardinality": 1}}}))
    assert "deletion vectors" in refusal(tmp_path)


def test_parts_with_no_extension_are_read_by_their_content(saved, tmp_path):
    EVENTS[:100].write_parquet(tmp_path / "20260302_00001")
    saved(ROWS[100:], "part-00002")
    (tmp_path / "README").write_text("Scored payments")
    assert as_read(tmp_path) == CLEAN


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", EVENTS.write_csv(include_header=False), "has no header"),
        *(
            ("a.json", EVENTS.to_pandas().to_json(orient=orient, date_format="iso"), "lines=True")
            for orient in ("columns", "index", "split", "table")
        ),
        ("a.json", "".join(map(json.dumps, ROWS)), "jq -c ."),
        ("a.json", json.dumps({"events": ROWS}), """jq -c '.["events"][]'"""),
    ],
    ids=range(7),
)
def test_a_file_of_another_shape_is_refused_with_the_cause(tmp_path, name, text, said):
    (file := tmp_path / name).write_text(text)
    assert said in refusal(file)


def test_times_in_an_unnamed_index_are_found(cli):
    EVENTS.to_pandas().set_index("ts").rename_axis(None).to_csv("events.csv")
    assert as_read(Path("events.csv"), *followed(cli, "events.csv")[0]) == CLEAN


def connect(row):
    return {"schema": {"type": "struct"}, "payload": row}


def change(row, op="c", at=NOON):
    return {"before": None, "after": row, "source": {"lsn": 7}, "op": op, "ts_ms": at}


@pytest.mark.parametrize(
    ("wrap", "prefix"),
    [
        (lambda row, op: change(row, op), "after"),
        (lambda row, op: connect(change(row, op)), "payload.after"),
        (lambda row, op: connect((row or {}) | {"__op": op}), "payload"),
    ],
)
def test_an_update_or_a_delete_is_no_second_event(cli, saved, wrap, prefix):
    rows = [row | {"model": "cards"} for row in ROWS]
    file = saved([*(wrap(row, "c") for row in rows), *(wrap(row, "u") for row in rows[:50]), wrap(None, "d")])
    expected = as_read(saved(rows, "plain.jsonl"))[0]
    assert as_read(file) == (expected, [Reason.TOMBSTONE] * 51)

    # Paths may also lead into the envelope, and then advice names the other roles.
    score = f"fields.score={prefix}.score"
    overrides = [score, *advised(cli("replay", file, "--set", score).err)]
    events, reasons = as_read(file, *overrides)
    assert ([(*each[:4], each[5]) for each in events], len(reasons)) == (
        [(*each[:4], each[5]) for each in expected],
        51,
    )
    names = Input(file, load(None, overrides)).head.batch.features(np.arange(9)).names
    assert names == [f"{prefix}.{name}" for name in ("amount", "balance", "city", "online")]


def test_a_table_of_changes_is_read_like_their_topic(tmp_path):
    pl.DataFrame([*map(change, ROWS), change(ROWS[0], "u")]).write_parquet(file := tmp_path / "changes.parquet")
    assert as_read(file) == (CLEAN[0], [Reason.TOMBSTONE])


def test_an_update_brings_its_label_from_the_time_of_the_change(saved):
    row = GOOD | {"id": 7, "label": None}
    records = [change(row), change(row | {"label": 1}, "u", NOON + HOUR), change(None, "d")]
    batch = read(records)
    assert (batch.label_update.tolist(), batch.label[1], batch.label_time[1]) == (
        [False, True, False],
        YES,
        NOON + HOUR,
    )
    ((_, _, labels),) = read_label_file(saved(records), load())
    assert labels.label_time[labels.reason == 0].tolist() == [NOON + HOUR]
    assert not any(Reason(reason).rejected for reason in labels.reason)


def test_a_decimal_in_base64_with_no_schema_is_named(cli, saved):
    file = saved([row | {"score": b64encode(round(row["score"] * 1e4).to_bytes(3)).decode()} for row in ROWS])
    assert "`score` holds base64" in (err := cli("replay", file).err)
    assert "decimal.format=NUMERIC" in err


def test_a_time_in_base64_is_named(cli, saved):
    file = saved([row | {"ts": b64encode(row["ts"].encode()).decode()} for row in ROWS])
    assert "`ts` holds base64, not a time" in cli("replay", file).err


def test_the_recipe_for_debezium(tmp_path):
    blocks = recipe("Read Kafka Connect or Debezium")
    (config := tmp_path / "settings.yaml").write_text(blocks["yaml"])
    (file := tmp_path / "changes.jsonl").write_text(json.dumps(json.loads(blocks["json"])))
    batch = Input(file, load(config)).head.batch
    assert (batch.reason[0], batch.score[0], batch.time[0]) == (0, 0.93, START + 9.5 * HOUR)
    assert (batch.id_texts(np.arange(1)), features(batch)) == (["7"], [{"amount": 12.5}])


def test_the_recipe_for_a_vendors_score(cli, saved, tmp_path):
    blocks = recipe("Read a vendor's score")
    (tmp_path / "settings.yaml").write_text(blocks["yaml"])
    rows = [
        json.loads(blocks["json"])
        | {"txn": row["id"], "created": row["ts"].isoformat(), "amount": row["amount"], "mcc": 5411 + row["online"]}
        | {"vendor": {"risk": round(999 * row["score"]), "decision": "DECLINE" if row["score"] > 0.7 else "APPROVE"}}
        | {"outcome": "fraud" if row["label"] else "legit"}
        for row in payments().iter_rows(named=True)
    ]
    status, out, _ = cli("replay", saved(rows), "--config", "settings.yaml", *options(DAILY), "--fail-on", "virtual")
    assert (status, "All were used" in out, "1 incident:" in out, "Try:" in out) == (1, True, True, False)


def test_truths_in_the_column_of_times_are_refused():
    with pytest.raises(UserError, match="Times in `ts` such as true are not epoch times"):
        Input(pl.DataFrame({"ts": ["true", "false"], "score": [0.1, 0.2]}), load())
