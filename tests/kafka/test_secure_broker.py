"""TLS, SCRAM, OAUTHBEARER, access rights and outages, on a broker set up for them."""

import json
import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from scripts.broker import free_port
from streamdrift.kafka.client.topics import create, operators_topics, outputs, prepare
from streamdrift.times import HOUR
from tests.kafka.payments import START, command, payments
from tests.kafka.rig import PATIENCE, Spawned, certified, until
from tests.kafka.tokens import AUDIENCE, CLIENT, SECRET, TokenServer

PASSWORD = "correct-horse-7731"
MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text()
# A login for each row of the table of the other commands' rights.
LOGINS = {"`status`": "asker", "`serve`, `report`": "reader", "`ack`, `accept`, `expect`": "operator"}


@pytest.fixture(scope="module")
def secure(start_broker, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    certificate, key = certified(folder)
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    tokens = TokenServer(key)
    (keys := folder / "keys.json").write_text(tokens.key_set())
    oauth, package = "listener.name.sasl_ssl.oauthbearer.sasl", "org.apache.kafka.common.security.oauthbearer"
    broker = start_broker(
        java_options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}"],
        secure={"SASL_SSL": port},
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "both.pem",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
            f"{oauth}.jaas.config": f"{package}.OAuthBearerLoginModule required;",
            f"{oauth}.server.callback.handler.class": f"{package}.OAuthBearerValidatorCallbackHandler",
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,  # or when the token expires
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # the test itself, on the plain listener
        },
        format_options=[
            word
            for name in ("monitor", *LOGINS.values())
            for word in ("--add-scram", f"SCRAM-SHA-512=[name={name},password={PASSWORD}]")
        ],
    )
    overrides = [
        f"kafka.bootstrap_servers=127.0.0.1:{port}",
        "kafka.client.security_protocol=SASL_SSL",
        f"kafka.client.ssl_cafile={certificate}",
        "kafka.client.ssl_check_hostname=true",
        "kafka.client.sasl_mechanism=SCRAM-SHA-512",
        "kafka.client.sasl_plain_username=monitor",
        f"kafka.client.sasl_plain_password={PASSWORD}",
        "kafka.client.request_timeout_ms=5000",
        "kafka.client.session_timeout_ms=6000",
    ]
    with closing(tokens):
        yield SimpleNamespace(broker=broker, overrides=overrides, tokens=tokens)
    broker.kill()


@pytest.fixture
def rig(secure, rig_with):
    """No topic of the user's begins with the group's name, so none has the rights of the internal ones."""
    name = uuid4().hex[:8]
    own = f"kafka.group=group-{name}", f"topics.labels=labels-{name}", "reference.windows=24"
    return rig_with(*own, "retraining.period=12h", "retraining.history=2", address=secure.broker.address)


def grant(rig, without=None):
    """Exactly the rights that docs/operations.md lists for `run`."""
    topics, group = rig.topics, rig.settings.kafka.group
    literal, prefixed = ACLResourcePatternType.LITERAL, ACLResourcePatternType.PREFIXED
    resources = {
        "the scored and labels topics": (ResourceType.TOPIC, [topics.scored, topics.labels], literal),
        "the drift, plans and rejected topics": (
            ResourceType.TOPIC,
            [topics.drift, topics.plans, topics.rejected],
            literal,
        ),
        "topics that begin with `kafka.group`": (ResourceType.TOPIC, [group], prefixed),
        "groups that begin with `kafka.group`": (ResourceType.GROUP, [group], prefixed),
        "transactional ids that begin with `kafka.group`": (ResourceType.TRANSACTIONAL_ID, [group], prefixed),
    }
    table = MANUAL.partition("| resource | rights |\n| --- | --- |\n")[2].partition("\n\n")[0]
    listed = dict(re.findall(r"\| (.+) \| (.+) \|", table))
    assert listed.keys() == resources.keys()
    for resource, (kind, names, pattern) in resources.items():
        acls = [
            ACL(f"User:{CLIENT}", "*", ACLOperation[right.upper()], ACLPermissionType.ALLOW, where)
            for where in (ResourcePattern(kind, name, pattern) for name in names)
            for right in listed[resource].split(" and ")
        ]
        if kind != without:
            rig.admin.create_acls(acls)


