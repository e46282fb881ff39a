"""Where most events are sampled, records are decoded whole. That must give what two passes give."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdrift.config import FieldSettings, limits
from streamdrift.engine.state.codec import encode
from streamdrift.ingest.columns import listed
from streamdrift.ingest.fields.selection import role_paths
from streamdrift.ingest.records import payloads, whole
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.ingest.records.whole import Demand

PLAIN = FieldSettings()
FIELDS = [
    PLAIN,
    FieldSettings(features=("a", "b")),
    FieldSettings(segment="features.a", exclude=("b",)),
    FieldSettings(score="inner.p", amount="a", categorical=("b",)),
]
NAMES = [f"f{at}" for at in range(300)]
VALUES = st.sampled_from([None, True, 0, 7, 2**63 + 1, 10**400, 0.25, -0.0, "", "7", " x", "x\0", "é", "nan", "true"])
WITH_PARTS = st.sampled_from([[1, 2], {"k": 1}, {}, '{"p": 0.5}', "[3]"])


def lines(events):
    return [json.dumps(event).encode() for event in events]


def in_demand():
    demand = Demand()
    demand.events = demand.asked = 10**6
    return demand


def all_that_is_read(rows, groups):
    cells = {path: rows.column(path) for path in role_paths(rows.fields)}
    heads = {path: column is not None and list(map(repr, listed(column))) for path, column in cells.items()}
    sound = [own[rows.faults[own] == 0] for own in groups]
    return rows.faults.tolist(), heads, [encode(rows.features(own, rows.fields)) for own in sound]


def assert_read_alike(records, fields, groups=None):
    groups = groups or [np.arange(len(records))[::step] for step in (1, -2)]
    at_once = all_that_is_read(Payloads(records, fields, demand=in_demand()), groups)
    assert at_once == all_that_is_read(Payloads(records, fields), groups)


def event_lists(values):
    head = {"id": VALUES, "score": VALUES, "model": VALUES}
    features = {"a": values, "b": values, "inner": st.fixed_dictionaries({"p": values})}
    flat, wrapped = head | features, head | {"features": st.fixed_dictionaries(features)}
    return st.one_of(st.lists(st.fixed_dictionaries(shape), min_size=1, max_size=6) for shape in (flat, wrapped))


@settings(deadline=None, derandomize=True, max_examples=300)
@given(event_lists(VALUES) | event_lists(VALUES | WITH_PARTS), st.sampled_from(FIELDS), st.sampled_from([2, 1000]))
def test_events_of_one_shape_are_read_as_in_two_passes(events, fields, together):
    with patch.object(whole, "_TOGETHER", together):
        assert_read_alike(lines(events), fields)


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize(
    "odd",
    [
        None,
        b"",
        b"[1]",
        b'{"score": 0.5, "a": NaN}',
        b'{"score": 0.5, "a": "\xff"}',
        b'{"score": 0.5}',
        b'{"score": 0.5, "a": 1, "label": 1}',
        b'{"score": 0.5, "a": 1}{"score": 0.5, "a": 1}',
        b'{"score": 0.5, "a": "%s"}' % (b"x" * limits.EVENT_BYTES),
    ],
    ids=lambda record: repr(record)[:50],
)
def test_an_odd_record_is_read_as_in_two_passes(odd, at):
    records = lines({"score": 0.1, "a": number} for number in range(3))
    assert_read_alike([*records[:at], odd, *records[at:]], PLAIN)


def test_records_that_only_make_events_together_are_rejected():
    assert_read_alike([b'{"score": 0.5}', b'{"score":', b'0.5}{"score": 0.5}'], PLAIN)


@pytest.mark.parametrize(
    ("fields", "event"),
    [
        (FieldSettings(entity="request.card"), {"request": {"card": {"bank": 1, "number": 2}}}),
        (FieldSettings(features=("a",)), {"a": 1, "features.a": 2}),
    ],
)
def test_the_order_of_one_events_keys_does_not_affect_another(fields, event):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    event = event | {"score": 0.5}
    assert_read_alike(lines([event, backwards(event)]), fields, [np.array([1])])


def test_events_in_envelopes_and_past_the_limits_are_read_as_in_two_passes():
    assert_read_alike(lines([{"schema": {"type": "struct"}, "payload": {"score": 0.5, "a": 1}}] * 2), PLAIN)
    assert_read_alike(lines([{"score": 0.5} | {f"f{at}": 1 for at in range(limits.FEATURES)}] * 2), PLAIN)


@pytest.mark.parametrize("write", [lambda own: dict.fromkeys(NAMES) | own, json.dumps, dict])
def test_no_model_loses_its_features_to_the_many_of_others(write, monkeypatch):
    monkeypatch.setattr(whole, "_TOGETHER", 300)
    events = [{"score": 0.5, "own": write(own)} for own in [{}, *({name: 1} for name in NAMES)]]
    rows = Payloads(lines(events), fields := FieldSettings(features=("own",)), demand=in_demand())
    found = [rows.features(np.array([row]), fields).names for row in range(1, len(events))]
    assert found == [[f"own.{name}"] for name in NAMES]


def passes_taken(batches):
    """For each batch, given as its events and how many of them are sampled."""
    demand, passes = Demand(), []
    for events, sampled in batches:
        with patch.object(payloads, "features_of", wraps=payloads.features_of) as second_pass:
            table = Payloads(lines(events), PLAIN, demand=demand).features(np.arange(sampled), PLAIN)
        assert table.select(["a"]).ravel().tolist() == list(range(sampled))
        passes.append(1 + second_pass.call_count)
    return passes


def counting(events):
    return [{"score": 0.5, "features": {"a": at}} for at in range(events)]


def test_a_batch_is_decoded_whole_only_after_one_of_like_size_that_was_mostly_sampled():
    assert passes_taken((counting(10), sampled) for sampled in (10, 9, 2, 2)) == [2, 1, 1, 2]
    assert passes_taken((counting(size), size) for size in (1, 100, 150)) == [2, 2, 1]


def test_after_a_failure_it_is_not_tried_for_a_while():
    plain, odd = (counting(10), 10), ([*counting(10), {"score": 0.5, "label": 1}], 10)
    assert passes_taken([plain, plain, odd, *[plain] * 16]) == [2, 1, 2, *[2] * 15, 1]


def test_other_settings_than_those_of_the_one_pass_are_followed():
    rows = Payloads(lines([{"score": 0.5, "a": 1, "b": 2}]), PLAIN, demand=in_demand())
    assert rows.features(np.arange(1), FieldSettings(exclude=("b",))).names == ["a"]
