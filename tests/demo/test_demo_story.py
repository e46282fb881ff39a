"""The demo, run as a user runs it, and its story on other seeds."""

import json
import shlex
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pytest

import streamdrift
from streamdrift.config.loading import as_given
from streamdrift.demo.folder import save
from streamdrift.demo.payments import END, EVASION, REPORTED, SLOW_CHECKOUT, payments
from streamdrift.demo.story import PLANTED, latest_plan, timeline, weekday_weights

HALF_A_DAY = timedelta(hours=12)


def command(*words, cwd):
    return subprocess.run([sys.executable, "-m", "streamdrift", *words], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run = command("demo", cwd=folder)
    assert run.returncode == 0, run.stderr
    return folder, run.stdout


def test_it_prints_what_the_engine_said(demo):
    folder, printed = demo
    events, plans = (
        [json.loads(line) for line in (folder / "streamdrift-demo" / name).read_text().splitlines()]
        for name in ("events.jsonl", "plans.jsonl")
    )
    text = " ".join(printed.split())
    assert {event["verdict"] for event in events} == {"virtual", "stable", "suspected", "confirmed"}
    assert all(event["summary"] in text for event in events)
    assert any(plan["method"] == "ddg-da" and plan["reason"] in text for plan in plans)
    assert "Warning" not in text
    assert "It had seen no payday before. Of this one's 24 windows, none raised an alarm." in text


def test_the_printed_replay_command_gives_the_same_files(demo):
    folder, printed = demo
    _, *words = shlex.split(printed.splitlines()[-1])
    assert command(*words, "--out", "again", cwd=folder).returncode == 0
    for name in ("windows.jsonl", "events.jsonl", "plans.jsonl", "report.html"):
        assert (folder / "again" / name).read_bytes() == (folder / "streamdrift-demo" / name).read_bytes(), name


def test_the_story_holds_on_another_seed(tmp_path):
    save(tmp_path, payments(seed=1), {})
    result = streamdrift.replay(tmp_path / "events.parquet", config=tmp_path / "settings.yaml")

    def first(verdict):
        return next(window for window in result.windows if window.verdict == verdict)

    harmless, evasion = result.incidents
    assert [event.verdict for event in harmless] == ["virtual", "stable"]
    assert harmless[0].window.features[0].name == "checkout_seconds"
    assert SLOW_CHECKOUT[0] < harmless[0].window.end <= SLOW_CHECKOUT[0] + HALF_A_DAY
    assert SLOW_CHECKOUT[1] < harmless[1].window.end <= SLOW_CHECKOUT[1] + HALF_A_DAY
    assert EVASION < first("suspected").end <= EVASION + HALF_A_DAY
    assert EVASION + REPORTED[0] < first("confirmed").end < EVASION + REPORTED[1]
    assert (evasion[-1].verdict, evasion[-1].severity) == ("confirmed", "page")

    saturday, wednesday = (weekday_weights(latest_plan(result.plans, day)) for day in (5, 2))
    assert min(saturday[5], saturday[6]) > 2 * max(saturday[day] for day in range(5))
    assert max(wednesday[5], wednesday[6]) < wednesday[2] / 2
    said = [moment.kind for moment in timeline(result) if moment.kind != PLANTED]
    assert list(dict.fromkeys(said)) == ["stable", "virtual", "suspected", "confirmed"]


def test_payments_are_seeded_and_know_nothing_of_the_future():
    events = payments(seed=2)
    assert events.equals(payments(seed=2))
    assert events["score"][0] != payments(seed=3)["score"][0]
    assert events["ts"].is_sorted()
    assert events["label_ts"].max() < END
    assert (events["label_ts"] - events["ts"]).min() >= REPORTED[0]


def test_the_users_settings_win_and_secrets_are_not_saved(tmp_path):
    given = as_given(
        None, ["retraining.horizon=3d", "kafka.client.sasl_plain_password=hunter2", "registry.password=hunter2"]
    )
    for _ in range(2):  # it replaces its own files
        settings = save(tmp_path, pl.DataFrame({"score": [0.5]}), given)
    assert (str(settings.retraining.horizon), settings.labels.absent) == ("3d", "negative")
    assert "hunter2" not in (tmp_path / "settings.yaml").read_text()


@pytest.mark.parametrize("name", ["events.parquet", "settings.yaml"])
def test_it_never_overwrites_a_file_of_the_users(tmp_path, name):
    pl.DataFrame({"score": [0.5]}).write_parquet(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    run = command("demo", "--out", ".", cwd=tmp_path)
    assert run.returncode == 2
    assert f"would overwrite {name}" in run.stderr
    assert (tmp_path / name).read_bytes() == before
