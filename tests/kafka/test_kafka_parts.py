"""The parts of the Kafka edge that need no broker."""

import json
import logging
from threading import Event

import pytest
from kafka import KafkaConsumer, KafkaProducer, errors

from streamdrift.cli.logs import LogFormat, OneLine
from streamdrift.config import KafkaSettings, load
from streamdrift.engine.state.formats import RECORD_BYTES
from streamdrift.errors import UserError
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.client import options
from streamdrift.kafka.client.cluster import Cluster, within
from streamdrift.kafka.client.options import client_options
from streamdrift.kafka.client.tls import tls_context
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.kafka.tools.pacing import at_rate, at_speed
from streamdrift.times import MINUTE, YEAR
from tests.kafka.payments import START, encoded
from tests.kafka.rig import certified

LOGIN = {"security_protocol": "sasl_ssl", "sasl_mechanism": "plain", "sasl_plain_username": "me"}


def test_client_options_get_their_types_and_a_password_stays_text():
    given = LOGIN | {"sasl_plain_password": "0123", "ssl_check_hostname": "false", "session_timeout_ms": "9000"}
    read = client_options(given)
    assert [read[key] for key in given] == ["SASL_SSL", "PLAIN", "me", "0123", False, 9000]


def test_every_option_is_one_that_the_client_knows():
    passed_on = {key for key in options._READERS if not key.startswith("sasl_oauth_")}
    assert passed_on <= KafkaConsumer.DEFAULT_CONFIG.keys() | KafkaProducer.DEFAULT_CONFIG.keys()


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"sasl.password": "s3cret"}, "Did you mean `kafka.client.sasl_plain_password`"),
        ({"acks": "s3cret"}, "Choose from: security_protocol"),
        ({"session_timeout_ms": "s3cret"}, "a whole number"),
        ({"security_protocol": "s3cret"}, "use one of PLAINTEXT"),
        ({"ssl_keyfile": "s3cret"}, "path of a PEM file"),
        ({"ssl_password": ["s3cret"]}, "a single value"),
        ({"sasl_plain_password": "s3cret"}, "no effect under PLAINTEXT"),
        (LOGIN, "needs kafka.client.sasl_plain_password"),
    ],
)
def test_a_wrong_client_option_gets_advice_and_its_value_is_not_shown(given, advice):
    with pytest.raises(UserError, match=advice) as raised:
        client_options(given)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("option", ["ssl_cafile", "ssl_certfile", "ssl_crlfile"])
def test_a_tls_file_of_the_wrong_kind_is_refused_before_any_connection(tmp_path, option):
    certificate, key = certified(tmp_path)
    good = {"security_protocol": "SSL", "ssl_cafile": certificate, "ssl_certfile": certificate, "ssl_keyfile": key}
    assert tls_context(client_options(good)).check_hostname
    with pytest.raises(UserError, match="must be PEM"):
        Cluster(KafkaSettings(client=good | {option: key}))


def test_a_call_that_never_returns_meets_its_deadline():
    never = Event()
    with pytest.raises(errors.KafkaTimeoutError):
        within(10, never.wait)
    never.set()


def test_large_values_are_stored_in_pieces_and_leave_none_behind():
    table = {}

    def change(changes):
        store = Store("state", 0)
        store.restore(dict(table))
        for record in store.records(changes.items()):
            assert len(record.value or b"") <= RECORD_BYTES
            table[record.key] = record.value
            if record.value is None:
                del table[record.key]
        return Store("state", 0).restore(dict(table))

    large = bytes(range(251)) * 50_000
    assert change({"a b": large, "c": b"1"}) == {"a b": large, "c": b"1"}
    assert change({"a b": b"small"}) == {"a b": b"small", "c": b"1"}
    assert change({"a b": None, "never stored": None}) == {"c": b"1"}
    assert len(table) == 1


def test_a_small_share_of_losses_is_not_logged_and_a_large_one_is_once(caplog):
    losses = LossWarnings("scored")
    losses.add({Reason.NONE: 990, Reason.LATE: 10, Reason.TOMBSTONE: 500})
    assert not caplog.records
    for _ in range(3):
        losses.add({Reason.BAD_SCORE: 1000})
    assert ["not a percentage or a logit" in message for message in caplog.messages] == [True]


def test_a_pace_follows_the_events_but_not_one_wild_date():
    times = [START + minute * MINUTE for minute in range(100)]
    times[50] += 50 * YEAR
    payloads = [b"unreadable", *(encoded({"ts": time, "score": 0.5}) for time in times)]
    due, sent = zip(*at_speed(iter(payloads), 60, load()), strict=True)
    assert list(sent) == payloads
    assert list(due) == sorted(due)
    assert 90 < due[-1] < 100
    assert [due for due, _ in at_rate(payloads[:3], 4)] == [0, 0.25, 0.5]


def test_a_log_entry_is_one_line_whatever_it_names():
    name = "[red]two\nlines\x1b[2J\u2028%s"
    record = logging.makeLogRecord({"msg": "%s", "args": (name,), "levelname": "INFO", "model": name})
    assert OneLine(LogFormat.TEXT).format(record).endswith(r"[red]two\nlines\x1b[2J\u2028%s")
    (line,) = OneLine(LogFormat.JSON).format(record).splitlines()
    assert json.loads(line)["message"] == json.loads(line)["model"] == name
