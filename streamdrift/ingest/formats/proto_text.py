"""Parses the text of a .proto file, as far as decoding needs it, for registries that give no compiled form."""

import re
from collections import deque
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|-?[\w.]+|\S)""", re.DOTALL)
_SCALARS = {
    name: FieldDescriptorProto.Type.Value(f"TYPE_{name.upper()}")
    for name in (
        *("double", "float", "bool", "string", "bytes"),
        *(f"{kind}{bits}" for kind in ("int", "uint", "sint", "fixed", "sfixed") for bits in (32, 64)),
    )
}
_PASSED_OVER = ("option", "reserved", "extensions", "extend", "service", ";")
_OPTIONAL, _REPEATED = FieldDescriptorProto.LABEL_OPTIONAL, FieldDescriptorProto.LABEL_REPEATED


def parse(text: str) -> FileDescriptorProto:
    """The names of types are left as they are written. Raises `ValueError` for what is not a .proto file."""
    try:
        return _Parser(text).file()
    except IndexError:
        raise ValueError("the .proto file ends too soon") from None


class _Parser:
    """A recursive descent over the statements of proto2, proto3 and editions."""

    def __init__(self, text: str) -> None:
        self._tokens = deque(filter(None, _TOKEN.findall(text)))
        self._implicit = False  # whether a field that is left out is a zero, unless it says otherwise

    def file(self) -> FileDescriptorProto:
        """It is always proto3, in which `optional` can say of each field whether it may be absent."""
        file = FileDescriptorProto(syntax="proto3")
        while self._tokens:
            if self._definition(file.message_type, file.enum_type):
                continue
            word, *rest = self._statement()
            if word == "package":
                file.package = rest[0]
            elif word == "import":
                file.dependency.append(rest[-1][1:-1])
            elif word == "syntax" or rest[:1] == ["features.field_presence"]:
                self._implicit = rest[-1].strip("\"'") in ("proto3", "IMPLICIT")
            elif word not in ("edition", *_PASSED_OVER):
                raise ValueError(f"a .proto file cannot have a statement that begins with {word[:40]!r}")
        return file

    def _definition(self, messages: Any, enums: Any) -> bool:
        """Reads a message or an enum, if one comes next."""
        if self._tokens[0] in ("export", "local") and self._tokens[1] in ("message", "enum"):
            self._tokens.popleft()
        if self._tokens[0] not in ("message", "enum") or self._tokens[2] != "{":
            return False
        word, name = self._opening()
        if word == "message":
            self._body(messages.add(name=name))
            return True
        numbers: dict[int, str] = {}
        while not self._closing():
            if (words := self._statement())[0] not in _PASSED_OVER:
                numbers.setdefault(_integer(words[2]), words[0])
        numbers = {0: f"{name}__0"} | numbers  # proto3 must have a zero first, and the others need not
        enums.add(name=name, value=[{"name": word, "number": number} for number, word in numbers.items()])
        return True

    def _body(self, message: DescriptorProto, in_oneof: bool = False) -> None:
        while not self._closing():
            if self._definition(message.nested_type, message.enum_type):
                continue
            if self._tokens[0] == "oneof" and self._tokens[2] == "{":
                self._opening()
                self._body(message, in_oneof=True)
            elif (words := self._statement())[0] not in _PASSED_OVER:
                self._field(message, words, in_oneof)

    def _field(self, message: DescriptorProto, words: list[str], in_oneof: bool) -> None:
        *before, name = words[: (equals := words.index("="))]
        number, options = _integer(words[equals + 1]), words[equals + 2 :]
        if before[:2] == ["map", "<"]:
            entry = message.nested_type.add(name=f"{name}__Entry", options={"map_entry": True})
            _add(entry, "key", 1, before[2])
            _add(entry, "value", 2, before[4])
            _add(message, name, number, entry.name).label = _REPEATED
        elif before[0] == "repeated":
            _add(message, name, number, before[-1]).label = _REPEATED
        else:
            implicit = "IMPLICIT" in options or (self._implicit and "EXPLICIT" not in options)
            field = _add(message, name, number, before[-1])
            if in_oneof or before[0] == "optional" or not implicit:
                field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"{name}__oneof")

    def _opening(self) -> tuple[str, str]:
        word, name, _ = (self._tokens.popleft() for _ in range(3))
        return word, name

    def _closing(self) -> bool:
        return self._tokens[0] == "}" and bool(self._tokens.popleft())

    def _statement(self) -> list[str]:
        """Up to its semicolon, or to the end of its block."""
        words, depth = [], 0
        while True:
            words.append(token := self._tokens.popleft())
            depth += (token in ("{", "[")) - (token in ("}", "]"))
            if depth <= 0 and token in (";", "}"):
                return words[:-1] or [";"]


def _add(message: DescriptorProto, name: str, number: int, kind: str) -> FieldDescriptorProto:
    field = message.field.add(name=name, json_name=name, number=number, label=_OPTIONAL)
    if kind in _SCALARS:
        field.type = _SCALARS[kind]
    else:
        field.type_name = kind
    return field


def _integer(digits: str) -> int:
    return int(digits, 8 if re.fullmatch(r"-?0\d+", digits) else 0)
