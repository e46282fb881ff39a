"""What a newcomer is told about an export with its own names, several models and mistakes in the settings."""

import csv
import json
import re
import runpy
from pathlib import Path

import polars as pl
import pytest

from streamdrift.cli.options import moment
from streamdrift.times import HOUR, instant, spoken
from tests.backtest.exports import DAILY, START, options, payments
from tests.backtest.recipes import recipe
from tests.backtest.test_label_input import advised

ROOT = Path(__file__).parents[2]
EVENTS = payments(days=3)
MODELS = EVENTS.with_columns(model=pl.Series(["ach", "cards_v2", "wire"] * 200))
ACTED = pl.col("score") > 0.6


@pytest.fixture
def replay(cli):
    def run(events, *words):
        events.write_csv("events.csv")
        _, out, err = cli("replay", "events.csv", *words)
        return out + err

    return run


def test_the_tutorial_shows_what_is_advised_for_its_file(cli):
    Path("streamdrift-demo").mkdir()
    events = EVENTS.with_columns(flagged=ACTED, label_ts="ts")
    events.write_parquet("streamdrift-demo/events.parquet")
    runpy.run_path(ROOT / "examples/export.py")
    said = advised(cli("replay", "payments.csv").err)
    assert said == advised((ROOT / "docs/tutorial.md").read_text())
    assert {"fields.id=payment_id", "fields.flagged=blocked"} < set(said)


def test_fields_that_are_named_for_a_role_are_offered_it(replay):
    decision = pl.when(ACTED).then(pl.lit("DECLINE")).otherwise(pl.lit("APPROVE"))
    events = MODELS.with_columns(DECISION=decision).rename({"id": "TXN_REF", "model": "MDL_NM", "score": "PRED_1"})
    said = advised(replay(events))
    roles = ["fields.flagged=DECISION", "values.flagged=[DECLINE]", "fields.model=MDL_NM"]
    assert said == ["fields.score=PRED_1", "fields.id=TXN_REF", *roles]
    assert "If `DECISION` is the flag and `MDL_NM` is the model, add --set" in replay(events, "--set", said[0])
    followed = replay(events, *(word for option in said for word in ("--set", option)))
    assert ("All were used" in followed, "of 3 models" in followed, "is the flag" in followed) == (True, True, False)


def test_features_with_similar_names_are_offered_no_role(replay):
    events = EVENTS.rename({"id": "customer_id", "score": "risk", "online": "ip_blocked", "city": "device_model"})
    assert advised(replay(events.with_columns(decision="amount"))) == ["fields.score=risk"]


def test_a_plan_is_told_which_field_has_the_time(cli):
    EVENTS.rename({"ts": "created_at"}).write_csv("events.csv")
    assert advised(cli("plan", "events.csv").err) == ["fields.time=created_at"]


@pytest.mark.parametrize(
    "heading",
    [
        "Read a vendor's score",
        "Read Kafka Connect or Debezium",
        "Monitor a multiclass model",
        "Monitor a regression model",
    ],
)
def test_a_recipes_event_gets_only_the_warning_that_the_page_foretells(cli, heading):
    blocks = recipe(heading)
    Path("feed.jsonl").write_text(blocks["json"])
    Path("feed.yaml").write_text(blocks["yaml"])
    out = cli("replay", "feed.jsonl", "--config", "feed.yaml").out
    assert f"`{out.splitlines()[0]}`" in (ROOT / "docs/recipes.md").read_text()
    assert re.findall("Warning: (.*?) of", out) == ["Nothing was judged: 1 event made 1 window"]


def test_a_field_that_is_null_is_told_from_one_that_is_missing(cli):
    Path("feed.jsonl").write_text(json.dumps({"ts": START, "score": 0.5, "card": None, "Email Address": "a@b"}))
    out = cli("replay", "feed.jsonl", "--set", "fields.entity=card", "--set", "fields.exclude=[email]").out
    assert "`card`, which is null in the first records." in out
    assert "`email`, which the first records lack. Did you mean `Email Address`?" in out


def test_one_of_a_thing_is_singular(replay):
    unscored = EVENTS[:1].with_columns(ts=None)
    assert "Read 2 records from events.csv. 1 was used." in replay(pl.concat([EVENTS[:1], unscored]))
    assert "The only record of events.csv could not be used." in replay(EVENTS[:1].with_columns(score=7))


def test_a_month_without_labels_shows_no_count_of_positives(replay):
    def month(events):
        replay(events, *options(DAILY), "--out", "out")
        (row,) = csv.DictReader(Path("out/performance.csv").read_text().splitlines())
        return row["events"], row["positives"], row["provisional"], ">no labels<" in Path("out/report.html").read_text()

    assert month(EVENTS.drop("label")) == ("600", "", "", True)
    assert month(EVENTS.with_columns(label=0)) == ("600", "0", "false", False)


def test_the_labels_of_other_models_are_not_called_unmatched(replay):
    MODELS[:30].select("id", "label", label_ts=pl.col("ts").dt.offset_by("1d")).write_csv("labels.csv")
    said = replay(MODELS.drop("label"), *options(DAILY), "--labels", "labels.csv")
    assert "Read 30 labels, 30 joined.\n" in said
    assert "by model: ach 10, cards_v2 10, wire 10." in said


def test_what_holds_for_several_models_is_said_once(replay):
    assert "Warning: ach, cards_v2, wire: Nothing was judged" in replay(MODELS, *options(DAILY))


def test_a_sweep_says_why_nothing_was_judged_and_names_each_mistake_once(replay):
    Path("known.csv").write_text("start,end,model\n2026-03-03,2026-03-04,cards\n")
    words = "--incidents", "known.csv", "--set", "fields.entity=cty", "--set", "models.wires.cutoff=0.5"
    said = replay(MODELS, "--sweep", "window.size=12h,1d", *words)
    assert "window.size=1d: ach: Nothing was judged: 200 events made 3 windows of 1d, and the reference takes" in said
    unknown = "Warning: A known incident names the model `cards`, which has no events here. Did you mean `cards_v2`?"
    assert [said.count(text) for text in (unknown, "Did you mean `city`?", "Did you mean `wire`?")] == [1, 1, 1]
    assert unknown in replay(MODELS, *words)


def test_a_time_can_be_copied_from_a_message():
    assert moment(spoken(instant(START + HOUR)), "Asia/Tokyo") == START + HOUR
