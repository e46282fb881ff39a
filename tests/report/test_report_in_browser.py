"""report.html in headless Chromium."""

import dataclasses
from datetime import timedelta

import polars as pl
import pytest
from msgspec.structs import replace
from reported import DRIFTING, START, quietly, stream

from streamdrift.outputs import Verdict
from streamdrift.report.page import history_of
from streamdrift.report.views import POINTS, IncidentView

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>\"'\n<!--&amp;{{7*7}}"
TAGS = '<a href="x">y</a>&lt;<br>'  # that plotly would read


def traces(page, label):
    chart = page.get_by_role("img", name=label, exact=True).first
    return {trace.get("name"): trace for trace in chart.evaluate("chart => chart.data")}


def test_the_report_shows_what_the_replay_found(opened, drifted):
    ((first, *_, last),) = drifted.incidents
    with opened(drifted) as page:
        assert page.inner_text("h1") == "Labels confirm that the model got worse."
        sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
        assert sections[:3] == ["conclusion", "timeline", "incidents"]
        assert last.summary in page.inner_text("#conclusion")
        assert all(event.summary in page.inner_text("#incidents") for event in drifted.events)

        bars = traces(page, "The verdict of each window, over time")
        assert {name: sum(bar["x"]) / 86_400_000 for name, bar in bars.items()} == drifted.verdicts
        assert page.evaluate("document.querySelector('.chart')._fullLayout.xaxis.range[0]").startswith("2026-03-02")
        assert bars["suspected"]["base"] == [f"{first.window.start:%F %T}"]

        evidence = drifted.evidence[
            IncidentView(history := history_of(drifted), history.incidents[first.incident]).exhibit.id
        ]
        for label, compared in ("Scores", evidence.scores), ("amount", evidence.features[0]):
            drawn = traces(page, f"{label}, before and after")
            assert (drawn["reference"]["y"], drawn["window"]["y"]) == (compared.reference, compared.window)

        for name, title in ("score_kl", "Score divergence"), ("flag_rate", "Flag rate"):
            signals = [window.signals[name] for window in drifted.windows if name in window.signals]
            drawn = traces(page, f"{title} against its expected range")
            levels, ranges = drawn["observed"]["y"][:-1], drawn["observed"]["customdata"][:-1]
            assert levels == pytest.approx(
                [each.value if each.observed is None else each.observed for each in signals], 1e-3
            )
            outside = [not low <= level <= high for level, (low, high) in zip(levels, ranges, strict=True)]
            assert outside == [each.exceeded for each in signals]
            assert len(drawn["exceeded"]["y"][:-1]) == sum(outside) > 0
        assert page.locator("#signals .chart").count() == len(drifted.windows[-1].signals) + 1  # and the traffic

        auc = traces(page, "AUC, estimated and realised")
        assert auc["realised"]["y"][-2] < 0.3 < 0.7 < auc["estimated"]["y"][-2]
        plan = drifted.plans[-1]
        assert traces(page, "The latest plan's weight for each period")[None]["y"] == [p.weight for p in plan.periods]
        assert plan.reason in page.inner_text("#retraining")
        assert "reference.windows\t14" in page.inner_text("#settings")


def test_names_stay_text(opened):
    kinds = pl.when(pl.col("amount") > 1).then(pl.lit(TAGS)).otherwise(pl.lit(MARKUP[:30]))
    events = stream().with_columns(
        pl.format("row-{}", pl.row_index()).alias(f"id {MARKUP}"),
        model=pl.lit(TAGS),
        model_version=pl.lit(MARKUP),
        kind=kinds,
    )
    result = quietly(events.rename({"amount": MARKUP}), DRIFTING | {"fields.exclude": [MARKUP * 2]})
    with opened(dataclasses.replace(result, source=MARKUP)) as page:
        for place in "title", "header", "#incidents summary", "#incidents .moved b", "#input", "#monthly .log":
            assert any(MARKUP in text for text in page.locator(place).all_text_contents()), place
        assert TAGS in page.text_content("h1")
        assert page.locator("#timeline .ytick text").text_content() == TAGS
        assert TAGS in page.locator("#incidents .xtick text").all_text_contents()
        assert page.locator("img, svg a").count() == 0
        assert page.locator("script").count() == 2


@pytest.mark.parametrize(
    ("events", "settings", "headline", "said"),
    [
        (stream(shift=0, turn=0), {}, "No drift was found.", "No incident opened."),
        (stream(days=5), {}, "No conclusion can be drawn.", "No window was judged"),
        (stream().head(3), {}, "No conclusion can be drawn.", "No plan was made"),
        (stream().drop("label"), {}, "An alarm was raised", "Performance is unknown."),
        (stream().select("ts", "score"), {"retraining.period": None}, "An alarm was raised", "No feature was found"),
    ],
    ids=["no incident", "reference unfinished", "three events", "no labels", "no features"],
)
def test_with_little_to_show_it_says_so(opened, events, settings, headline, said):
    with opened(quietly(events, DRIFTING | settings)) as page:
        assert page.inner_text("h1").startswith(headline)
        assert said in (text := page.inner_text("main"))
        assert not {"None", "nan", "NaN", "undefined"} & set(text.split())


def test_ten_thousand_windows_hide_no_alarm_and_draw_only_what_is_in_sight(opened, drifted):
    calm = next(window for window in drifted.windows if window.verdict == Verdict.STABLE)
    alarm, hour = drifted.events[0], timedelta(hours=1)
    windows, events = [], []
    for at in range(2500):
        for number, model in enumerate("abcd"):
            alarming = at == 1234 if model == "a" else at % 25 == number
            window = replace(alarm.window if alarming else calm, model=model, start=START + at * hour)
            windows.append(replace(window, end=window.start + hour))
            if alarming:
                events.append(replace(alarm, incident=f"{model}{at}", model=model, window=windows[-1]))
    with opened(dataclasses.replace(drifted, windows=windows, events=events, plans=[]), unfolded=False) as page:
        page.wait_for_selector("#timeline .bars")
        assert "301 incidents" in page.inner_text("#conclusion")
        assert page.locator(".chart").count() > 600
        assert page.locator(".js-plotly-plot").count() < 10
        assert page.evaluate("document.documentElement.scrollHeight") < 8000

        last = page.locator("#signals details").last
        assert last.locator("summary").inner_text() == "Model a"
        last.locator("summary").click()
        last.locator(".chart").first.scroll_into_view_if_needed()
        last.locator(".scatterlayer .point").first.wait_for()
        *_, signal, exceeded = last.locator(".chart").first.evaluate("chart => chart.data")
        assert len(signal["x"]) <= POINTS + 1
        assert exceeded["x"] == [f"{START + 1235 * hour:%FT%H:%M}", None]
