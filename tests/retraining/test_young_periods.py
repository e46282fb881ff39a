"""Plans when only positives are reported, and late."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from streamdrift import sample_weight
from streamdrift.retraining import guard
from streamdrift.retraining.planner import Planner
from streamdrift.stats.chain_ladder import development
from streamdrift.times import DAY, millis
from tests.retraining.histories import (
    FIRST,
    chargebacks,
    day,
    fed,
    history,
    labels,
    left_out,
    plan,
    settings,
    still,
    stored,
    summary,
    weights,
)

LATE = "labels.absent=negative", "labels.maturity=30d"
EVENTS = chargebacks(history(40, still, events=400, bias=-3))


def positive_weights(made):
    return {(millis(period.start) - FIRST) // DAY: period.positive_weight for period in made.periods}


def weighted_rate(events, made, days):
    """The share of positives that a model trained with the plan would see in these days."""
    known = events.select(pl.col("label_ts").lt(millis(made.start)).fill_null(False)).to_series().to_numpy()
    rows = events.select(day().is_in(list(days))).to_series().to_numpy()
    given, plain = sample_weight(made, events["ts"], labels=known), sample_weight(made, events["ts"])
    return given[rows & known].sum() / plain[rows].sum()


def test_young_periods_are_corrected_for_the_labels_to_come_and_trusted_less():
    made = plan(EVENTS, 40, *LATE)
    for past in (37, 35, 32, 27):
        own = EVENTS.filter(day().is_between(0, 20), label=1)
        share = own.select((day("label_ts") - day() < 40 - past).mean()).item()
        assert positive_weights(made)[past] == pytest.approx(1 / share, rel=0.15)
    assert weighted_rate(EVENTS, made, range(30, 39)) == pytest.approx(EVENTS["label"].sum() / 16000, rel=0.12)
    assert weights(made)[37] < 0.5 * weights(made)[27]
    assert sum(1 / weight for weight in positive_weights(made).values()) == pytest.approx(14, abs=0.5)
    assert left_out(made) == [(38, 40, "awaiting_labels", "")]


def test_a_model_trained_on_the_plan_catches_an_attack_younger_than_maturity():
    attack = (day() >= 28) & (pl.col("b") > 1.3)
    events = chargebacks(history(40, still, 400, -4).with_columns(label=pl.when(attack).then(1).otherwise("label")))
    known = (events["label_ts"] < FIRST + 40 * DAY).fill_null(False)
    given = sample_weight(plan(events, 40, *LATE), events["ts"], labels=known)
    mature = (events["ts"] < FIRST + 10 * DAY).to_numpy()
    planned, waited = (
        LogisticRegression().fit(events["a", "b"].to_numpy(), known, each).predict_proba([[0, 2]])[0, 1]
        for each in (given, mature * 1.0)
    )
    assert planned > 0.4
    assert waited < 0.05


@pytest.mark.parametrize("maturity", ["30d", "60d"])
def test_the_record_starts_within_weeks(maturity):
    made = plan(EVENTS, 21, "labels.absent=negative", f"labels.maturity={maturity}", "retraining.horizon=7d")
    assert made.record.horizons >= 2 * guard.MIN_TRIALS


def test_a_trial_never_uses_a_label_before_it_was_known():
    """Even one that is made afterwards, when all the labels are at hand."""

    def models(events):
        planner = fed(events, settings(*LATE))
        planner.plan(FIRST + 30 * DAY)
        trials = planner.parts()["state"].trials
        return {each.start - FIRST // DAY: list(each.models.coefficients.values()) for each in trials if each.models}

    withheld = pl.when((day("label_ts") < 25) | (pl.col("b") > 0)).then("label")
    whole, changed = models(EVENTS), models(EVENTS.with_columns(label=withheld))
    assert min(whole.keys() & changed.keys()) < 22
    differ = [start for start in whole if start in changed and not np.array_equal(whole[start], changed[start])]
    assert differ == list(range(26, 31))


def test_labels_without_times_say_nothing_of_young_periods():
    export = EVENTS.with_columns(label=pl.when(day("label_ts") < 40).then("label")).drop("label_ts")
    made = plan(export, 40, *LATE)
    assert max(weights(made)) <= 9
    assert left_out(made)[-1][1:3] == (40, "awaiting_labels")


def test_early_reviews_of_flagged_events_do_not_make_a_period_usable():
    wait = pl.when(pl.col("score") > 0.5).then(DAY).otherwise(10 * DAY)
    made = plan(history(30, still).with_columns(label_ts=pl.col("ts") + wait), 30)
    assert max(weights(made)) == 19


def test_negatives_that_come_later_than_positives_are_allowed_for():
    events = history(40, still, events=400)
    wait = np.random.default_rng(0).uniform(0, np.where(events["label"] == 1, 2, 12) * DAY).astype(int)
    events = events.with_columns(label_ts=pl.col("ts") + wait)
    known = events.filter(day("label_ts") < 40, day() >= 34)
    given = sample_weight(plan(events, 40), known["ts"], labels=known["label"])
    assert known["label"].mean() > 0.7
    assert np.average(known["label"], weights=given) == pytest.approx(0.5, abs=0.05)


def test_labels_that_a_stopped_feed_lost_are_made_up_for():
    events = EVENTS.with_columns(label=pl.when(~day("label_ts").is_between(24, 27)).then("label"))
    made, rate = plan(events, 40, *LATE, "retraining.history=30"), EVENTS["label"].sum() / 16000
    kept = events.with_columns(label_ts=pl.when(pl.col("label") == 1).then("label_ts"))
    assert kept.filter(day().is_between(17, 24))["label"].sum() / 3200 < 0.75 * rate
    assert weighted_rate(kept, made, range(17, 25)) == pytest.approx(rate, rel=0.12)


def test_young_periods_that_got_no_label_are_an_outage():
    made = plan(EVENTS.with_columns(label=pl.when(~day().is_between(30, 32)).then("label")), 40, *LATE)
    assert left_out(made)[0] == (30, 33, "label_outage", "")


@pytest.mark.parametrize(("every", "tolerance"), [(1, 0.03), (7, 0.12)])
def test_chain_ladder_is_bent_neither_by_a_rising_rate_nor_by_batches(every, tolerance):
    numbers, ages = np.arange(64), np.arange(31)
    arisen = np.random.default_rng(0).poisson(np.where(numbers < 50, 100, 500)[:, None] * 0.2 * 0.8**ages)
    triangle = np.zeros(arisen.shape)
    for number, age in zip(*np.nonzero(arisen), strict=True):
        if (delivered := -(-(number + age) // every) * every) < 64 and delivered - number <= 30:
            triangle[number, delivered - number] += arisen[number, age]
    due, lost = development(triangle, numbers, unit=1)
    np.testing.assert_allclose(due[:-1], 1 - 0.8 ** (64 - numbers[:-1]), atol=tolerance)
    assert not lost.any()


def test_a_restart_changes_no_plan():
    config, events = settings(*LATE, "retraining.horizon=2d"), chargebacks(history(18, still, events=150))

    def plans(restore):
        planner = Planner("fraud", config, False, {})
        for today in range(18):
            yield planner.plan(FIRST + today * DAY)
            planner.add(summary(events.filter(day() == today).drop("label", "label_ts"), config), 0)
            if len(reports := events.filter(day("label_ts") == today).select("id", "label", "label_ts")):
                planner.label(labels(reports, config))
            if restore:
                planner = Planner("fraud", config, False, stored(planner))

    steady = list(plans(restore=False))
    assert steady[-1].periods[-1].positive_weight > 2
    assert steady[-1].advice.saving is not None
    assert list(plans(restore=True)) == steady
