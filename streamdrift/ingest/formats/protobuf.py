"""Reads Protobuf by the schema that a registry holds, with no generated classes."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import cache
from itertools import filterfalse
from operator import attrgetter
from typing import Any

from google.protobuf import duration_pb2, json_format, struct_pb2, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from streamdrift.ingest.formats import proto_text
from streamdrift.ingest.formats.envelopes import unscaled
from streamdrift.ingest.formats.wire import varint

Conversion = Callable[[Any], Any]

# Files that a schema may import without the registry holding them. Fields of types from any other are passed over.
_STANDARD = {module.DESCRIPTOR.name: module for module in (duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2)}
_COMMON = {
    "confluent/type/decimal.proto": "package confluent.type; message Decimal { bytes value = 1; int32 scale = 3; }",
    "google/type/date.proto": "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    "google/type/decimal.proto": "package google.type; message Decimal { string value = 1; }",
    "google/type/money.proto": "package google.type; message Money { int64 units = 2; int32 nanos = 3; }",
}
_AS_ONE_VALUE: dict[str, Conversion] = {
    "google.protobuf.Timestamp": lambda time: time.seconds * 1000 + time.nanos // 10**6 if time.seconds > 0 else None,
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "confluent.type.Decimal": lambda decimal: unscaled(decimal.value, decimal.scale),
    "google.type.Date": lambda day: date(day.year, day.month, day.day),
    "google.type.Decimal": lambda decimal: decimal.value,
    "google.type.Money": lambda money: money.units + money.nanos / 1e9,
    **{f"google.protobuf.{name}": json_format.MessageToDict for name in ("Struct", "Value", "ListValue")},
    **{f"google.protobuf.{name}": lambda one: one.value for name in wrappers_pb2.DESCRIPTOR.message_types_by_name},
}


class Reader:
    """Turns the body of a framed record, the path to its message's type and then that message, into an event."""

    def __init__(self, own: str, imports: Mapping[str, str]) -> None:
        """Each schema is the text of a .proto file, or its FileDescriptorProto in base64."""
        self._imports, self._pool = imports, DescriptorPool()
        self._loaded: set[str] = set()
        self._is_enum: dict[str, bool] = {}  # of each type, by its full name
        self._file = _parsed(own)
        self._load("\0own", self._file)
        self._types: dict[tuple[int, ...], tuple[Any, Conversion]] = {}

    def __call__(self, body: bytes) -> Any:
        count, at = varint(body, 0) if body[0] else (0, 1)
        path = []
        for _ in range(count // 2):  # these are zigzag varints, and never negative
            index, at = varint(body, at)
            path.append(index // 2)
        if (key := tuple(path) or (0,)) not in self._types:
            descriptor = self._pool.FindMessageTypeByName(self._name_at(key))
            self._types[key] = GetMessageClass(descriptor), _conversion(descriptor)
        kind, convert = self._types[key]
        return convert(kind.FromString(body[at:]))

    def _name_at(self, path: Iterable[int]) -> str:
        name, messages = self._file.package, list(self._file.message_type)
        for index in path:
            name = f"{name}.{messages[index].name}"
            messages = [inner for inner in messages[index].nested_type if not inner.options.map_entry]
        return name.lstrip(".")

    def _load(self, name: str, file: FileDescriptorProto) -> None:
        """Adds a file to the pool, after its imports, without the parts that decoding does not need."""
        self._loaded.add(name)
        for imported in file.dependency:
            if imported not in self._loaded and (found := self._imported(imported)):
                self._load(imported, found)
        for part in ("dependency", "public_dependency", "weak_dependency", "service", "extension"):
            file.ClearField(part)
        file.name, scope = name.strip("\0"), f".{file.package}".rstrip(".")
        messages = list(_messages(scope, file.message_type))
        self._is_enum |= {full: False for full, _ in messages}
        holders: list[tuple[str, Any]] = [(scope, file), *messages]
        self._is_enum |= {f"{full}.{enum.name}": True for full, holder in holders for enum in holder.enum_type}
        for full, message in messages:
            message.ClearField("extension")
            for field in message.field:
                self._resolve(field, full)
        self._pool.Add(file)

    def _imported(self, name: str) -> FileDescriptorProto | None:
        if name in _STANDARD:
            return FileDescriptorProto.FromString(_STANDARD[name].DESCRIPTOR.serialized_pb)
        text = _COMMON.get(name) or self._imports.get(name)
        return _parsed(text) if text and not name.startswith(("google/protobuf/", "confluent/meta")) else None

    def _resolve(self, field: FieldDescriptorProto, scope: str) -> None:
        """A type's name is looked for in the innermost scope first."""
        if not field.type_name:
            return
        scopes = [scope[: dot.start()] for dot in re.finditer(r"\.|$", scope)]
        names = [field.type_name, *(f"{outer}.{field.type_name}" for outer in reversed(scopes))]
        if name := next((name for name in names if name in self._is_enum), None):
            field.type_name = name
            field.type = field.type if field.HasField("type") else _TYPES[self._is_enum[name]]
        else:
            field.ClearField("type_name")
            field.type, field.json_name = FieldDescriptorProto.TYPE_BYTES, _UNKNOWN + field.name


_TYPES = {True: FieldDescriptorProto.TYPE_ENUM, False: FieldDescriptorProto.TYPE_MESSAGE}
_UNKNOWN = "unknown type: "  # marks a field whose type is in no file at hand


def _parsed(schema: str) -> FileDescriptorProto:
    if re.fullmatch(r"[\w+/=\s]+", schema):  # a .proto file has at least a semicolon or a brace
        return FileDescriptorProto.FromString(b64decode(schema))
    return proto_text.parse(schema)


def _messages(scope: str, messages: Iterable[DescriptorProto]) -> Iterator[tuple[str, DescriptorProto]]:
    for message in messages:
        yield f"{scope}.{message.name}", message
        yield from _messages(f"{scope}.{message.name}", message.nested_type)


def _conversion(descriptor: Descriptor) -> Conversion:
    """From a message to plain values. A zero that proto3 leaves out is a zero, unless the field may be absent."""
    if descriptor.full_name in _AS_ONE_VALUE:
        return _AS_ONE_VALUE[descriptor.full_name]

    known = [field for field in descriptor.fields if not field.json_name.startswith(_UNKNOWN)]
    names, optional = [field.name for field in known], [field.name for field in known if field.has_presence]
    values = attrgetter(*names, "DESCRIPTOR", "DESCRIPTOR")  # it gives a tuple only for two names or more

    @cache  # on first use, since a message may hold others of its own type
    def conversions() -> list[tuple[str, Conversion]]:
        return [(field.name, own) for field in known if (own := _field_conversion(field))]

    def convert(message: Any) -> dict[str, Any]:
        event = dict(zip(names, values(message), strict=False))
        for name in filterfalse(message.HasField, optional):
            event[name] = None
        for name, own in conversions():
            try:
                event[name] = None if event[name] is None else own(event[name])
            except (ValueError, ArithmeticError):  # such as a date with no year
                del event[name]
        return event

    return convert


def _field_conversion(field: FieldDescriptor) -> Conversion | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _field_conversion(field.message_type.fields_by_name["value"]) or _same
        return lambda pairs: {str(key): each(pairs[key]) for key in sorted(pairs)}
    one: Conversion | None = None
    if field.message_type:
        one = _conversion(field.message_type)
    elif field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        one = lambda number: names.get(number, number)  # noqa: E731
    return (lambda items: list(map(one, items)) if one else list(items)) if field.is_repeated else one


def _same(value: Any) -> Any:
    return value
