"""The monitor's own kinds of value, each with the advice given when one is wrong."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from streamdrift.config import limits
from streamdrift.config.kinds import LIST, NULL, NUMBER, TEXT, Kind, any_of, choice, names, text
from streamdrift.config.scale import Range
from streamdrift.config.section import at, keys_of
from streamdrift.times import DAY, HOUR, MINUTE, SECOND, YEAR, Duration

COUNTED_UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": SECOND, "milliseconds": 1}
_CUTOFFS = 10
_CLASS_NAME = 100
Figure = Literal["flag_rate", "mean_score", "events"]
_FIGURES = choice(*get_args(Figure))


def _duration(value: object) -> Duration:
    duration = Duration(0) if str(value) == "0" else Duration.parse(str(value))
    if duration > 100 * YEAR:
        raise ValueError("use at most 36500d")
    return duration


def _span(value: object) -> Duration:
    if (duration := _duration(value)) < SECOND:
        raise ValueError("use at least 1s")
    return duration


def _size(value: object) -> int:
    if re.search("[a-z]", str(value)):
        return _span(value)
    if not re.fullmatch(r"[1-9]\d{0,2}(_?\d){0,9}", str(value)):
        raise ValueError("use a duration such as 15m, 1h or 7d, or a number of events such as 5000")
    return int(str(value))


def _moment(value: object) -> datetime:
    try:
        return datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write a date as 2026-03-14, or a time as 2026-03-14T09:00:00Z") from None


def _pattern(pattern: str) -> str:
    if pattern in COUNTED_UNITS:
        return pattern
    moment = datetime.fromisoformat("2026-03-14T09:00:00Z")
    with suppress(ValueError, re.error):
        if datetime.strptime(moment.strftime(pattern), pattern).date() in (moment.date(), date(2026, 3, 1)):
            return pattern
    raise ValueError(
        "use a strptime pattern that has the year, month and day, such as %d/%m/%Y %H:%M, "
        f"or the unit that the numbers count since 1970: {', '.join(COUNTED_UNITS)}"
    )


def _cutoff(value: object) -> object:
    value = getattr(value, "written", value)
    if isinstance(value, dict):
        if not 0 < len(value) <= _CUTOFFS or not all(re.fullmatch(r"\w{1,40}", str(name), re.ASCII) for name in value):
            raise ValueError(
                f"name up to {_CUTOFFS} cutoffs with letters, digits and underscores, as in {{step_up: 0.6}}"
            )
        return {str(name): _score(score) for name, score in value.items()}
    return "auto" if value == "auto" else _score(value)


def _score(value: object) -> float:
    with suppress(ValueError):
        if math.isfinite(score := float(str(value))):
            return score
    raise ValueError("use auto, or a score within values.score_range, which by default is between 0 and 1")


def _range(value: object) -> object:
    if value in ("any", "any_reversed"):
        return value
    if isinstance(value, list | tuple) and len(value) == 2:
        with suppress(ValueError):
            safest, riskiest = (float(str(end)) for end in value)
            if safest != riskiest and math.isfinite(riskiest - safest):
                return safest, riskiest
    raise ValueError(
        "give the safest score and then the riskiest, such as [0, 999] or [850, 300]; "
        "for scores with no bounds, such as logits, use any, or any_reversed if the low ones are risky"
    )


def _features(value: object) -> tuple[str, ...] | Literal["auto"]:
    if value == "auto":
        return "auto"
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return tuple(value)
    raise ValueError("use auto, or a list of names such as [amount, country]")


def _segments(value: object) -> object:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and all(name and isinstance(name, str) for name in value):
        return tuple(dict.fromkeys(value)) or None
    raise ValueError("name one field, or a list of them such as [country, channel]")


def _classes(value: object) -> tuple[str, ...]:
    classes = names(
        [str(name) if isinstance(name, int) else name for name in value] if isinstance(value, list) else value
    )
    distinct = {name.strip().casefold() for name in classes if 0 < len(name.strip()) <= _CLASS_NAME}
    if classes and not 2 <= len(distinct) == len(classes) <= limits.CLASSES:
        raise ValueError(f"name from 2 to {limits.CLASSES} classes, each once and in up to {_CLASS_NAME} characters")
    return classes


def _words(value: object) -> object:
    listed = value if isinstance(value, list | tuple) else [value]
    if not listed or not all(isinstance(word, str | int | float) for word in listed):
        raise ValueError("give one value or a list of them, such as [fraud, chargeback], or null")
    return tuple(map(str, listed))


def _bounds(value: object) -> tuple[float | None, float | None]:
    if isinstance(value, list | tuple) and len(value) == 2:
        with suppress(ValueError):
            low, high = (None if bound in (None, {}) else float(str(bound)) for bound in value)
            given = [bound for bound in (low, high) if bound is not None]
            if given and given == sorted(given):
                return low, high
    raise ValueError("give the lowest and the highest value, such as [0.001, 0.008], with null for one that is open")


def _limits(value: object) -> dict[str, tuple[float | None, float | None]]:
    read = {}
    for figure, bounds in keys_of(value).items():
        with at(figure, figure):
            _FIGURES.read(figure)
        with at(figure, bounds):
            read[figure] = _bounds(bounds)
    return read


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
    if not (found := re.fullmatch(r"[\w.:%\[\]-]*:(\d{1,5})", address)) or int(found[1]) > 65535:
        raise ValueError("use host:port, with no protocol or login before it")
    return address


def _url(url: str) -> str:
    if "@" in url:
        raise ValueError("leave the login out of it, and give that as registry.username and registry.password")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", url, re.ASCII):
        raise ValueError("use one address, such as https://registry.example.com:8081")
    return url.rstrip("/")


def _servers(value: object) -> str:
    servers = ",".join(map(str, value)) if isinstance(value, list) else text(value)
    return ",".join(_address(server.strip()) for server in servers.split(","))


def _checked(check: Callable[[str], str]) -> Kind:
    return Kind(lambda value: check(text(value)), TEXT)


def _pair(item: dict[str, Any]) -> dict[str, Any]:
    return {"maxItems": 2, "minItems": 2, "prefixItems": [item, item], "type": "array"}


_AUTO = choice("auto").schema
_BOUNDS = {"additionalProperties": _pair(any_of(NUMBER, NULL)), "propertyNames": {"enum": _FIGURES.schema["enum"]}}

Wait = Annotated[int, Kind(_duration, TEXT)]
Length = Annotated[int, Kind(_span, TEXT)]
Size = Annotated[int, Kind(_size, {"type": ["string", "integer"]})]
Limits = Annotated[dict[Figure, tuple[float | None, float | None]], Kind(_limits, _BOUNDS | {"type": "object"})]
Cutoff = Annotated[
    float | Literal["auto"] | dict[str, float],
    Kind(_cutoff, any_of(NUMBER, _AUTO, {"additionalProperties": NUMBER, "type": "object"})),
]
ScoreRange = Annotated[Range, Kind(_range, any_of(_pair(NUMBER), choice("any", "any_reversed").schema))]
Features = Annotated[tuple[str, ...] | Literal["auto"], Kind(_features, any_of(LIST, _AUTO))]
Segments = Annotated[str | tuple[str, ...] | None, Kind(_segments, any_of(TEXT, LIST, NULL))]
Classes = Annotated[tuple[str, ...], Kind(_classes, LIST)]
Words = Annotated[tuple[str, ...], Kind(_words, LIST)]
Moment = Annotated[datetime, Kind(_moment, TEXT)]
Options = Annotated[dict[str, Any], Kind(keys_of, {"additionalProperties": True, "type": "object"})]
Pattern = Annotated[str, _checked(_pattern)]
Zone = Annotated[str, _checked(_zone)]
Topic = Annotated[str, _checked(_topic)]
Address = Annotated[str, _checked(_address)]
Url = Annotated[str, _checked(_url)]
Servers = Annotated[str, Kind(_servers, any_of(TEXT, LIST))]
