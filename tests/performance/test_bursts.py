"""A stolen card, a basket or a group booking is one fact, however many events it has."""

import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import Traffic
from tests.performance.reviews import Reviews, payments, with_burst

ENTITY = "fields.entity=card"


def steady(seed=0, hours=80, rate=400, delay=0):
    return payments(Traffic(seed, hours, rate=rate, bias=-5), delay=delay, cutoff=-2.5)


@pytest.mark.parametrize("each", [8, 15, 60, 3000])
@pytest.mark.parametrize("hours", [[60], [60, 61]], ids=["one window", "two windows"])
def test_a_burst_within_two_windows_never_confirms(hours, each):
    assert "C" not in Reviews(with_burst(steady(), hours, each)).letters


def test_a_burst_of_false_flags_does_not_confirm():
    events = payments(Traffic(1, 80, rate=1000, bias=-3))
    assert "C" not in Reviews(with_burst(events, [60, 61], 500, score=0.6, flagged=True, label=0.0)).letters


@pytest.mark.parametrize(("hours", "each"), [(6, 40), (60, 1)], ids=["fast", "one payment an hour"])
def test_a_longer_burst_confirms_only_if_entities_are_not_known(hours, each):
    events = with_burst(payments(Traffic(2, 200, rate=400, bias=-7.5), cutoff=-4), range(140, 140 + hours), each)
    assert "C" in Reviews(events).letters
    assert "C" not in Reviews(events, ENTITY).letters


def test_one_customer_who_is_declined_for_hours_does_not_confirm():
    events = payments(Traffic(3, 80, rate=1000, bias=-3))
    events = with_burst(events, range(60, 70), 200, score=0.6, flagged=True, label=0.0)
    assert Reviews(events).harms[-11].kind == "precision"
    assert "C" not in Reviews(events, ENTITY).letters


@pytest.mark.parametrize("delay", [0, 3], ids=["labelled at once", "labelled later"])
def test_an_entity_is_discounted_in_windows_that_are_mostly_not_sampled(delay):
    events = payments(Traffic(4, 64, rate=12_000, bias=-7.5), delay=delay, cutoff=-4)
    events = with_burst(events, range(52, 60), 150, score=0.001, label_ts=pl.col("ts") + pl.duration(hours=delay))
    assert "C" in Reviews(events).letters
    assert "C" not in Reviews(events, ENTITY).letters


def test_the_same_fraud_on_many_cards_confirms():
    events = with_burst(steady(5), range(60, 66), 40, card=-1 - pl.int_range(pl.len()))
    run = Reviews(events, ENTITY)
    assert run.letters.index("C") == 62
    assert run.harms[62].kind == "missed"


def test_harm_is_found_beside_a_burst_and_alike_after_restarts():
    traffic = Traffic(6, 76, rate=1000, bias=-4)
    traffic.truth += 1.2 * traffic.after(66)
    events = with_burst(payments(traffic), range(52, 58), 100)
    run = Reviews(events, ENTITY)
    assert 68 <= run.letters.index("C") <= 70
    assert Reviews(events, ENTITY, restarts=True).harms == run.harms


def test_bursts_in_the_reference_hide_no_later_harm():
    traffic = Traffic(7, 100, rate=1000, bias=-4)
    traffic.truth += 0.7 * traffic.after(80)
    plain = Reviews(payments(traffic)).letters.index("C")
    assert Reviews(with_burst(payments(traffic), [10, 30, 31], 400)).letters.index("C") <= plain + 4


def test_daily_stolen_cards_and_baskets_confirm_nothing():
    rng, events = np.random.default_rng(8), steady(8, hours=400)
    sizes = np.where(rng.random(len(events)) < 0.1, rng.integers(2, 7, len(events)), 1)
    events = events[np.repeat(np.arange(len(events)), sizes)].with_columns(id=pl.int_range(pl.len()))
    for card, hour in enumerate(rng.integers(48, 400, 20)):  # the reference has none
        events = with_burst(events, [hour], int(rng.integers(20, 80)), card=-1 - card)
    assert "C" not in Reviews(events).letters


def test_realised_performance_counts_every_event_of_an_entity():
    events = with_burst(steady(9, hours=60), [58], 400)
    realised = Reviews(events, ENTITY).state.realised
    assert realised.positives == events.filter(pl.col("ts") >= realised.start)["label"].sum() > 400


def test_where_bursts_are_common_three_in_a_row_are_an_accident():
    events = with_burst(steady(10, hours=120), [100, 101, 102], 60)
    assert "C" in Reviews(events).letters
    assert "C" not in Reviews(with_burst(events, [5, 30, 55, 70, 90], 60)).letters


def test_several_bursts_at_low_scores_do_not_pass_for_worse_ranking():
    events = with_burst(steady(11, hours=70, rate=1500), [60, 62, 64, 66], 60, score=0.0001)
    assert "C" not in Reviews(events).letters
