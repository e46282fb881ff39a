"""Multiclass and regression models, from their events to their verdicts."""

import re

import numpy as np
import polars as pl
import pytest

import streamdrift
from benchmarks.tasks import CLASSES, multiclass, regression
from benchmarks.traffic import Traffic
from tests.verdicts.replays import ONSET, REFERENCE, blamed, letters, replay

MULTICLASS, REGRESSION = {"task": "multiclass", "fields__classes": CLASSES}, {"task": "regression"}


def after_onset(result):
    said = letters(result)
    assert not set(said[REFERENCE:ONSET]) & {"S", "C"}
    return said[ONSET:]


@pytest.mark.parametrize(
    ("make", "settings"), [(multiclass, MULTICLASS), (lambda traffic: regression(traffic, heavy=True), REGRESSION)]
)
def test_restless_traffic_raises_no_alarm(make, settings):
    traffic = Traffic(0, 168 + 96, rate=200, rhythm=0.4, wander=0.05)
    result = replay(make(traffic), reference__windows=168, **settings)
    assert not set(letters(result)) & {"S", "C"}
    assert result.windows[-1].errors.estimated


@pytest.mark.parametrize("heavy", [False, True])
def test_a_change_of_unit_is_suspected_and_then_confirmed(heavy):
    result = replay(regression(Traffic(1, ONSET + 12, rate=300), "unit", ONSET, heavy, delay=4), **REGRESSION)
    assert re.fullmatch("-S{4,6}C+", after_onset(result))
    assert "predictions are higher than usual" in result.events[0].summary
    assert [(event.verdict, event.severity) for event in result.events] == [
        ("suspected", "page"),
        ("confirmed", "page"),
    ]
    assert result.windows[-1].labels.harm.observed > 20_000


@pytest.mark.parametrize("heavy", [False, True])
def test_a_bias_that_only_labels_show_is_confirmed_and_ends(heavy):
    faulty, sound = (regression(Traffic(2, 95, rate=300), fault, ONSET, heavy) for fault in ("bias", None))
    cut = int((Traffic(2, 95, rate=300).hour < 75).sum())
    result = replay(pl.concat([faulty[:cut], sound[cut:]]), **REGRESSION)
    assert re.fullmatch("-{2,5}C{12,22}-+", after_onset(result))
    assert "error (prediction less label) was -" in result.events[0].summary


def test_larger_errors_are_confirmed_and_the_figures_are_right():
    events = regression(traffic := Traffic(3, ONSET + 14, rate=300), "noise", ONSET)
    last = replay(events, **REGRESSION).windows[-1]
    errors, hit = (events["score"] - events["label"]).abs().to_numpy(), traffic.after(ONSET)
    assert last.labels.harm.kind == "mae"
    assert last.errors.realised.figures["mae"] == pytest.approx(errors[hit].mean(), rel=0.06)
    assert last.errors.realised.estimated["mae"] == pytest.approx(errors[~hit].mean(), rel=0.06)


def test_a_change_that_the_model_follows_is_blamed_and_then_cleared():
    traffic = Traffic(4, ONSET + 20, rate=400)
    traffic.x["velocity"] += 0.9 * traffic.after(ONSET)
    result = replay(regression(traffic, delay=6), **REGRESSION)
    assert re.fullmatch("-{1,2}S{5,12}v+", after_onset(result))
    assert blamed(result) == [("velocity", "shifted")]
    assert result.windows[-1].rests_on_labels


@pytest.mark.parametrize("feature", ["tenure", "amount"])
def test_a_new_mix_of_classes_that_the_model_follows_is_no_harm(feature):
    traffic = Traffic(9, ONSET + 24, rate=400)
    traffic.x[feature] += 1.2 * traffic.after(ONSET)
    result = replay(multiclass(traffic, delay=4), **MULTICLASS)
    assert re.fullmatch("-{1,2}S+v+", after_onset(result))
    assert blamed(result) == [(feature, "shifted")]


