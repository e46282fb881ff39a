"""Keeps docs/backtests.md and docs/input.md true."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
import yaml

from streamdrift.config import load
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from tests.backtest.exports import command, payments

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_guide_leads_from_a_topic_to_chosen_settings(broker, cli, capsys):
    topic = f"payments-{uuid4()}"
    page = (DOCS / "backtests.md").read_text().replace("scored-events", topic)
    # The tutorial's fields, on a stream that is thinner and so quicker.
    settings = yaml.safe_load(*blocks((DOCS / "tutorial.md").read_text(), "yaml")) | {
        "kafka": {"bootstrap_servers": broker, "group": topic},
        "topics": {"scored": topic},
        "window": {"size": "12h"},
        "reference": {"windows": 14},
    }
    Path("settings.yaml").write_text(yaml.safe_dump(settings))
    Path("known.csv").write_text(*blocks(page, "csv"))
    events = payments().drop("label").with_columns(pl.col("ts").dt.offset_by("12d"), blocked=pl.col("score") > 0.7)
    events.rename({"id": "payment_id", "ts": "authorised_at", "score": "risk"}).write_parquet("events.parquet")
    command("publish", "events.parquet", "--config", "settings.yaml", "--partitions", 3, check=True)

    record, *replays = (shlex.split(line)[1:] for line in "".join(blocks(page, "sh")).splitlines())
    assert "Saved 4,800 records" in command(*record).stdout
    kept, sweep, gated = (cli(*words) for words in replays)
    assert [(run.status, run.err) for run in (kept, sweep, gated)] == [(0, ""), (0, ""), (1, "")]
    (table,) = blocks(page, "text")
    assert table.splitlines()[0].split() == sweep.out.splitlines()[0].split(), sweep.out
    assert re.search(r"alerts\.rule=calibrated .*\) +1 +0 +0 ", sweep.out)
    files = (DOCS / "outputs.md").read_text().partition("## Files")[2].partition("\n## ")[0]
    assert set(re.findall(r"`(\w+\.\w+)`", files)) == {file.name for file in Path("backtest").iterdir()}

    first = json.loads(Path("backtest/events.jsonl").read_text().splitlines()[0])
    shutil.rmtree("backtest")
    Path("example.py").write_text(*blocks(page, "python"))
    runpy.run_path("example.py")
    assert first["summary"] in capsys.readouterr().out
    assert all(Path("backtest", name).exists() for name in ("events.jsonl", "report.html"))


def test_the_page_on_input_lists_every_reason():
    section = (DOCS / "input.md").read_text().partition("## Rejected records")[2].partition("\n## ")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)))
    assert sorted(listed) == sorted(reason.name.lower() for reason in Reason if reason.rejected)


def test_the_labels_on_that_page_find_its_event():
    settings = load()
    event, labels = (
        Payloads(block.encode().splitlines(), settings.fields)
        for block in blocks((DOCS / "input.md").read_text(), "json")
    )
    event, labels = read_events(event, settings), read_labels(labels, settings, np.zeros(2, int))
    assert [*event.reason, *labels.reason] == [0, 0, 0]
    assert labels.id.tolist() == [event.id[0]] * 2
