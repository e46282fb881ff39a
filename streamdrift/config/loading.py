"""Reads settings from a YAML file and `key=value` overrides."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from streamdrift.config.settings import ModelSettings, Section, Settings, merged
from streamdrift.errors import UserError

_NULLS = ("", "~", "null", "Null", "NULL")
_HARMLESS = r"[\w ./%,+-]{0,60}"  # any other text may be a line with a password that strayed, and is never shown


def load(file: Path | None = None, overrides: Iterable[str] = ()) -> Settings:
    """The defaults, then `file`, then each override in turn."""
    return _validated(file, map(_override, overrides))


def load_mapping(file: Path | None, changes: Mapping[str, Any]) -> Settings:
    """`load`, for overrides that are Python values. Keys may be dotted, or sections nested."""
    return _validated(file, (_nested(key, value) for key, value in changes.items()))


def _validated(file: Path | None, changes: Iterable[Any]) -> Settings:
    given = reduce(merged, changes, _read(file) if file else {})
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0])) from None


def _read(file: Path) -> dict[str, Any]:
    try:
        given = _parse(file.read_bytes(), str(file))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    if not isinstance(given, dict | None):
        raise UserError(f"{file} must hold settings as `key: value` lines, such as `cutoff: 0.5`.")
    return given or {}


def _override(text: str) -> Any:
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"[\w.-]+|models\..+", key):
        name = re.split(r"[^\w.-]", key)[0]  # the rest may be a password
        raise UserError(f"--set {name} needs the form key=value, such as window.size=1h.")
    if written.startswith(("[", "{")):
        value = _parse(written, f"--set {key}")
    else:
        value = None if written in _NULLS else _expand(written)
    return _nested(key, value)


def _nested(key: str, value: Any) -> Any:
    # A model's name may hold dots of its own.
    named = re.fullmatch(rf"models\.(.+?)\.((?:{'|'.join(ModelSettings.model_fields)})(?:\.[^.]+)?)", key)
    for part in reversed(["models", named[1], *named[2].split(".")] if named else key.split(".")):
        value = {part: value}
    return value


def _parse(text: str | bytes, source: str) -> Any:
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return root and _plain(root, source)
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a password
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{source}, line {line}, is not valid YAML. Up to there, write `key: value` with a plain space after "
            "the colon, indent with spaces and not tabs, and put quotes around a value that starts with a symbol."
        ) from None
    except yaml.reader.ReaderError:
        raise UserError(f"{source} is not UTF-8 text: save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{source} is nested without end: remove the alias that refers to itself.") from None


def _plain(node: yaml.Node, source: str) -> Any:
    """Scalars stay text until their setting gives them a type, for YAML would read `no` as false and `12:30` as 750."""
    if isinstance(node, yaml.ScalarNode):
        if node.style is None and node.value in _NULLS:
            return None if node.value else {}  # as is a section whose keys are all commented out
        return _expand(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, source) for item in node.value]
    assert isinstance(node, yaml.MappingNode)
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        name, line = str(key.value), f"{source}, line {key.start_mark.line + 1}"
        if node.flow_style and value.value == "" and value.style is None:  # {password:secret} is all key
            raise UserError(f"{line}: a key has no value. Put a space after each colon, and quotes around a comma.")
        if name in mapping:
            raise UserError(f"{line}: `{name}` is given twice. Keep one of them.")
        mapping[name] = _plain(value, source)
    inherited = mapping.pop("<<", {})
    return inherited | mapping if isinstance(inherited, dict) else mapping | {"<<": inherited}


def _expand(text: str) -> str:
    def variable(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise UserError(f"The environment variable {name} is not set. Set it, or write ${{{name}:-default}}.")
        return os.environ[name]

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", variable, text)


def _explain(error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"]]
    if error["type"] == "value_error" and (not path or (path[0] == "models" and len(path) == 2)):
        path.append("task")  # the one setting that is checked against a whole model's
    key, value = ".".join(path), error["input"]
    if error["type"] == "extra_forbidden":
        return f"Unknown setting `{key}`. {_suggest(path)}"
    advice = {
        "model_type": "it is a section: give its keys, as `key: value`",
        "dict_type": "it is a section: give its keys, as `key: value`",
        "tuple_type": "write a list, such as [a, b]",
        "string_type": "it needs one value",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input should", "it should"))
    harmless = path[0] not in ("kafka", "registry") and re.fullmatch(_HARMLESS, str(value))
    shown = f" ({'null' if value is None else value})" if harmless else ""
    return f"Bad value for `{key}`{shown}: {advice}."


def _suggest(path: list[str]) -> str:
    prefix = path[:2] if path[0] == "models" else []
    *section, name = path[len(prefix) :]
    if prefix and not section and name in Settings.model_fields:
        return f"Only these can differ by model: {', '.join(ModelSettings.model_fields)}."
    known = list(_keys(ModelSettings if prefix else Settings))
    beside = {key[-1]: key for key in known if key[:-1] == section}
    close = [beside[match] for match in get_close_matches(name.lower(), beside, 1)]
    close += [key for key in known if name in (key[-1], "_".join(key))]
    if ".".join([*section, name]) in map(".".join, known):
        return "In a file, put each part of the name on a line of its own, indented under the one before."
    if close:
        return f"Did you mean `{'.'.join(prefix + close[0])}`?"
    return f"Choose from: {', '.join(beside)}."


def _keys(section: type[Section]) -> Iterator[list[str]]:
    for name, field in section.model_fields.items():
        yield [name]
        if isinstance(field.default, Section):
            yield from ([name, *rest] for rest in _keys(type(field.default)))
