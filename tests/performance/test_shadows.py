"""Two versions that score the same events."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

import streamdrift
from benchmarks.traffic import Traffic
from tests.verdicts.replays import ONSET, REFERENCE, letters, replay

SHADOW = {"shadow": ["new"]}


def beside(traffic, logit, first=0, flags=True, **labels):
    """The version in service sees the risk through noise, and the other has these logits from the hour `first`."""
    served = traffic.risk + np.random.default_rng(0).normal(0, 1, traffic.n)
    events = traffic.labelled(**{"known": False} | labels)
    old = events.with_columns(score=expit(served), flagged=served > -0.5, model_version=pl.lit("old"))
    would = logit > np.quantile(logit, (served <= -0.5).mean())
    new = events.with_columns(
        score=expit(logit), flagged=would if flags is True else flags, model_version=pl.lit("new")
    )
    return pl.concat([old, new.filter(traffic.after(first))]).sort("ts", maintain_order=True), served, would


def last(result, version="new"):
    return [window for window in result.windows if window.version == version][-1]


def test_versions_are_paired_without_labels_in_windows_larger_than_their_samples():
    traffic = Traffic(0, 16, rate=6000, bias=-3)
    events, served, would = beside(traffic, 2 * traffic.risk)
    result = replay(events, **SHADOW, reference__windows=8, alerts__examples=3)
    paired, flagged = last(result).paired, served > -0.5
    assert (paired.other, paired.gain, last(result, "old").paired) == ("old", None, None)
    assert paired.events == traffic.n
    assert paired.agreement == pytest.approx(spearmanr(served, traffic.risk).statistic, abs=0.01)
    assert paired.overlap == pytest.approx(would[flagged].mean(), abs=0.03)
    here, there = ([int(each) for each in ids] for ids in (paired.only_here, paired.only_there))
    assert (flagged[here].tolist(), flagged[there].tolist()) == ([False] * 3, [True] * 3)
    assert traffic.risk[here].min() > traffic.risk[there].max()


def test_versions_that_split_the_traffic_are_not_paired():
    traffic = Traffic(1, 52)
    result = replay(traffic.frame(model_version=np.where(traffic.after(0, 0.5), "new", "old")))
    assert {window.paired for window in result.windows} == {None}


@pytest.mark.parametrize("apart", [False, True], ids=["inline", "in a file"])
@pytest.mark.parametrize("noise", [0, 1], ids=["better", "as good"])
def test_labels_say_which_catches_more_at_the_same_flag_rate(apart, noise):
    traffic = Traffic(2, 30, rate=3000, bias=-3)
    logit = traffic.risk + noise * traffic.rng.normal(size=traffic.n)
    events, served, would = beside(traffic, logit, known=True, delay=2)
    settings = SHADOW | {"reference.windows": 12, "retraining.period": None}
    labels = events.select("id", "label", "label_ts").unique("id") if apart else None
    paired = last(streamdrift.replay(events.drop("label") if apart else events, settings, labels=labels)).paired
    gain = would[traffic.positive].mean() - (served > -0.5)[traffic.positive].mean()
    assert paired.gain.value == pytest.approx(gain, abs=0.01)
    assert paired.gain.high - paired.gain.low < 0.03
    assert paired.gain.low <= 0 <= paired.gain.high if noise else paired.gain.low > 0


def test_no_gain_is_claimed_where_blocked_events_have_no_outcome():
    traffic = Traffic(3, 60, bias=-3)
    events, _, _ = beside(traffic, traffic.risk, known=traffic.positive)
    blocked = events.filter("flagged", model_version="old")["id"].implode()
    events = events.with_columns(label=pl.when(~pl.col("id").is_in(blocked)).then("label"))
    paired = last(replay(events, **SHADOW, labels__absent="negative_unless_flagged", labels__maturity="1h")).paired
    assert (paired.gain, paired.other_recall) == (None, 0)
    assert paired.recall > 0


@pytest.mark.parametrize("first", [0, ONSET], ids=["there from the start", "added later"])
def test_a_shadow_with_shuffled_scores_never_becomes_normal_and_never_pages(first):
    traffic = Traffic(4, 330, rate=100, bias=-2)
    events, _, _ = beside(traffic, traffic.rng.permutation(traffic.risk), first)
    result = replay(events.select("id", "ts", "score", "flagged", "model_version"), **SHADOW)
    assert set(letters(result, "new")[-260:]) == {"S"}
    assert set(letters(result, "old")[REFERENCE:]) == {"-"}
    assert {event.severity for event in result.events} == {"ticket"}
    assert "little to do with those of version old" in result.events[0].summary


@pytest.mark.parametrize("flags", [True, False, None], ids=["what it would flag", "never flagged", "no flags"])
def test_a_sound_shadow_is_stable(flags):
    traffic = Traffic(5, 110, bias=-2)
    result = replay(beside(traffic, 0.7 * traffic.risk + 1, flags=flags)[0], **SHADOW)
    assert (result.events, letters(result, "new")[-30:]) == ([], "-" * 30)


def test_harm_in_a_shadow_is_a_ticket():
    traffic = Traffic(6, 110, bias=-2)
    traffic.truth += 1.5 * traffic.after(90)
    result = replay(beside(traffic, traffic.risk, known=True)[0], **SHADOW)
    confirmed = {event.version: event for event in result.events if event.verdict == "confirmed"}
    assert {name: event.severity for name, event in confirmed.items()} == {"old": "page", "new": "ticket"}
    assert "shadow version new" in confirmed["new"].summary
