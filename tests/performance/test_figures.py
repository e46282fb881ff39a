"""Provisional performance, money and monthly cohorts, against sums over the events themselves."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from benchmarks.traffic import Traffic
from streamdrift.config.loading import load_mapping
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.local import Local
from streamdrift.files.inputs import Input
from streamdrift.outputs.monthly import Cohort
from tests.verdicts.replays import replay

DAILY = {"window.size": "1d", "reference.windows": 14, "fields.features": [], "retraining.period": None}


def reported(traffic, known=None, **columns):
    """Labels come after a median of two days, and nearly all within eight."""
    delay = np.minimum(traffic.rng.lognormal(np.log(48), 0.6, traffic.n), 8 * 24)
    known = traffic.positive if known is None else known
    events = traffic.labelled(known, delay, flagged=traffic.risk > -1, **columns)
    return events.with_columns(truth=traffic.positive)


def between(events, stretch):
    return events.filter(pl.col("ts").is_between(stretch.start, stretch.end, "left"))


def daily(events, **settings):
    return replay(events, **DAILY | {"labels.maturity": "30d"} | settings)


def cohorts(events, **settings):
    given = load_mapping(None, DAILY | {name.replace("__", "."): value for name, value in settings.items()})
    engine, outputs = Local(given, BootstrapData()), []
    for decoded in Input(events, given).events():
        engine.add(decoded.batch)
        outputs += engine.advance()
    return {each.month: each for each in [*outputs, *engine.finish()] if isinstance(each, Cohort)}


@pytest.mark.parametrize("absent", ["negative", "unknown"])
def test_precision_is_seen_to_fall_by_two_thirds_long_before_maturity(absent):
    traffic = Traffic(0, 24 * 52, rate=150, bias=-3)
    traffic.truth -= 1.9 * (traffic.after(24 * 47) & (traffic.risk > -1))
    events = reported(traffic, traffic.risk > -1 if absent == "unknown" else None)
    windows = daily(events, labels__absent=absent).windows
    before, after = windows[45].labels.provisional, windows[-1].labels.provisional
    assert after.precision.high < 0.6 * before.precision.low
    assert after.end > windows[-1].labels.mature_until + timedelta(days=25)
    assert (after.recall is None) == (absent == "unknown")


def test_provisional_intervals_cover_what_the_labels_end_up_showing():
    covered, young = [], []
    for seed in range(4):
        events = reported(Traffic(seed, 24 * 60, rate=60, bias=-3))
        for window in daily(events, labels__absent="negative").windows[25::3]:
            found = window.labels.provisional
            own = between(events, found)
            caught, missed = own.filter("truth", "flagged").height, own.filter("truth", ~pl.col("flagged")).height
            truths = missed, caught / own["flagged"].sum(), caught / (caught + missed)
            intervals = found.missed, found.precision, found.recall
            covered += [each.low <= truth <= each.high for each, truth in zip(intervals, truths, strict=True)]
            young.append(found.arrived)
            assert found.recall.high - found.recall.low < 0.3
    assert np.mean(covered) >= 0.93
    assert np.mean(young) < 0.6


def test_nothing_is_provisional_until_the_reference_has_shown_how_long_labels_take():
    traffic = Traffic(1, 24 * 20, rate=150, bias=-3)
    events = traffic.labelled(traffic.positive, traffic.rng.uniform(0, 24 * 28, traffic.n))
    assert daily(events, labels__absent="negative").windows[-1].labels.provisional is None


def test_harm_is_told_in_money():
    traffic = Traffic(2, 24 * 40, rate=150, bias=-3.5)
    traffic.truth += 1.2 * traffic.after(24 * 30)
    events = reported(traffic, traffic.positive & (traffic.risk <= -1))
    events = events.with_columns(amount=pl.col("amount") * (1 + 2 * pl.col("truth")))  # fraud is larger at any score
    result = daily(events, labels__absent="negative_unless_flagged", fields__amount="amount")
    calm, harm = result.windows[29].labels.money, result.events[-1].window.labels.harm
    assert calm.missed == pytest.approx(calm.expected, rel=0.1)
    own = between(events, harm.money)
    known = own.filter(pl.col("label") == 1, pl.col("label_ts") < result.events[-1].time)
    assert harm.money.missed == pytest.approx(known["amount"].sum())
    assert harm.money.blocked == pytest.approx(own.filter("flagged")["amount"].sum())
    assert harm.money.missed > 1.5 * harm.money.expected
    assert f"{harm.money.missed:,.0f}" in result.events[-1].summary


@pytest.mark.parametrize("absent", ["unknown", "negative"])
def test_monthly_cohorts_agree_with_independent_sums(absent, monkeypatch):
    monkeypatch.setattr("streamdrift.performance.monitor.KEPT", 14)  # so that most windows have been dropped
    traffic = Traffic(3, 24 * 75, rate=50, bias=-2.5)
    traffic.x["tenure"] += traffic.after(24 * 35)
    events = reported(traffic, absent == "unknown" or None)
    found = cohorts(events, labels__absent=absent, labels__maturity="9d", fields__amount="amount")
    assert [(month, each.provisional) for month, each in sorted(found.items())] == [
        ("2026-03", False),
        ("2026-04", False),
        ("2026-05", True),
    ]
    for month, own in events.group_by(pl.col("ts").dt.strftime("%Y-%m").alias("month")):
        cohort, (truth, score, flagged, amount) = found[month[0]], own["truth", "score", "flagged", "amount"]
        expected = {
            "gini": 2 * roc_auc_score(truth, score) - 1,
            "ks": ks_2samp(score.filter(truth), score.filter(~truth)).statistic,
            "precision": truth.filter(flagged).mean(),
            "recall": flagged.filter(truth).mean(),
            "mean_score": score.mean(),
            "positive_rate": truth.mean(),
        }
        tolerance = 0.03 if cohort.provisional else 0.002
        assert {name: getattr(cohort, name) for name in expected} == pytest.approx(expected, abs=tolerance)
        assert (cohort.events, cohort.flagged) == (len(own), flagged.sum())
        assert cohort.money_blocked == pytest.approx(amount.filter(flagged).sum())
        in_bands = [score.is_between(band.low, band.high, "left").sum() for band in cohort.bands]
        assert [band.events for band in cohort.bands] == pytest.approx(in_bands, abs=1)  # its edges are rounded
        if not cohort.provisional:
            assert cohort.positives == truth.sum()
            assert cohort.money_missed == pytest.approx(amount.filter(truth & ~flagged).sum())


def test_a_cohort_gives_only_what_its_labels_can_show():
    traffic = Traffic(4, 24 * 29, rate=50, bias=-2.5)
    flagged = traffic.risk > -1
    none, reviews, chargebacks = (
        cohorts(traffic.labelled(known, flagged=flagged), labels__absent=absent, labels__maturity="0s")["2026-03"]
        for known, absent in (
            (False, "unknown"),
            (flagged | traffic.positive, "unknown"),
            (~flagged & traffic.positive, "negative_unless_flagged"),
        )
    )
    assert (none.events, none.gini, none.precision, len(none.bands)) == (traffic.n, None, None, 11)
    assert (reviews.gini, reviews.recall) == (None, None)
    assert reviews.precision == pytest.approx(traffic.positive[flagged].mean(), abs=1e-5)
    assert (chargebacks.precision, chargebacks.recall) == (None, None)
    passed = 2 * roc_auc_score(traffic.positive[~flagged], traffic.risk[~flagged]) - 1
    assert chargebacks.gini == pytest.approx(passed, abs=0.002)


@pytest.mark.parametrize(("score", "told"), [(1 - pl.col("score"), 1), (pl.col("score").shuffle(0), 0)])
def test_scores_that_run_against_their_labels_are_told_once(score, told):
    result = replay(Traffic(5, 72, rate=100).labelled().with_columns(score=score))
    assert sum("against the labels" in notice.text and notice.warning for notice in result.notices) == told
