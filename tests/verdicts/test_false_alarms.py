"""Traffic in which nothing is wrong."""

import numpy as np
import pytest

from benchmarks.traffic import HOUR, RARE, Traffic
from tests.verdicts.replays import REFERENCE, letters, replay

HARMLESS = {
    "steady": {},
    "thin": {"rate": 60},
    "wandering": {"wander": 0.08},
    "rare": {"rate": 2000, "bias": RARE, "wander": 0.02},
}


def test_at_most_one_harmless_window_in_five_hundred_alarms():
    verdicts = ""
    for seed, kind in enumerate([*HARMLESS.values()] * 2):
        events = Traffic(seed, 400, **kind).labelled().select("ts", "score", "label")
        verdicts += letters(replay(events, reference__windows=72))[72:]
    assert verdicts.count("-") >= 0.998 * len(verdicts) > 2500


def test_the_classic_rule_alarms_where_the_calibrated_one_does_not():
    events = Traffic(0, 200, wander=0.08).frame().select("ts", "score")
    assert "S" in letters(replay(events, alerts__rule="classic"))
    assert "S" not in letters(replay(events))


def test_nights_and_weekends_are_normal():
    result = replay(Traffic(1, 340, rhythm=1).frame(), reference__windows=168)
    assert letters(result)[168:] == "-" * 172


def test_the_rhythm_follows_local_time_when_the_clocks_change():
    traffic = Traffic(2, 340, rate=1500, rhythm=1.2)
    local = traffic.frame().select("ts", "score")
    local = local.with_columns(
        local["ts"].dt.offset_by("14d").dt.replace_time_zone(None)
    )  # Berlin's change on 29 March
    skipped = (local["ts"].dt.day() == 29) & (local["ts"].dt.hour() == 2)
    result = replay(local.filter(~skipped), reference__windows=168, window__timezone="Europe/Berlin")
    assert set(letters(result)[168:]) == {"-"}


@pytest.mark.parametrize("factor", [0.1, 40])
def test_size_alone_never_alarms(factor):
    before, after = Traffic(3, REFERENCE, wander=0.03), Traffic(4, REFERENCE + 12, rate=500 * factor, wander=0.03)
    events = before.frame().vstack(after.frame().filter(after.hour >= REFERENCE))
    assert letters(replay(events))[REFERENCE:] == "-" * 12


def test_more_segments_do_not_mean_more_alarms():
    traffic = Traffic(5, 200, rate=2000, bias=-4)
    sizes = 1 / np.arange(1, 301)
    country = traffic.rng.choice(300, traffic.n, p=sizes / sizes.sum()).astype(str)
    events = traffic.frame(country=country).select("ts", "score", "country")
    assert set(letters(replay(events, fields__segment="country"))[REFERENCE:]) == {"-"}


def test_features_that_tell_the_time_have_not_drifted():
    traffic = Traffic(6, 340, rate=200)
    clock = {
        "hour": traffic.hour % 24,
        "weekday": (traffic.hour // 24 + 3) % 7,
        "weekend": traffic.hour // 24 % 7 >= 5,
        "shift": np.array(["night", "morning", "day", "evening"])[traffic.hour % 24 // 6],
        "phase": np.sin(traffic.time / HOUR / 24 * 2 * np.pi),
    }
    assert replay(traffic.frame(**clock), reference__windows=168).events == []


def test_a_burst_of_traffic_at_an_unusual_hour_is_no_drift():
    usual, burst = Traffic(7, 168, rate=150), Traffic(8, 176, rate=6000)
    for traffic in (usual, burst):
        traffic.logit += 0.4 * (traffic.hour % 24 < 6)  # a step, which no sum of a few waves fits exactly
    events = usual.frame().vstack(burst.frame().filter(burst.hour >= 168)).select("ts", "score")
    assert letters(replay(events, reference__windows=168))[168:] == "-" * 8
