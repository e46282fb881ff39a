"""What labels confirm, clear, or must leave open. They come inline here, each known from its `label_ts`."""

from datetime import timedelta

import numpy as np
import pytest

from benchmarks.traffic import RARE, START, Traffic
from tests.verdicts.replays import ONSET, REFERENCE, letters, replay, story

CHARGEBACKS = {"labels__absent": "negative_unless_flagged", "labels__maturity": "4d"}


def scores(events):
    return events.select("ts", "score", "label", "label_ts", "flagged")


def chargebacks(traffic, delay=None):
    flagged = traffic.risk > -1
    delay = traffic.rng.uniform(2, 90, traffic.n) if delay is None else delay
    return scores(traffic.labelled(traffic.positive & ~flagged, delay, flagged=flagged))


def test_late_labels_open_an_incident_about_old_windows_and_later_ones_end_it():
    traffic = Traffic(0, 150, rate=1000, bias=-3)
    traffic.truth += 1.0 * (traffic.after(ONSET) & (traffic.hour < ONSET + 10))
    result = replay(scores(traffic.labelled(delay=40, flagged=traffic.risk > -1)))
    assert set(letters(result)[REFERENCE : ONSET + 40]) == {"-"}  # nothing is known before its time
    assert story(result) == [("opened", "confirmed", "page"), ("resolved", "stable", "page")]
    harm = result.events[0].window.labels.harm
    assert abs(harm.start - START - timedelta(hours=ONSET)) <= timedelta(hours=1)
    assert f"from {harm.start:%Y-%m-%d %H:%M}" in result.events[0].summary
    assert result.events[0].window.rests_on_labels


@pytest.mark.parametrize(("truth", "verdict", "severity"), [(0, "virtual", "info"), (1, "confirmed", "page")])
def test_labels_clear_or_confirm_a_suspicion(truth, verdict, severity):
    traffic = Traffic(1, 110, rate=1000)
    traffic.x["amount"] += 0.6 * traffic.after(ONSET)
    traffic.truth += truth * traffic.after(ONSET)
    result = replay(traffic.labelled(delay=20))
    assert story(result) == [("opened", "suspected", "page"), ("updated", verdict, severity)]
    assert result.windows[-1].rests_on_labels


def test_scores_that_rise_for_no_reason_are_confirmed_by_precision():
    traffic = Traffic(2, 70, rate=1000, bias=-3)
    traffic.logit += 1.2 * traffic.after(ONSET)
    result = replay(scores(traffic.labelled(flagged=traffic.risk + traffic.logit > -1)))
    assert result.windows[-1].labels.harm.kind == "precision"


def test_a_clearing_does_not_cover_further_drift():
    traffic = Traffic(3, 125, rate=1000)
    traffic.x["amount"] += 0.5 * traffic.after(ONSET) + 1.0 * traffic.after(110)
    assert letters(replay(traffic.labelled(delay=20)))[100:] == "v" * 11 + "S" * 14


def test_rare_labels_show_harm_at_a_hundred_thousand_events_a_window():
    traffic = Traffic(4, 21, rate=100_000, bias=-8)
    flagged = traffic.risk > -3.5
    traffic.truth += 1.0 * (traffic.after(16) & ~flagged & (traffic.risk > -5))  # just under the cutoff
    result = replay(scores(traffic.labelled(flagged=flagged)), reference__windows=12)
    assert traffic.positive.mean() < 0.002
    assert letters(result)[12:16] == "----"
    assert letters(result)[19:] == "CC"
    assert result.windows[-1].labels.harm.kind == "missed"


def test_an_early_excess_of_chargebacks_confirms_long_before_maturity():
    traffic = Traffic(5, 170, rate=1000, bias=-4)
    traffic.truth += 1.0 * traffic.after(120)
    result = replay(chargebacks(traffic), **CHARGEBACKS | {"labels__maturity": "30d"})
    assert 120 < letters(result).index("C") < 120 + 40
    assert not result.windows[-1].labels.harm.mature