def allow(rig, user, right, topics):
    patterns = (ResourcePattern(ResourceType.TOPIC, name, ACLResourcePatternType.LITERAL) for name in topics)
    rig.admin.create_acls(
        [ACL(f"User:{user}", "*", ACLOperation[right], ACLPermissionType.ALLOW, own) for own in patterns]
    )


def grant_to_people(rig):
    """Exactly the rights that docs/operations.md lists for the other commands."""
    actual = {f"streamdrift-{role}": getattr(rig.layout, role) for role in ("offsets", "windows", "commands")}
    actual |= {"drift-events": rig.topics.drift, "retraining-plans": rig.topics.plans}
    table = MANUAL.partition("| command | Read on | Write on |\n| --- | --- | --- |\n")[2].partition("\n\n")[0]
    rows = re.findall(r"\| (.+) \| (.+) \| (.+) \|", table)
    assert [commands for commands, *_ in rows] == list(LOGINS)
    for commands, *cells in rows:
        for right, cell in zip(("READ", "WRITE"), cells, strict=True):
            if topics := [actual[name] for name in re.findall("`(.+?)`", cell)]:
                allow(rig, LOGINS[commands], right, topics)


def refusal(copy):
    assert copy.process.wait(PATIENCE) == 2, copy.log
    assert "Traceback" not in copy.log
    assert PASSWORD not in copy.log
    return copy.log


def test_it_works_with_the_listed_rights_and_is_unready_only_while_the_broker_is_down(secure, rig, tmp_path):
    events = payments(hours=54, models=["cards"])
    rig.create(2)
    prepare(rig.admin, rig.settings)
    grant(rig)
    rig.send([b"unreadable"])
    rig.send([{"id": "0-0", "label": 1, "label_ts": START}], 0, rig.topics.labels)
    rig.send(events[:500])
    copy = rig.spawn(*secure.overrides)
    until(lambda: copy.metric("events_summarised_total") == 500)
    assert copy.ready()

    secure.broker.kill()
    until(lambda: not copy.ready())
    assert copy.get("/-/healthy")[0] == 200
    assert copy.metric("reference_progress_ratio", model="cards") is not None
    secure.broker.start()
    until(copy.ready)
    rig.send(events[500:])
    until(lambda: copy.metric("events_summarised_total") == len(events))
    assert PASSWORD not in copy.get("/metrics")[1]
    until(lambda: all(rig.outputs()))
    copy.stop()
    assert len(rig.read(rig.topics.rejected)) == copy.log.count("Stopped.") == 1
    recorded = rig.call("record", rig.topics.scored, tmp_path / "scored.rec", overrides=secure.overrides)
    assert f"no right to read {rig.topics.rejected}" in recorded
    assert "Ready to run" in rig.call("check", overrides=secure.overrides)
    assert secure.overrides[0].partition("=")[2] in copy.log
    assert PASSWORD not in copy.log


def test_each_other_command_works_with_its_listed_rights_and_only_an_operator_can_give_one(secure, rig, tmp_path):
    def call(user, *words, status=0):
        return rig.call(
            *words, overrides=[*secure.overrides, f"kafka.client.sasl_plain_username={user}"], status=status
        )

    rig.create(2)
    prepare(rig.admin, rig.settings)
    grant(rig)
    grant_to_people(rig)
    rig.send(payments(hours=32, models=["cards"], drift=lambda hour: hour >= 26))
    rig.send([{"id": "0-0", "label": 1, "label_ts": START + 40 * HOUR}], 0, rig.topics.labels)
    rig.start(*secure.overrides)
    incident = until(lambda: rig.outputs()[0])[0]["incident"]
    assert json.loads(call("asker", "status", "--json"))["models"][0]["incidents"][0]["id"] == incident

    for user in ("asker", "reader"):
        assert "nothing was sent" in call(user, "ack", incident, status=2)
    assert "is acknowledged" in call("operator", "ack", incident, "--by", "kim")
    assert "does not page" in call("operator", "expect", "cards", "--from", "now", "--until", "1d")
    assert "check the right" in call("operator", "report", "--out", tmp_path / "out", status=2)
    assert "Wrote report.html" in call("reader", "report", "--out", tmp_path / "out")

    reader = [*rig.overrides, *secure.overrides, "kafka.client.sasl_plain_username=reader"]
    with closing(Spawned(command("serve", reader, "--listen", "127.0.0.1:0"), tmp_path / "serve.log")) as server:
        status, page = server.get(f"/incidents/{incident}")
        assert (status, "acknowledged by kim" in page, "Waiting for" in page) == (200, True, False)
        assert f"--set kafka.group={rig.settings.kafka.group}" in page
        assert PASSWORD not in page
        secure.broker.kill()
        assert server.get("/")[0] == 200
        secure.broker.start()
        assert "is now its normal" in call("operator", "accept", "cards", "--wait", PATIENCE)
        until(lambda: "Resolved at" in server.get(f"/incidents/{incident}")[1])
        server.stop()
    assert len(rig.read(rig.layout.commands)) == 3


