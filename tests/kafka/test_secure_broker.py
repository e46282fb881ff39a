"""TLS, SASL/SCRAM, access rights and outages, on a broker set up for them."""

from types import SimpleNamespace

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from scripts.broker import free_port
from tests.kafka.payments import payments
from tests.kafka.rig import PATIENCE, certified, until

PASSWORD = "correct-horse-7731"


@pytest.fixture(scope="module")
def secure(start_broker, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    certificate, key = certified(folder)
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    broker = start_broker(
        secure={"SASL_SSL": port},
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "both.pem",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # the test itself, on the plain listener
        },
        format_options=["--add-scram", f"SCRAM-SHA-512=[name=monitor,password={PASSWORD}]"],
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
    yield SimpleNamespace(broker=broker, overrides=overrides)
    broker.kill()


def grant(rig, kinds):
    """The rights that docs/operations.md lists. All of a rig's names begin with its group."""
    rights = {
        ResourceType.TOPIC: [ACLOperation.READ, ACLOperation.WRITE, ACLOperation.CREATE],
        ResourceType.GROUP: [ACLOperation.READ],
        ResourceType.TRANSACTIONAL_ID: [ACLOperation.WRITE],
    }
    for kind in kinds:
        pattern = ResourcePattern(kind, rig.settings.kafka.group, ACLResourcePatternType.PREFIXED)
        rig.admin.create_acls([ACL("User:monitor", "*", op, ACLPermissionType.ALLOW, pattern) for op in rights[kind]])


def refusal(copy):
    assert copy.process.wait(PATIENCE) == 2, copy.log
    assert "Traceback" not in copy.log
    assert PASSWORD not in copy.log
    return copy.log


def test_it_works_over_tls_and_scram_and_is_unready_only_while_the_broker_is_down(secure, rig_with):
    rig = rig_with("retraining.period=null", address=secure.broker.address)
    grant(rig, [ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID])
    events = payments(hours=3)
    rig.create(2)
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
    copy.stop()
    assert "Ready to run" in rig.call("check", overrides=secure.overrides)
    assert secure.overrides[0].partition("=")[2] in copy.log
    assert PASSWORD not in copy.log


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


def test_missing_rights_stop_it_with_what_to_do(secure, rig_with):
    rig = rig_with(address=secure.broker.address)
    assert f"--create --topic {rig.layout.state} --partitions 2" in refusal(rig.spawn(*secure.overrides))
    grant(rig, [ResourceType.TOPIC, ResourceType.GROUP])
    assert "TransactionalIdAuthorizationFailed" in refusal(rig.spawn(*secure.overrides))
