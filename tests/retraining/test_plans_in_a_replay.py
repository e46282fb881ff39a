"""Plans as the whole monitor makes them."""

import polars as pl
import pytest
from histories import FIRST, day, history, weights

import streamdrift
from streamdrift.times import DAY, millis

SETTINGS = {"retraining.history": 14, "retraining.horizon": "1d", "window.size": "1d", "reference.windows": 7}
DAYS, WEEKEND = 41, 40  # the last day is one of a weekend
EVENTS = history(DAYS)


def plans(events, **changes):
    """By the day that each starts."""
    result = streamdrift.replay(events, SETTINGS | changes)
    return {(millis(plan.start) - FIRST) // DAY: plan for plan in result.plans}


def finds_the_weekends(plan):
    given = weights(plan)
    return plan.method == "ddg-da" and all(past % 7 >= 5 for past in sorted(given, key=given.get)[-2:])


@pytest.fixture(scope="module")
def expected():
    return plans(EVENTS)


def test_each_period_starts_with_a_plan(expected):
    assert list(expected) == list(range(1, DAYS))
    assert finds_the_weekends(expected[WEEKEND])


def test_windows_too_thin_for_a_verdict_still_feed_the_plans(expected):
    with pytest.warns(UserWarning, match="no verdict"):
        assert plans(EVENTS, window={"min_events": 101}) == expected


def test_history_goes_on_across_versions():
    plan = plans(EVENTS.with_columns(model_version=day() // 5))[WEEKEND]
    assert list(weights(plan)) == list(range(WEEKEND - 14, WEEKEND))
    assert finds_the_weekends(plan)


def test_a_file_of_history_gives_a_full_plan_from_the_first_period(tmp_path):
    EVENTS.write_parquet(file := tmp_path / "history.parquet")  # it runs on past the plan's start, which must not count
    EVENTS.filter(day() < WEEKEND).write_parquet(shorter := tmp_path / "shorter.parquet")
    with pytest.warns(UserWarning, match="no verdict"):
        whole, cut, none = (
            plans(EVENTS.filter(day() == WEEKEND), retraining={"file": each}) for each in (file, shorter, None)
        )
    assert finds_the_weekends(whole[WEEKEND])
    assert whole == cut
    assert not none


def test_later_scales_categories_and_labels_cannot_change_a_plan():
    cut = 30
    events = EVENTS.with_columns(kind=pl.when(pl.col("a") > 0).then(pl.lit("shop")), label_ts=pl.col("ts") + 2 * DAY)
    changed = events.with_columns(
        a=pl.when(day() >= cut).then(1e6 * pl.col("a")).otherwise("a"),
        kind=pl.when(day() >= cut).then(pl.lit("online")).otherwise("kind"),
        label=pl.when(day("label_ts") >= cut).then(1 - pl.col("label")).otherwise("label"),
    )
    before, after = (plans(each.filter(day() <= cut + 1)) for each in (events, changed))
    assert [start for start in before if before[start] != after[start]] == [cut + 1]
