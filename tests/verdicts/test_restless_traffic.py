"""Paydays, holidays, growth and bursts, with faults among them."""

import numpy as np
import polars as pl
import pytest

from benchmarks import verdicts
from benchmarks.restless import Restless
from benchmarks.traffic import HOUR, RARE, START, Traffic
from tests.verdicts.replays import ONSET, REFERENCE, blamed, letters, replay, story

DAY, WEEK = 24, 168


def hour(time):
    return round((time - START).total_seconds() / 3600)


def test_six_restless_weeks_are_quiet_but_for_their_faults_which_each_reach_someone():
    traffic = Restless(0, 6 * WEEK + 2 * DAY, rate=400)
    faults = {plant: fault for plant, fault in verdicts.FAULTS.items() if plant is not verdicts.slow_evasion}
    for plant, fault in faults.items():
        plant(traffic, fault.first, fault.first + fault.hours)
    result = replay(traffic.frame(), reference__windows=WEEK)
    alarm = np.array([window.verdict.alarm for window in result.windows])
    told = [event for event in result.events if event.verdict.alarm]
    due = {verdicts.shift: 6, verdicts.nulls: 6, verdicts.stuck: 2, verdicts.ring: 12, verdicts.evasion: 36}
    for plant, (_, first, hours) in faults.items():
        own = [event for event in told if first < hour(event.time) <= first + hours]
        assert 1 <= len(own) <= 4
        assert hour(own[0].time) <= first + due[plant]
        assert alarm[hour(own[0].time) : first + hours].all()
        assert (own[-1].severity == "page") >= (plant in (verdicts.stuck, verdicts.evasion))
        alarm[first : first + hours + DAY // 2] = False
    assert alarm.mean() < 0.005
    assert not any(event.severity == "page" and alarm[hour(event.time) - 1] for event in told)


def test_a_slow_trend_is_followed_and_a_creeping_evasion_is_not():
    traffic = Traffic(1, 8 * WEEK, rate=300, bias=-5)
    traffic.x["velocity"] += 0.009 * traffic.hour / DAY
    scores = traffic.frame(flagged=traffic.risk > -1.5).select("ts", "score", "flagged", "velocity")
    assert set(letters(replay(scores, reference__windows=WEEK))[WEEK:]) == {"-"}

    traffic = Traffic(1, 9 * WEEK, rate=300, bias=-5)
    share = 0.7 * (traffic.hour - WEEK) / (6 * WEEK) * (traffic.hour < 7 * WEEK)
    traffic.logit -= 2 * (traffic.after(0, share) & (traffic.risk > -1.5))
    result = replay(
        traffic.frame(flagged=traffic.risk + traffic.logit > -1.5).select("ts", "score", "flagged"),
        reference__windows=WEEK,
    )
    (opened, *_, resolved), = result.incidents  # fmt: skip
    assert hour(opened.time) < 7 * WEEK < hour(resolved.time) < 7 * WEEK + DAY
    assert "little by little" in opened.summary
    assert opened.window.signals["slow_flag_rate"].exceeded


def test_a_week_with_fewer_stolen_cards_than_a_thin_reference_had_is_not_a_creeping_evasion():
    events = Restless(2, 13 * WEEK, rate=80).frame().select("ts", "score", "flagged")
    result = replay(events, reference__windows=WEEK)
    assert not any("slow_flag_rate" in window.signals for window in result.windows)


def test_a_second_fault_inside_an_incident_is_a_new_event_that_names_it_first():
    traffic = Traffic(2, 120, bias=-4)
    traffic.x["distance"][traffic.after(ONSET, 0.1)] = np.nan
    traffic.x["tenure"] -= 2 * (traffic.after(90) & (traffic.hour < 100))
    result = replay(traffic.frame())
    assert story(result) == [("opened", "suspected", "ticket"), ("updated", "suspected", "page")]
    assert [event.window.features[0].name for event in result.events] == ["distance", "tenure"]
    assert result.events[1].summary.startswith("Something new has happened to the model since 2026-03-05 18:00")


def test_news_of_a_second_fault_still_says_what_the_scores_are_doing():
    traffic = Traffic(2, 120, bias=-4)
    traffic.logit += 1.5 * traffic.after(ONSET)
    traffic.x["distance"][traffic.after(95, 0.1)] = np.nan
    latest = replay(traffic.frame()).events[-1].summary
    assert latest.startswith("Something new has happened")
    assert "feature distance" in latest
    assert "of events are flagged (normally" in latest.partition("it has been suspected since")[2]


@pytest.mark.parametrize(
    ("fault", "change", "severity"),
    [("null", "went_null", "ticket"), ("stuck", "stuck", "page"), ("unit", "out_of_range", "ticket")],
)
def test_a_broken_feature_is_an_alarm_though_the_scores_have_not_moved(fault, change, severity):
    traffic = Traffic(3, 75, rate=300)
    shown = np.exp(traffic.x["distance"])
    share, broken = {"null": (0.1, np.nan), "stuck": (1, 1.0), "unit": (0.2, shown / 100)}[fault]
    result = replay(traffic.frame(distance=np.where(traffic.after(ONSET, share), broken, shown)))
    assert story(result) == [("opened", "suspected", severity)]
    assert blamed(result) == [("distance", change)]
    assert result.events[0].summary.startswith("An input of the model has been broken since 2026-03-04 12:00")


def test_weather_that_moves_the_scores_is_normal_and_weather_in_another_unit_is_not():
    traffic = Traffic(4, 330, rate=100, bias=-2)
    weather = np.convolve(traffic.rng.normal(size=340), np.hanning(11) / 2, "valid")[traffic.hour]
    traffic.logit += weather
    humidity = (60 + 12 * weather + traffic.rng.normal(0, 2, traffic.n)) / np.where(traffic.after(320), 100, 1)
    result = replay(traffic.frame(humidity=humidity), reference__windows=WEEK)
    assert letters(result)[WEEK:320].count("-") > 0.95 * (320 - WEEK)
    assert letters(result)[320:] == "-" + "S" * 9
    assert blamed(result) == [("humidity", "out_of_range")]


def test_a_harmless_change_becomes_normal_after_three_days_and_its_end_is_no_news():
    traffic = Traffic(5, 190, rate=200)
    traffic.x["basket"] += traffic.after(ONSET) & (traffic.hour < 165)
    result = replay(traffic.frame())
    assert story(result) == [("opened", "virtual", "info"), ("resolved", "stable", "info")]
    assert hour(result.events[1].time) == ONSET + 3 * DAY + 2
    assert "now taken as normal" in result.events[1].summary


def test_one_merchant_among_thousands_is_found_and_a_trickle_of_new_ones_is_normal():
    traffic = Traffic(6, 80)
    merchant = np.where(traffic.after(70, 0.1), 4321, traffic.rng.zipf(1.15, traffic.n) % 20_000)
    result = replay(traffic.frame(merchant=np.char.add("m", merchant.astype(str))))
    assert letters(result)[REFERENCE:] == "-" * 24 + "v" * 8
    assert [name for name, _ in blamed(result)] == ["merchant"]


def with_burst(traffic, first, minutes, payments):
    events = traffic.frame(card=np.arange(traffic.n) + 1)
    card = events.sort("score").tail(1).with_columns(card=pl.lit(0, pl.Int64))
    times = int(START.timestamp() * 1000) + first * HOUR + np.linspace(0, minutes * 60_000, payments, dtype=int)
    burst = pl.concat([card] * payments).with_columns(
        id=pl.Series(-1 - np.arange(payments)), ts=pl.Series(times).cast(events["ts"].dtype)
    )
    return pl.concat([events, burst]).sort("ts")


def test_without_an_entity_a_burst_within_two_windows_is_no_alarm():
    events = with_burst(Traffic(7, 75, rate=400, bias=RARE), ONSET, 110, 240).drop("card")
    assert replay(events).events == []


@pytest.mark.parametrize("rate", [400, 6000], ids=["all sampled", "part sampled"])
def test_an_entity_counts_once_however_long_its_burst_and_is_reported_as_a_burst(rate):
    events = with_burst(Traffic(8, 32, rate=rate, bias=RARE), 24, 299, 2 * rate)
    result = replay(events, fields__entity="card", reference__windows=20)
    assert story(result) == [("opened", "virtual", "info"), ("resolved", "stable", "info")]
    assert result.events[0].window.burst == pytest.approx(0.4 * rate, rel=0.15)
    assert result.events[0].summary.startswith("One entity made")
    assert "S" in letters(replay(events.drop("card"), reference__windows=20))


def test_a_burst_in_the_reference_does_not_deaden_the_flag_rate():
    traffic = Traffic(9, WEEK + 2 * DAY, rate=400, bias=-5)
    traffic.logit -= 3 * (traffic.after(WEEK + DAY) & (traffic.risk > -1.5))
    events = with_burst(traffic, 50, 50, 3000).select("ts", "score", flagged=pl.col("score") > 0.18)
    said = letters(replay(events, reference__windows=WEEK))[WEEK:]
    assert said.startswith("-" * DAY)
    assert said.endswith("S" * 12)


def test_three_days_without_a_rare_flag_page():
    traffic = Traffic(10, WEEK + 3 * DAY, rate=400)
    flagged = (traffic.risk > np.quantile(traffic.risk, 0.9975)) & ~traffic.after(WEEK)
    result = replay(traffic.frame(flagged=flagged).select("ts", "score", "flagged"), reference__windows=WEEK)
    assert story(result)[-1][1:] == ("suspected", "page")


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_the_false_alarm_rate_is_a_ceiling(rate):
    said = ""
    for seed, kind in enumerate([{"rate": 60}, {"rate": 300}, {"rate": 1000, "wander": 0.08}]):
        events = Traffic(seed, 500, **kind).frame().select("ts", "score")
        said += letters(replay(events, reference__windows=WEEK, alerts__false_alarm_rate=rate))[WEEK:]
    assert said.count("S") <= rate * len(said)


@pytest.mark.parametrize(("campaign", "severity"), [(True, "ticket"), (False, "page")])
def test_more_of_a_kind_of_customer_who_was_always_risky_wakes_nobody(campaign, severity):
    traffic = Traffic(11, 80, rate=600, bias=-5)
    usual, more = traffic.after(0, 0.04), traffic.after(ONSET, 0.25)
    traffic.logit += 2.5 * (usual | more)
    channel = np.where(usual | (more & campaign), "partner", traffic.channel)
    events = traffic.frame(channel=channel, flagged=traffic.risk + traffic.logit > -1).select(
        "ts", "score", "flagged", "channel"
    )
    assert story(replay(events))[-1][1:] == ("suspected", severity)
