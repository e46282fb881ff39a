"""Outputs as CSV files and as frames, and a result in a notebook."""

import csv

import polars as pl
import pytest
from reported import DRIFTING, quietly, stream
from rich_result import TEXT, enriched

from streamdrift.errors import UserError

NAMES = "windows features events plans periods left_out stability performance bands commands notices".split()  # noqa: SIM905


def rows(file):
    with file.open(newline="") as lines:
        return list(csv.DictReader(lines))


def test_the_csv_files_hold_the_months_and_no_formula(drifted, tmp_path):
    enriched(drifted).write(tmp_path)
    stability, (cohort,) = rows(tmp_path / "stability.csv"), rows(tmp_path / "performance.csv")
    assert [(row["column"], row["psi"], row["events"]) for row in stability[:2]] == [
        ("score", "0.02", "9000"),
        (f"'{TEXT}", "0.3", "9000"),
    ]
    assert {(row["model"], row["version"], row["month"]) for row in [*stability, cohort]} == {
        (f"'{TEXT}", "default", "2026-03")
    }
    assert [cohort[name] for name in ("gini", "precision", "provisional", "until")] == [
        "-0.25",
        "",
        "true",
        "2026-04-01T00:00:00Z",
    ]


def test_a_frame_is_flat_and_holds_the_records(drifted):
    result = enriched(drifted)
    for name in NAMES:
        assert not any(kind.is_nested() or kind == pl.Object for kind in result.frame(name).dtypes), name
    windows, events = result.frame("windows"), result.frame("events")
    assert windows.select("start", "verdict").rows() == [(each.start, each.verdict) for each in result.windows]
    rates = [each.signals["flag_rate"].observed if each.signals else None for each in result.windows]
    assert windows["signals.flag_rate.observed"].to_list() == rates
    assert windows["labels.provisional.recall.low"].drop_nulls()[-1] == 0.41
    assert events["window.slices"][0].startswith(f"channel is app {TEXT} and amount is above 900: 21%")
    assert len(result.frame("features")) == sum(len(each.features) for each in result.windows) > 0
    assert result.frame("periods")["positive_weight"][-1] == 2.5
    assert result.frame("commands")["command.by"][1] == "kim"
    assert len(windows.to_pandas()) == len(result.windows)


def test_a_frame_with_no_rows_has_its_columns_and_a_wrong_name_gets_the_right_ones():
    result = quietly(stream().head(3), DRIFTING)
    assert (len(result.frame("events")), result.frame("events").schema["since"]) == (0, pl.Datetime("ms", "UTC"))
    with pytest.raises(UserError, match=", ".join(NAMES)):
        result.frame("window")


def test_a_notebook_shows_the_incidents_and_keeps_names_as_text(drifted):
    shown = enriched(drifted)._repr_html_()
    assert "Labels confirm" in shown
    assert "still open" in shown
    assert "=&lt;img" in shown
    assert "<img" not in shown
