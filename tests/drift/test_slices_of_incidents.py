"""Where a change lies, which events to open, and what is drawn."""

import msgspec
import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import Traffic
from streamdrift.incidents.wording import slice_words
from streamdrift.outputs.slices import Condition, Slice
from tests.verdicts import replays
from tests.verdicts.test_monitor_state import assess, summaries

REFERENCE, ONSET, HOURS = 16, 20, 27


@pytest.fixture
def traffic():
    return Traffic(0, HOURS, rate=600)


def replay(events, **settings):
    return replays.replay(events, reference__windows=REFERENCE, **settings)


def inside(found, events):
    def test(condition):
        column = pl.col(condition.feature)
        if condition.missing:
            return column.is_null()
        if condition.equals is not None:
            return column == condition.equals
        return column > condition.above if condition.above is not None else column < condition.below

    return events.select(pl.all_horizontal(map(test, found.where)).fill_null(False)).to_series().to_numpy()


def best(result, events, traffic):
    """The last window's first slice, once its shares have been checked against the raw events."""
    found = result.windows[-1].slices[0]
    met = inside(found, events)
    assert found.share == pytest.approx(met[traffic.hour >= ONSET].mean(), rel=0.15, abs=0.003)
    assert found.expected_share == pytest.approx(met[traffic.hour < REFERENCE].mean(), rel=0.15, abs=0.006)
    return found


def names(found):
    return [condition.feature for condition in found.where]


def test_cents_in_one_channel_are_found_there_and_said_and_have_examples(traffic):
    traffic.x["amount"] += np.log(100) * (traffic.after(ONSET) & (traffic.channel == "app"))
    events = traffic.frame()
    result = replay(events, alerts__examples=7)
    found, opened = best(result, events, traffic), result.events[0]
    assert (found.where[0], names(found)) == (Condition("channel", equals="app"), ["channel", "amount"])
    assert slice_words(opened.window.slices[0]) in opened.summary
    ids = [int(each) for each in opened.window.examples]
    assert len(set(ids)) == 7
    assert inside(opened.window.slices[0], events)[ids].all()
    assert (traffic.hour[ids] >= ONSET).all()
    assert all(not window.slices and not window.examples for window in result.windows if window.verdict == "stable")


def test_nulls_in_part_of_a_small_group_keep_the_group(traffic):
    traffic.x["tenure"][traffic.after(ONSET, 0.7) & (traffic.channel == "phone")] = np.nan
    events = traffic.frame()
    result = replay(events)
    assert best(result, events, traffic).where == [
        Condition("channel", equals="phone"),
        Condition("tenure", missing=True),
    ]
    assert not any(window.examples for window in result.windows)


def test_a_fault_in_a_range_of_one_feature_and_a_value_of_another_has_three_conditions(traffic):
    traffic.x["tenure"][traffic.after(ONSET) & (traffic.channel == "web") & (traffic.x["basket"] > 0)] = np.nan
    events = traffic.frame()
    assert sorted(names(best(replay(events), events, traffic))) == ["basket", "channel", "tenure"]


@pytest.mark.parametrize("shift", [2, -2])
def test_scores_that_move_in_one_channel_alone_are_found_there(traffic, shift):
    traffic.logit += shift * (traffic.after(ONSET) & (traffic.channel == "store"))
    events = traffic.frame()
    found = best(replay(events), events, traffic)
    assert (found.where[0], names(found)[-1]) == (Condition("channel", equals="store"), "score")


def test_a_segment_is_a_condition_even_if_it_is_no_feature(traffic):
    traffic.logit += 2.5 * (traffic.after(ONSET) & (traffic.channel == "phone"))
    events = traffic.frame()
    result = replay(events, fields__segment="channel", fields__features=["amount", "basket"])
    assert best(result, events, traffic).where[0] == Condition("channel", equals="phone")


@pytest.mark.parametrize("seed", range(3))
def test_a_change_in_all_traffic_is_given_no_place(seed):
    traffic = Traffic(seed, HOURS, rate=(150, 600, 1500)[seed])
    traffic.x["basket"][traffic.after(ONSET, 0.1)] = np.nan
    traffic.logit += 0.8 * traffic.after(ONSET)
    noise = {f"noise{at}": traffic.rng.choice(list("abcdef"), traffic.n) for at in range(6)}
    extra = traffic.rng.normal(size=traffic.n) + 0.7 * traffic.after(ONSET)
    slices = [each for window in replay(traffic.frame(extra=extra, **noise)).windows for each in window.slices]
    assert {tuple(names(each)) for each in slices} - {("score",)} == {("basket",), ("extra",)}


def test_an_alarm_on_noise_has_no_slice():
    result = replay(Traffic(1, 60, rate=200).frame(), alerts__rule="classic", alerts__deviations=0, alerts__exceeded=1)
    assert sum(window.verdict == "suspected" for window in result.windows) > 20
    assert not any(window.slices for window in result.windows)


