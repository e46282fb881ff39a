"""Reads YAML as plain text, lists and mappings, with the environment's variables filled in."""

import os
import re
from typing import Any

import yaml

from streamdrift.errors import UserError

NULLS = ("", "~", "null", "Null", "NULL")


def parse(text: str | bytes, source: str) -> Any:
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
        if node.style is None and node.value in NULLS:
            return None if node.value else {}  # as is a section whose keys are all commented out
        return expand(node.value)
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


def expand(text: str) -> str:
    def variable(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise UserError(f"The environment variable {name} is not set. Set it, or write ${{{name}:-default}}.")
        return os.environ[name]

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", variable, text)
