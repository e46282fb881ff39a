"""What one model, or one producer, does costs the others nothing."""

import json
import tracemalloc
from collections import Counter

import numpy as np
import polars as pl
import pytest

import streamdrift
from streamdrift.cli.findings import say_account
from streamdrift.config import limits, load
from streamdrift.engine.judge.model.monitor import ModelMonitor
from streamdrift.engine.state.formats import decode_message
from streamdrift.errors import UserError
from streamdrift.times import HOUR, MINUTE
from streamdrift.windows.summary import Summary
from tests.engine.stages import summarised
from tests.kafka.memory import Simulation
from tests.kafka.payments import START, payments, written
from tests.kafka.test_event_time import Producer, assert_all_counted, events, together


def summaries(sent, *overrides, batch=10**6):
    messages = map(decode_message, summarised(load(None, overrides), sent, batch)[0])
    return [message for message in messages if isinstance(message, Summary)]


def test_two_hundred_models_each_keep_their_own_features():
    sent = [
        {"ts": START, "score": 0.5, "model": f"m{model}", "features": {f"f{model}_{n}": n for n in range(20)}}
        for model in range(200)
    ]
    assert {summary.slot.model: len(summary.sample.features.names) for summary in summaries(sent)} == {
        event["model"]: 20 for event in sent
    }


def test_a_neighbour_with_sparse_keys_changes_nothing():
    cards = [event | {"features": {"device": event["features"]}} for event in payments(1, models=["cards"])]
    ads = [
        {"ts": START, "score": 0.5, "model": "ads", "features": {f"a{7 * row + n}": 1 for n in range(7)}}
        for row in range(1000)
    ]
    (alone,), (_, beside) = summaries(cards), summaries(ads + cards)
    assert beside.sample.features.names == ["device.age", "device.amount"]
    assert np.array_equal(beside.sample.features.values, alone.sample.features.values)


@pytest.mark.parametrize("batch", [40_000, 100])
def test_memory_follows_the_size_of_sparse_input_and_its_dense_features_stay(batch):
    rng = np.random.default_rng(0)
    count = min(40_000, 40 * batch)
    sent = [
        {"ts": START + row * 1000, "score": 0.5, "features": {"amount": row % 7, f"k{a}": 1, f"k{b}": 1}}
        for row, (a, b) in enumerate(rng.integers(3000, size=(count, 2)).tolist())
    ]
    tracemalloc.start()
    found = summaries(sent, batch=batch)
    first = Summary.merge([summary for summary in found if summary.slot == found[0].slot])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(json.dumps(sent))
    assert first.sample.features.names == ["amount"]


def test_a_wide_model_keeps_its_rare_features():
    dense = {f"f{n}": n for n in range(400)}
    sent = [{"ts": START + row, "score": 0.5, "features": dense | ({} if row else {"rare": 1})} for row in range(200)]
    assert "rare" in summaries(sent)[0].sample.features.names


@pytest.mark.parametrize("model", ["cards", None])
@pytest.mark.parametrize("garbage", [b"\xff noise", b"[1]", {"ts": START, "level": "INFO", "id": 7}])
def test_another_producers_garbage_is_reported_and_the_model_is_judged(garbage, model):
    sim = Simulation("reference.windows=2", tick=20 * MINUTE)
    sim.run(4 * HOUR, lambda: sim.send([*events(sim.now, sim.tick, 20, model), *[garbage] * 100]))
    assert [window.verdict for window in sim.windows.values()] == ["reference", "reference", "stable"]
    assert sim.metric("events_rejected_total") == len(sim.rejected()) == 1200
    assert list(sim.account().losses) == [""]


@pytest.mark.parametrize("model", ["cards", None])
def test_a_model_most_of_whose_own_scores_are_null_is_not_judged(model):
    sim = Simulation(tick=20 * MINUTE)
    null = {"ts": START, "score": None, "model": model}
    sim.run(3 * HOUR, lambda: sim.send([*[null] * 100, *events(sim.now, sim.tick, 20, model)]))
    assert {window.verdict for window in sim.windows.values()} == {"insufficient"}


@pytest.mark.parametrize(("field", "limit"), [("model", "MODELS"), ("model_version", "VERSIONS")])
@pytest.mark.parametrize("recurring", [False, True], ids=["new junk", "the same junk"])
def test_names_with_a_trickle_of_events_do_not_crowd_out_a_real_one(field, limit, recurring, monkeypatch):
    monkeypatch.setattr(limits, limit, 10)
    sim = Simulation(tick=10 * MINUTE)

    def junk():
        prefix = "junk" if recurring else sim.now
        sim.send(events(sim.now, count=1)[0] | {field: f"{prefix}-{n}"} for n in range(15))

    sim.run(HOUR, junk)
    sim.run(3 * HOUR, together(junk, lambda: sim.send(e | {field: "real"} for e in events(sim.now, sim.tick, 50))))
    real = [window.events for window in sim.windows.values() if "real" in (window.model, window.version)]
    assert real == [300, 300]
    assert sim.metric("events_rejected_total") > 0


def test_real_models_are_not_displaced_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(limits, "MODELS", 2)
    sim = Simulation(tick=10 * MINUTE)
    first = [Producer(sim, name) for name in ("cards", "loans") for _ in range(8)]
    sim.run(HOUR, together(*(producer.send for producer in first)))
    sim.run(HOUR, together(*(each.send for each in first), lambda: sim.send(events(sim.now, count=500, model="ads"))))
    assert_all_counted(sim, *first)