def test_swapped_classes_are_suspected_and_then_confirmed():
    result = replay(multiclass(Traffic(5, ONSET + 12, rate=300), "swap", ONSET, delay=4), **MULTICLASS)
    assert re.fullmatch("-{1,2}S{3,6}C+", after_onset(result))
    assert re.search('of events are predicted to be "(billing|returns)"', result.events[0].summary)
    assert "its accuracy was" in result.events[-1].summary


def test_a_rare_class_that_vanishes_is_found_and_its_recall_confirms_it():
    result = replay(multiclass(Traffic(6, ONSET + 20, rate=400), "vanish", ONSET, delay=6), **MULTICLASS)
    assert re.fullmatch("-{1,6}S+C+", after_onset(result))
    assert '0% of events are predicted to be "legal"' in result.events[0].summary
    assert 'its recall of "legal" was' in result.events[-1].summary


def test_the_figures_of_a_classifier_are_right():
    events = multiclass(Traffic(7, ONSET, rate=300))
    errors = replay(events, **MULTICLASS).windows[-1].errors
    known = events.filter(pl.col("ts").is_between(errors.realised.start, errors.realised.end, closed="left"))
    said, truth = np.array(known["score"].to_list()), np.array([CLASSES.index(each) for each in known["label"]])
    figures = errors.realised.figures
    assert figures["accuracy"] == pytest.approx(np.mean(said.argmax(axis=1) == truth), rel=1e-4)
    assert figures["log_loss"] == pytest.approx(-np.log(said[np.arange(len(truth)), truth]).mean(), rel=1e-4)
    assert figures["recall_returns"] == pytest.approx(np.mean(said.argmax(axis=1)[truth == 2] == 2), rel=1e-4)
    assert errors.estimated["accuracy"] == pytest.approx(figures["accuracy"], abs=0.04)


@pytest.mark.parametrize(
    ("make", "fault", "settings"), [(multiclass, "relabel", MULTICLASS), (regression, "bias", REGRESSION)]
)
@pytest.mark.parametrize("dated", [True, False])
def test_labels_from_a_file_give_the_verdicts_of_labels_in_events(make, fault, settings, dated):
    events = make(Traffic(8, 38, rate=300), fault, 20, delay=2 * dated)
    given = {name.replace("__", "."): value for name, value in settings.items()} | {"reference.windows": 12}
    labels = events.select("id", "label", *["label_ts"] * dated)
    inline = letters(streamdrift.replay(events, given))
    assert inline.endswith("CCC")
    assert letters(streamdrift.replay(events.drop("label", "label_ts"), given, labels=labels))[:-1] == inline[:-1]


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_a_plan_favours_the_periods_that_are_like_the_next(task):
    """The relation of label to features takes turns, three days each."""
    rng, days, each = np.random.default_rng(0), 37, 150
    day, x = np.arange(days).repeat(each), rng.normal(size=(2, days * each))
    signal = np.where(day // 3 % 2, x[0], -x[0]) + 0.5 * x[1] + 0.5 * rng.normal(size=len(day))
    events = pl.DataFrame({"ts": 1_772_409_600 + day * 86_400 + np.arange(len(day)) % each, "a": x[0], "b": x[1]})
    if task == "regression":
        events = events.with_columns(score=pl.Series(x[1]), label=pl.Series(np.exp(2 * signal)))
    else:
        events = events.with_columns(score=[0.3, 0.4, 0.3], label=pl.Series(np.digitize(signal, [-0.5, 0.5])))
    settings = {
        "task": task,
        "window.size": "1d",
        "reference.windows": 7,
        "retraining.history": 12,
        "retraining.horizon": "1d",
    }
    plan = streamdrift.replay(events, settings).plans[-1]
    weights = np.array([period.weight for period in plan.periods])
    alike = np.arange(days - 13, days - 1) // 3 % 2 == (days - 1) // 3 % 2
    assert (plan.method, plan.advice) == ("ddg-da", None)
    assert plan.gain > 0.1
    assert weights[alike].mean() > 3 * weights[~alike].mean()