@pytest.mark.parametrize("made", [False, True], ids=["may not create them", "may not write to one"])
def test_an_upgrade_goes_on_without_the_operators_topics_and_says_what_would_give_them(secure, rig, made, caplog):
    optional = operators_topics(rig.settings)
    rig.create(2)
    rig.create(1, rig.topics.labels)
    create(rig.admin, [topic for topic in outputs(rig.settings) if made or topic not in optional], "")
    grant(rig)
    windows = ResourcePattern(ResourceType.TOPIC, rig.layout.windows, ACLResourcePatternType.LITERAL)
    rig.admin.create_acls([ACL(f"User:{CLIENT}", "*", ACLOperation.WRITE, ACLPermissionType.DENY, windows)])
    rig.send(payments(hours=32, models=["cards"], drift=lambda hour: hour >= 26))
    rig.send([{"id": "0-0", "label": 1, "label_ts": START + 40 * HOUR}], 0, rig.topics.labels)
    copy = rig.start(*secure.overrides)
    incident = until(lambda: copy.metric("ready") and rig.outputs()[0])[0]["incident"]
    assert f"--operation Write --topic {rig.layout.windows}" in caplog.text
    assert all((f"--create --topic {topic.name}" in caplog.text) != made for topic in optional)
    assert incident in rig.call("status")
    assert ("No monitor answered" if made else "--create") in rig.call("ack", incident, "--wait", 0, status=2)


def test_it_logs_in_with_tokens_and_renews_them(secure, rig):
    overrides = [override for override in secure.overrides if "sasl_" not in override] + [
        "kafka.client.sasl_mechanism=OAUTHBEARER",
        f"kafka.client.sasl_oauth_token_url={secure.tokens.url}",
        f"kafka.client.sasl_oauth_client_id={CLIENT}",
        f"kafka.client.sasl_oauth_client_secret={SECRET}",
    ]
    secure.tokens.lifetime = 8
    events = payments(hours=3)
    rig.create(2)
    prepare(rig.admin, rig.settings)
    grant(rig)
    rig.send(events[:500])
    copy = rig.spawn(*overrides)
    until(lambda: copy.metric("events_read_total") == 500)
    granted = len(secure.tokens.granted)
    until(lambda: len(secure.tokens.granted) > granted + 1)  # by when the first token has expired
    rig.send(events[500:])
    until(lambda: copy.metric("events_summarised_total") == len(events))
    copy.stop()
    assert SECRET not in copy.log
    assert "eyJ" not in copy.log  # how every token begins


def test_a_failed_login_or_handshake_is_explained_without_the_password(secure, rig_with):
    rig = rig_with(address=secure.broker.address)
    causes = {
        f"sasl_plain_password=not-{PASSWORD}": "the login in kafka.client",
        "ssl_cafile=null": "certificate verify failed",
    }
    for change, cause in causes.items():
        overrides = [*secure.overrides, "kafka.client.bootstrap_timeout_ms=3000", f"kafka.client.{change}"]
        said = rig.call("check", overrides=overrides, status=2)
        assert cause in said
        assert PASSWORD not in said


def test_missing_rights_stop_it_with_what_to_do(secure, rig):
    assert f"--create --topic {rig.layout.state} --partitions 2" in refusal(rig.spawn(*secure.overrides))
    prepare(rig.admin, rig.settings)
    grant(rig, without=ResourceType.TRANSACTIONAL_ID)
    assert "TransactionalIdAuthorizationFailed" in refusal(rig.spawn(*secure.overrides))
