"""Avro and JSON in Confluent framing, as Confluent's own serializers write them."""

import json
import random
import ssl
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from scripts.broker import free_port
from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.ingest.formats.registry import RegistryError
from streamdrift.ingest.reading import read_events
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import millis
from tests.kafka.payments import called, encoded, payments, written
from tests.kafka.registry import PASSWORD, PAYMENT, avro_record
from tests.kafka.rig import certified

EVENTS = payments(hours=1)[:30]


def unframer(overrides):
    return Unframer(load(None, overrides).registry)


def read(values, overrides):
    settings = load(None, overrides)
    return read_events(Payloads(unframer(overrides).plain(values), settings.fields), settings)


def content(batch):
    table = batch.features((batch.reason == 0).nonzero()[0])
    return [part.tolist() for part in (batch.reason, batch.id, batch.time, batch.score, batch.label, table.values)]


def test_avro_framed_json_and_plain_json_may_share_a_topic(registry):
    writers = [registry.avro(), registry.json(), encoded]
    values = [writers[row % 3](event) for row, event in enumerate(EVENTS)]
    assert [value[0] for value in values[:3]] == [0, 0, ord("{")]
    assert content(read(values, registry.overrides)) == content(read(list(map(encoded, EVENTS)), []))


def test_framed_json_needs_no_registry_and_avro_says_that_it_does(registry):
    batch = read([registry.json()(EVENTS[0]), registry.avro()(EVENTS[0])], [])
    assert batch.reason.tolist() == [Reason.NONE, Reason.UNKNOWN_SCHEMA]
    assert "set registry.url" in Reason.UNKNOWN_SCHEMA.advice


def test_each_version_of_a_schema_is_fetched_once_and_reads_its_own_records(registry):
    later = dict(reversed(PAYMENT.items())) | {"features": avro_record("Features", country="string", amount="double")}
    old = registry.avro()(EVENTS[0])
    new = registry.avro(later)(EVENTS[0] | {"features": {"country": "SE", "amount": 2.5}})
    registry.asked.clear()
    reader = unframer(registry.overrides)
    for _ in range(2):
        features = [json.loads(value)["features"] for value in reader.plain([old, new, old])]
        assert features == [EVENTS[0]["features"], {"country": "SE", "amount": 2.5}, EVENTS[0]["features"]]
    assert sorted(registry.asked) == ["/schemas/ids/1", "/schemas/ids/2"]


def test_a_schema_may_refer_to_others(registry):
    registry.client.register_schema("shared/features", Schema(json.dumps(PAYMENT["features"]), "AVRO"))
    write = registry.avro(PAYMENT | {"features": "Features"}, [SchemaReference("Features", "shared/features", 1)])
    assert content(read(list(map(write, EVENTS)), registry.overrides)) == content(read(list(map(encoded, EVENTS)), []))


def test_logical_types_are_read_as_meant(registry):
    moment, key = datetime(2026, 3, 4, 5, 6, 7, 89_000, UTC), UUID(int=7)
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    kind = {"type": "enum", "name": "Kind", "symbols": ["CARD", "WIRE"]}
    write = registry.avro(
        {
            "id": {"type": "string", "logicalType": "uuid"},
            "ts": {"type": "long", "logicalType": "timestamp-micros"},
            "score": money,
            "label": "boolean",
            "features": avro_record("F", amount=money, gap="float", kind=kind, by={"type": "map", "values": "int"}),
        }
    )
    features = {"amount": Decimal("12.50"), "gap": float("nan"), "kind": "WIRE", "by": {"day": 3}}
    value = write({"id": key, "ts": moment, "score": Decimal("0.93"), "label": True, "features": features})
    features = {"amount": 12.5, "kind": "WIRE", "by": {"day": 3}}
    plain = encoded({"id": str(key), "ts": millis(moment), "score": 0.93, "label": 1, "features": features})
    assert content(read([value], registry.overrides)) == content(read([plain], []))


def test_what_no_schema_fits_is_rejected_and_the_rest_goes_on(registry):
    good = registry.avro()(EVENTS[0])
    values = [good[:-3], good + b"\0", b"\0\0\0\0\x63" + good[5:], b"\0\xff\xff\xff\xff" + good[5:], good]
    assert read(values, registry.overrides).reason.tolist() == [*[Reason.UNKNOWN_SCHEMA] * 4, 0]


def test_binary_noise_neither_stops_the_reading_nor_floods_the_registry(registry):
    rng, good = random.Random(0), registry.avro()(EVENTS[0])
    noise = [start + rng.randbytes(rng.randint(5, 60)) for start in (b"\0", good[:5]) for _ in range(3000)]
    batch = read([*noise, good], registry.overrides)
    assert (batch.reason == 0).nonzero()[0].tolist() == [len(noise)]
    assert len(registry.asked) < 200


@pytest.mark.parametrize(
    ("fault", "override", "advice"),
    [
        ((503, "busy"), "cutoff=auto", "status 503"),
        ((404, {"error_code": 404}), "cutoff=auto", "check registry.url"),
        ((200, "<html>Sign in</html>"), "cutoff=auto", "not a schema"),
        (None, f"registry.password=not-{PASSWORD}", "Check registry.username and registry.password"),
        (None, "registry.url=http://127.0.0.1:{closed}", "refused"),
    ],
)
def test_a_registry_that_cannot_say_rejects_nothing(registry, fault, override, advice):
    value, registry.fault = registry.avro()(EVENTS[0]), fault
    with pytest.raises(RegistryError, match=advice) as raised:
        read([value], [*registry.overrides, override.format(closed=free_port())])
    assert PASSWORD not in str(raised.value)


def test_a_registry_behind_tls_must_have_a_trusted_certificate(registry, tmp_path):
    value, context = registry.avro()(EVENTS[0]), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certified(tmp_path))
    registry.tls = context
    overrides = [*registry.overrides, f"registry.url=https://127.0.0.1:{registry.server_port}"]
    with pytest.raises(RegistryError, match="certificate verify failed"):
        read([value], overrides)
    assert read([value], [*overrides, f"registry.ca_file={tmp_path / 'cert.pem'}"]).reason.tolist() == [Reason.NONE]


def test_no_password_is_shown_in_settings_errors_or_reports(registry, tmp_path):
    login = [
        "security_protocol=SASL_SSL",
        "sasl_mechanism=PLAIN",
        "sasl_plain_username=me",
        f"sasl_plain_password={PASSWORD}",
    ]
    overrides = [*registry.overrides, *(f"kafka.client.{option}" for option in login)]
    out = tmp_path / "out"
    assert PASSWORD not in called("replay", overrides, written(EVENTS, tmp_path), "--out", out)
    assert (out / "report.html").exists()
    assert not [file for file in out.iterdir() if PASSWORD in file.read_text()]
    settings = load(None, registry.overrides)
    assert PASSWORD not in repr(settings) + str(settings.written())
    for wrong in (f"registry.url=http://me:{PASSWORD}@127.0.0.1", f"registry.password=[{PASSWORD}]"):
        with pytest.raises(UserError, match="registry") as raised:
            load(None, [wrong])
        assert PASSWORD not in str(raised.value)
