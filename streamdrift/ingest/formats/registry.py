"""Asks a Confluent Schema Registry for schemas, over its HTTP API."""

import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import msgspec
from msgspec import Struct

from streamdrift.config import RegistrySettings
from streamdrift.errors import UserError

_TIMEOUT_SECONDS = 5
_LARGEST_ANSWER = 2**24  # bytes
_NO_SUCH_SCHEMA = 40403


class Schema(Struct, frozen=True):
    """A schema, with all that is needed to decode by it."""

    type: str  # AVRO, JSON or PROTOBUF
    texts: list[str]  # the schemas that it refers to, each before its first use, and then its own
    names: list[str] = []  # by which it refers to those


class RegistryError(UserError):
    """The registry gave no answer that can be relied on, so nothing is known about the records that needed one."""


class _Reference(Struct):
    """Names another schema that one refers to."""

    subject: str
    version: int
    name: str = ""


class _Answer(Struct, rename="camel"):
    """The registry's answer for a schema."""

    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Refusal(Struct):
    """The registry's answer for an error."""

    error_code: int


class Registry:
    """A client that tells a schema that does not exist from a registry that is down."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._settings = settings
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError:
            raise UserError("registry.ca_file cannot be used. Give the path of a PEM file that can be read.") from None

    def schema(self, number: int) -> Schema | None:
        """None if the registry says that it has no such schema."""
        if (answer := self._get(f"schemas/ids/{number}")) is None:
            return None
        if answer.schema_type == "JSON":
            return Schema("JSON", [])
        # Confluent's registry compiles Protobuf if asked to. Others take no notice, and give the text again.
        form = "format=serialized" if answer.schema_type == "PROTOBUF" else ""
        answer = (form and self._get(f"schemas/ids/{number}?{form}")) or answer
        referred = list(self._referred(answer, form, set()))
        return Schema(
            answer.schema_type, [*(text for _, text in referred), answer.schema], [name for name, _ in referred]
        )

    def _referred(self, answer: _Answer, form: str, fetched: set[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """The name and the text of each schema that this one needs."""
        for reference in answer.references or ():
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true&{form}"
            if (reference.name, path) not in fetched and (referred := self._get(path.rstrip("&"))):
                fetched.add((reference.name, path))
                yield from self._referred(referred, form, fetched)
                yield reference.name, referred.schema

    def _get(self, path: str) -> _Answer | None:
        settings = self._settings
        request = Request(f"{settings.url}/{path}", headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        if settings.username:
            login = b64encode(f"{settings.username}:{settings.password or ''}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {login}")
        advice = "Check that it is running, and check registry.url."
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls) as response:
                return msgspec.json.decode(response.read(_LARGEST_ANSWER), type=_Answer)
        except HTTPError as error:
            # A bare 404 may come from a proxy or a wrong path, and says nothing about the schema.
            with error, suppress(OSError, HTTPException, ValueError):
                if msgspec.json.decode(error.read(_LARGEST_ANSWER), type=_Refusal).error_code == _NO_SUCH_SCHEMA:
                    return None
            cause = f"HTTP status {error.code} for /{path}"
            if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                advice = "Check registry.username and registry.password, and their rights."
        except (OSError, HTTPException) as error:
            cause = str(getattr(error, "reason", error))
        except ValueError:
            cause = "its answer was not a schema"
        raise RegistryError(f"Cannot use the Schema Registry at {settings.url} ({cause}). {advice}")
