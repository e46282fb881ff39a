"""Scales, fields by model and change feeds, followed through to the verdicts."""

import json

import polars as pl
import pytest

import streamdrift
from streamdrift.times import DAY, millis
from tests.backtest.exports import DAILY, START, payments


def test_a_limit_on_the_mean_score_is_in_the_scores_own_units():
    events = payments().drop("label").with_columns(score=850 - 550 * pl.col("score"))
    settings = DAILY | {"values.score_range": [850, 300], "alerts.limits": {"mean_score": [600, None]}}
    breached = [window for window in streamdrift.replay(events, settings).windows if window.breaches]
    assert millis(breached[0].start) == START + 18 * DAY
    assert breached[0].breaches[0].value == pytest.approx(events["score"][3600:3800].mean(), abs=1)


def test_a_models_own_list_of_features_overrules_the_guess():
    events = payments(days=16).with_columns(model=pl.lit("a"), serial=pl.col("id"))
    result = streamdrift.replay(events, DAILY | {"models.a.fields.features": ["serial"]})
    assert not [notice for notice in result.notices if "Not treated as features" in notice.text]


def test_a_frames_categories_of_numbers_are_codes():
    events = payments(days=16).to_pandas().assign(mcc=lambda frame: (5411 + frame.online).astype("category"))
    assert streamdrift.replay(events, DAILY).settings.fields.categorical == ("mcc",)


def test_labels_that_come_as_updates_give_the_verdicts_of_labels_in_events(tmp_path):
    wrong = pl.when(pl.col("ts") >= START + 22 * DAY).then(1 - pl.col("label")).otherwise("label")
    events = payments(days=30, drift=()).with_columns(pl.col("ts").dt.epoch("ms")).with_columns(label=wrong)
    changes = [{"after": row | {"label": None}, "op": "c", "ts_ms": row["ts"]} for row in events.to_dicts()]
    changes += [{"after": row, "op": "u", "ts_ms": row["ts"] + DAY} for row in events.to_dicts()]
    changes.sort(key=lambda change: change["ts_ms"])
    (file := tmp_path / "changes.jsonl").write_text("".join(json.dumps(change) + "\n" for change in changes))
    inline, updated = (
        [window.verdict.value for window in streamdrift.replay(source, DAILY | {"labels.maturity": "2d"}).windows]
        for source in (events.with_columns(label_ts=pl.col("ts") + DAY), file)
    )
    assert "confirmed" in inline
    assert updated == inline
