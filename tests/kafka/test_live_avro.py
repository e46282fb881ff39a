"""Avro and Protobuf on a real broker: live, recorded, and dumped by the real kcat."""

import shutil
import subprocess

import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.ingest.formats.registry import RegistryError
from streamdrift.ingest.reasons import Reason
from tests.kafka.payments import SMALL, encoded, outputs_of
from tests.kafka.registry import PASSWORD, PAYMENT
from tests.kafka.rig import until
from tests.kafka.test_registry_schemas import message_class, registered


def test_a_registry_that_is_down_pauses_reading_and_changes_no_output(rig_with, registry, drifting, tmp_path, caplog):
    (events, expected), rig = drifting, rig_with(*SMALL, *registry.overrides)
    first, evolved, half = registry.avro(), registry.avro({"note": "null"} | PAYMENT), len(events) // 2
    values = [*map(first, events[:half]), *(evolved(event | {"note": None}) for event in events[half:])]
    rig.create(3)
    rig.send(values[:half])
    copy = rig.start()
    until(lambda: copy.metric("events_read_total") == half)

    registry.fault = 503, "down"
    rig.send([*values[half:], cut := values[0][:-2]])
    until(lambda: copy.metric("lag_offsets", topic=rig.topics.scored) == len(values) - half + 1)
    until(lambda: copy.collector.unready() == ["summarise"])
    assert (copy.metric("events_read_total"), copy.metric("events_rejected_total")) == (half, 0)
    assert "Cannot use the Schema Registry at http://127.0.0.1" in caplog.text
    assert PASSWORD not in caplog.text
    assert "Schema Registry" in rig.call("record", rig.topics.scored, tmp_path / "avro.rec", status=2)
    assert not list(tmp_path.iterdir())

    registry.fault = None
    rig.settle()
    assert rig.outputs() == expected
    assert not copy.collector.unready()
    assert [(r.value, dict(r.headers)["reason"]) for r in rig.read(rig.topics.rejected)] == [(cut, b"unknown_schema")]
    copy.stop()

    rig.call("record", rig.topics.scored, file := tmp_path / "avro.rec")
    assert outputs_of(replay(file, load(None, SMALL))) == expected  # with no registry


def test_a_dump_by_kcat_replays_as_its_topic(rig_with, registry, drifting, tmp_path, unavailable):
    if not shutil.which("kcat"):
        unavailable("kcat is not installed.")
    (events, expected), rig = drifting, rig_with(*SMALL, *registry.overrides)
    writers = [registry.avro(), registry.json(), encoded, encoded]
    rig.create(3)
    rig.send([*(writers[row % 4](event) for row, event in enumerate(events)), None, b"\xff\xfe\n", b""])
    with (dump := tmp_path / "dump.jsonl").open("wb") as file:
        words = ["kcat", "-C", "-b", rig.cluster.address, "-t", rig.topics.scored, "-J", "-e", "-q"]
        subprocess.run(words, stdout=file, check=True, timeout=120)

    result = replay(dump, settings := load(None, [*SMALL, *registry.overrides]))
    assert outputs_of(result) == expected
    assert result.intake.outcomes == {Reason.NONE: len(events), Reason.TOMBSTONE: 1, Reason.NOT_JSON: 2}
    assert result.intake.partitions == 3
    registry.fault = 503, "down"
    with pytest.raises(RegistryError):
        replay(dump, settings)


def test_protobuf_in_a_change_feed_gives_the_outputs_of_plain_json(rig_with, registry, drifting):
    (events, expected), rig = drifting, rig_with(*SMALL, *registry.overrides)
    schema = """syntax = "proto3"; message Change { Row after = 1; string op = 2; }
        message Row { string id = 1; int64 ts = 2; string model = 3; double score = 4; optional int32 label = 5;
        Features features = 6; } message Features { double amount = 1; optional double age = 2; }"""
    descriptor = """name: "change.proto"
        message_type { name: "Change" field { name: "after" number: 1 type_name: ".Row" type: TYPE_MESSAGE }
          field { name: "op" number: 2 type: TYPE_STRING } }
        message_type { name: "Row" field { name: "id" number: 1 type: TYPE_STRING }
          field { name: "ts" number: 2 type: TYPE_INT64 } field { name: "model" number: 3 type: TYPE_STRING }
          field { name: "score" number: 4 type: TYPE_DOUBLE } field { name: "label" number: 5 type: TYPE_INT32 }
          field { name: "features" number: 6 type_name: ".Features" type: TYPE_MESSAGE } }
        message_type { name: "Features" field { name: "amount" number: 1 type: TYPE_DOUBLE }
          field { name: "age" number: 2 type: TYPE_DOUBLE } }"""
    change, frame = message_class([descriptor], "Change"), registered(registry, schema, "PROTOBUF") + b"\0"
    changes = [change(after=event, op="c") for event in events]
    changes += [change(after=events[-1] | {"label": None}, op="u"), change(op="d")]
    rig.create(3)
    rig.send([frame + each.SerializeToString() for each in changes])
    copy = rig.start()
    rig.settle()
    assert rig.outputs() == expected
    assert (copy.metric("events_skipped_total"), copy.metric("events_rejected_total")) == (2, 0)
