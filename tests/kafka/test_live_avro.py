"""Avro on a real broker: live, recorded, and dumped by the real kcat."""

import shutil
import subprocess

import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.ingest.batch import Reason
from streamdrift.ingest.registry import RegistryError
from tests.kafka.payments import SMALL, encoded, outputs_of
from tests.kafka.registry import PASSWORD, PAYMENT
from tests.kafka.rig import until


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
