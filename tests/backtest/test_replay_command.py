"""What `streamdrift replay` tells a person, and a pipeline."""

import json
import os
import pty
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

from streamdrift.advice import window_sizes
from tests.backtest.exports import DAILY, command, options, payments

EVENTS = payments()
CALM = payments(drift=())


@pytest.fixture
def replay(cli):
    def run(events, *words):
        events.write_csv("events.csv")
        return cli("replay", "events.csv", *words)

    return run


def advised(text):
    return shlex.split(re.search(r"Try: (.*)", text)[1])


def lines(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def test_it_says_what_it_read_and_found(replay):
    status, out, err = replay(EVENTS, *options(DAILY), "--out", "out")
    assert (status, err) == (0, "")
    assert "Read 4,800 records from events.csv. All were used." in out
    assert lines("out/events.jsonl")[0]["window"] in lines("out/windows.jsonl")
    assert "1 incident:" in out
    assert "Warning" not in out


def test_leaving_out_the_plans_changes_no_verdict(replay):
    words = options({"window.size": 230, "reference.windows": 12, "retraining.period": "5d"})
    alone, planned = replay(EVENTS, *words).out, replay(EVENTS, *words, "--out", "out").out
    assert "1 incident:" in alone
    assert planned.startswith(alone)
    assert lines("out/plans.jsonl")


def test_a_long_wait_for_plans_is_foretold(replay, monkeypatch):
    monkeypatch.setattr(window_sizes, "_MANY_PLANS", 2)
    assert "2 retraining plans or more" in replay(EVENTS[:400], "--out", "out").err
    assert not replay(EVENTS[:400]).err


def test_outputs_never_overwrite_the_input(cli):
    EVENTS.write_ndjson("events.jsonl")
    assert "would overwrite events.jsonl" in cli("replay", "events.jsonl", "--out", ".").err
    assert "not a writable folder" in cli("replay", "events.jsonl", "--out", "events.jsonl/out").err
    assert Path("events.jsonl").read_text() == EVENTS.write_ndjson()


@pytest.mark.parametrize(
    ("events", "verdict", "status"),
    [
        (EVENTS, "suspected", 1),
        (EVENTS.drop("label"), "confirmed", 0),
        (CALM, "suspected", 0),
        (CALM[:900], "suspected", 2),
    ],
    ids=["drift", "drift below the bar", "calm", "nothing judged"],
)
def test_fail_on_sets_the_status(replay, events, verdict, status):
    assert replay(events, *options(DAILY), "--fail-on", verdict).status == status


def test_mostly_rejected_events_are_loud_and_never_stable(replay):
    percent = CALM.with_columns(
        score=pl.when(pl.int_range(pl.len()) < 3000).then("score").otherwise(pl.col("score") * 100)
    )
    status, out, _ = replay(percent, *options(DAILY), "--fail-on", "suspected", "--out", "out")
    assert status == 2
    assert re.search(r"WARNING: 3\d% of the events were not used", out)
    assert "not a percentage or a logit" in out
    assert "line 3002" in out
    assert "stable" not in [window["verdict"] for window in lines("out/windows.jsonl")[15:]]


@pytest.mark.parametrize(
    ("events", "steps"),
    [
        (EVENTS, 1),
        (EVENTS.with_columns(pl.col("ts").dt.truncate("1w")), 1),
        (EVENTS.with_columns(ts=pl.col("ts").first()), 1),
        (EVENTS.with_columns(ts=pl.col("ts").first() + pl.duration(seconds=pl.int_range(pl.len()) * 30)), 1),
        (EVENTS.rename({"score": "Fraud probability", "ts": "created at"}), 2),
        (EVENTS.drop("ts"), 1),
        (EVENTS.with_columns(model=pl.Series(["a", "b"] * 2400)), 1),
        (EVENTS.with_columns(label=pl.lit("ok")), 2),
    ],
    ids=["thin", "weekly", "one instant", "few", "other names", "no times", "two models", "worded labels"],
)
def test_a_newcomer_who_follows_the_advice_gets_verdicts(replay, events, steps):
    words = []
    for _ in range(steps):
        status, out, err = replay(events, *words)
        words += [word for line in (out + err).splitlines() if "Try: " in line for word in advised(line)]
    status, out, err = replay(events, *words, "--fail-on", "virtual")
    assert (status, err) == (1, ""), words
    assert "Try:" not in out


def test_a_missing_score_lists_what_was_seen(replay):
    status, out, err = replay(EVENTS.rename({"score": "p_fraud"}).with_columns(share=pl.col("p_fraud") / 2))
    assert (status, out) == (2, "")
    assert "The fields seen were: id, ts, p_fraud, label, amount" in err
    assert advised(err) == ["--set", "fields.score=p_fraud"]
    assert "could be the score: share" in err
    assert "None of them holds a probability" in replay(EVENTS.drop("score")).err


def test_scores_from_0_to_100_are_refused_with_examples(replay):
    status, _, err = replay(EVENTS.with_columns(score=(pl.col("score") * 90 + 5).round()))
    assert status == 2
    assert re.search(r"4,800 rejected: .* not a percentage .* line 2 \(score is '\d+\.0'\)", err)


def test_a_topics_times_that_need_a_pattern_are_given_one(cli):
    payloads = EVENTS.with_columns(pl.col("ts").dt.strftime("%d/%m/%Y %H:%M")).write_ndjson().splitlines()
    dump = pl.DataFrame({"topic": "scored", "partition": 0, "payload": payloads}).with_row_index("offset")
    dump.write_ndjson("events.jsonl")
    words = advised(cli("replay", "events.jsonl").err)
    assert "All were used" in cli("replay", "events.jsonl", *words, *options(DAILY)).out


def test_a_file_too_short_for_any_settings_says_how_much_it_takes(replay):
    assert "It takes about 240 events" in replay(EVENTS[:100]).out


def test_settings_that_name_nothing_in_the_input_are_warned_of(replay):
    settings = DAILY | {"fields.exclude": "[cty, online]", "models.aml.cutoff": 0.9}
    out = replay(CALM.rename({"label": "is_fraud"}), *options(settings)).out
    assert [line for line in out.splitlines() if line.startswith("Warning")] == [
        "Warning: The settings name the field `cty`, which the first records lack. Did you mean `city`?",
        "Warning: There are no labels in `label`. If `is_fraud` is the outcome, add --set fields.label=is_fraud",
        "Warning: The settings name the model `aml`, which has no events here.",
    ]


def test_names_stay_text_in_any_locale(tmp_path):
    EVENTS.rename({"amount": "[red]\x1b[2Jmontant €\nx"}).write_parquet(file := tmp_path / "events.parquet")
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command("replay", file, *options(DAILY), env=locale)
    assert (done.returncode, done.stderr) == (0, "")  # which also shows that a pipe gets no progress bar
    assert r"[red]\x1b[2Jmontant €\nx" in done.stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    def shown():
        screen = b""
        with suppress(OSError), open(terminal, "rb", 0) as stream:  # Linux ends a terminal with an error
            while more := stream.read(4096):
                screen += more
        return screen.decode()

    CALM.write_csv(file := tmp_path / "events.csv")
    terminal, stderr = pty.openpty()
    with ThreadPoolExecutor() as pool:
        screen = pool.submit(shown)
        try:
            done = command("replay", file, *options(DAILY), stderr=stderr, env=os.environ | {"TERM": "xterm"})
        finally:
            os.close(stderr)
    assert re.search(r"Replaying.*100%.* [1-9][\d,]* records/s.*left", screen.result())
    assert done.stdout.startswith("Read 4,800 records")


def test_a_sweep_counts_what_each_replay_says(replay):
    status, out, _ = replay(EVENTS, *options(DAILY), "--sweep", "reference.windows=10,14,99", "--out", "out")
    assert status == 0
    for judged, row in zip((14, 10, 0), lines("out/sweep.jsonl"), strict=True):
        windows = lines(f"out/{row['settings'][0]}/windows.jsonl")
        alarms = sum(window["verdict"] in ("suspected", "confirmed") for window in windows)
        assert (row["judged"], row["incidents"], row["alarm_seconds"]) == (judged, bool(judged), alarms * 86400)
    assert re.search(r"reference\.windows=14 +10 +1 +1 +\dd \(\d0\.0%\)", out)
    assert "Warning: reference.windows=99: Nothing was judged: 4,800 events made 24 windows" in out


def test_a_sweep_is_held_against_known_incidents(replay):
    Path("known.csv").write_text("start,end\n2026-03-13,2026-03-14\n2026-03-20,2026-03-25")
    out = replay(EVENTS, *options(DAILY), "--sweep", "reference.windows=10,14", "--incidents", "known.csv").out
    assert re.search(r"hits +misses +false alarms +median delay\n.* 1 +1 +0 +[1-3]d\n.* 1 +1 +0 +[1-3]d\n", out)
    assert out.count("Warning") == out.count("reference.windows=14: 1 of the misses fell in the reference") == 1


def test_harm_that_late_labels_reveal_is_a_hit_with_its_true_delay(replay):
    events = payments(days=34, drift=())
    harmed = pl.col("ts").is_between(pl.datetime(2026, 3, 24), pl.datetime(2026, 3, 27), "left")
    events = events.with_columns(
        label=pl.when(harmed).then(1 - pl.col("label")).otherwise("label"), label_ts=pl.col("ts").dt.offset_by("5d")
    )
    Path("known.csv").write_text("start,end\n2026-03-24,2026-03-26")
    out = replay(events, *options(DAILY | {"labels.maturity": "6d"}), "--incidents", "known.csv").out
    assert re.search(r"as given .* 1 +0 +0 +[7-9]d\n", out)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--sweep", "window.size"], "needs the form key=a,b,c"),
        (["--sweep", "window.size=1d,soon"], "Bad value for `window.size` (soon)"),
        (["--sweep", "cutoff=0.5", "--fail-on", "suspected"], "Give one of them"),
        (["--incidents", "events.csv"], "line 2: a known incident needs a `start` and an `end`"),
    ],
)
def test_a_mistake_stops_before_any_work(replay, words, said):
    status, out, err = replay(EVENTS, *words, "--out", "out")
    assert (status, out, Path("out").exists()) == (2, "", False)
    assert said in err
