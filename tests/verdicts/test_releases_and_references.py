import numpy as np
import pytest

from benchmarks.traffic import Traffic
from tests.verdicts.replays import ONSET, REFERENCE, letters, replay, story


def released(traffic, canary=6):
    """Version 2 takes a fifth of the traffic at `ONSET`, and all of it some hours later. Its scale is its own."""
    new = traffic.after(ONSET, 0.2) | traffic.after(ONSET + canary)
    traffic.logit += new * (1 - 0.3 * traffic.risk)
    return new, {"model_version": np.where(new, "2", "1")}


def test_a_sound_release_is_stable_from_its_first_window_and_is_then_watched_on_its_own_scale():
    traffic = Traffic(0, 120, rate=1000, bias=-3)
    _, versions = released(traffic)
    traffic.logit += 0.5 * traffic.after(105)
    result = replay(traffic.frame(flagged=traffic.risk > -1, **versions))
    assert letters(result, "1") == "." * REFERENCE + "-" * 18
    assert letters(result, "2") == "-" * 47 + "S" * 13


@pytest.mark.parametrize("fault", ["feature", "flags", "ties"])
def test_a_broken_canary_is_suspected_beside_its_sound_predecessor_and_stays_so(fault):
    traffic = Traffic(1, 110, rate=1000, bias=-3)
    new, versions = released(traffic)
    flagged = traffic.risk > np.where(new & (fault == "flags"), -2.5, -1)
    if fault == "feature":
        traffic.x["amount"][new] = np.nan
    if fault == "ties":
        traffic.logit = np.where(new, -traffic.risk, 0)
    result = replay(traffic.frame(flagged=flagged, **versions))
    assert set(letters(result, "1")[REFERENCE:]) == {"-"}
    assert letters(result, "2")[2:] == "S" * 48


def test_a_rollback_closes_the_incident():
    traffic = Traffic(2, 80, rate=1000)
    new = traffic.after(ONSET, 0.3) & (traffic.hour < ONSET + 8)
    traffic.x["amount"][new] = np.nan
    result = replay(traffic.frame(model_version=np.where(new, "2", "1")))
    assert [(event.type, event.version) for event in result.events] == [("opened", "2"), ("resolved", "2")]
    assert "no longer in service" in result.events[-1].summary


def test_harm_from_a_version_that_is_gone_is_a_ticket():
    traffic = Traffic(3, 130, rate=1000, bias=-3)
    new = traffic.after(ONSET) & (traffic.hour < ONSET + 12)
    traffic.truth += 1.2 * new
    result = replay(traffic.labelled(delay=30, model_version=np.where(new, "2", "1")))
    assert story(result) == [("opened", "confirmed", "ticket")]
    assert result.events[0].version == "2"
    assert (result.events[0].time - result.events[0].window.end).total_seconds() > 18 * 3600
    assert "C" not in letters(result, "1")


def test_reference_since_accepts_a_new_normal():
    traffic = Traffic(4, 140)
    traffic.x["amount"] += traffic.after(ONSET)
    result = replay(traffic.frame(), reference__since="2026-03-05T00:00:00Z")
    assert letters(result) == "." * (72 + REFERENCE) + "-" * 20


@pytest.mark.parametrize("rule", ["calibrated", "classic"])
@pytest.mark.parametrize("timed", [True, False], ids=["timed", "folds"])
def test_a_reference_file_gives_verdicts_from_the_first_window(tmp_path, rule, timed):
    training = Traffic(5, 48).labelled()
    (training if timed else training.drop("ts", "label_ts")).write_parquet(file := tmp_path / "training.parquet")
    traffic = Traffic(6, 24)
    traffic.x["amount"] += traffic.after(12)
    result = replay(traffic.frame(model_version=np.full(traffic.n, "7")), reference__file=str(file), alerts__rule=rule)
    assert letters(result)[0] == "-"
    assert letters(result)[15:] == "S" * 9
    assert "score_kl" in result.windows[0].signals
    assert result.windows[-1].features[0].name == "amount"
    assert result.windows[0].estimated.auc == pytest.approx(0.84, abs=0.03)


def test_a_reference_too_short_for_the_daily_rhythm_is_pointed_out():
    result = replay(Traffic(7, 10).frame(), reference__windows=6)
    assert any("spans only 6h" in notice.text for notice in result.notices)


def test_a_release_into_drift_that_labels_have_cleared_is_cleared_too_and_learns_its_scale():
    traffic = Traffic(8, 110, rate=1000)
    traffic.x["amount"] += 0.6 * traffic.after(ONSET - 8)
    _, versions = released(traffic, canary=0)
    result = replay(traffic.labelled(flagged=traffic.risk > 0, **versions))
    assert letters(result, "2").endswith("v" * 40)
    assert "score_kl" in result.windows[-1].signals


def test_the_references_labels_outlive_its_version():
    traffic = Traffic(9, 330, rate=150, bias=-2)
    traffic.truth += 1.0 * traffic.after(310)
    versions = np.where(traffic.hour < 200, (traffic.hour // 10).clip(max=5), 6).astype(str)
    events = traffic.labelled(delay=3, model_version=versions, flagged=traffic.risk > 0)
    result = replay(
        events.select("ts", "score", "label", "label_ts", "flagged", "model_version"), labels__maturity="4h"
    )
    assert story(result) == [("opened", "confirmed", "page")]


@pytest.mark.parametrize("drift", [0, 1.5])
def test_a_reference_that_holds_drift_itself_is_pointed_out(drift):
    traffic = Traffic(10, 50, rate=200)
    traffic.logit += drift * (traffic.hour // 5 % 2)
    assert any("steadier" in notice.text for notice in replay(traffic.frame()).notices) == bool(drift)


@pytest.mark.parametrize("fault", ["inverted", "random", "fallback"])
def test_a_release_whose_scores_make_no_sense_is_suspected_without_flags(fault):
    traffic = Traffic(11, 100, bias=-3)
    new, versions = released(traffic, canary=0)
    broken = {
        "inverted": -traffic.risk,
        "random": traffic.rng.permutation(traffic.risk),
        "fallback": np.where(traffic.after(0, 0.3), -3, traffic.risk),
    }
    traffic.logit = new * (broken[fault] - traffic.risk)
    assert letters(replay(traffic.frame(**versions)), "2")[1:] == "S" * 39


def test_a_release_that_flags_nothing_in_one_segment_is_suspected():
    traffic = Traffic(12, 100, rate=2000, bias=-2)
    new, versions = released(traffic, canary=0)
    flagged = (traffic.risk > 0) & ~(new & (traffic.channel == "phone"))
    result = replay(traffic.frame(flagged=flagged, **versions), fields__segment="channel")
    assert letters(result, "2")[5:] == "S" * 35
    assert result.windows[-1].segments[0].name == "phone"


def test_a_reference_file_may_lack_the_flags_and_features_that_events_have(tmp_path):
    Traffic(13, 48, bias=-4).frame().select("ts", "score").write_parquet(file := tmp_path / "scores.parquet")
    traffic = Traffic(14, 12, bias=-4)
    assert letters(replay(traffic.frame(flagged=traffic.risk > -3), reference__file=str(file))) == "-" * 12
