"""OAUTHBEARER, AWS_MSK_IAM and GSSAPI, as far as they go without a broker."""

import json
import os
import sys
from contextlib import closing

import pytest
from kafka import errors
from kafka.net.sasl import get_sasl_mechanism

from streamdrift.errors import UserError
from streamdrift.kafka.client import oidc
from streamdrift.kafka.client.logins import login_options
from streamdrift.kafka.client.options import client_options
from tests.kafka.rig import certified
from tests.kafka.tokens import CLIENT, SECRET, TokenServer

MSK = {"security_protocol": "SASL_SSL", "sasl_mechanism": "aws_msk_iam"}


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return certified(tmp_path_factory.mktemp("key"))[1]


@pytest.fixture
def tokens(key):
    with closing(TokenServer(key)) as server:
        yield server


def oauth(url, **more):
    login = {"sasl_oauth_token_url": url, "sasl_oauth_client_id": CLIENT, "sasl_oauth_client_secret": SECRET}
    return client_options({"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"} | login | more)


def test_a_token_is_shared_renewed_early_and_kept_while_the_provider_is_down(tokens, monkeypatch):
    def at(second):
        monkeypatch.setattr(oidc, "monotonic", lambda: second)
        return provider.token()

    provider = oidc.ClientCredentials(oauth(tokens.url, sasl_oauth_scope="kafka read"))
    first = at(0)
    assert at(400) == first
    assert tokens.granted == [{"grant_type": ["client_credentials"], "scope": ["kafka read"]}]
    assert (second := at(500)) != first
    tokens.down = True
    assert at(1050) == second
    with pytest.raises(errors.KafkaConnectionError):
        at(1101)
    tokens.down = False
    assert at(1102) not in (first, second)


def test_extensions_go_with_the_token(tokens):
    options = oauth(tokens.url, sasl_oauth_extensions="logicalCluster=lkc-1, identityPoolId=pool-2")
    sent = get_sasl_mechanism("OAUTHBEARER")(**login_options(options)).auth_bytes()
    assert sent.endswith(b"\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01\x01")


def test_a_refused_secret_is_explained_and_not_shown(tokens):
    with pytest.raises(UserError, match=r"HTTP status 401.*sasl_oauth_client_secret") as raised:
        login_options(oauth(tokens.url, sasl_oauth_client_secret="s3cret"))
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("url", ["http://login.example.com/token", "https://me:s3cret@example.com", "file:///token"])
def test_a_secret_is_sent_only_over_tls(url):
    with pytest.raises(UserError, match="use an https address"):
        oauth(url)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up credentials, and no other place in which to look for any."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": tmp_path / "none",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
        "AWS_ACCESS_KEY_ID": "MADEUP",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
        "AWS_DEFAULT_REGION": "eu-west-2",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))


def test_msk_signs_its_login_with_the_credentials_at_hand(aws):
    options = client_options(MSK)
    mechanism = get_sasl_mechanism(options["sasl_mechanism"])(host="broker", **options | login_options(options))
    login = json.loads(sent := mechanism.auth_bytes())
    key, _, *scope = login["x-amz-credential"].split("/")
    assert (key, scope, login["host"]) == ("MADEUP", ["eu-west-2", "kafka-cluster", "aws4_request"], "broker")
    assert b"made-up-secret" not in sent


def test_msk_needs_a_region_and_tls(aws, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(UserError, match="Set AWS_DEFAULT_REGION"):
        login_options(client_options(MSK))
    with pytest.raises(UserError, match="only over TLS"):
        client_options(MSK | {"security_protocol": "SASL_PLAINTEXT"})


@pytest.mark.parametrize(
    ("mechanism", "module", "extra"), [("GSSAPI", "gssapi", "kerberos"), ("AWS_MSK_IAM", "botocore.session", "msk")]
)
def test_a_login_whose_package_is_missing_names_the_extra(mechanism, module, extra, aws, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf"Install streamdrift\[{extra}\]"):
        login_options(client_options(MSK | {"sasl_mechanism": mechanism}))
