"""PSI by month, against sums over the raw events."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from scipy.stats import chi2

from benchmarks.traffic import HOUR, START, Traffic
from streamdrift.baseline.reference import Reference
from streamdrift.baseline.version import VersionScale
from streamdrift.config import load
from streamdrift.drift.stability import PARTS, MonthlyStability
from streamdrift.engine.state import codec
from streamdrift.times import Span
from streamdrift.windows.counts import WindowCounts
from tests.verdicts.test_monitor_state import summaries

APRIL = 30  # the hour in which it begins
LATER = datetime(2026, 3, 30, 18, tzinfo=UTC) - START


def events_of(traffic, **columns):
    return traffic.frame(**columns).with_columns(pl.col("ts") + LATER)


def follow(events, reference_windows=12, *options, restart=False, renew_at=None, migrated=False):
    """Every record, as the judge would get them."""
    settings = load(None, [f"reference.windows={reference_windows}", *options])
    reference, stability, records = Reference(settings, settings.fields, {}), MonthlyStability("m", settings, {}), []
    own = {}
    for at, summary in enumerate(summaries(events)):
        span, version, scale = Span(summary.slot.window, summary.slot.window + HOUR), summary.slot.version, None
        if at == renew_at:
            reference = Reference(settings, settings.fields, {})
        if not reference.complete:
            reference.learn(span, [summary])
            if migrated and reference.complete:
                parts = reference.parts()
                parts["learned"] = replace(parts["learned"], sample=None)
                reference = Reference(settings, settings.fields, parts)
        if reference.complete:
            own[version] = [*own.get(version, []), WindowCounts.of(span, summary)][:6]
            scale = VersionScale(reference.baseline, own[version], version == reference.baseline.primary)
        records += stability.add(span, summary, reference.uniform_sample(summary).features, reference, scale)
        if restart:
            parts = stability.parts().items()
            stored = {name: codec.decode(codec.encode(part), PARTS[name.split("/")[0]]) for name, part in parts}
            stability = MonthlyStability("m", settings, stored)
    return records + stability.flush()


def final(records, month, version="default"):
    last = [each for each in records if (each.month, each.version) == (month, version)][-1]
    return {each.column: each for each in last.columns}


def psi(reference, month):
    def bins(values):
        if values.dtype == pl.String:
            return values.fill_null("null")
        edges = np.quantile(reference.drop_nulls(), np.arange(1, 10) / 10, method="inverted_cdf")
        return pl.Series(np.where(values.is_null(), -1, np.searchsorted(edges, values.to_numpy())))

    e, a = (dict(bins(each).value_counts().iter_rows()) for each in (reference, month))
    shares = [(a.get(at, 0.5) / len(month), e.get(at, 0.5) / len(reference)) for at in {*e, *a}]
    return sum((a - e) * np.log(a / e) for a, e in shares)


@pytest.fixture(scope="module")
def drifted():
    traffic = Traffic(0, 80, rate=300)
    traffic.x["amount"] += 0.6 * traffic.after(40)
    traffic.x["tenure"][traffic.after(50, 0.1)] = np.nan
    traffic.channel = np.where(traffic.after(60, 0.2), "kiosk", traffic.channel)
    cash = np.where(traffic.after(0, 0.3) | traffic.after(45, 0.2), traffic.rng.lognormal(3, 1, traffic.n), 0)
    return events_of(traffic, cash=cash), traffic.hour


@pytest.mark.parametrize("reference_windows", [12, 36], ids=["within a month", "across two"])
def test_every_column_of_every_month_has_the_psi_of_its_raw_events(drifted, reference_windows):
    events, hour = drifted
    records, reference = follow(events, reference_windows), events.filter(hour < reference_windows)
    for month, own in (("2026-03", events.filter(hour < APRIL)), ("2026-04", events.filter(hour >= APRIL))):
        found = final(records, month)
        assert found.keys() == set(events.columns) - {"id", "ts"}
        for name, column in found.items():
            tolerance = {"rel": 0.03, "abs": 0.001} if name == "score" else {"rel": 1e-3, "abs": 2e-5}  # the grid
            assert column.psi == pytest.approx(psi(reference[name], own[name]), **tolerance), name
            assert column.events == len(own)
    assert found["basket"].bound == pytest.approx(chi2.ppf(0.95, 9) * (1 / len(own) + 1 / len(reference)), rel=1e-4)
    assert found["basket"].psi < found["basket"].bound < 0.1 < found["amount"].psi


def test_records_come_daily_and_when_a_month_ends_and_a_restart_changes_none(drifted):
    records = follow(drifted[0])
    hours = [(each.month, (each.until - START - LATER).total_seconds() / 3600) for each in records]
    assert hours == [("2026-03", 24), ("2026-03", 30), ("2026-04", 54), ("2026-04", 78), ("2026-04", 80)]
    assert follow(drifted[0], restart=True) == records


def test_months_are_those_of_the_time_zone(drifted):
    events, hour = drifted
    assert final(follow(events, 12, "window.timezone=Asia/Tokyo"), "2026-03")["score"].events == (hour < 21).sum()


def test_a_new_reference_hides_nothing_of_the_month_in_which_it_comes(drifted):
    assert follow(drifted[0], renew_at=55) == follow(drifted[0])


def test_a_reference_of_format_1_gives_nearly_the_same(drifted):
    exact, imitated = (final(follow(drifted[0], migrated=each), "2026-04") for each in (False, True))
    for name in ("score", "amount", "basket", "cash"):
        assert imitated[name].psi == pytest.approx(exact[name].psi, abs=0.005)


def test_sampled_windows_count_by_their_events():
    traffic = Traffic(1, 8, rate=8000)
    kept = (traffic.hour < 4) | (traffic.hour == 7) | traffic.after(0, 0.1)
    traffic.x["basket"] += 2 * traffic.after(7)
    events = events_of(traffic).filter(kept)
    found = final(follow(events, 4), "2026-03")["basket"]
    assert found.events == len(events)
    assert found.psi == pytest.approx(psi(events["basket"][: (traffic.hour < 4).sum()], events["basket"]), rel=0.2)


def test_a_new_version_is_compared_with_its_own_first_scores():
    traffic = Traffic(2, 28, rate=300)
    traffic.logit += 2 * traffic.after(14)
    records = follow(events_of(traffic, model_version=np.where(traffic.hour < 14, "v1", "v2")))
    found = final(records, "2026-03", "v2")
    assert found["score"].psi < 0.01
    assert found["amount"].events == (traffic.hour >= 14).sum()
