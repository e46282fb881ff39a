"""Multiclass and regression models as users meet them: their settings, inputs, outputs and restarts."""

import json
import re
from functools import cache
from uuid import uuid4

import numpy as np
import polars as pl
import pytest

import streamdrift
from benchmarks.tasks import CLASSES, multiclass, regression
from benchmarks.traffic import Traffic
from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.stage_stats import StageStats
from streamdrift.engine.state.windowing import check_windowing, windowing
from streamdrift.errors import UserError
from streamdrift.ingest.columns import NO, UNKNOWN
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.outputs import Window
from streamdrift.outputs.details import ENCODER
from streamdrift.report.page import history_of
from streamdrift.web.metrics.collector import Collector
from streamdrift.web.page.app import create_app
from streamdrift.web.page.shown import Shown
from tests.backtest.recipes import recipe
from tests.engine.stages import applied, judged, summarised
from tests.kafka.payments import outputs_of
from tests.kafka.rig import Rig, total, until

NAMED = f"fields.classes=[{','.join(CLASSES)}]"
MIXED = (
    *("models.router.task=multiclass", f"models.router.{NAMED}", "models.price.task=regression"),
    *("reference.windows=8", "retraining.period=4h", "retraining.horizon=4h"),
)


@cache
def mixed():
    """A model of each task on one topic, of which two go wrong."""
    frames = {
        "router": multiclass(Traffic(0, 26, rate=120), "swap", 14),
        "price": regression(Traffic(1, 26, rate=120), "unit", 14),
        "cards": Traffic(2, 26, rate=120).labelled(delay=1.0),
    }
    times = pl.col("ts", "label_ts").dt.epoch("ms")
    rows = [row | {"model": name} for name, frame in frames.items() for row in frame.with_columns(times).to_dicts()]
    return sorted(rows, key=lambda row: row["ts"])


