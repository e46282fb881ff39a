"""The read model, and the part of it that `report` writes for a stretch of time."""

import json
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace
from reported import START
from rich_result import enriched

from streamdrift.errors import UserError
from streamdrift.outputs import Signal, Verdict, Window
from streamdrift.report.history import History
from streamdrift.report.published import write_published
from streamdrift.report.timeline import ALWAYS
from streamdrift.times import DAY, FOREVER, HOUR, NO_TIME, Span, millis

ZERO = millis(START)


def timeline(verdicts, signals=None):
    hours = [START + timedelta(hours=hour) for hour in range(len(verdicts) + 1)]
    windows = (
        Window("m", "1", hours[at], hours[at + 1], 100, verdict, signals={"flag_rate": signals[at]} if signals else {})
        for at, verdict in enumerate(verdicts)
    )
    return History(windows).models["m"].versions["1"]


def test_a_flickering_year_is_drawn_in_few_runs_that_hide_no_alarm():
    verdicts = [Verdict.STABLE, Verdict.INSUFFICIENT] * 4380
    verdicts[5000] = Verdict.SUSPECTED
    runs = timeline(verdicts).runs(ALWAYS, 100)
    assert [run.verdict for run in runs] == ["stable", "suspected", "stable"]
    assert runs[1].start <= ZERO + 5000 * HOUR < runs[1].end <= runs[1].start + 88 * HOUR
    exact = timeline(verdicts).runs(Span(ZERO + 4999 * HOUR, ZERO + 5002 * HOUR), 100)
    assert [run.verdict for run in exact] == ["insufficient", "suspected", "insufficient"]


def test_a_band_has_each_sides_own_width_and_keeps_the_worst_of_the_windows_in_a_point():
    def signal(observed):
        threshold = 0.05 if observed > 0.1 else 0.02
        return Signal(abs(observed - 0.1), threshold, abs(observed - 0.1) > threshold, observed, 0.1)

    levels = [0.11, 0.09, 0.11, 0.09, 0.16, 0.3, 0.09, 0.07]
    band = timeline([Verdict.STABLE] * 8, list(map(signal, levels))).band("flag_rate", ALWAYS, 4, 0)
    assert np.allclose([band.level, band.low, band.high], [[0.1, 0.155], [0.08, 0.08], [0.15, 0.15]])
    assert (band.exceeded_time.tolist(), band.exceeded_level.tolist()) == ([ZERO + 6 * HOUR], [pytest.approx(0.3)])


def test_a_later_record_of_a_month_replaces_an_earlier_one(drifted):
    (month,), (cohort,) = (result := enriched(drifted, "m")).stability, result.cohorts
    later = replace(month, columns=[]), replace(cohort, provisional=False)
    model = History([month, cohort, *later]).models["m"]
    assert (*model.stability.values(), *model.cohorts.values()) == later


def test_a_report_of_everything_has_the_files_of_the_replay(drifted, tmp_path):
    drifted.write(tmp_path / "replay")
    records = [*drifted.events, *drifted.details, *drifted.plans, *drifted.windows]
    write_published(records, drifted.settings, Span(NO_TIME, FOREVER), tmp_path / "live")
    for file in (tmp_path / "replay").iterdir():
        assert (tmp_path / "live" / file.name).read_bytes() == file.read_bytes(), file.name


def test_a_report_of_a_stretch_has_the_incidents_and_months_that_overlap_it(drifted, tmp_path):
    result = enriched(drifted, "m")
    first = result.events[0]
    earlier = [replace(first, incident="old", id=kind, type=kind, time=START) for kind in ("opened", "resolved")]
    months = [replace(result.cohorts[0], month=month) for month in ("2026-02", "2026-03", "2026-04")]
    records = [*earlier, *result.events, *result.commands, *months, *result.windows]

    def report(start, end):
        write_published(records, result.settings, Span(start, end), tmp_path)
        return [
            list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines()))
            for name in ("windows", "events")
        ]

    windows, events = report(millis(first.time), millis(first.time) + DAY)
    assert ([each["start"][:10] for each in windows], [each["id"] for each in events]) == (
        [f"{first.time:%F}"],
        [first.id],
    )
    assert [line.split(",")[2] for line in (tmp_path / "performance.csv").read_text().splitlines()] == [
        "month",
        "2026-03",
    ]
    assert "A sale." not in (tmp_path / "report.html").read_text()
    with pytest.raises(UserError, match="no window before 2026-03-01"):
        report(NO_TIME, ZERO - DAY)
