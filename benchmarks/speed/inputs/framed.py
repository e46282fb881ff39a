"""The stream's events as Avro and as Protobuf, in Confluent's framing."""

import json
from collections.abc import Callable
from datetime import datetime
from io import BytesIO

import fastavro
from confluent_kafka.schema_registry import Schema
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from benchmarks.speed.inputs.events import NUMBERS, TEXTS
from tests.kafka.registry import MockRegistry, avro_record

Rewrite = Callable[[bytes], bytes]  # from an event's JSON
_FEATURES = dict.fromkeys(NUMBERS, "double") | dict.fromkeys(TEXTS, "string")
_PAYMENT = {"id": "string", "model": "string", "model_version": "string", "score": "double"}


def avro(registry: MockRegistry) -> Rewrite:
    time = {"type": "long", "logicalType": "timestamp-millis"}
    schema = avro_record("Payment", **_PAYMENT, ts=time, features=avro_record("Features", **_FEATURES))
    frame, parsed = _frame(registry, json.dumps(schema), "AVRO"), fastavro.parse_schema(schema)

    def rewrite(line: bytes) -> bytes:
        fastavro.schemaless_writer(written := BytesIO(), parsed, _event(line))
        return frame + written.getvalue()

    return rewrite


def protobuf(registry: MockRegistry) -> Rewrite:
    messages = {"Payment": _PAYMENT | {"ts": "int64", "features": "Features"}, "Features": _FEATURES}
    text, file = 'syntax = "proto3";', descriptor_pb2.FileDescriptorProto(name="payment.proto", syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field, kind) in enumerate(fields.items(), 1):
            typed = {"type_name": kind} if kind in messages else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, **typed)
        declared = (f"{fields[field.name]} {field.name} = {field.number};" for field in message.field)
        text += f" message {name} {{ {' '.join(declared)} }}"
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    payment = message_factory.GetMessageClass(pool.FindMessageTypeByName("Payment"))
    frame = _frame(registry, text, "PROTOBUF") + b"\0"  # the index of the file's first message
    return lambda line: frame + payment(**_event(line)).SerializeToString()


def _frame(registry: MockRegistry, schema: str, kind: str) -> bytes:
    return b"\0" + registry.client.register_schema(kind, Schema(schema, kind)).to_bytes(4)


def _event(line: bytes) -> dict:
    event = json.loads(line)
    return event | {"ts": round(1000 * datetime.fromisoformat(event["ts"]).timestamp())}
