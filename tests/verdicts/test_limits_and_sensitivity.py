"""Bounds that the business sets, and what the monitor says that it can see."""

import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import START, Traffic
from streamdrift.cli.summary import print_result
from streamdrift.config import AlertSettings
from streamdrift.drift.sensitivity import sensitivity_at_best
from streamdrift.report.page import render
from tests.verdicts.replays import letters, replay, story

PAGED = [("opened", "suspected", "page"), ("resolved", "stable", "page")]


def hours(result):
    return [round((event.time - START).total_seconds() / 3600) for event in result.events]


def flagging(traffic, share):
    return traffic.frame(flagged=traffic.risk > np.quantile(traffic.risk, 1 - share)).select("ts", "score", "flagged")


def test_a_flag_rate_past_its_limit_pages_though_the_change_is_too_slight_to_be_drift():
    traffic = Traffic(0, 130, rate=2000)
    raised = traffic.after(60) & (traffic.hour < 90)
    events = traffic.frame(flagged=traffic.rng.random(traffic.n) < np.where(raised, 0.12, 0.1)).select(
        "ts", "score", "flagged"
    )
    assert replay(events).events == []
    result = replay(events, alerts__limits={"flag_rate": [0.05, 0.11]})
    assert story(result) == PAGED
    assert hours(result) == pytest.approx([72, 105], abs=3)
    assert "of events were flagged in 24 hours, above its limit of 11%" in result.events[0].summary
    assert [(each.figure, each.limit) for each in result.windows[80].breaches] == [("flag_rate", 0.11)]


def test_too_few_events_page_with_no_window_to_judge():
    traffic = Traffic(1, 130, rate=100)
    events = traffic.frame().select("ts", "score").filter((traffic.hour < 60) | (traffic.hour >= 80))
    result = replay(events, alerts__limits={"events": [1200, None]})
    assert story(result) == PAGED
    assert hours(result) == pytest.approx([72, 95], abs=1)
    assert "events in 24 hours, below its limit of 1,200" in result.events[0].summary


@pytest.mark.filterwarnings("ignore:Most events")
def test_a_limit_holds_while_the_reference_is_learned_but_not_before_a_whole_day():
    traffic = Traffic(2, 90, rate=100)
    traffic.logit += 2 * (traffic.hour < 30)
    result = replay(
        traffic.frame().select("ts", "score"), reference__windows=168, alerts__limits={"mean_score": [None, 0.5]}
    )
    assert [event.type for event in result.events] == ["opened", "resolved"]
    assert hours(result)[0] == 24
    assert result.events[1].summary == "The last 24 hours of the model are back within their limits."


@pytest.fixture(scope="module")
def learned():
    return replay(flagging(Traffic(3, 170, rate=200), 0.02), reference__windows=168)


def test_more_time_shows_a_smaller_change_and_traffic_alone_gives_a_bound(learned):
    measured = learned.standings["default"].sensitivity
    assert [each.hours for each in measured.detectable] == [1, 24, 72]
    hour, day, days = measured.detectable
    assert hour.rise > day.rise >= days.rise > 1.3
    assert hour.fall is None
    for own, best in zip(
        measured.detectable, sensitivity_at_best(200, 0.02, 1, AlertSettings()).detectable, strict=True
    ):
        assert 0.97 * best.rise <= own.rise < 1.5 * best.rise


@pytest.mark.parametrize(("times", "seen"), [(1.15, True), (0.3, False)], ids=["beyond", "well within"])
def test_the_stated_fall_is_what_a_day_shows(learned, times, seen):
    stated = 1 - learned.standings["default"].sensitivity.detectable[1].fall
    traffic = Traffic(3, 168 + 25, rate=200)
    flagged = (traffic.risk > np.quantile(traffic.risk, 0.98)) & ~traffic.after(168, times * stated)
    result = replay(traffic.frame(flagged=flagged).select("ts", "score", "flagged"), reference__windows=168)
    assert ("S" in letters(result)) == seen


def test_the_summary_and_the_report_say_it(learned, capsys):
    print_result(learned)
    for text in (capsys.readouterr().out, render(learned)):
        assert "At a flag rate of 2%, this is the smallest change in it that stands out" in text
        assert "In three days: a rise to" in text


def test_a_flag_rate_too_thin_to_watch_is_said_to_be():
    result = replay(flagging(Traffic(4, 60, rate=40), 0.002))
    assert any("Even a stop of all flagging would not be seen" in notice.text for notice in result.notices)
    assert "tail_99_9" in result.standings["default"].sensitivity.blind


def test_a_limit_on_the_mean_score_is_in_the_units_of_the_score():
    events = Traffic(0, 60, rate=100).frame().select("ts", score=850 - 550 * pl.col("score"))
    result = replay(events, values__score_range=[850, 300], alerts__limits={"mean_score": [700, None]})
    assert result.events[0].window.breaches[0].value == pytest.approx(events["score"].mean(), rel=0.01)
