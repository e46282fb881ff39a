import msgspec
import numpy as np
import polars as pl
import pytest

from streamdrift.engine.state import codec
from streamdrift.retraining import guard
from streamdrift.retraining.planner import Planner
from streamdrift.times import DAY, HOUR, instant
from tests.retraining.histories import FIRST, day, fed, history, labels, plan, settings, stored, summary, weights

SATURDAY = 40  # day 5 of its week
EVENTS = history(SATURDAY)


def finds_weekends(made):
    weekend, weekday = ([w for past, w in weights(made).items() if (past % 7 >= 5) == kind] for kind in (True, False))
    return made.method == "ddg-da" and np.mean(weekend) > 4 * np.mean(weekday)


def test_plan_for_a_saturday_draws_on_weekends():
    made = plan(EVENTS, SATURDAY)
    assert finds_weekends(made)
    assert (made.start, made.end) == (instant(FIRST + SATURDAY * DAY), instant(FIRST + (SATURDAY + 1) * DAY))
    assert list(weights(made)) == list(range(SATURDAY - 14, SATURDAY))
    loss = made.record.log_loss
    assert made.gain == pytest.approx(1 - loss["ddg-da"] / loss["uniform"], abs=1e-4)
    assert made.gain > 0.05


def test_plan_for_a_whole_week_favours_no_day():
    made = weights(plan(EVENTS, SATURDAY, "retraining.horizon=7d"))
    assert 0.15 < sum(weight for past, weight in made.items() if past % 7 >= 5) / 14 < 0.45


def test_steady_drift_gets_the_latest_periods():
    made = list(weights(plan(history(40, lambda day: 0.1 * day), 40)).values())
    assert sum(made[-4:]) > 0.7 * sum(made)


def test_a_few_events_get_no_plan():
    assert plan(history(3, events=10), 3) is None
    assert plan(history(60, events=2), 60) is None  # many in all, but few in the periods that a plan draws on


@pytest.mark.parametrize(
    ("events", "said"),
    [
        (history(3), "Too little history"),
        (history(3).drop("label"), "No period has"),
        (history(3, bias=-30), "Too few labels"),
        (history(3, bias=30), "labels.absent"),
    ],
)
def test_a_shortage_is_named_and_gets_uniform_weights(events, said):
    made = plan(events, 3)
    assert said in made.reason
    assert (made.method, made.gain, weights(made)) == ("uniform", None, {0: 1, 1: 1, 2: 1})


def test_later_events_and_labels_cannot_change_a_plan():
    events = history(30).with_columns(label_ts=pl.col("ts") + 2 * DAY, shop=pl.lit("a"))
    changed = events.with_columns(
        label=pl.when(day("label_ts") < 26).then("label").otherwise(1 - pl.col("label")),
        a=pl.when(day() < 26).then("a").otherwise(1e6),
        shop=pl.when(day() < 26).then("shop").otherwise(pl.lit("b")),
    )
    made = plan(events.filter(day() < 26), 26)
    assert max(weights(made)) == 23
    assert plan(changed, 26) == made
    assert plan(changed, 27) != plan(events, 27)


def test_labels_that_lag_still_find_the_weekends():
    made = plan(EVENTS.with_columns(label_ts=pl.col("ts") + 4 * DAY), SATURDAY)
    assert max(weights(made)) == SATURDAY - 5
    assert finds_weekends(made)


def test_rare_positives_in_sampled_periods():
    assert finds_weekends(plan(history(SATURDAY, events=5000, bias=-8), SATURDAY))


def test_pattern_in_a_category_and_in_what_is_missing():
    events = EVENTS.with_columns(
        a=pl.when(pl.col("a") > 0).then(pl.lit("Jane Doe")).otherwise(pl.lit("John Roe")),
        b=pl.when(pl.col("b") > 0).then(1.0),
    )
    made = plan(events, SATURDAY)
    assert finds_weekends(made)
    assert b"Jane" not in msgspec.json.encode(made) + codec.encode(stored(fed(events, settings())))