@pytest.mark.parametrize("shown", [False, True])
def test_a_value_among_many_is_spelled_out_only_if_its_feature_may_be_shown(traffic, shown):
    shop = np.char.add("shop-", traffic.rng.integers(0, 300, traffic.n).astype(str))
    attacked = traffic.after(ONSET, 0.2)
    traffic.x["basket"][attacked] = np.nan
    events = traffic.frame(shop=np.where(attacked, "shop-4111", shop))
    result = replay(events, fields__show_values=["shop"] * shown)
    published = msgspec.json.encode([result.windows, result.events, result.evidence])
    assert (b"shop-" in published) == shown
    if shown:
        assert Condition("shop", equals="shop-4111") in best(result, events, traffic).where
        assert '"shop-4111"' in next(each.detail for each in result.windows[-1].features if each.name == "shop")
        drawn = next(each for each in result.evidence[result.events[0].id].features if each.name == "shop")
        assert drawn.bins[0].startswith("shop-")


def test_a_number_that_could_be_an_account_is_never_given_in_full(traffic):
    traffic.x["basket"][traffic.after(ONSET, 0.5)] = 41117
    events = traffic.frame()
    result = replay(events)
    assert "basket" in names(best(result, events, traffic))
    assert "41117" not in msgspec.json.encode([result.windows[-1].slices, result.events[0].summary]).decode().replace(
        ",", ""
    )


def test_a_restart_changes_no_slice_or_example_and_a_stable_window_stores_no_events(traffic):
    traffic.x["tenure"][traffic.after(ONSET) & (traffic.channel == "app")] = np.nan
    windows = summaries(traffic.frame())
    _, events, stored = assess(windows[:ONSET], {}, "alerts.examples=3")
    assert stored["versions"]["state/default"].drift.kept == []
    for window in windows[ONSET:]:
        _, more, stored = assess([window], stored, "alerts.examples=3")
        events += more
    assert events[0].window.slices
    assert events == assess(windows, {}, "alerts.examples=3")[1]


def in_bins(compared, values):
    edges = [float(name[2:]) for name in compared.bins[:-1]]
    return np.bincount(np.searchsorted(edges, values), minlength=len(compared.bins)) / len(values)


def test_evidence_pools_the_windows_of_the_incident(traffic):
    traffic.x["velocity"] += 0.4 * traffic.after(ONSET)
    events = traffic.frame()
    result = replay(events)
    opened = result.events[0]
    own = events.filter(pl.col("ts").is_between(opened.since, opened.window.end, "left"))
    evidence = result.evidence[opened.id]
    assert len(own) > 2 * opened.window.events
    assert evidence.scores.window == pytest.approx(in_bins(evidence.scores, own["score"]), abs=0.004)
    assert evidence.features[0].window == pytest.approx(in_bins(evidence.features[0], own["velocity"]), abs=0.001)
    assert len(msgspec.json.encode(evidence)) < 1500


def test_evidence_of_late_harm_is_of_the_windows_that_had_it():
    traffic = Traffic(0, 84, rate=300)
    traffic.truth += 1.5 * (traffic.after(30) & (traffic.hour < 40))
    traffic.x["velocity"] += 1.5 * traffic.after(50)
    events = traffic.labelled(delay=24)
    result = replay(events, labels__maturity="25h")
    confirmed = next(event for event in result.events if event.verdict == "confirmed")
    harm, evidence = confirmed.window.labels.harm, result.evidence[confirmed.id]
    own = events.filter(pl.col("ts").is_between(harm.start, harm.end, "left"))
    assert [feature.name for feature in confirmed.window.features] == ["velocity"]
    assert "velocity" not in confirmed.summary
    assert evidence.features == []
    assert evidence.scores.window == pytest.approx(in_bins(evidence.scores, own["score"]), abs=0.004)


def test_a_slice_in_words():
    found = Slice([Condition("channel", equals="app"), Condition("amount", above=900)], 0.21, 0.004)
    assert slice_words(found) == "channel is app and amount is above 900: 21% of events, normally 0.4%"


@pytest.mark.parametrize("ends", [(0, 999), (850, 300)])
def test_scores_are_given_in_their_own_units(traffic, ends):
    traffic.logit += 2 * (traffic.after(ONSET) & (traffic.channel == "store"))
    events = traffic.frame().with_columns(score=ends[0] + pl.col("score") * (ends[1] - ends[0]))
    result = replay(events, values__score_range=list(ends))
    assert names(best(result, events, traffic)) == ["channel", "score"]
    drawn = result.evidence[result.events[0].id].scores
    side, edge = drawn.bins[0].split()
    scores = events["score"].filter(traffic.hour < REFERENCE)
    assert (scores < float(edge) if side == "<" else scores > float(edge)).mean() == pytest.approx(1 / 8, abs=0.01)


def test_the_examples_of_a_burst_are_its_own_events(traffic):
    card = np.where(traffic.after(ONSET, 0.2) & (traffic.hour == ONSET), -1, np.arange(traffic.n))
    result = replay(traffic.frame(card=card), fields__entity="card", alerts__examples=4)
    assert card[[int(each) for each in result.events[0].window.examples]].tolist() == [-1] * 4


@pytest.mark.parametrize("scores", [(0, 1), (0.1, 0.7)])
def test_a_cut_never_falls_on_tied_scores(traffic, scores):
    high = traffic.after(0, 0.2) | (traffic.after(ONSET) & (traffic.channel == "app"))
    events = traffic.frame().with_columns(score=pl.Series(np.take(scores, high.astype(int)), dtype=pl.Float64))
    assert names(best(replay(events), events, traffic)) == ["channel", "score"]
