"""Protobuf, and Avro schemas that are unusual but accepted, through the mock and through a real Apicurio Registry."""

import json
from base64 import b64encode
from contextlib import closing
from io import BytesIO
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import fastavro
import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2, wrappers_pb2

from scripts import registry as apicurio
from scripts.broker import missing_tools
from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.files import recordings
from streamdrift.ingest.formats import protobuf
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.block import Block
from tests.backtest.recipes import recipe
from tests.ingest.test_decoding_events import NOON, features
from tests.kafka.payments import encoded, payments
from tests.kafka.registry import MockRegistry, avro_record
from tests.kafka.test_framing import content, read, unframer

PROTO = """
// A comment; with { braces } and "quotes".
syntax = "proto3";
package risk.v1;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "confluent/meta.proto";
import public "shared/place.proto";
option go_package = "example.com/risk;risk"; /* another */

message Heartbeat { int64 ts = 1; }
message Scoring {
  option (confluent.message_meta) = { doc: "}" tags: ["a", "b"] };
  reserved 9, 20 to 30;
  map<string, string> tags = 1;
  message Payment {
    enum Channel { option allow_alias = true; WEB = 0; APP = 1 [deprecated = true]; MOBILE = 1; }
    string id = 1;
    google.protobuf.Timestamp ts = 2;
    double score = 3 [(confluent.field_meta) = { doc: "P(fraud);" }];
    bool flagged = 4;
    optional bool label = 5;
    Channel channel = 6;
    map<string, double> counts = 7;
    repeated float vector = 0x8;
    shared.Place place = 10;
    google.protobuf.DoubleValue age = 11;
    oneof method { string card = 12; sint32 bank = 13; }
  }
}
service Scorer { rpc Score (Heartbeat) returns (Scoring) { option deprecated = true; } }
"""
PLACE = """syntax = "proto2"; package shared;
message Place { enum Z { EU = 3; } required Z zone = 1; optional int32 km = 2; }"""
# The same two files as protoc describes them, from which the protobuf library itself makes classes to write with.
DESCRIPTORS = [
    """name: "shared/place.proto" package: "shared" message_type { name: "Place"
    enum_type { name: "Z" value { name: "EU" number: 3 } }
    field { name: "zone" number: 1 label: LABEL_REQUIRED type: TYPE_ENUM type_name: ".shared.Place.Z" }
    field { name: "km" number: 2 type: TYPE_INT32 } }""",
    """name: "scoring.proto" package: "risk.v1" syntax: "proto3"
    dependency: ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto", "shared/place.proto"]
    message_type { name: "Heartbeat" field { name: "ts" number: 1 type: TYPE_INT64 } }
    message_type { name: "Scoring" nested_type { name: "Payment"
      enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "APP" number: 1 } }
      nested_type { name: "CountsEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_DOUBLE } }
      oneof_decl { name: "method" } oneof_decl { name: "_label" }
      field { name: "id" number: 1 type: TYPE_STRING }
      field { name: "ts" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
      field { name: "score" number: 3 type: TYPE_DOUBLE }
      field { name: "flagged" number: 4 type: TYPE_BOOL }
      field { name: "label" number: 5 type: TYPE_BOOL proto3_optional: true oneof_index: 1 }
      field { name: "channel" number: 6 type: TYPE_ENUM type_name: ".risk.v1.Scoring.Payment.Channel" }
      field { name: "counts" number: 7 label: LABEL_REPEATED type: TYPE_MESSAGE
        type_name: ".risk.v1.Scoring.Payment.CountsEntry" }
      field { name: "vector" number: 8 label: LABEL_REPEATED type: TYPE_FLOAT }
      field { name: "place" number: 10 type: TYPE_MESSAGE type_name: ".shared.Place" }
      field { name: "age" number: 11 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue" }
      field { name: "card" number: 12 type: TYPE_STRING oneof_index: 0 }
      field { name: "bank" number: 13 type: TYPE_SINT32 oneof_index: 0 } } }""",
]
NESTED_TYPE = bytes([4, 2, 0])  # two indexes, 1 and 0, as zigzag varints
SUBJECTS = (f"subject-{number}" for number in count())


