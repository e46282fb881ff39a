"""Files as databases, spreadsheets and people save them are read as the clean one is."""

import gzip
import json
import re
from datetime import datetime

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.files import formats, sorting
from streamdrift.files.inputs import Input
from streamdrift.files.readers import splitting
from streamdrift.ingest.reasons import Reason
from tests.backtest.exports import as_read, payments

EVENTS = payments(days=20, per_day=20)
CSV = EVENTS.write_csv(datetime_format="%F %T")
JSONL = EVENTS.write_ndjson()
CLEAN = as_read(EVENTS)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """So that these small files cross every boundary that large ones do."""
    monkeypatch.setattr(formats, "ROWS", 70)
    monkeypatch.setattr(formats, "_BYTES", 9000)
    monkeypatch.setattr(splitting, "_CHARACTERS", 3000)
    monkeypatch.setattr(sorting, "_BLOCK", 16)
    monkeypatch.setattr(sorting, "_RUNS", 3)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="events.csv"):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return save


def refusal(file, *overrides):
    with pytest.raises(UserError) as caught:
        as_read(file, *overrides)
    return str(caught.value)


def dated(pattern, events=EVENTS):
    return events.write_csv(datetime_format=pattern)


def spelled(spell, columns=("amount", "balance"), **how):
    return EVENTS.with_columns(pl.col(columns).map_elements(spell, pl.String)).write_csv(**how)


def swapped(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


TABLES = {
    "clean": CSV,
    "a BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "tabs": EVENTS.write_csv(separator="\t"),
    "pipes": EVENTS.write_csv(separator="|"),
    "semicolons and decimal commas": EVENTS.write_csv(separator=";", decimal_comma=True, datetime_format="%F %T"),
    "a sep line": "sep=;\n" + EVENTS.write_csv(separator=";"),
    "all quoted": EVENTS.write_csv(quote_style="always"),
    "Score for score": CSV.replace("id,ts,score,label", " ID ,TS,Score,LABEL"),
    "a title": "Scored payments, March\nExported by: risk;;\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n,,,,,,,\n"),
    "empty columns": CSV.replace("\n", ",,\n"),
    "pandas' index": EVENTS.with_row_index("").write_csv().removeprefix('""'),
    "two exports end to end": dated("%F %T", EVENTS[:150]) + dated("%F %T", EVENTS[150:]),
    "NULL": EVENTS.write_csv(null_value="NULL"),
    "NA, which is also a city": EVENTS.write_csv(null_value="NA"),
    "a spreadsheet's error": EVENTS.write_csv(null_value="#DIV/0!"),
    "ids and labels as floats": EVENTS.cast({"id": pl.Float64, "label": pl.Float64}).write_csv(),
    "TRUE and FALSE": spelled(lambda value: str(bool(value)).upper(), ["label", "online"]),
    "thousands": spelled("{:,}".format),
    "thousands with points": spelled(swapped, ["score", "amount", "balance"], separator=";"),
    "thousands with spaces": spelled(lambda number: swapped(number).replace(".", "\u202f"), separator=";"),
    "currency": spelled(lambda number: f"${number:,}" if number > 0 else f"(${-number:,})"),
    "a trailing minus": spelled(lambda number: f"{abs(number)}{'-' * (number < 0)}"),
    "percent": spelled("{:.2%}".format, ["score"]),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%-m/%-d/%y %-I:%M %p"),
    "points in dates": dated("%d.%m.%Y %H:%M:%S"),
    "month names": dated("%d-%b-%Y %H:%M"),
    "hours with one digit": dated("%F %-H:%M"),
    "digits only": dated("%Y%m%d%H%M%S"),
    "epoch seconds": dated("%s"),
    "newest first": EVENTS.reverse().write_csv(),
    "unsorted": EVENTS.sample(fraction=1, shuffle=True, seed=0).write_csv(),
}
LINES = {
    "clean": JSONL,
    "a BOM and CRLF": "\ufeff" + JSONL.replace("\n", "\r\n"),
    "empty lines": "\n" + JSONL.replace("\n", "\n \n"),
    "no last newline": JSONL.rstrip(),
    "bare NaN": JSONL.replace("null", "NaN"),
    "day first": EVENTS.with_columns(pl.col("ts").dt.strftime("%d/%m/%Y %H:%M")).write_ndjson(),
    "numbers as text": EVENTS.cast(pl.String).write_ndjson(),
    "a features object": EVENTS.select(EVENTS.columns[:4], features=pl.struct(EVENTS.columns[4:])).write_ndjson(),
    "newest first": EVENTS.reverse().write_ndjson(),
    "unsorted": EVENTS.sample(fraction=1, shuffle=True, seed=0).write_ndjson(),
}


