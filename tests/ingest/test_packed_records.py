"""Records that share a buffer are each read on their own terms."""

import json
import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamdrift.config import FieldSettings
from streamdrift.ingest.columns import listed
from streamdrift.ingest.records.heads import scalar
from streamdrift.ingest.records.packed import Packed
from streamdrift.ingest.records.payloads import Payloads

SOUND = [b'{"score": 0.1}', b'{"score": 0.2, "a": {}}\r\n', b' {"score":\n0.3}', b"{}"]
BROKEN = [None, b"", b"\n", b'{"score": 0.4}{"score": 0.5}', b'{"a": {}', b'{"a":', b"{}}", b'{"a": "}', b'{"}']


@settings(deadline=None)
@given(st.lists(st.tuples(st.binary(min_size=1, max_size=70), st.none() | st.binary(max_size=9)), min_size=1))
def test_the_bytes_between_records_become_line_breaks(pairs):
    data, starts = bytearray(), []
    for gap, record in pairs:
        starts.append(len(data) + len(gap))
        data += gap + (record or b"")
    sizes = [-1 if record is None else len(record) for _, record in pairs]
    packed = Packed.among(data, np.array(starts), np.array(sizes))
    assert list(Packed.join([packed, Packed.of([b"last"])])) == [*(record for _, record in pairs), b"last"]
    assert list(packed.take(np.arange(len(pairs))[::-1])) == [record for _, record in pairs[::-1]]
    assert data[starts[0] :] == b"".join(b"\n" * len(gap) + (record or b"") for gap, record in pairs)[starts[0] :]


@settings(deadline=None)
@given(st.lists(st.sampled_from(SOUND + BROKEN), max_size=5))
@example([b'{"a":', b"{}}", b'{"score": 0.4}{"score": 0.5}'])
@example([b'{"a": "}', b'{"}', b'{"score": 0.4}{"score": 0.5}'])
def test_no_record_is_mended_or_spoilt_by_its_neighbours(records):
    def read(some):
        payloads = Payloads(some, FieldSettings())
        scores = [None] * len(some) if (column := payloads.column("score")) is None else column
        return list(zip(payloads.faults.tolist(), scores, strict=True))

    assert read(records) == [read([record])[0] for record in records]


@settings(deadline=None)
@given(st.lists(st.sampled_from([None, 0.5, 1, True, "", "a", "b", "ab", "abc", "a\n", "\n", "é"])), st.integers(1, 60))
def test_a_column_has_its_values_however_the_records_are_cut_into_runs(cells, size):
    with patch("streamdrift.ingest.records.packed._CACHED", size):
        column = Payloads([json.dumps({"id": cell}).encode() for cell in cells], FieldSettings()).column("id")
    read = [None] * len(cells) if column is None else listed(column)
    assert json.dumps([read[at] for at in range(len(read))]) == json.dumps(list(read)) == json.dumps(cells)
    assert read.count("a") == cells.count("a")


@pytest.mark.parametrize("odd", [{}, {"model": None}, {"model": "b"}, {"model": "a", "label": 1}, {"model": ["a"]}])
def test_a_key_that_has_kept_one_value_may_take_another(odd):
    events = [{"model": "a"}] * 300 + [odd] + [{"model": "a"}] * 300
    with patch("streamdrift.ingest.records.packed._CACHED", 2000):
        payloads = Payloads([json.dumps(event).encode() for event in events], FieldSettings())
    assert list(payloads.column("model")) == [scalar(event.get("model")) for event in events]
    assert payloads.column("label") == ([event.get("label") for event in events] if "label" in odd else None)


VALUES = st.sampled_from([1.5, "web", None, [1, 2], '{"a": 1}', {}, {"a": 2}, {"a": {"b": 3}}, {"0": 4}, {"values": 5}])


@settings(deadline=None)
@given(
    st.lists(st.dictionaries(st.sampled_from(["features", "amount"]), VALUES), min_size=1, max_size=3),
    st.sampled_from(["auto", ("a", "amount")]),
)
def test_events_of_one_shape_have_the_features_that_they_would_among_others(events, listed):
    fields, records = FieldSettings(features=listed), [json.dumps(event).encode() for event in events]
    alone = Payloads(records, fields).features(np.arange(len(records)), fields)
    among = Payloads([b"{}", *records], fields).features(np.arange(len(records) + 1), fields).take(slice(1, None))
    assert (alone.numbers, alone.texts, alone.words) == (among.numbers, among.texts, among.words)
    assert alone.values.tobytes() == among.values.tobytes()


NUMBERS = {b"1.5": 1.5, b"-0.0": 0, b"7": 7, b"true": 1, b"false": 0, b"9007199254740993": 2**53, b"9" * 30: 1e30}
NO_NUMBERS = [b"null", b"NaN", b"-Infinity", b"1e999", b"9" * 400, b'"web"', b'"\xff"', b"[1]", b'{"b": 2}']
CELLS = NUMBERS | {b'"2.5"': 2.5} | dict.fromkeys(NO_NUMBERS, math.nan)


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    st.lists(st.sampled_from(list(NUMBERS)).map(lambda cell: [cell]), max_size=4),
    st.lists(st.lists(st.sampled_from(list(CELLS)), max_size=2), max_size=2),
    st.sampled_from([b"", b"\n", b"\r\n "]),
    st.integers(1, 200),
)
def test_a_feature_has_each_number_whatever_else_its_column_holds(plain, odd, space, size):
    """An event may lack the key, or have it twice."""
    rows = plain + odd
    members = [b"".join(b', "a":' + space + cell for cell in cells) for cells in rows]
    records = [space + b'{"features": {"z": 0' + own + b"}}" + space for own in members]
    with patch("streamdrift.ingest.records.packed._CACHED", size):
        table = Payloads(records, FieldSettings()).features(np.arange(len(rows)), FieldSettings())
    expected = [CELLS[cells[-1]] if cells else math.nan for cells in rows]
    assert table.select(["a"])[:, 0].tobytes() == np.array(expected, float).tobytes()