def message_class(descriptors, name):
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in descriptors:
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


Payment = message_class(DESCRIPTORS, "risk.v1.Scoring.Payment")
FULL = {"id": "a", "score": 0.75, "flagged": True, "channel": "APP", "counts": {"day": 3}, "vector": [0.5, 0]}
FULL |= {"label": False, "place": {"zone": "EU"}, "bank": -4}
MESSAGES = [Payment(**FULL, ts={"seconds": NOON // 1000}, age={"value": 0}), Payment(ts={"seconds": NOON // 1000})]
AS_JSON = [FULL | {"ts": NOON, "age": 0}, {"ts": NOON, "score": 0, "flagged": False, "channel": "WEB", "vector": []}]


@pytest.fixture(scope="module", params=["mock", "apicurio"])
def server(request, tmp_path_factory, unavailable):
    if request.param == "mock":
        with closing(MockRegistry()) as mock:
            yield mock
        return
    if tools := missing_tools():
        unavailable(f"The registry cannot be started without {' and '.join(tools)}.")
    with apicurio.running(tmp_path_factory.mktemp("registry")) as url:
        yield SimpleNamespace(client=SchemaRegistryClient({"url": url}), overrides=[f"registry.url={url}"])


def registered(server, schema, kind="AVRO", **references):
    """The frame for records of this schema. Each reference is registered too, under its name."""
    listed = []
    for name, text in references.items():
        server.client.register_schema(subject := next(SUBJECTS), Schema(text, kind))
        listed.append(SchemaReference(name, subject, 1))
    return b"\0" + server.client.register_schema(next(SUBJECTS), Schema(schema, kind, listed)).to_bytes(4)


def avro_bytes(schema, event):
    fastavro.schemaless_writer(written := BytesIO(), schema, event)
    return written.getvalue()


def assert_reads_as(values, events, overrides):
    batch, plain = read(values, overrides), read(list(map(encoded, events)), [])
    assert not batch.reason.any()
    assert (content(batch)[:5], batch.flag.tolist()) == (content(plain)[:5], plain.flag.tolist())
    assert features(batch) == features(plain)


def test_protobuf_as_text_keeps_its_zeros_and_knows_what_is_absent(server):
    frame = registered(server, PROTO, "PROTOBUF", **{"shared/place.proto": PLACE})
    assert_reads_as([frame + NESTED_TYPE + each.SerializeToString() for each in MESSAGES], AS_JSON, server.overrides)


def test_protobuf_from_confluents_own_serializer(server):
    flat = DESCRIPTORS[1].replace('"risk.v1"', '"risk.v2"').replace(".risk.v1", ".risk.v2")
    kind = message_class([DESCRIPTORS[0], flat], "risk.v2.Scoring.Payment")
    write = ProtobufSerializer(kind, server.client, {"reference.subject.name.strategy": lambda *_: next(SUBJECTS)})
    context = SerializationContext("scored", MessageField.VALUE)
    values = [write(kind.FromString(each.SerializeToString()), context) for each in MESSAGES]
    assert_reads_as(values, AS_JSON, server.overrides)


def test_damaged_protobuf_costs_only_its_record(server):
    frame = registered(server, PROTO, "PROTOBUF", **{"shared/place.proto": PLACE})
    good = frame + NESTED_TYPE + MESSAGES[0].SerializeToString()
    reasons = read([good[:-1], frame + b"\x02\x7e" + good[8:], good], server.overrides).reason
    assert reasons.astype(bool).tolist() == [True, True, False]
    assert read([frame + b"\0\x08\x01"], []).reason.tolist() == [Reason.PROTOBUF]


def test_a_field_of_a_type_that_no_file_defines_is_passed_over():
    compiled = b64encode(Payment.DESCRIPTOR.file.serialized_pb).decode()
    for schema in (PROTO, compiled):
        event = protobuf.Reader(schema, {})(NESTED_TYPE + MESSAGES[0].SerializeToString())
        assert (event["score"], "place" in event) == (0.75, False)


def test_a_schema_that_cannot_be_used_says_why(registry):
    frame, reader = registered(registry, "message A { double", "PROTOBUF"), unframer(registry.overrides)
    assert list(reader.plain(values := [frame + b"\0\x08\x01"] * 2)) == values
    assert reader.faults == [
        "Schema 1 of the registry cannot be used, so its records are rejected "
        "(ValueError: the .proto file ends too soon)."
    ]


def test_the_recipe_for_protobuf_replays_from_a_recording_with_no_registry(server, tmp_path, monkeypatch):
    blocks, monitored = recipe("Read Protobuf or Avro"), payments(hours=3)
    url = server.overrides[0].partition("=")[2]
    (config := tmp_path / "settings.yaml").write_text(blocks["yaml"])
    monkeypatch.setenv("REGISTRY_URL", url)
    fields = """field { name: "payment_id" number: 1 type: TYPE_STRING }
        field { name: "scored_at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
        field { name: "fraud_probability" number: 3 type: TYPE_DOUBLE }"""
    file = f'name: "a" dependency: "google/protobuf/timestamp.proto" message_type {{ name: "P" {fields} }}'
    kind, frame = message_class([file], "P"), registered(server, blocks["proto"], "PROTOBUF") + b"\0"
    values = [
        frame
        + kind(
            payment_id=uuid4().hex, scored_at={"seconds": e["ts"] // 1000}, fraud_probability=e["score"]
        ).SerializeToString()
        for e in monitored
    ]
    settings = load(config, server.overrides)
    block = Block(settings.topics.scored, 0, list(range(len(values))), [-1] * len(values), [None] * len(values), values)
    recordings.write(saved := Path(tmp_path, "scored.rec"), [block], settings)
    result = replay(saved, load(config, ["registry.url=null"]))
    assert result.intake.outcomes == {Reason.NONE: len(values)}
    assert np.unique([window.start for window in result.windows]).size == 3


def test_several_avro_types_may_share_a_topic_as_a_union_of_references(server):
    place = avro_record("Place", country="string")
    card = avro_record("Card", score="double", ts="long", home=place, away="Place") | {"namespace": "bank"}
    wire = avro_record("Wire", ts="long", score="float", amount="int") | {"namespace": "bank"}
    frame = registered(
        server, '["bank.Card", "bank.Wire"]', **{f"bank.{s['name']}": json.dumps(s) for s in (card, wire)}
    )
    events = [
        {"score": 0.5, "ts": NOON, "home": {"country": "SE"}, "away": {"country": "DK"}},
        {"score": 0.25, "ts": NOON, "amount": 7},
    ]
    assert_reads_as([frame + avro_bytes([card, wire], event) for event in events], events, server.overrides)


@pytest.mark.parametrize(
    ("declared", "written", "value"),
    [
        ({"type": {"type": "double", "logicalType": "decimal"}}, "double", 2.5),
        ({"type": {"type": "string", "logicalType": "decimal", "precision": 2, "scale": 5}}, "string", "2.5"),
        ({"type": {"type": "long", "logicalType": "timestamp-millis"}}, "long", 2**63 - 1),
        ({"type": {"type": "int", "logicalType": "date"}}, "int", 2**31 - 1),
        ({"type": {"type": "string", "logicalType": "uuid"}}, "string", ""),
    ],
)
def test_an_odd_avro_type_or_value_costs_nothing(server, declared, written, value):
    assert_reads_odd_field(server, declared, written, value)


@pytest.mark.parametrize(("kind", "default"), [(["null", "double"], "none"), ("double", None)])
def test_an_avro_default_need_not_fit_its_type(registry, kind, default):
    """Confluent's registry accepts these. Apicurio does not, so only the mock can hold them."""
    assert_reads_odd_field(registry, {"type": kind, "default": default}, kind, 2.5)


def assert_reads_odd_field(server, declared, written, value):
    time = {"type": "long", "logicalType": "timestamp-micros"}
    schema = avro_record("Odd", score="double", ts=time)
    schema["fields"].append({"name": "odd", **declared})
    event = {"score": 0.5, "ts": NOON * 1000, "odd": value}
    body = avro_bytes(avro_record("Odd", score="double", ts="long", odd=written), event)
    assert_reads_as([registered(server, json.dumps(schema)) + body], [event], server.overrides)