def test_the_clean_frame_is_read_whole():
    events, reasons = CLEAN
    assert [event[1:4] for event in events] == EVENTS.select(pl.col("ts").dt.epoch("ms"), "score", "label").rows()
    assert not reasons


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table(saved, text):
    assert as_read(saved(text)) == CLEAN


@pytest.mark.parametrize("text", LINES.values(), ids=LINES)
def test_json_lines(saved, text):
    assert as_read(saved(text, "events.jsonl")) == CLEAN


@pytest.mark.parametrize(
    "changed",
    [
        EVENTS.cast({"amount": pl.Decimal(12, 2), "id": pl.Decimal(20, 0), "city": pl.Categorical, "label": bool}),
        EVENTS.with_columns(pl.col("ts").dt.cast_time_unit("ns").dt.convert_time_zone("Asia/Tokyo")),
        EVENTS.select(EVENTS.columns[:4], features=pl.struct(EVENTS.columns[4:])),
        EVENTS.rename({"score": "SCORE"}).reverse(),
    ],
)
def test_parquet(tmp_path, changed):
    changed.write_parquet(file := tmp_path / "events [1].parquet", row_group_size=90)
    assert as_read(file) == CLEAN


def test_parquet_with_types_that_polars_lacks(tmp_path):
    table = EVENTS.to_arrow()
    columns = {name: table[name] for name in table.column_names} | {
        "ts": table["ts"].cast(pa.timestamp("ms", "+05:30")),
        "label": table["label"].cast(pa.decimal256(76, 38)),
        "city": table["city"].cast(pa.string()).cast(pa.json_()),
    }
    pq.write_table(pa.table(columns), file := tmp_path / "events.parquet")
    assert as_read(file) == CLEAN


@pytest.mark.parametrize("name", ["EVENTS.CSV", "export.txt", "dump"])
def test_a_name_that_gives_no_format(saved, name):
    assert as_read(saved(JSONL if name == "dump" else CSV, name)) == CLEAN


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("zst", zstandard.compress)])
def test_a_compressed_file_is_read_whole_or_refused(saved, suffix, compress):
    for text, name in ((CSV.encode(), f"events.csv.{suffix}"), (JSONL.encode(), f"events.jsonl.{suffix}")):
        assert as_read(saved(compress(text[:999]) + compress(text[999:]), name)) == CLEAN
        assert "cut off" in refusal(saved(compress(text[:999]) + compress(text[999:])[:-40], name))
        assert "not compressed as its name says" in refusal(saved(text, name))


def test_a_folder_may_mix_formats_in_any_order(saved, tmp_path):
    saved(EVENTS[300:].write_csv(), "a.csv")
    saved(gzip.compress(EVENTS[:100].write_ndjson().encode()), "older/b.jsonl.gz")
    EVENTS[100:300].write_parquet(tmp_path / "c.parquet")
    for name in ("empty.csv", "_SUCCESS", ".a.csv.crc", *(f"out/{name}" for name in formats.OUTPUTS)):
        saved("" if name == "empty.csv" else "{}", name)
    assert as_read(tmp_path) == CLEAN
    saved(JSONL, "b.jsonl.1")
    assert "b.jsonl.1" in Input(tmp_path, load()).notes[0]


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson])
def test_a_folders_name_gives_the_model_but_no_feature(saved, tmp_path, write):
    suffix = "csv" if write is pl.DataFrame.write_csv else "json"
    saved(write(EVENTS[:200]), f"model=aml/month=3/part.{suffix}")
    saved(write(EVENTS[200:]), f"model=cards%20eu/month=3/part.{suffix}")
    assert as_read(tmp_path) == as_read(EVENTS.with_columns(model=pl.Series(["aml"] * 200 + ["cards eu"] * 200)))


def test_a_number_that_could_be_read_two_ways_goes_by_its_column_then_by_the_score(saved):
    table = "ts;score;items;rate\n2026-03-02;0,5;1.234;1.250\n2026-03-03;0,25;2.000;1.5\n"
    meant = {"ts": ["2026-03-02", "2026-03-03"], "score": [0.5, 0.25], "items": [1234, 2000], "rate": [1.25, 1.5]}
    assert as_read(saved(table)) == as_read(pl.DataFrame(meant))


