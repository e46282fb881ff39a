"""Features as users have them: null, constant, vanishing, huge, or not features at all."""

import msgspec
import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import Traffic
from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.table import Table
from tests.verdicts.replays import ONSET, REFERENCE, blamed, letters, replay


@pytest.fixture
def traffic():
    return Traffic(0, 68, rate=300)


@pytest.mark.parametrize(("before", "change"), [(np.nan, "appeared"), (7.0, "new_category")])
def test_a_null_or_constant_feature_is_quiet_until_it_varies(traffic, before, change):
    result = replay(traffic.frame(extra=np.where(traffic.after(ONSET), traffic.rng.normal(7, 1, traffic.n), before)))
    assert letters(result)[REFERENCE:] == "-" * 13 + "v" * 7
    assert blamed(result) == [("extra", change)]


@pytest.mark.parametrize("share", [0.2, 1], ids=["nulls appear", "the field vanishes"])
def test_a_feature_that_goes_null_is_named(traffic, share):
    traffic.x["basket"][traffic.after(ONSET, share)] = np.nan
    assert blamed(replay(traffic.frame())) == [("basket", "went_null")]


def test_a_new_category_is_named_and_spelled_out(traffic):
    traffic.channel = np.where(traffic.after(ONSET, 0.1), "kiosk", traffic.channel)
    result = replay(traffic.frame())
    assert blamed(result) == [("channel", "new_category")]
    assert '"kiosk"' in result.events[0].summary


def test_a_value_that_could_be_a_name_is_never_spelled_out(traffic):
    payee = np.char.add("payee-", traffic.rng.integers(0, 300, traffic.n).astype(str))
    result = replay(traffic.frame(payee=np.where(traffic.after(ONSET, 0.4), "payee-4111", payee)))
    assert blamed(result) == [("payee", "new_category")]
    assert b"payee-" not in msgspec.json.encode([result.windows, result.events, result.evidence, result.notices])


def test_three_distinct_values_and_a_vast_outlier_are_no_drift(traffic):
    traffic.x["basket"][traffic.after(0, 0.001)] = 1e15
    assert replay(traffic.frame(rate=traffic.rng.choice([0.1, 0.25, 3.5], traffic.n))).events == []


def test_numbers_that_turn_into_text_are_named_only_if_they_stop_being_numbers(traffic):
    spelled = traffic.x["basket"].round(3).astype(str)
    assert replay(traffic.frame(basket=spelled)).events == []
    spelled = np.where(traffic.after(ONSET), np.char.add(spelled, " EUR"), spelled)
    assert blamed(replay(traffic.frame(basket=spelled))) == [("basket", "changed_type")]


def test_identifiers_free_text_timestamps_and_counters_are_left_out_and_listed(traffic):
    serial = traffic.rng.integers(0, 2**40, traffic.n)
    extra = {
        "card": [f"{number:x}" for number in serial],
        "memo": [f"gift for {number}" for number in serial],
        "received": traffic.time + 40,
        "row": np.arange(traffic.n),
    }
    result = replay(traffic.frame(**extra))
    assert result.events == []
    listed = "card (an identifier), memo (free text), received (a timestamp), row (a running counter)"
    assert any(listed in notice.text for notice in result.notices)


def test_a_window_of_five_events_is_insufficient_and_one_of_one_class_confirms_nothing(traffic):
    events = traffic.labelled().with_columns(hour=traffic.hour)
    events = events.filter((pl.col("hour") != 55) | (pl.int_range(pl.len()).over("hour") < 5))
    events = events.with_columns(label=pl.when(pl.col("hour") == 58).then(0).otherwise("label")).drop("hour")
    result = replay(events)
    assert letters(result)[53:60] == "--?----"


def test_markup_in_names_and_values_stays_text(traffic):
    name, value = '<script>"x"\n[red]', "=cmd()|'<b>'"
    result = replay(traffic.frame(**{name: np.where(traffic.after(ONSET, 0.3), value, traffic.channel)}))
    assert blamed(result) == [(name, "new_category")]
    assert value in result.events[0].summary


def test_an_excluded_feature_is_never_named(traffic):
    traffic.x["basket"] += 2 * traffic.after(ONSET)
    assert replay(traffic.frame(), fields__exclude=["basket"]).events == []


def test_a_surge_of_one_rare_category_is_named(traffic):
    merchant = np.where(traffic.after(ONSET, 0.15), 40, traffic.rng.integers(0, 60, traffic.n))
    moved = replay(traffic.frame(merchant=np.char.add("m", merchant.astype(str)))).windows[-1].features
    assert [(feature.name, feature.detail[:8]) for feature in moved] == [("merchant", 'is "m40"')]


def test_a_feature_stuck_at_an_extreme_is_stuck_and_a_binary_one_is_named_by_value(traffic):
    traffic.x["basket"][traffic.after(ONSET)] = -50
    flag = traffic.after(0, 0.04) | traffic.after(ONSET, 0.2)
    details = {feature.name: feature.detail for feature in replay(traffic.frame(flag=flag)).windows[-1].features}
    assert details["basket"].startswith("is stuck at -50 in 100% of events")
    assert details["flag"].startswith("is 1 in 2")


def test_a_feature_is_no_counter_because_every_other_value_rises():
    rng, rising = np.random.default_rng(0), np.arange(4000) + 0.5
    mixed = np.where(np.arange(4000) % 2, rng.uniform(0, 4000, 4000), rising)
    table = Table.of({"mixed": mixed, "rising": rising}, 4000)
    assert not_features(table, np.arange(4000)) == {"rising": "a running counter"}
