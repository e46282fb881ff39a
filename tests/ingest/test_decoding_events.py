"""What a producer may put on a topic, and how each record is read."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdrift.config import limits, load
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.ingest.reading import read_events, read_labels
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.ingest.table import Table
from streamdrift.times import HOUR, MINUTE, millis

NOON = millis(datetime(2026, 7, 1, 12, tzinfo=UTC))
RECEIVED = NOON + HOUR
GOOD = {"score": 0.25, "ts": NOON, "amount": 3}


def read(records, *overrides, reader=read_events):
    own = load(None, overrides)
    payloads = [json.dumps(record).encode() if isinstance(record, dict) else record for record in records]
    return reader(Payloads(payloads, own.fields), own, np.full(len(records), RECEIVED))


def features(batch):
    """Each event's features, without the missing ones."""
    table = batch.features(np.arange(len(batch)))
    return [
        {name: value for name, value in zip(table.numbers, row, strict=False) if value == value}
        | {
            name: table.words[int(code)]
            for name, code in zip(table.texts, row[len(table.numbers) :], strict=True)
            if code == code
        }
        for row in table.values.tolist()
    ]


def nested(levels):
    return b'{"score": 0.5, "deep": ' + b"[" * levels + b"]" * levels + b"}"


BAD = {
    "text": (b"hello", Reason.NOT_JSON),
    "empty": (b"", Reason.NOT_JSON),
    "cut off": (b'{"score": 0.5, "amo', Reason.NOT_JSON),
    "two objects": (b'{"score": 0.5}{"score": 0.5}', Reason.NOT_JSON),
    "a list": (b"[0.5]", Reason.NOT_OBJECT),
    "a number": (b"0.5", Reason.NOT_OBJECT),
    "null": (b"null", Reason.NOT_OBJECT),
    "a tombstone": (None, Reason.TOMBSTONE),
    "no score": ({"probability": 0.5}, Reason.NO_SCORE),
    "null score": ({"score": None}, Reason.NO_SCORE),
    "NaN score": (b'{"score": NaN}', Reason.NO_SCORE),
    "infinite score": (b'{"score": Infinity}', Reason.BAD_SCORE),
    "percentage": ({"score": 93}, Reason.BAD_SCORE),
    "logit": ({"score": -2.1}, Reason.BAD_SCORE),
    "worded score": ({"score": "high"}, Reason.BAD_SCORE),
    "both classes": ({"score": [0.1, 0.9]}, Reason.BAD_SCORE),
    "worded time": (GOOD | {"ts": "yesterday"}, Reason.BAD_TIME),
    "time that could be read two ways": (GOOD | {"ts": "03/04/2026"}, Reason.BAD_TIME),
    "true as a time": (GOOD | {"ts": True}, Reason.BAD_TIME),
    "endless time": (GOOD | {"ts": 10**40}, Reason.BAD_TIME),
    "worded flag": (GOOD | {"flagged": "maybe"}, Reason.BAD_FLAG),
    "protobuf": (b"\x0a\x02p1\x11" + np.float64(0.5).tobytes(), Reason.PROTOBUF),
    "framed protobuf": (b"\0\0\0\0\x07\0\x0a\x02p1\x10\x01", Reason.PROTOBUF),
    "large": (GOOD | {"note": "x" * limits.EVENT_BYTES}, Reason.TOO_LARGE),
    "deep": (nested(limits.NESTING + 1), Reason.TOO_DEEP),
    "deeper than the stack": (nested(100_000), Reason.TOO_DEEP),
    "wide": (GOOD | {f"f{at}": at for at in range(limits.FEATURES)}, Reason.TOO_MANY_FEATURES),
    "long name": (GOOD | {"model": "m" * (limits.NAME_LENGTH + 1)}, Reason.NAME_TOO_LONG),
}


@pytest.mark.parametrize(("record", "reason"), BAD.values(), ids=BAD)
def test_a_bad_record_gets_its_reason_and_the_rest_go_on(record, reason):
    batch = read([GOOD, record, GOOD])
    assert batch.reason.tolist() == [0, reason, 0]
    assert features(batch.take(np.array([0, 2]))) == [{"amount": 3}] * 2
    assert read([record]).reason.tolist() == [reason]


