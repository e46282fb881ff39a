import polars as pl
import pytest

from streamdrift import sample_weight
from streamdrift.retraining.planner import Planner
from streamdrift.times import DAY, HOUR, Span
from tests.retraining.histories import FIRST, day, fed, history, left_out, plan, settings, still, stored, weights

EVENTS = history(20, still, events=300)  # the label follows `a`, and not `b`


def hours(start, end):
    return Span(FIRST + start * HOUR, FIRST + end * HOUR)


def test_excluded_spans_are_merged_stored_and_listed():
    planner = fed(EVENTS, settings())
    for end in range(250, 290):  # to an hour into day 12, which is too little to lose it by
        planner.exclude(hours(245, end), "broken_feature", "a")
    for start in range(400, 404):
        planner.exclude(hours(start, start + 1), "expected", "")
    assert len(planner.parts()["excluded"].spans) == 2
    made = Planner("fraud", settings(), False, stored(planner)).plan(FIRST + 20 * DAY)
    assert left_out(made) == [(10, 12, "broken_feature", "a"), (16, 17, "expected", "")]
    assert list(weights(made)) == [past for past in range(3, 20) if past not in (10, 11, 16)]


@pytest.mark.parametrize(("first", "end", "omitted"), [(16, 20, True), (14, 20, False), (11, 17, True)])
def test_a_new_range_is_trained_on_once_it_has_lasted_half_the_history_and_still_does(first, end, omitted):
    planner = fed(EVENTS, settings("retraining.history=10"))
    planner.exclude(hours(24 * first, 24 * end), "broken_feature", "a")
    assert left_out(planner.plan(FIRST + 20 * DAY)) == ([(first, end, "broken_feature", "a")] if omitted else [])


def test_spans_from_before_the_stored_periods_are_forgotten():
    planner = fed(EVENTS.filter(day() < 3), settings())
    planner.exclude(hours(-9, -1), "expected", "")
    planner.plan(FIRST + 3 * DAY)
    assert "excluded" not in planner.parts()


def test_a_plan_with_every_period_left_out_says_so():
    planner = fed(EVENTS.filter(day() < 3), settings())
    planner.exclude(hours(0, 72), "expected", "")
    made = planner.plan(FIRST + 3 * DAY)
    assert (made.reason, left_out(made)) == ("Every period is left out.", [(0, 3, "expected", "")])
    assert not sample_weight(made, EVENTS["ts"]).any()


def changed(name, when, value, events=EVENTS):
    return events.with_columns(pl.when(when).then(pl.lit(value)).otherwise(name).alias(name))


OUTAGE = pl.col("ts").is_between(*hours(10 * 24 + 12, 13 * 24 + 4))
CATEGORY = EVENTS.with_columns(a=pl.format("kind {}", pl.col("a").round().cast(int)))


@pytest.mark.parametrize(
    ("events", "first"),
    [
        (changed("a", OUTAGE, None), [10]),
        (changed("a", OUTAGE, -1.0), [10]),
        (changed("a", OUTAGE, "none", CATEGORY), [10, 11]),  # one value in half a day's events is not rare here
    ],
)
def test_a_null_or_stuck_feature_is_found_without_being_told(events, first):
    ((start, end, *why),) = left_out(plan(events, 20))
    assert why == ["broken_feature", "a"]
    assert start in first
    assert end in (13, 14)  # four hours of the last day are near the limit


def test_an_outage_that_is_still_going_on_is_left_out():
    assert left_out(plan(changed("a", day() >= 16, None), 20)) == [(16, 20, "broken_feature", "a")]


@pytest.mark.parametrize(
    ("events", "options"),
    [
        (changed("b", OUTAGE, None), ()),
        (changed("a", day() % 7 >= 5, None), ()),
        (changed("a", day() >= 14, None), ("retraining.history=6",)),
    ],
    ids=["a feature that does not matter", "every weekend", "a retired feature"],
)
def test_some_gaps_are_no_fault(events, options):
    assert not left_out(plan(events, 20, *options))