@pytest.mark.parametrize("every", [24, 72])
def test_chargebacks_that_come_in_batches_are_no_excess(every):
    traffic = Traffic(6, 330, rate=1000, bias=-3)
    delay = (traffic.hour // every + 1) * every + 3 - traffic.hour
    assert replay(chargebacks(traffic, delay), reference__windows=144, **CHARGEBACKS).events == []


def test_a_ring_that_is_blocked_is_neither_confirmed_nor_cleared():
    traffic = Traffic(7, 220, rate=1500, bias=-4.5)
    ring = traffic.after(ONSET, 0.02)
    traffic.x["amount"][ring], traffic.truth[ring] = 7, 9
    assert set(letters(replay(chargebacks(traffic), **CHARGEBACKS))[ONSET + 2 :]) == {"S"}


@pytest.mark.parametrize("reference", ["all", "reviewed"])
def test_labels_of_reviewed_events_alone_neither_confirm_nor_clear(reference):
    traffic = Traffic(8, 130, rate=1000, bias=-3)
    traffic.x["amount"] += 0.6 * traffic.after(90)
    flagged = traffic.risk > -1
    known = flagged | ((traffic.hour < ONSET) & (reference == "all"))
    result = replay(scores(traffic.labelled(known, flagged=flagged)), labels__maturity="2h")
    assert story(result) == [("opened", "suspected", "page")]
    realised = result.windows[-1].labels.realised.performance
    assert (realised.auc, realised.recall) == (None, None)


def test_labelling_more_events_is_no_harm():
    traffic = Traffic(9, 120, rate=1000, bias=-3)
    known = traffic.after(0, 0.2) | traffic.after(ONSET)
    assert replay(scores(traffic.labelled(known, 3, flagged=traffic.risk > -1)), labels__maturity="1d").events == []


def test_positives_that_come_sooner_than_negatives_conclude_nothing_early():
    traffic = Traffic(10, 180, rate=1000, bias=-3)
    traffic.x["amount"] += 0.5 * traffic.after(100)
    events = scores(traffic.labelled(delay=np.where(traffic.positive, 2, 50), flagged=traffic.risk > -1))
    verdicts = letters(replay(events))
    assert verdicts[REFERENCE:150] == "-" * 54 + "S" * 48
    assert verdicts.endswith("v" * 20)


def test_a_label_feed_that_stops_does_not_make_every_flag_false():
    traffic = Traffic(11, 140, rate=1000, bias=-3)
    events = scores(traffic.labelled(traffic.positive & (traffic.hour < 90), 1, flagged=traffic.risk > -1))
    assert replay(events, labels__absent="negative", labels__maturity="12h").events == []


def test_labels_that_begin_after_the_reference_make_their_own():
    traffic = Traffic(12, 200, rate=1000, bias=-3)
    traffic.truth += 1.0 * traffic.after(180)
    verdicts = letters(replay(scores(traffic.labelled(traffic.hour >= 80, flagged=traffic.risk > -1))))
    assert verdicts[REFERENCE:180] == "-" * 132
    assert verdicts[182:] == "C" * 18


def test_too_few_positives_clear_nothing():
    traffic = Traffic(13, 80, rate=400, bias=RARE)
    traffic.x["amount"] += 0.6 * traffic.after(ONSET)
    assert letters(replay(traffic.labelled()))[ONSET + 2 :] == "S" * 18


def test_labels_of_one_class_get_a_message_that_names_the_setting():
    result = replay(chargebacks(Traffic(14, 80, bias=-3), delay=1))
    assert sum("labels.absent" in notice.text for notice in result.notices) == 1
    assert result.events == []


def test_performance_is_estimated_at_once_and_realised_later():
    traffic = Traffic(15, 90, rate=2000, bias=-2)
    flagged, positive = traffic.risk > 0, traffic.positive
    last = replay(scores(traffic.labelled(delay=24, flagged=flagged))).windows[-1]
    precision, recall = positive[flagged].mean(), flagged[positive].mean()
    order = np.argsort(np.argsort(traffic.risk))
    auc = (order[positive].mean() - (positive.sum() - 1) / 2) / (~positive).sum()
    for found in (last.estimated, last.labels.realised.performance):
        assert (found.auc, found.precision, found.recall) == pytest.approx((auc, precision, recall), abs=0.05)
    assert last.labels.mature_until == last.end - timedelta(hours=24)
    assert last.labels.coverage == pytest.approx(66 / 90, abs=0.01)


@pytest.mark.parametrize("harm", [0, 1.2])
def test_reviews_beside_chargebacks_hide_no_harm_and_give_no_estimate(harm):
    traffic = Traffic(16, 100, rate=1000, bias=-3)
    traffic.truth += harm * traffic.after(80)
    flagged = traffic.risk > -1
    result = replay(scores(traffic.labelled(flagged | traffic.positive, 2, flagged=flagged)), labels__maturity="6h")
    assert [event.verdict for event in result.events] == ["confirmed"] * bool(harm)
    assert result.windows[-1].estimated is None
    assert any("labels.absent" in notice.text for notice in result.notices)


@pytest.mark.parametrize("kept", [0.1, 0.5])
def test_negatives_that_go_missing_confirm_nothing(kept):
    traffic = Traffic(17, 110, rate=1000, bias=-3)
    known = traffic.positive | ~traffic.after(ONSET, 1 - kept)
    assert replay(scores(traffic.labelled(known, flagged=traffic.risk > -1)), labels__maturity="2h").events == []


def test_harm_shows_in_a_tenth_of_the_labels_that_the_reference_had():
    traffic = Traffic(18, 110, rate=2000, bias=-3)
    traffic.truth += 1.0 * traffic.after(90)
    events = scores(traffic.labelled(~traffic.after(ONSET, 0.9), flagged=traffic.risk > -1))
    verdicts = letters(replay(events, labels__maturity="2h"))
    assert (set(verdicts[REFERENCE:90]), set(verdicts[100:])) == ({"-"}, {"C"})


def test_labels_do_not_clear_a_rule_that_drops_half_of_the_flags():
    traffic = Traffic(19, 100, rate=1000, bias=-2)
    events = traffic.labelled(delay=2, flagged=(traffic.risk > 0) & ~traffic.after(ONSET, 0.5))
    said = letters(replay(events.select("ts", "score", "flagged", "label", "label_ts")))
    assert set(said[ONSET + 2 :]) <= {"S", "C"}


@pytest.mark.parametrize("absent", ["negative", "negative_unless_flagged"])
@pytest.mark.parametrize(("shift", "truth"), [(0.5, 0), (-0.5, 0), (0.5, 0.6), (-0.5, 0.6)])
def test_chargebacks_settle_a_new_kind_of_customer_weeks_before_maturity(absent, shift, truth):
    traffic = Traffic(20, 24 * 60, rate=250, bias=-5.5)
    traffic.x["amount"] += shift * traffic.after(24 * 45)
    traffic.truth += truth * traffic.after(24 * 45)
    flagged, delay = traffic.risk > -2, np.minimum(traffic.rng.lognormal(np.log(7 * 24), 0.6, traffic.n), 29 * 24)
    known = traffic.positive & (~flagged | (absent == "negative"))
    events = scores(traffic.labelled(known, delay, flagged=flagged))
    result = replay(events, window__size="1d", reference__windows=14, labels__absent=absent)
    assert [event.verdict for event in result.events][:2] == ["suspected", "confirmed" if truth else "virtual"]
