"""What a report says, and what it must not."""

import dataclasses
import subprocess
import sys

import polars as pl
import pytest
from msgspec.structs import replace
from reported import DRIFTING, quietly, stream

from streamdrift import write_report
from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.report.conclusion import conclude
from streamdrift.report.history import History
from streamdrift.report.page import history_of, render
from streamdrift.report.settings import settings_used


def test_replay_writes_a_report_without_secrets_or_rejected_values(tmp_path):
    card = pl.when(pl.row_index() == 7).then(pl.lit("card 4111111111111111")).otherwise(pl.col("score").cast(pl.String))
    stream(days=3).with_columns(score=card).write_csv(tmp_path / "events.csv")
    secrets = ["kafka.client.sasl_plain_password", "registry.password", "registry.username"]
    options = [word for key in secrets for word in ("--set", f"{key}=hunter2")]
    command = [sys.executable, "-m", "streamdrift", "replay", "events.csv", "--out", "out", *options]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Of 900 records, 899 went into windows" in page
    assert "line 9" in page
    assert "hunter2" not in page
    assert "4111111111111111" not in page


def test_a_calm_result_from_mostly_rejected_events_concludes_nothing():
    broken = pl.when(pl.row_index() % 3 == 0).then(7.0).otherwise("score")
    result = quietly(stream(shift=0, turn=0).with_columns(score=broken), DRIFTING)
    assert result.verdicts["stable"]
    assert conclude(history_of(result), bool(result.doubts)).headline == "No conclusion can be drawn."
    assert render(result).index("3,000 of 9,000 records were rejected") < render(result).index('id="timeline"')


def test_calm_without_labels_says_what_it_cannot_see():
    with_labels, without = (
        " ".join(conclude(history_of(quietly(events, DRIFTING)), False).sentences)
        for events in (stream(shift=0, turn=0), stream(shift=0).drop("label"))
    )
    assert "may have gone unseen" in without
    assert "may have gone unseen" not in with_labels


def test_the_harm_of_a_shadow_is_not_laid_to_the_model(drifted):
    history = History(
        replace(window, shadow=window.verdict.alarm, version=window.verdict) for window in drifted.windows
    )
    assert conclude(history, False).headline == "Labels confirm that a shadow of the model got worse."


def test_a_model_lists_only_the_settings_in_which_it_differs():
    rows = settings_used(load(None, ["window.size=2h", "models.aml.window.lateness=1d", "models.aml.window.size=1h"]))
    changed = {row.key: row.value for row in rows if row.changed}
    assert changed == {"window.size": "2h", "models.aml.window.size": "1h", "models.aml.window.lateness": "1d"}


def test_a_cutoff_is_listed_in_the_scores_own_units():
    rows = settings_used(load(None, ["values.score_range=[0, 999]", "cutoff=600"]))
    assert [float(row.value) for row in rows if row.key == "cutoff"] == [600]


def test_a_file_name_that_is_not_text_and_a_place_that_cannot_be_written(drifted, tmp_path):
    file = write_report(dataclasses.replace(drifted, source="caf\udce9.csv"), tmp_path)
    assert "caf?.csv" in file.read_text("utf-8")
    with pytest.raises(UserError, match="Choose another folder"):
        write_report(drifted, file)
