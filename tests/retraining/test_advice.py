import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from streamdrift.retraining.planner import Planner
from streamdrift.times import DAY
from tests.retraining.histories import FIRST, chargebacks, day, history, plan, settings, still, summary

STILL = history(20, still, events=400, bias=-3)
TURNED = history(20, lambda day: 0.8 * (day >= 10), events=400, bias=-3)
RETRAINED = TURNED.with_columns(score=expit(3 * (np.cos(0.8) * TURNED["a"] + np.sin(0.8) * TURNED["b"]) - 3))


def advice(versions, *overrides):
    """`versions` has the events of each."""
    config = settings(*overrides)
    planner = Planner("fraud", config, False, {})
    for version, events in versions.items():
        for _, own in events.group_by(day(), maintain_order=True):
            planner.add(summary(own, config, version), 0)
    return planner.plan(FIRST + 20 * DAY).advice


def test_harmful_drift_calls_for_a_retraining_that_saves_what_it_said():
    said = plan(TURNED, 20).advice
    label = TURNED.filter(day() >= 10)["label"].to_numpy()
    old, new = (
        -np.log(abs(1 - label - each.filter(day() >= 10)["score"].to_numpy())).mean() for each in (TURNED, RETRAINED)
    )
    assert (said.action, said.version) == ("retrain", "1")
    assert 0 < said.saving_low < said.saving < said.saving_high
    assert said.saving == pytest.approx(1 - new / old, abs=0.1)


@pytest.mark.parametrize(
    "score",
    [
        STILL["score"],
        STILL["score"].rank() / (len(STILL) + 1),
        expit(logit(STILL["score"]) + 3),
        expit(logit(STILL["score"]) + np.random.default_rng(1).normal(size=len(STILL))),
    ],
    ids=["probabilities", "percentiles", "balanced classes", "a noisier kind of model"],
)
def test_without_drift_it_says_to_wait(score):
    said = plan(STILL.with_columns(score=score), 20).advice
    assert said.action == "wait"
    assert abs(said.saving) < 0.01


def test_a_version_that_was_stale_before_the_history_began():
    assert plan(TURNED.filter(day() >= 10), 20).advice.action == "retrain"


def test_a_rise_in_fraud_that_the_scores_miss():
    events = pl.concat([STILL.filter(day() < 14), history(20, still, events=400, bias=0).filter(day() >= 14)])
    assert plan(events.with_columns(score=STILL["score"]), 20).advice.action == "retrain"


def test_with_chargebacks():
    late = "labels.absent=negative", "labels.maturity=30d"
    assert [plan(chargebacks(each), 20, *late).advice.action for each in (STILL, TURNED)] == ["wait", "retrain"]


@pytest.mark.parametrize(("new", "action"), [(RETRAINED, "wait"), (TURNED, "retrain")])
def test_a_new_version_is_judged_by_its_scores_and_not_by_its_date(new, action):
    said = advice({"old": TURNED.filter(day() < 15), "new": new.filter(day() >= 15)})
    assert (said.version, said.action) == ("new", action)
    assert said.saving is not None


def test_a_shadow_is_not_in_service():
    said = advice({"champion": TURNED.gather_every(2), "next": RETRAINED}, "shadow=[next]")
    assert (said.version, said.action) == ("champion", "retrain")


@pytest.mark.parametrize(
    ("versions", "why"),
    [
        ({"1": TURNED.filter(day() < 18), "2": TURNED.filter(day() >= 18)}, "fewer than 4 periods"),
        ({"1": TURNED.with_columns(score=0.5)}, "no scores"),
        ({"1": TURNED.drop("label")}, "too few labels"),
    ],
)
def test_it_says_when_it_cannot_tell(versions, why):
    said = advice(versions)
    assert (said.action, said.saving) == ("wait", None)
    assert why in said.reason
