"""`replay --labels`, and the same labels on a real topic."""

import json
import re
import shlex
from datetime import timedelta
from pathlib import Path

import msgspec
import polars as pl
import pytest

import streamdrift
from benchmarks.traffic import Traffic
from streamdrift.config import load
from streamdrift.files import recordings
from streamdrift.ingest.records.block import Block
from tests.backtest.recipes import recipe
from tests.kafka.payments import by_model, called
from tests.kafka.rig import Rig, until
from tests.verdicts.replays import letters

SETTINGS = {
    "reference.windows": 12,
    "retraining.period": None,
    "labels.absent": "negative_unless_flagged",
    "labels.maturity": "8h",
    "fields.amount": "amount",
}


def stealth(rate=2600, hours=36, onset=24, delay=(1, 6)):
    """Payments, and the chargebacks of a fraud that the scores do not show."""
    traffic = Traffic(0, hours, rate=rate, bias=-3.5)
    traffic.truth += 1.5 * traffic.after(onset)
    flagged = traffic.risk > -1
    events = traffic.labelled(traffic.positive & ~flagged, traffic.rng.uniform(*delay, traffic.n), flagged=flagged)
    return events.select("id", "ts", "score", "flagged", "amount", "label", "label_ts"), events["ts"].max()


def apart(events, end):
    return events.drop("label", "label_ts"), events.filter(pl.col("label") == 1, pl.col("label_ts") < end)


def test_bare_labels_in_a_file_give_the_verdicts_of_full_and_of_inline_ones():
    events, end = stealth()
    payments, chargebacks = apart(events, end)
    bare = streamdrift.replay(
        payments, SETTINGS, labels=chargebacks.select("id", "label_ts").sample(fraction=1, shuffle=True)
    )
    full = streamdrift.replay(payments, SETTINGS, labels=chargebacks)
    inline = streamdrift.replay(events, SETTINGS)
    assert (bare.windows, bare.events) == (full.windows, full.events)
    assert letters(bare) == letters(inline)
    assert letters(bare).endswith("CCCCC")
    assert (bare.intake.labels["joined"], bare.intake.labels["unmatched"]) == (len(chargebacks), 0)
    money, expected = (result.windows[-1].labels.money for result in (bare, inline))
    assert money.missed == pytest.approx(expected.missed, rel=1e-3)


def test_labels_from_after_the_last_event_count():
    events, end = stealth(rate=600, delay=(30, 40))
    payments, chargebacks = apart(events, end + timedelta(days=9))
    result = streamdrift.replay(
        payments, SETTINGS | {"labels.maturity": "2d"}, labels=chargebacks.select("id", "label_ts")
    )
    assert [(event.verdict, event.time > end) for event in result.events] == [("confirmed", True)]
    assert result.intake.labels["joined"] == len(chargebacks)


def test_a_list_of_ids_with_no_times_is_known_from_each_event():
    events, end = stealth(rate=600)
    payments, chargebacks = apart(events, end + timedelta(days=9))
    ids = pl.concat([chargebacks.select("id"), pl.DataFrame({"id": [10**9]})])
    result = streamdrift.replay(payments, SETTINGS, labels=ids)
    assert result.windows == streamdrift.replay(events.drop("label_ts"), SETTINGS).windows
    assert (result.intake.labels["joined"], result.intake.labels["unmatched"]) == (len(chargebacks), 1)


def test_a_recording_takes_a_file_of_labels_and_its_outputs_are_not_taken_for_events(tmp_path):
    payments, chargebacks = apart(*stealth(rate=600))
    values, stamps = payments.write_ndjson().encode().splitlines(), payments["ts"].dt.epoch("ms").to_list()
    block = Block("scored-events", 0, [*range(len(values))], stamps, [None] * len(values), values)
    recordings.write(tmp_path / "scored.rec", [block], load())
    expected = streamdrift.replay(payments, SETTINGS, labels=chargebacks)
    expected.write(tmp_path / "backtest")
    assert streamdrift.replay(tmp_path, SETTINGS, labels=chargebacks).events == expected.events != []


def test_the_recipe_leads_from_a_chargeback_file_to_a_confirmed_incident(tmp_path, monkeypatch):
    blocks = recipe("Confirm an incident with chargebacks")
    events, end = stealth(rate=60, hours=24 * 24, onset=24 * 14, delay=(24, 24 * 4))
    payments, chargebacks = apart(events, end)
    monkeypatch.chdir(tmp_path)
    names = {"id": "payment_id", "ts": "authorised_at", "score": "risk", "flagged": "blocked"}
    payments.rename(names).write_csv("payments.csv")
    chargebacks.select(
        transaction_id="id", reported_at=pl.col("label_ts").dt.date(), reason_code=pl.lit("10.4")
    ).write_csv("chargebacks.csv")
    Path("chargebacks.yaml").write_text(blocks["yaml"])
    _, name, *arguments = shlex.split(blocks["sh"])
    said = called(name, ["retraining.period=null"], *arguments)
    assert f"{len(chargebacks):,} joined" in said
    assert re.search(r"confirmed \(page\).*\n.*Labels confirm.*in money it missed", said)
    assert "confirmed" in {
        json.loads(line)["verdict"] for line in Path("backtest/events.jsonl").read_text().splitlines()
    }


def test_bare_labels_on_a_topic_give_the_events_of_full_ones_through_a_restart(broker, tmp_path):
    events, end = stealth(hours=30, onset=20)
    payments, chargebacks = apart(events, end)
    expected = streamdrift.replay(payments, SETTINGS, labels=chargebacks).events
    assert [event.verdict for event in expected] == ["confirmed"]
    overrides = [f"{key}={'null' if value is None else value}" for key, value in SETTINGS.items()]
    with Rig(broker, tmp_path, *overrides, f"topics.labels=labels-{tmp_path.name}-{id(events)}") as rig:
        rig.create(2)
        rig.create(1, rig.topics.labels)
        rig.send(
            chargebacks.sort("label_ts").select("id", "label_ts").write_ndjson().encode().splitlines(),
            topic=rig.topics.labels,
        )
        records = payments.write_ndjson().encode().splitlines()
        for part in (records[: len(records) * 3 // 4], records[len(records) * 3 // 4 :]):
            rig.send(part)
            copy = rig.start()
            rig.settle()
            if part[-1] is records[-1]:
                until(lambda: rig.read(rig.topics.drift))
            copy.stop()
        assert rig.outputs()[0] == by_model(map(msgspec.json.encode, expected))
