"""Checks at the start what a SASL mechanism needs. The client would report each lack as a timeout."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from streamdrift.errors import UserError
from streamdrift.kafka.client.oidc import ClientCredentials


def login_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """What kafka-python needs for the login, beside `options`."""
    match options.get("sasl_mechanism"):
        case "OAUTHBEARER":
            provider = ClientCredentials(options)
            provider.current()
            return {"sasl_oauth_token_provider": provider}
        case "AWS_MSK_IAM":
            _check_aws()
        case "GSSAPI":
            _extra("gssapi", "kerberos")
    return {}


def _check_aws() -> None:
    session = _extra("botocore.session", "msk").Session()
    try:
        region, credentials = session.get_config_variable("region"), session.get_credentials()
    except _extra("botocore.exceptions", "msk").BotoCoreError as error:
        raise UserError(f"The AWS settings for AWS_MSK_IAM cannot be used: {error}") from None
    if not region:
        raise UserError("AWS_MSK_IAM needs the cluster's region. Set AWS_DEFAULT_REGION.")
    if not credentials:
        raise UserError("AWS_MSK_IAM found no AWS credentials. Give the process a role, a profile or an access key.")


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except (ImportError, OSError):
        package = module.partition(".")[0]
        raise UserError(f"This kafka.client.sasl_mechanism needs {package}. Install streamdrift[{extra}].") from None
