"""Gets the tokens for OAUTHBEARER from an OIDC provider, by the client credentials grant of RFC 6749."""

import logging
import ssl
from base64 import b64encode
from collections.abc import Mapping
from http.client import HTTPException
from threading import Lock
from time import monotonic
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec
from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamdrift.errors import UserError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_LARGEST_ANSWER = 2**20  # bytes
_RENEW_AT = 0.8  # the share of a token's life after which a new one is asked for


class _Grant(msgspec.Struct):
    """The provider's answer."""

    access_token: str
    expires_in: float = 300  # seconds


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """One token, shared by all connections. No message shows it or the secret."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._lock = options, Lock()
        self._token, self._renew, self._expiry = "", 0.0, 0.0
        try:
            self._tls = ssl.create_default_context(cafile=options.get("sasl_oauth_cafile"))
        except OSError:
            raise UserError("kafka.client.sasl_oauth_cafile cannot be used. It must be PEM.") from None

    def token(self) -> str:
        """For kafka-python, to which a provider that is down must look like an outage that will pass."""
        try:
            return self.current()
        except UserError as error:
            log.error("%s", error)
            raise errors.KafkaConnectionError("there is no token to log in with") from None

    def extensions(self) -> dict[str, str]:
        return dict(self._options.get("sasl_oauth_extensions", {}))

    def current(self) -> str:
        """Raises `UserError` if there is no valid token, and none can be had."""
        with self._lock:
            if (now := monotonic()) >= self._renew:
                try:
                    grant = self._ask()
                except UserError:
                    if now >= self._expiry:
                        raise
                else:
                    self._token = grant.access_token
                    self._renew, self._expiry = now + _RENEW_AT * grant.expires_in, now + grant.expires_in
            return self._token

    def _ask(self) -> _Grant:
        options, form = self._options, {"grant_type": "client_credentials"}
        if "sasl_oauth_scope" in options:
            form["scope"] = options["sasl_oauth_scope"]
        request = Request(options["sasl_oauth_token_url"], urlencode(form).encode(), {"Accept": "application/json"})
        login = f"{quote_plus(options['sasl_oauth_client_id'])}:{quote_plus(options['sasl_oauth_client_secret'])}"
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls) as response:
                return msgspec.json.decode(response.read(_LARGEST_ANSWER), type=_Grant, strict=False)
        except HTTPError as error:
            error.close()
            cause = f"HTTP status {error.code}"
        except (OSError, HTTPException) as error:
            cause = str(getattr(error, "reason", error))
        except ValueError:
            cause = "its answer held no token"
        raise UserError(
            f"Cannot get a token from {request.host} ({cause}). Check kafka.client.sasl_oauth_token_url, "
            "sasl_oauth_client_id, sasl_oauth_client_secret and sasl_oauth_scope."
        )
