"""The kinds of value that settings take, each with the advice given when one is wrong."""

import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, WithJsonSchema

from streamdrift.times import SECOND, Duration


def _duration(value: object) -> Duration:
    if isinstance(value, Duration):
        return value
    return Duration(0) if str(value) == "0" else Duration.parse(str(value))


def _span(value: object) -> Duration:
    if (duration := _duration(value)) < SECOND:
        raise ValueError("use at least 1s")
    return duration


def _size(value: object) -> int:
    if not re.fullmatch(r"\d[\d_]*", str(value)):
        return _span(value)
    if (count := int(str(value))) < 1:
        raise ValueError("use a duration such as 1h, or a number of events above 0")
    return count


def _cutoff(value: object) -> float | Literal["auto"]:
    if value == "auto":
        return "auto"
    with suppress(ValueError):
        if 0 < float(str(value)) < 1:
            return float(str(value))
    raise ValueError("use auto, or a score between 0 and 1 such as 0.5")


def _features(value: object) -> tuple[str, ...] | Literal["auto"]:
    if value == "auto":
        return "auto"
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return tuple(value)
    raise ValueError("use auto, or a list of names such as [amount, country]")


def _zone(name: str) -> str:
    if name != "UTC" and name not in (zones := available_timezones()):
        close = [zone for zone in sorted(zones) if zone.lower().endswith(f"/{name.lower()}")]
        close += get_close_matches(name, zones, 1)
        raise ValueError(f"use an IANA time zone such as {close[0] if close else 'Europe/London'}")
    return name


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", name):
        raise ValueError("use up to 200 letters, digits, dots, dashes and underscores")
    return name


def _address(address: str) -> str:
    if not (found := re.fullmatch(r"\S*:(\d+)", address)) or int(found[1]) > 65535:
        raise ValueError("use host:port")
    return address


def _servers(servers: str) -> str:
    return ",".join(_address(server.strip()) for server in servers.split(","))


def _joined(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _written(value: int) -> Any:
    return str(value) if isinstance(value, Duration) else value


_TEXT = WithJsonSchema({"type": "string"})
Wait = Annotated[int, PlainValidator(_duration), PlainSerializer(_written), _TEXT]
Span = Annotated[int, PlainValidator(_span), PlainSerializer(_written), _TEXT]
Size = Annotated[int, PlainValidator(_size), PlainSerializer(_written), WithJsonSchema({"type": ["string", "integer"]})]
Cutoff = Annotated[float | Literal["auto"], BeforeValidator(_cutoff)]
Features = Annotated[tuple[str, ...] | Literal["auto"], BeforeValidator(_features)]
Zone = Annotated[str, AfterValidator(_zone)]
Topic = Annotated[str, AfterValidator(_topic)]
Address = Annotated[str, AfterValidator(_address)]
Servers = Annotated[str, BeforeValidator(_joined), AfterValidator(_servers)]