def test_empty_and_one_class_periods_and_awkward_features():
    row = pl.int_range(pl.len())
    events = EVENTS.filter(~day().is_in([10, 30, 31]), (day() != 35) | (pl.col("label") == 0)).with_columns(
        a=pl.when(row % 500 == 0).then(1e300).otherwise("a"),
        constant=1,
        empty=pl.lit(None, pl.Float64),
        new=pl.when(day() > 36).then("b"),
        mixed=pl.when(row % 2 == 0).then(pl.lit("n/a")).otherwise(pl.col("b").cast(pl.String)),
    )
    made = plan(events, SATURDAY)
    assert finds_weekends(made)
    assert 30 not in weights(made)
    assert np.isfinite([*weights(made).values(), *made.record.log_loss.values()]).all()


def test_events_without_features():
    made = plan(EVENTS.drop("a", "b"), SATURDAY)
    assert made.gain == pytest.approx(0, abs=0.01)


def test_identifiers_and_counters_are_left_out_unless_listed():
    events = history(16)
    extended = events.with_columns(serial=pl.int_range(pl.len()), card=pl.col("id") + "x")
    assert plan(extended, 16) == plan(events, 16)
    assert fed(extended, settings(), listed=True).plan(FIRST + 16 * DAY).record != plan(events, 16).record


def test_no_refit_without_new_labels_yet_the_plan_moves_on():
    planner = fed(EVENTS.filter(day() < SATURDAY - 1), settings())
    friday, learned = planner.plan(FIRST + (SATURDAY - 1) * DAY), planner.parts()["state"].resampler
    saturday = planner.plan(FIRST + SATURDAY * DAY)
    assert planner.parts()["state"].resampler is learned
    assert finds_weekends(saturday)
    assert not finds_weekends(friday)


def test_labels_long_out_of_date_get_a_simple_weighting():
    planner = fed(EVENTS, settings())
    assert planner.plan(FIRST + SATURDAY * DAY).method == "ddg-da"
    late = planner.plan(FIRST + 200 * DAY)
    assert late.method != "ddg-da"
    assert "label delay" in late.reason


def test_a_planner_restored_at_every_step_gives_the_same_plans():
    config, events = settings("retraining.horizon=2d"), history(20, events=60)
    reports = events.select("id", "label", label_ts=pl.col("ts") + DAY)

    def plans(restore):
        planner = Planner("fraud", config, False, {})
        for start in range(FIRST, FIRST + 20 * DAY, 12 * HOUR):
            if start % DAY == 0:
                yield planner.plan(start)
            ts, label_ts = (pl.col(name).is_between(start, start + 12 * HOUR, "left") for name in ("ts", "label_ts"))
            planner.add(summary(events.drop("label").filter(ts), config), 0)
            planner.label(labels(reports.filter(label_ts), config))
            if restore:
                planner = Planner("fraud", config, False, stored(planner))

    steady = list(plans(restore=False))
    assert steady[-1].record.horizons >= guard.MIN_TRIALS
    assert list(plans(restore=True)) == steady


@pytest.mark.parametrize("change", ["retraining.history=7", "retraining.horizon=3d"])
def test_changed_settings_rebuild_the_record_from_stored_periods(change):
    planner = fed(history(20), settings())
    planner.plan(FIRST + 20 * DAY)
    restored = Planner("fraud", settings(change), False, stored(planner))
    assert restored.plan(FIRST + 20 * DAY) == plan(history(20), 20, change)


CHARGEBACKS = "labels.absent=negative", "labels.maturity=2d"


def only_positives(events, reported):
    return events.with_columns(label=pl.when(reported & (pl.col("label") == 1)).then(1))


def test_periods_do_not_mature_while_labels_have_stopped():
    made = plan(only_positives(EVENTS, day() < 28), SATURDAY, *CHARGEBACKS)
    assert list(weights(made)) == list(range(12, 26))


def test_periods_whose_labels_were_lost_are_not_taken_for_days_without_fraud():
    made = plan(only_positives(EVENTS, ~day().is_between(28, 31)), SATURDAY, *CHARGEBACKS)
    assert list(weights(made)) == [*range(20, 28), *range(32, 38)]


def test_periods_wait_for_a_feed_that_delivers_its_backlog():
    events = only_positives(EVENTS, pl.lit(True)).with_columns(
        label_ts=pl.when(day().is_between(10, 38)).then(FIRST + 39 * DAY).otherwise("ts")
    )
    planner = fed(events, settings(*CHARGEBACKS))
    assert max(weights(planner.plan(FIRST + 38 * DAY))) == 7
    assert list(weights(planner.plan(FIRST + SATURDAY * DAY))) == list(range(24, 38))