def test_dates_that_could_be_read_two_ways_name_the_setting(saved):
    file = saved(dated("%d/%m/%Y %H:%M", early := EVENTS.filter(pl.col("ts") < datetime(2026, 3, 13))))
    message = refusal(file)
    assert "'02/03/2026 00:00' can be read two ways" in message
    assert as_read(file, re.search(r"--set '(.*)'  \(the day", message)[1]) == as_read(early)


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        ("", "events.csv", "is empty"),
        ("\n\n", "events.jsonl", "is empty"),
        ("ts,score\n", "events.csv", "is empty"),
        ("", "events.parquet", "is empty, cut off, or not Parquet"),
        (CSV.encode("cp1252"), "events.csv", "is not UTF-8 text"),
        (CSV.encode("utf-16"), "events.txt", "is not UTF-8 text"),
        (JSONL.encode("utf-16"), "events.jsonl", "is not UTF-8 text"),
        (json.dumps([{"score": 0.5}]), "events.json", "one event a line"),
        ('ts,score,note\n1,0.5,"open\n2,0.5,x\n', "events.csv", "line 2: a quotation mark is never closed"),
        ("ts,score,score\n1,0.5,0.6\n", "events.csv", "two columns named 'score'"),
        ("ts,score\n46082.5,0.5\n", "events.csv", "a spreadsheet's day numbers"),
        (",".join(f"f{at}" for at in range(1001)) + "\n1\n", "events.csv", "over 1,000 columns"),
        ("PK", "events.xlsx", "is a workbook, which is unsupported"),
        ("\n", "events.pb", "is Protobuf, which is unsupported"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(saved, content, name, said):
    assert said in refusal(saved(content, name))


def test_parquet_that_is_cut_off_or_has_no_rows(saved, tmp_path):
    EVENTS.write_parquet(file := tmp_path / "events.parquet")
    assert "cut off" in refusal(saved(file.read_bytes()[:-100], file.name))
    EVENTS.clear().write_parquet(file)
    assert "is empty" in refusal(file)


def test_a_path_with_no_events(tmp_path):
    assert "There is no file or folder" in refusal(tmp_path / "absent.csv")
    assert "holds no file" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [(CSV, "events.csv", Reason.BAD_ROW), (JSONL, "events.jsonl", Reason.NOT_JSON)],
    ids=[0, 1],
)
def test_a_file_cut_off_mid_line_loses_only_that_line(saved, text, name, reason):
    assert as_read(saved(text[:-25], name)) == (CLEAN[0][:-1], [reason])
    assert "cut off" in reason.advice


def test_a_row_with_a_cell_too_many_is_rejected_rather_than_shifted(saved):
    events, reasons = as_read(saved(CSV.replace('"Paris, TX"', "Paris, TX", 1)))
    assert (len(events), reasons) == (len(EVENTS) - 1, [Reason.BAD_ROW])


def test_a_file_is_read_a_chunk_at_a_time(saved, tmp_path):
    EVENTS.write_parquet(tmp_path / "events.parquet")
    for file in (saved(CSV), saved(JSONL, "events.jsonl"), tmp_path / "events.parquet"):
        assert max(map(len, Input(file, load()).stored())) <= 100


@pytest.mark.parametrize("odd", ["*", "^a.*$", 'a"b\\c', "two\nlines"])
@pytest.mark.parametrize("column", ["score", "ts", "amount", "city"])
def test_a_column_may_have_any_name(tmp_path, odd, column):
    role = {"score": [f"fields.score={odd}"], "ts": [f"fields.time={odd}"]}.get(column, [])
    events = EVENTS.rename({column: odd})
    events.write_ndjson(tmp_path / "whole.jsonl")
    expected = as_read(tmp_path / "whole.jsonl", *role)
    assert len(expected[0]) == len(EVENTS)
    (mixed := tmp_path / "mixed").mkdir()
    events[:100].write_ndjson(mixed / "c.jsonl")
    events[100:200].write_parquet(mixed / "b.parquet")
    events[200:].write_csv(mixed / "a.csv")
    events.reverse().write_csv(tmp_path / "reversed.csv")
    assert as_read(mixed, *role) == as_read(tmp_path / "reversed.csv", *role) == expected
