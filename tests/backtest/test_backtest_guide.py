"""Keeps docs/backtests.md and docs/input.md true."""

import json
import re
import runpy
import shlex
from pathlib import Path
from uuid import uuid4

import numpy as np

from streamdrift.config import load
from streamdrift.ingest.batch import Reason, read_events, read_labels
from streamdrift.ingest.payloads import Payloads
from tests.backtest.exports import command, payments

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_guide_leads_from_a_topic_to_chosen_settings(broker, cli, monkeypatch, capsys):
    page = (DOCS / "backtests.md").read_text().replace("scored-payments", f"payments-{uuid4()}")
    monkeypatch.setenv("KAFKA_SERVERS", broker)
    Path("settings.yaml").write_text(*blocks(page, "yaml"))
    Path("known.csv").write_text(*blocks(page, "csv"))
    payments().drop("label").rename({"score": "fraud_probability"}).write_parquet("events.parquet")
    command("publish", "events.parquet", "--config", "settings.yaml", "--partitions", 3, check=True)

    record, *replays = (shlex.split(line.replace("\\\n", ""))[1:] for line in blocks(page, "sh"))
    assert "Saved 4,800 records" in command(*record).stdout
    first, sweep, kept, gated = (cli(*words) for words in replays)
    assert [(run.status, run.err) for run in (first, sweep, kept, gated)] == [(0, "")] * 3 + [(1, "")]
    warning, table = blocks(page, "text")
    assert warning in first.out
    assert table.splitlines()[0].split() == sweep.out.splitlines()[0].split(), sweep.out
    assert re.search(r"12h alerts\.rule=calibrated .*\) +1 +0 +0 ", sweep.out)
    assert all(Path("backtest", name).exists() for name in re.findall(r"^\| `(\w+\.\w+)` \|", page, re.MULTILINE))

    written = Path("backtest/events.jsonl").read_text()
    Path("example.py").write_text(*blocks(page, "python"))
    runpy.run_path("example.py")
    assert json.loads(written.splitlines()[0])["summary"] in capsys.readouterr().out
    assert Path("backtest/events.jsonl").read_text() == written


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
