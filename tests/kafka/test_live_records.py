"""What becomes of each kind of record on the scored topic."""

import json
import os
import random
import resource
from collections import Counter
from datetime import UTC, datetime

from kafka import TopicPartition

from streamdrift.config import limits
from streamdrift.engine.state.formats import RECORD_BYTES
from streamdrift.times import DAY, HOUR
from tests.kafka.payments import START, encoded, payments
from tests.kafka.rig import until

ONE = ("cards",)
OUTCOMES = "summarised", "rejected", "late", "skipped"


def outcomes(copy, records):
    """Once all are accounted for."""
    until(lambda: sum(copy.metric(f"events_{name}_total") for name in OUTCOMES) >= records)
    assert copy.metric("events_read_total") == records
    return {name: copy.metric(f"events_{name}_total") for name in OUTCOMES}


def test_every_record_is_counted_once_and_a_bad_one_is_kept_with_its_reason(rig):
    events, now = payments(hours=4, models=ONE), START + 3 * HOUR
    bad = [
        (b"\xff\xfe{ nope", "not_json"),
        (b"", "not_json"),
        (b"\x09\0\0\0\0\0\0\xe0\x3f\x12\x05cards", "protobuf"),
        (b"\0\0\0\0\x07\x0acards", "unknown_schema"),
        (b"[1, 2]", "not_object"),
        ({"ts": now}, "no_score"),
        ({"ts": now, "score": None}, "no_score"),
        ({"ts": now, "score": float("nan")}, "no_score"),
        ({"ts": now, "score": 93}, "bad_score"),
        ({"ts": "soon", "score": 0.5}, "bad_time"),
        ({"ts": "2099-01-01T00:00:00Z", "score": 0.5}, "future"),
    ]
    moment = datetime.fromtimestamp(now / 1000 + 1800, UTC)
    times = [
        moment.isoformat(),
        str(moment.replace(tzinfo=None)),
        *(int(moment.timestamp()) * 10**p for p in (0, 6, 9)),
    ]
    odd = [{"ts": time, "score": "0.93", "label": "1"} for time in times]
    odd += [{"ts": now, "score": 1, "label": True, "features": {"amount": float("inf"), "age": float("nan")}}]
    rig.create(1)
    rig.send(events)
    places = rig.send(record for record, _ in bad)
    places += rig.send([late := {"ts": "1970-01-02T00:00:00Z", "score": 0.5}])
    rig.send([None, *odd])
    copy = rig.start()

    counted = outcomes(copy, len(events) + len(bad) + 2 + len(odd))
    assert counted == {"summarised": len(events) + len(odd), "rejected": len(bad), "late": 1, "skipped": 1}
    for reason, count in Counter(reason for _, reason in bad).items():
        assert copy.metric("events_rejected_total", reason=reason) == count
    assert [(record.value, {k: v.decode() for k, v in record.headers}) for record in rig.read(rig.topics.rejected)] == [
        (encoded(record), {"reason": reason, "topic": rig.topics.scored, "partition": "0", "offset": str(offset)})
        for (record, reason), (_, offset) in zip([*bad, (late, "late")], places, strict=True)
    ]
    assert copy.metric("event_time_timestamp_seconds", model="cards") * 1000 < START + 4 * HOUR


def test_a_stream_with_the_wrong_field_name_is_said_loudly_in_json(rig):
    rig.create(1)
    rig.send({"ts": START + second, "proba": 0.5, "two\nlines": 1} for second in range(12_000))
    copy = rig.spawn(arguments=["--log-format", "json"])
    until(lambda: copy.metric("events_rejected_total", reason="no_score") == 12_000)
    assert copy.metric("verdict", verdict="stable") is None
    copy.stop()
    warnings = [line["message"] for line in map(json.loads, copy.log.splitlines()) if line["level"] == "warning"]
    assert len(warnings) == 1
    assert all(words in warnings[0] for words in ("100%", "set fields.score", "Fields seen", "proba", "two\nlines"))
    assert len(rig.read(rig.topics.rejected)) == 12_000
    assert "a new kafka.group" in warnings[0]
    assert "a new kafka.group" in rig.call("check", overrides=["fields.score=proba"])


def test_a_misspelt_topic_is_pointed_out_even_once_it_exists(rig):
    rig.create(1)
    misspelt, question = f"topics.scored={rig.topics.scored}s", f"Did you mean {rig.topics.scored}?"
    copy = rig.spawn(misspelt)
    until(copy.ready)
    copy.stop()
    assert question in copy.log
    assert question in rig.call("check", overrides=[misspelt])


def nightly_batches():
    events = payments(hours=72, models=ONE, per_hour=50)
    random.Random(0).shuffle(events)
    return sorted(events, key=lambda event: event["ts"] // DAY)


def test_an_unsorted_nightly_batch_is_judged_whole_with_a_day_of_lateness(rig):
    rig.create(3)
    rig.send(events := nightly_batches())
    assert outcomes(rig.start("window.lateness=1d"), len(events))["summarised"] == len(events)


def test_an_unsorted_nightly_batch_gets_that_advice_by_default(rig, caplog):
    rig.create(3)
    rig.send(events := nightly_batches())
    assert outcomes(rig.start(), len(events))["late"] > len(events) / 2
    assert "set window.lateness" in caplog.text


def test_offsets_that_retention_removed_are_reported_as_a_gap(rig, caplog):
    events = payments(hours=6, models=ONE)
    rig.create(1)
    rig.send(events[:100])
    first = rig.start()
    outcomes(first, 100)
    first.stop()
    rig.send(events[100:])
    rig.admin.delete_records({TopicPartition(rig.topics.scored, 0): 250})
    second = rig.start()
    assert outcomes(second, len(events) - 250)["summarised"] == len(events) - 250
    assert second.metric("gap_offsets_total", topic=rig.topics.scored) == 150
    assert "offsets 100 to 249 were deleted" in caplog.text


def test_records_past_the_limits_are_refused_under_a_memory_cap(rig):
    def event(**fields):
        return {"ts": START, "score": 0.5, "model": "cards", "country": "c0"} | fields

    huge = encoded(event(note=os.urandom(1_000_000).hex()))
    rig.create(1, **{"max.message.bytes": 2**23})
    rig.send([huge, *[encoded(event(note="x" * limits.EVENT_BYTES))] * 400])
    rig.send([b'{"score": 0.5, "a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"] * 20)
    rig.send([event(features={f"f{n}": n for n in range(20_000)})] * 20)
    rig.send(event(model_version=f"v{n}") for n in range(limits.VERSIONS + 3000))
    rig.send(event(model_version="v0", country=f"c{n}") for n in range(limits.SEGMENTS + 3000))
    rig.send(event(model=f"m{n}") for n in range(limits.MODELS - 1 + 3000))
    cap = 1536 * 2**20
    copy = rig.spawn("fields.segment=country", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)))

    admitted = limits.VERSIONS + limits.SEGMENTS + limits.MODELS - 1
    refused = {"too_large": 401, "too_deep": 20, "too_many_features": 20}
    refused |= dict.fromkeys(("too_many_versions", "too_many_segments", "too_many_models"), 3000)
    assert outcomes(copy, admitted + sum(refused.values()))["summarised"] == admitted
    assert {reason: copy.metric("events_rejected_total", reason=reason) for reason in refused} == refused
    copy.stop()
    first = rig.read(rig.topics.rejected)[0]
    assert first.value == huge[:RECORD_BYTES]
    assert int(dict(first.headers)["truncated_from"]) == len(huge)
