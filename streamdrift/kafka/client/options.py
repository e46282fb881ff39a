"""Checks `kafka.client` and gives its values the types that kafka-python expects. No message shows a value."""

import os
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from streamdrift.errors import UserError

DEFAULTS = {
    "client_id": "streamdrift",
    "compression_type": "zstd",
    "bootstrap_timeout_ms": 10_000,
    "request_timeout_ms": 15_000,
    "reconnect_backoff_max_ms": 1000,
    "metadata_max_age_ms": 10_000,  # how soon an added partition is assigned
    "session_timeout_ms": 30_000,  # how long a dead copy keeps its partitions
    "heartbeat_interval_ms": 1000,
    "transaction_timeout_ms": 30_000,  # how long a dead copy's transaction holds readers up
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 2 * 2**20,
}


def client_options(given: Mapping[str, object]) -> dict[str, Any]:
    options: dict[str, Any] = dict(DEFAULTS)
    for key, value in given.items():
        if key not in _READERS:
            meant = key.replace(".", "_").lower()
            kin = [known for known in _READERS if known[:3] == meant[:3]]  # lest sasl be taken for ssl
            close = get_close_matches(meant, kin or _READERS, 1)
            advice = f"Did you mean `kafka.client.{close[0]}`?" if close else f"Choose from: {', '.join(_READERS)}."
            raise UserError(f"Unknown setting `kafka.client.{key}`. {advice}")
        try:
            if isinstance(value, dict | list):
                raise ValueError("give a single value, in quotes if it starts with a bracket")
            if value not in (None, ""):
                options[key] = _READERS[key](str(value))
        except ValueError as error:
            raise UserError(f"Bad value for `kafka.client.{key}`: {error}.") from None
    _check_together(options)
    return options


def _check_together(options: Mapping[str, Any]) -> None:
    protocol, mechanism = options.get("security_protocol", "PLAINTEXT"), options.get("sasl_mechanism")
    for key in options:
        if (layer := key.partition("_")[0].upper()) in ("SSL", "SASL") and layer not in protocol:
            raise UserError(
                f"kafka.client.{key} has no effect under {protocol}. "
                f"Set kafka.client.security_protocol to a protocol with {layer}, such as SASL_SSL."
            )
    needed = ["sasl_mechanism"] if "SASL" in protocol else []
    if mechanism in _WITH_PASSWORD:
        needed += ["sasl_plain_username", "sasl_plain_password"]
    if mechanism == "OAUTHBEARER":
        needed += ["sasl_oauth_token_url", "sasl_oauth_client_id", "sasl_oauth_client_secret"]
    if mechanism == "AWS_MSK_IAM" and protocol != "SASL_SSL":
        raise UserError("AWS_MSK_IAM works only over TLS. Set kafka.client.security_protocol to SASL_SSL.")
    if missing := [f"kafka.client.{key}" for key in needed if key not in options]:
        raise UserError(f"Logging in to Kafka under {protocol} needs {' and '.join(missing)}.")


def _number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("use a whole number above 0")
    return int(text)


def _truth(text: str) -> bool:
    return _one_of("TRUE", "FALSE")(text) == "TRUE"


def _file(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise ValueError("give the path of a PEM file that can be read")
    return path


def _compression(text: str) -> str | None:
    name = _one_of("ZSTD", "LZ4", "SNAPPY", "GZIP", "NONE")(text).lower()
    return None if name == "none" else name


def _token_url(url: str) -> str:
    """The secret is sent there, so it must not cross a network in the clear."""
    if not re.fullmatch(r"(https://[\w.:\[\]-]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[!-~]*)?", url, re.ASCII):
        raise ValueError("use an https address with no login in it, such as https://login.example.com/oauth2/token")
    return url


def _extensions(text: str) -> dict[str, str]:
    pairs = [pair.strip() for pair in text.split(",")]
    if not all(re.fullmatch(r"[A-Za-z]+=[!-~]+", pair) for pair in pairs):
        raise ValueError("use name=value pairs separated by commas, such as logicalCluster=lkc-1,identityPoolId=pool-1")
    return dict(pair.split("=", 1) for pair in pairs)


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.upper() not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return text.upper()

    return read


_WITH_PASSWORD = "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"
# Options on which the guarantees rest, such as isolation_level and acks, are left out on purpose.
_READERS: dict[str, Callable[[str], object]] = {
    "security_protocol": _one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": _one_of(*_WITH_PASSWORD, "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"),
    "ssl_check_hostname": _truth,
    **dict.fromkeys(("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile"), _file),
    **dict.fromkeys(("ssl_password", "sasl_plain_username", "sasl_plain_password"), str),
    **dict.fromkeys(("sasl_kerberos_service_name", "sasl_kerberos_domain_name", "client_id", "client_rack"), str),
    "sasl_oauth_token_url": _token_url,
    **dict.fromkeys(("sasl_oauth_client_id", "sasl_oauth_client_secret", "sasl_oauth_scope"), str),
    "sasl_oauth_extensions": _extensions,
    "sasl_oauth_cafile": _file,
    "compression_type": _compression,
    **dict.fromkeys((key for key, default in DEFAULTS.items() if isinstance(default, int)), _number),
    "connections_max_idle_ms": _number,
}
