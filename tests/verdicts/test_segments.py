"""Several fields of segments, and segments that the reference lacks."""

import re
from functools import cache

import numpy as np
import polars as pl

from benchmarks.traffic import Traffic
from tests.verdicts.replays import ONSET, REFERENCE, letters, replay
from tests.verdicts.test_monitor_state import assess, summaries

BOTH = "fields.segment=[country, channel]"


def named(result):
    return {segment.name for window in result.windows for segment in window.segments}


def test_drift_is_named_in_whichever_field_it_lies():
    traffic = Traffic(0, 80, rate=1000, bias=-3)
    country = traffic.rng.choice(["GB", "DE", "LU"], traffic.n, p=[0.6, 0.36, 0.04])
    traffic.logit += traffic.after(ONSET) * (1.5 * (country == "LU") - 1.5 * (traffic.channel == "phone"))
    result = replay(traffic.frame(country=country), fields__segment=["country", "channel"])
    assert set(letters(result)[REFERENCE:ONSET]) == {"-"}
    assert named(result) == {"LU", "channel=phone"}


def test_one_entity_counts_once_in_every_field():
    traffic = Traffic(1, 75, bias=-3)
    busy = traffic.after(ONSET, 0.5) & (traffic.channel == "phone")
    traffic.logit += 4 * busy
    events = traffic.frame(country=np.full(traffic.n, "GB"), card=np.where(busy, -1, np.arange(traffic.n)))
    assert "channel=phone" in named(replay(events, fields__segment=["country", "channel"]))
    assert not named(replay(events, fields__segment=["country", "channel"], fields__entity="card"))


def test_a_new_segment_is_learned_and_then_watched_through_a_release():
    traffic = Traffic(2, 295, rate=400, bias=-3, wander=0.02)
    country = np.where(traffic.after(ONSET, 0.06), "PL", "GB")
    traffic.logit += (country == "PL") * (-0.8 + 0.6 * traffic.after(130) + 1.4 * traffic.after(285))
    events = traffic.frame(country=country, model_version=np.where(traffic.after(130), "b", "a"))
    result = replay(events.select("ts", "score", "country", "model_version"), fields__segment="country")
    assert "S" not in letters(result)[:285]
    assert named(result) == {"PL"}


@cache
def listed_late():
    """The field is listed after the reference, while a feature is in alarm."""
    traffic = Traffic(3, 116, rate=400)
    traffic.x["basket"] += traffic.after(13) * ~traffic.after(30)
    traffic.logit += 2 * (traffic.after(110) & (traffic.channel == "phone"))
    events, early = traffic.frame(country=np.full(traffic.n, "GB")), pl.Series(traffic.hour < 17)
    return assess(summaries(events.filter(early)), {})[2], summaries(events.filter(~early), BOTH)


def test_a_field_that_is_listed_after_the_reference_is_watched():
    stored, windows = listed_late()
    said, events, _ = assess(windows, stored, BOTH)
    assert re.fullmatch("v{13,16}-{77,83}S+", said)
    assert [segment.name for segment in events[-1].window.segments] == ["channel=phone"]


def test_a_restart_while_segments_are_added_changes_nothing():
    stored, windows = listed_late()
    windows = windows[:20]
    whole, said, events = assess(windows, stored, BOTH), "", []
    for part in (windows[:1], windows[1:2], windows[2:3], windows[3:]):
        letter, more, stored = assess(part, stored, BOTH)
        said, events = said + letter, events + more
    assert (said, events) == whole[:2]