def test_a_fault_in_judging_one_model_sets_it_aside_until_a_restart(monkeypatch, caplog):
    sim = Simulation(tick=10 * MINUTE)
    cards, loans = Producer(sim), Producer(sim, "loans")
    close = ModelMonitor.close

    def faulty(self, span, summaries, *rest):
        found = close(self, span, summaries, *rest)  # so that its state is torn
        if span.start == START + HOUR and summaries[0].slot.model == "loans":
            raise ZeroDivisionError("planted")
        return found

    with monkeypatch.context() as patched:
        patched.setattr(ModelMonitor, "close", faulty)
        sim.run(4 * HOUR + 30 * MINUTE, together(cards.send, loans.send))
    assert Counter(model for model, _ in sim.counted()) == {"cards": 4, "loans": 1}
    assert sim.metric("model_failed", model="loans") == 1
    assert caplog.text.count("ZeroDivisionError: planted") == 1
    assert "loans is set aside" in say_account(sim.account(), sim.settings)[0]
    refused = sum(int(record.headers["events"]) for record in sim.rejected())
    assert refused == sim.metric("model_events_lost_total", model="loans", reason="model_failed") > 0

    sim.crash()
    sim.run(HOUR, together(cards.send, loans.send))
    sim.run(3 * HOUR)
    assert sim.metric("model_failed") is None
    assert sim.counted()["loans", START + HOUR] == 36
    assert sim.counted().total() == len(cards.sent) + len(loans.sent) - refused


HIDING = {
    "through a list": ({"parties": [{"name": "HIDDEN"}]}, "parties.name"),
    "by index": ({"parties": [{"name": "HIDDEN"}]}, "parties.0.name"),
    "in features": ({"features": {"age": 1, "parties": [{"name": "HIDDEN"}]}}, "parties.name"),
    "in text": ({"parties": '[{"name": "HIDDEN"}]'}, "parties.name"),
    "keys of an object": ({"balances": {"HIDDEN": 1}}, "balances"),
}


@pytest.mark.parametrize(("fields", "path"), HIDING.values(), ids=HIDING)
def test_what_is_excluded_reaches_no_topic_and_no_log(fields, path, caplog):
    sim = Simulation(f"fields.exclude=[{path}]", tick=20 * MINUTE)

    def send():
        sim.send(event | fields for event in events(sim.now, sim.tick, 20))
        sim.send([{"ts": sim.now, "score": 7, "amount": 12} | fields] * 5 + [json.dumps(fields).encode()[:-1]])

    sim.run(3 * HOUR, send)
    written = [logs for topic, logs in sim.kafka.topics.items() if topic != sim.topics.scored]
    assert not any(b"HIDDEN" in (r.value or b"") for logs in written for log in logs for r in log.records)
    assert json.loads(sim.rejected()[0].value)["amount"] == 12
    assert "Fields seen" in caplog.text
    assert "HIDDEN" not in caplog.text


@pytest.mark.parametrize("table", [False, True], ids=["JSON", "table"])
@pytest.mark.parametrize(("fields", "path"), HIDING.values(), ids=HIDING)
def test_what_is_excluded_is_in_no_result_of_a_replay(fields, path, table, tmp_path):
    rows = [event | fields for event in events(START + 3 * HOUR, 3 * HOUR, 200)]
    source = pl.DataFrame(rows) if table else written(rows, tmp_path)
    result = streamdrift.replay(source, {"fields.exclude": [path], "reference.windows": 2, "retraining.period": None})
    assert "HIDDEN" not in repr(result.intake) + repr(result.standings) + repr(result.notices)
    assert not [name for standing in result.standings.values() for name in standing.left_out if "parties" in name]


@pytest.mark.parametrize(
    "named",
    [
        "fields.segment=holder",
        "fields.segment=holder.country",
        "fields.segment=features.holder",
        "fields.segment=card",
        "fields.model=holder",
        "fields.version=card.number",
        "fields.features=[age, holder.age]",
    ],
)
def test_to_show_what_is_excluded_is_a_settings_error(named):
    with pytest.raises(UserError, match=r"fields\.exclude"):
        load(None, ["fields.exclude=[holder, card.number]", named])


def test_windows_that_lose_most_events_to_one_broken_partition_are_not_judged_and_the_next_is():
    sim = Simulation("reference.windows=4", partitions=2, tick=10 * MINUTE)

    def send():
        broken = {"score": 7} if 6 * HOUR < sim.now - START <= 9 * HOUR else {}
        sent = events(sim.now, sim.tick, 80)
        sim.send(sent[::4], partition=0)
        sim.send([event | broken for at, event in enumerate(sent) if at % 4], partition=1)

    sim.run(13 * HOUR, send)
    unjudged = [window.verdict == "insufficient" for _, window in sorted(sim.windows.items())]
    assert np.flatnonzero(unjudged).tolist() == [6, 7, 8]


def test_a_warning_names_the_fields_of_the_records_that_were_rejected(caplog):
    sim = Simulation(partitions=2)
    sim.send([{"ts": sim.now, "score": 0.5}] * 60, partition=0)
    sim.send([{"ts": sim.now, "proba": 0.5}] * 60, partition=1)
    sim.run(2 * MINUTE)
    assert "Fields seen: ts, proba." in caplog.text
