"""Drift that shows without labels, and the incidents that it makes."""

import re

import numpy as np
import pytest

from benchmarks.traffic import RARE, START, Traffic
from tests.verdicts.replays import ONSET, REFERENCE, blamed, letters, replay, story


def test_a_shift_is_suspected_held_and_explained():
    traffic = Traffic(0, 120)
    traffic.x["velocity"] += 0.9 * traffic.after(ONSET)
    result = replay(traffic.frame())
    assert letters(result) == "." * REFERENCE + "-" * 13 + "S" * 59  # and it never becomes the reference
    assert story(result) == [("opened", "suspected", "page")]
    event = result.events[0]
    assert (event.since - START).total_seconds() == ONSET * 3600
    assert "since 2026-03-04 12:00 UTC" in event.summary
    assert "feature velocity shifted up, to a median of" in event.summary
    assert all(event.window.signals[name].exceeded for name in ("score_kl", "domain_auc"))
    assert event.window.features[0].matters


def test_a_feature_that_the_score_ignores_is_virtual_drift():
    traffic = Traffic(1, 75)
    traffic.x["basket"] += 0.6 * traffic.after(ONSET)
    result = replay(traffic.frame())
    assert story(result) == [("opened", "virtual", "info")]
    assert blamed(result) == [("basket", "shifted")]
    assert not result.windows[-1].features[0].matters


def test_the_feature_that_moved_the_score_is_blamed_before_one_that_moved_more():
    traffic = Traffic(2, 75)
    traffic.x["basket"] += 1.5 * traffic.after(ONSET)
    traffic.x["amount"] += 0.5 * traffic.after(ONSET)
    assert [name for name, _ in blamed(replay(traffic.frame()))] == ["amount", "basket"]


def test_the_forest_finds_a_change_that_no_single_feature_shows():
    traffic = Traffic(3, 75, rate=1500)
    sign = np.where(traffic.after(ONSET), -1, 1)
    result = replay(traffic.frame(items=0.9 * sign * traffic.x["basket"] + 0.44 * traffic.rng.normal(size=traffic.n)))
    assert letters(result).endswith("v" * 12)
    assert sorted(blamed(result)) == [("basket", "joint"), ("items", "joint")]


@pytest.mark.parametrize("ring", [True, False], ids=["fills", "empties"])
def test_a_thin_tail_is_watched_in_both_directions(ring):
    traffic = Traffic(4, 80, rate=4000, bias=RARE)
    if ring:
        traffic.logit += np.where(traffic.after(ONSET, 0.005), -traffic.risk, 0)
    else:
        traffic.logit -= 4 * (traffic.after(ONSET, 0.9) & (traffic.risk > -2.5))
    result = replay(traffic.frame().select("ts", "score"))
    assert letters(result)[ONSET + 4 :] == "S" * 16
    assert result.events[-1].severity == "page"


def test_a_change_that_leaves_the_flag_rate_alone_is_a_ticket():
    traffic = Traffic(5, 75, bias=0)
    traffic.logit -= 0.4 * traffic.risk * traffic.after(ONSET)
    result = replay(traffic.frame())
    assert story(result) == [("opened", "suspected", "ticket")]
    assert result.windows[-1].signals["margin_density"].exceeded


def test_drift_in_one_small_segment_is_found_and_named():
    traffic = Traffic(6, 90, rate=2000, bias=-3)
    country = traffic.rng.choice(list("ABCDEFGHIJ"), traffic.n, p=[0.3, 0.2] + [0.068] * 7 + [0.024])
    traffic.logit += 1.5 * (traffic.after(ONSET) & (country == "J"))
    events = traffic.frame(country=country)
    result = replay(events, fields__segment="country")
    assert letters(result)[ONSET + 6 :] == "S" * 24
    assert [segment.name for segment in result.windows[-1].segments] == ["J"]
    assert 'segment "J"' in result.events[0].summary


def test_an_incident_outlasts_thin_and_empty_windows_and_ends_once():
    traffic = Traffic(7, 100)
    traffic.x["amount"] += 0.8 * (traffic.after(ONSET) & (traffic.hour < 85))
    missing = ((traffic.hour == 66) & traffic.after(0, 0.98)) | ((traffic.hour >= 70) & (traffic.hour < 78))
    result = replay(traffic.frame().filter(~missing))
    assert re.fullmatch(r"-SSSSS\?SSS\?S{9,12}-+", letters(result)[ONSET:])
    assert story(result) == [("opened", "suspected", "page"), ("resolved", "stable", "page")]
    assert len({event.incident for event in result.events}) == 1
    gap = next(window for window in result.windows if window.events == 0)
    assert (gap.end - gap.start).total_seconds() == 8 * 3600


@pytest.mark.parametrize("seed", range(4))
def test_drift_near_the_threshold_does_not_flap(seed):
    traffic = Traffic(seed, 260)
    traffic.logit += 0.25 * traffic.after(ONSET)
    assert [event.type for event in replay(traffic.frame().select("ts", "score")).events] == ["opened"]


def test_a_smaller_change_than_min_effect_is_let_pass():
    traffic = Traffic(8, 75, rate=3000)
    traffic.logit += 0.4 * traffic.after(ONSET)
    events = traffic.frame().select("ts", "score")
    assert letters(replay(events)).endswith("SSS")
    assert "S" not in letters(replay(events, alerts__min_effect=0.5))


def test_the_last_partial_window_is_judged_but_makes_no_event():
    traffic = Traffic(9, ONSET + 2)
    traffic.logit += 2 * traffic.after(ONSET)
    result = replay(traffic.frame())
    assert (letters(result)[-1], result.events) == ("S", [])


def test_a_window_of_mostly_rejected_events_is_never_stable():
    traffic = Traffic(10, 70)
    events = traffic.frame()
    with pytest.warns(UserWarning, match="rejected"):
        result = replay(events.with_columns(score=events["score"] + 2 * traffic.after(ONSET, 0.8)))
    assert letters(result)[ONSET:] == "?" * 10


def test_a_faint_culprit_is_named_once_enough_windows_are_pooled():
    traffic = Traffic(11, 110, rate=300)
    traffic.x["velocity"] += 0.22 * traffic.after(ONSET)
    traffic.logit += 0.5 * traffic.after(ONSET)
    first = [window.features[0].name if window.features else None for window in replay(traffic.frame()).windows[70:]]
    assert first.count("velocity") >= 0.9 * len(first)


def test_an_attack_each_night_becomes_one_incident():
    traffic = Traffic(12, 240)
    traffic.logit += 1.0 * (traffic.after(ONSET) & (traffic.hour % 24 < 4))
    result = replay(traffic.frame().select("ts", "score"))
    assert [event.type for event in result.events if event.type != "updated"] == ["opened", "resolved"] * 2 + ["opened"]


@pytest.mark.parametrize("shift", [30, -30], ids=["all", "none"])
def test_flagging_all_events_or_none_pages_once(shift):
    traffic = Traffic(1, 110, rate=300)
    traffic.logit += shift * traffic.after(ONSET)
    events = traffic.frame(flagged=traffic.risk + traffic.logit > 0).select("ts", "score", "flagged")
    assert story(replay(events)) == [("opened", "suspected", "page")]