def saved(rows, folder):
    (file := folder / "events.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def replayed(rows, folder):
    return replay(saved(rows, folder), load(None, MIXED))


def read(settings, *records):
    settings = load(None, settings)
    return read_events(
        Payloads([json.dumps({"ts": 1.8e9} | each).encode() for each in records], settings.fields), settings
    )


def test_probabilities_and_labels_are_read_in_any_layout():
    batch = read(
        ["task=multiclass", "fields.classes=[low,mid,high]"],
        {"score": [0.1, 0.2, 0.7], "label": 2},
        {"score": {"high": 0.7, "low": 0.1, "mid": 0.2}, "label": "High"},
        {"score_low": 0.1, "score_mid": 0.2, "score_high": "0.7", "label": "2.0"},
        {"score": [0.1, 0.2, 0.7], "label": "other"},
        {"score": [0.1, 0.2, 0.3, 0.4]},
        {"score": [2, -1, 0]},
        {"score": 0.5},
    )
    assert batch.outcome[:3].tolist() == [[2, 0.1, 0.2, 0.7]] * 3
    assert (batch.label[3], batch.label_unreadable[3]) == (UNKNOWN, True)
    assert batch.reason.tolist() == [0, 0, 0, 0, Reason.BAD_CLASSES, Reason.BAD_CLASSES, Reason.NO_SCORE]
    assert not batch.features(np.arange(3)).names


def test_a_regression_reads_numbers_of_any_size():
    values = -3e12, -5, 0, 1e-9, 250_000
    batch = read(["task=regression"], *({"score": x, "label": str(x)} for x in values), {"score": 1, "label": "n/a"})
    assert batch.outcome[:5].tolist() == [[x, x] for x in values]
    assert (np.diff(batch.score[:5]) > 0).all()
    assert (batch.reason.any(), batch.label[5], batch.label_unreadable[5]) == (False, UNKNOWN, False)
    assert read(["task=regression"], {"score": "high"}).reason[0] == Reason.BAD_SCORE


def test_a_label_of_another_task_than_the_shared_one_must_name_its_model():
    settings = load(None, MIXED)
    records = [b'{"id": 1, "label": 12.5}', b'{"id": 1, "label": 12.5, "model": "price"}']
    batch = read_labels(Payloads(records, settings.fields), settings, np.zeros(2, int))
    assert (batch.reason.tolist(), batch.label[1], batch.outcome[1, 0]) == ([Reason.BAD_LABEL, 0], NO, 12.5)


@pytest.mark.parametrize("given", ["cutoff=0.5", "labels.absent=negative", "shadow=[b]", "alerts.rule=classic"])
@pytest.mark.parametrize("prefix", ["", "models.price."])
def test_a_setting_for_binary_models_is_refused(prefix, given):
    with pytest.raises(UserError, match=f"`{prefix}task`.*: regression has no use for {given.partition('=')[0]}"):
        load(None, [f"{prefix}task=regression", prefix + given])


def test_another_task_or_order_of_classes_is_refused_against_stored_state():
    stored = windowing(load(None, ["task=multiclass", "fields.classes=[a,b,c]"]), "m")
    for given, key in (([], "task"), (["task=multiclass", "fields.classes=[b,a,c]"], "fields.classes")):
        with pytest.raises(UserError, match=f"^{key} is "):
            check_windowing(stored, load(None, given), "m")


def test_the_task_is_suggested_and_a_files_classes_are_found():
    events = multiclass(Traffic(0, 3, rate=100)).drop("label")
    with pytest.raises(UserError, match=r"4 classes.*task=multiclass"):
        streamdrift.replay(events)
    found = streamdrift.replay(events, {"task": "multiclass", "reference.windows": 2, "window.size": 40})
    assert found.settings.fields.classes == ("0", "1", "2", "3")
    with pytest.raises(UserError, match="task=regression"):
        streamdrift.replay(regression(Traffic(0, 3, rate=100)))


@pytest.mark.parametrize("heading", ["Monitor a multiclass model", "Monitor a regression model"])
def test_the_recipe(heading, tmp_path):
    blocks, traffic = recipe(heading), Traffic(3, 24, rate=150)
    (settings := tmp_path / "settings.yaml").write_text(blocks["yaml"])
    is_multiclass = "multiclass" in heading
    rows = [
        json.loads(blocks["json"])
        | {"id": row["id"], "ts": row["ts"].isoformat()}
        | (
            {"probabilities": dict(zip(CLASSES, row["score"], strict=True)), "queue": row["label"]}
            if is_multiclass
            else {"predicted_price": row["score"], "sold_for": row["label"]}
        )
        for row in (multiclass(traffic, "swap", 16) if is_multiclass else regression(traffic, "bias", 16)).to_dicts()
    ]
    result = streamdrift.replay(saved(rows, tmp_path), {"reference.windows": 12}, config=settings)
    assert result.events[-1].verdict == "confirmed"
    assert not [notice for notice in result.notices if "Try:" in notice.text or "settings name" in notice.text]


def test_a_labelled_reference_file_lets_the_first_windows_confirm_harm(tmp_path):
    regression(Traffic(4, 24, rate=150)).write_parquet(file := tmp_path / "reference.parquet")
    events = regression(Traffic(5, 8, rate=300), "bias", 0)
    assert streamdrift.replay(events, {"task": "regression", "reference.file": file}).events[-1].verdict == "confirmed"


def test_outputs_have_the_tasks_own_figures_and_none_of_a_binary_models(tmp_path):
    result = replayed(mixed(), tmp_path)
    assert {event.model for event in result.events if event.verdict == "confirmed"} == {"router", "price"}
    assert {plan.model for plan in result.plans} == {"router", "price", "cards"}
    for window in result.windows:
        if window.model == "cards":
            assert not window.errors
        else:
            assert not {"flag_rate", "flag_shortfall", "margin_density", "tail_98"} & window.signals.keys()
            assert (window.estimated, window.labels and window.labels.realised) == (None, None)
    result.write(tmp_path / "out")
    assert set(pl.read_csv(tmp_path / "out/performance.csv")["model"]) == {"cards"}
    streamdrift.write_report(result, tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text()
    assert all(words in report for words in ("Recall of legal", "Root mean squared error", "Share of billing"))
    page = create_app(Shown("a test", history=history_of(result)), ()).test_client()
    for event in result.events:
        assert page.get(f"/incidents/{event.incident}").status_code == 200
    assert "Mean absolute error" in page.get(re.search(r'href="([^"]*price[^"]*)"', page.get("/").text)[1]).text


def test_a_restart_after_every_batch_changes_nothing_and_metrics_have_the_figures():
    settings, stored, outputs = load(None, MIXED), {}, []
    whole = judged(Judge(settings, BootstrapData(), {}), summarised(settings, mixed(), len(mixed()))[0])
    position = ""
    for at in range(0, len(mixed()), 700):
        records, position = summarised(settings, mixed()[at : at + 700], 350, position)
        outputs += judged(judge := Judge(settings, BootstrapData(), stored), records)
        stored = applied(stored, judge.changes())
    assert sorted(map(ENCODER.encode, outputs)) == sorted(map(ENCODER.encode, whole))
    families = list(Collector(settings, StageStats(), StageStats(statuses=judge.status())).collect())
    errors = [each for each in outputs if isinstance(each, Window) and each.model == "price"][-1].errors
    assert total(families, "realised_performance", model="price", measure="mae") == errors.realised.figures["mae"]
    assert total(families, "estimated_performance", model="router", measure="accuracy") > 0.5
    assert total(families, "realised_performance", model="price", measure="auc") is None


def test_live_with_labels_on_a_topic_equals_a_replay(broker, tmp_path):
    expected = outputs_of(replayed(mixed(), tmp_path))
    with Rig(broker, tmp_path, *MIXED, f"topics.labels=labels-{uuid4().hex}") as rig:
        rig.create(2)
        rig.create(1, rig.topics.labels)
        rig.send({key: value for key, value in row.items() if not key.startswith("label")} for row in mixed())
        rig.send(
            ({key: row[key] for key in ("id", "model", "label", "label_ts")} for row in mixed()),
            topic=rig.topics.labels,
        )
        copy = rig.start()
        until(lambda: copy.metric("labels_read_total") == len(mixed()))
        rig.settle()
        for found, wanted in zip(rig.outputs(), expected, strict=True):
            assert [each for each in found if each["model"] != "cards"] == [e for e in wanted if e["model"] != "cards"]


def test_check_suggests_the_task_of_a_topic(broker, tmp_path):
    with Rig(broker, tmp_path) as rig:
        rig.create(1)
        rig.send([row for row in mixed() if row["model"] == "router"][:500])
        assert "--set task=multiclass --set 'fields.classes=[0,1,2,3]'" in rig.call("check", status=2)
        said = rig.call("check", overrides=["task=multiclass", NAMED])
        assert ("Ready to run" in said, "flag rate" in said) == (True, False)