def test_a_tombstone_is_not_a_rejection_and_protobuf_is_named():
    assert not Reason.TOMBSTONE.rejected
    assert "Protobuf with no known schema" in Reason.PROTOBUF.advice


def test_records_just_within_the_limits_count():
    wide = {"score": 0.5} | {f"f{at}": at for at in range(limits.FEATURES - 1)}
    batch = read([wide, nested(limits.NESTING - 1), GOOD | {"note": "{:[" * 100_000}])
    assert batch.reason.tolist() == [0, 0, 0]
    assert len(features(batch)[0]) == limits.FEATURES - 1


def test_scores_are_read_as_meant():
    assert read([{"score": score} for score in ("0.93", 0, 1, " 1e-3 ")]).score.tolist() == [0.93, 0, 1, 0.001]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ([True, 1, 1.0, "1", "1.0", "TRUE", "yes", "t"], YES),
        ([False, 0, 0.0, "0", "false", "N"], NO),
        ([None, "", "null", float("nan")], UNKNOWN),
    ],
)
def test_labels_and_flags_are_read_as_meant(written, meant):
    batch = read([GOOD | {"label": value, "flagged": value} for value in written])
    assert {*batch.label.tolist(), *batch.flag.tolist()} == {meant}
    assert not batch.reason.any()


def test_a_numeric_id_on_one_topic_is_its_text_on_the_other():
    events = read([GOOD | {"id": name} for name in (7, 2**63 + 1, 2**63 + 2)])
    labels = read([{"id": name, "label": 1} for name in ("7", str(2**63 + 1), 7.0, "007")], reader=read_labels)
    assert labels.id[:3].tolist() == events.id[[0, 1, 0]].tolist()
    assert len({*events.id.tolist(), int(labels.id[3])}) == 4


def test_a_label_needs_an_outcome_and_a_way_to_find_its_event():
    batch = read([{"id": 1, "label": 1}, GOOD | {"label": 0}, {"label": 1}, {"id": 1}], reader=read_labels)
    assert batch.reason.tolist() == [0, 0, Reason.NO_ID, Reason.BAD_LABEL]
    assert batch.label_time[0] == RECEIVED


def test_names_that_look_the_same_are_the_same():
    batch = read([GOOD | {"model": name, "city": name} for name in ("São P", "Sa\u0303o P", " São\xa0P ")])
    assert batch.model.names == ["São P"]
    assert [event["city"] for event in features(batch)] == ["São P"] * 3
    assert read([GOOD | {"model_version": name} for name in (7, 7.0, "7", None)]).version.names == ["7", "default"]


def test_bare_nan_and_infinity_are_missing_features():
    batch = read([b'{"score": 0.5, "a": NaN, "b": -Infinity, "c": 1e999, "d": 2}', {"score": 0.5, "a": 1}])
    assert batch.reason.tolist() == [0, 0]
    assert features(batch) == [{"d": 2}, {"a": 1}]


def test_a_byte_that_is_not_utf8_spoils_only_its_own_value():
    batch = read([b'{"score": 0.5, "city": "Z\xfcrich", "amount": 2}'])
    assert features(batch) == [{"amount": 2, "city": "Z\ufffdrich"}]


@pytest.mark.parametrize(
    "time",
    [
        "2026-07-01T12:00:00Z",
        "2026-07-01t12:00:00z",
        "2026-07-01T17:30:00+05:30",
        "2026-07-01 04:00:00.000 -0800",
        "2026-07-01 12:00:00+00",
        "2026-07-01 12:00:00 UTC",
        "2026-07-01T12:00:00.000000999Z",
        "2026-07-01T14:00+02:00[Europe/Paris]",
        "2026-07-01 08:00:00",
        NOON // 1000,
        NOON / 1000,
        NOON,
        str(NOON),
        NOON * 1000,
        NOON * 1_000_000 + 999_999,
    ],
)
def test_every_form_of_time_is_the_same_instant(time):
    """Alone, a column takes the quick path, and among other forms the careful one."""
    for others in ([], [GOOD, GOOD | {"ts": "2026-07-01T12:00Z"}]):
        assert set(read([GOOD | {"ts": time}, *others], "window.timezone=America/New_York").time.tolist()) == {NOON}


