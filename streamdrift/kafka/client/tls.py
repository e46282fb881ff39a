"""Loads the TLS files at once. The client would do so for each connection, and report a bad file as a timeout."""

import ssl
from collections.abc import Mapping
from typing import Any

from streamdrift.errors import UserError


def tls_context(options: Mapping[str, Any]) -> ssl.SSLContext | None:
    if "SSL" not in options.get("security_protocol", ""):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = options.get("ssl_check_hostname", True)
    try:
        if "ssl_cafile" in options:
            context.load_verify_locations(options["ssl_cafile"])
        else:
            context.load_default_certs()
        if "ssl_certfile" in options:  # with no password at all, OpenSSL would ask the terminal for one
            context.load_cert_chain(
                options["ssl_certfile"], options.get("ssl_keyfile"), options.get("ssl_password", "")
            )
        if "ssl_crlfile" in options:
            context.load_verify_locations(options["ssl_crlfile"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    except ssl.SSLError as error:
        raise UserError(
            f"The TLS files cannot be used ({error.reason or error.strerror}). kafka.client.ssl_cafile, "
            "ssl_certfile, ssl_keyfile and ssl_crlfile must be PEM, and ssl_password must open the key."
        ) from None
    return context