def test_a_time_takes_the_pattern_and_the_zone_of_its_model():
    records = [{"score": 0.5, "ts": "01/07/2026 12:00"}, {"score": 0.5, "ts": "01/07/2026 21:00", "model": "jp"}]
    batch = read(records, "fields.time_format=%d/%m/%Y %H:%M", "models.jp.window.timezone=Asia/Tokyo")
    assert batch.time.tolist() == [NOON, NOON]


def test_an_event_without_a_time_takes_its_records():
    assert read([{"score": 0.5}, GOOD]).time.tolist() == [RECEIVED, NOON]


def test_the_hour_that_daylight_saving_repeats_is_read_once_each_way():
    clocks = [f"2026-10-25 {hour:02}:{minute}" for hour in (0, 1, 1, 2) for minute in ("00", "20", "40")]
    batch = read([GOOD | {"ts": clock} for clock in clocks], "window.timezone=Europe/London")
    assert set(np.diff(batch.time).tolist()) == {20 * MINUTE}


def test_which_fields_are_features():
    event = {"out": {"p": 0.5}, "id": 1, "amount": 2, "card": {"number": "4111", "brand": "visa"}}
    base = "fields.score=out.p"
    assert features(read([event], base, "fields.exclude=[card.number]")) == [{"amount": 2, "card.brand": "visa"}]
    assert features(read([event], base, "fields.exclude=[card]")) == [{"amount": 2}]
    assert features(read([event], base, "fields.features=[card.brand]")) == [{"card.brand": "visa"}]
    assert features(read([event | {"features": {"age": 4}}], base)) == [{"age": 4}]


_leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
_values = st.recursive(_leaves, lambda inner: st.lists(inner) | st.dictionaries(st.just("a"), inner), max_leaves=3)
_keys = st.sampled_from(["ts", "id", "label", "model", "features", "a", "b"])
_events = st.builds(dict.__or__, st.dictionaries(_keys, _values), st.fixed_dictionaries({"score": st.floats(0, 1.2)}))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_events | st.binary(max_size=12), min_size=1, max_size=6))
def test_a_record_is_read_the_same_whatever_shares_its_batch(records):
    whole, alone = read(records), [read([record]) for record in records]
    assert whole.reason.tolist() == [batch.reason[0] for batch in alone]
    for row in (accepted := np.flatnonzero(whole.reason == 0)):
        for name in ("id", "time", "score", "label", "model"):
            assert getattr(whole, name)[row] == getattr(alone[row], name)[0]
    if len(accepted):
        joined = Table.join([alone[row].features(np.arange(1)) for row in accepted])
        assert whole.features(accepted).digest().tolist() == joined.digest().tolist()


@pytest.mark.parametrize("name", ["two\nlines", 'the "score"', "back\\slash", "résultat"])
def test_a_field_may_have_any_name(name):
    batch = read([{name: 0.5, "amount": 3}, GOOD, None, b"{"], f"fields.score={name}")
    assert batch.reason.tolist() == [0, Reason.NO_SCORE, Reason.TOMBSTONE, Reason.NOT_JSON]
    assert batch.score[0] == 0.5
    assert features(batch.take(np.array([0]))) == [{"amount": 3}]


def test_hundreds_of_models_may_each_have_fields_of_their_own():
    numbers = [*range(400), 7, 400]
    records = [{"model": f"m{n}", "score": 0.5, f"id{n}": f"p{n}", f"f{n}": n, "ts": NOON} for n in numbers]
    own = [f"models.m{n}.fields={{id: id{n}, features: [f{n}]}}" for n in range(400)]
    batch = read(records, *own).take(np.array([401, 400, 0, 399]))
    assert [batch.model[row] for row in range(4)] == ["m400", "m7", "m0", "m399"]
    assert features(batch) == [{"id400": "p400", "f400": 400}, {"f7": 7}, {"f0": 0}, {"f399": 399}]
    assert batch.id_texts(np.arange(4)) == ["", "p7", "p0", "p399"]
