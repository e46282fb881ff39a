"""Reading a whole column or block at once gives what reading each value would."""

import io
from datetime import UTC, datetime, timedelta, timezone
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdrift.config import FieldSettings
from streamdrift.errors import UserError
from streamdrift.files.readers.frames import Frame
from streamdrift.files.readers.splitting import Splitter
from streamdrift.ingest.hashing import hash_integers, hash_texts
from streamdrift.ingest.instants import BAD_TIME, instants
from streamdrift.ingest.table import Table

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SOUND_CELLS = ["", "a", "b", "1.5", " x ", "é", '"a,b"', '""', '"say ""no"""', "\0", "#"]
ODD_CELLS = ['5" nail', ' "a,b"', '"a"b', '"two\nlines"', '"', ","]


@settings(deadline=None)
@given(st.lists(st.integers(0, 2**64 - 1) | st.sampled_from([0, 9, 10, 10**19 - 1, 10**19])))
def test_a_whole_number_has_the_hash_of_its_digits(values):
    assert hash_integers(np.array(values, np.uint64)).tolist() == hash_texts(list(map(str, values))).tolist()


@settings(deadline=None)
@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1),
    st.lists(st.sampled_from([0, 330, -480]), min_size=1, max_size=2),
    st.sampled_from(["seconds", "milliseconds", "microseconds", "auto"]),
)
def test_times_of_any_precision_and_offset_are_read(moments, offsets, precision):
    zones = [timezone(timedelta(minutes=offset)) for offset in offsets]
    cells = [each.replace(tzinfo=zones[at % len(zones)]).isoformat("T", precision) for at, each in enumerate(moments)]
    expected = [(datetime.fromisoformat(cell) - EPOCH) // timedelta(milliseconds=1) for cell in cells]
    assert instants(cells, "UTC").tolist() == expected


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y", "%Y%m%d%H", "%d.%m.%Y %H:%M", "%d %b %Y"])
@pytest.mark.parametrize("odd", [None, "31", "1x", " 1"])
def test_times_in_a_pattern_are_read_as_strptime_reads_them(pattern, odd):
    cells = [(datetime(2026, 2, 1) + timedelta(seconds=9973 * step)).strftime(pattern) for step in range(200)]
    cells += [datetime(2026, 2, 27).strftime(pattern).replace("27", odd)] if odd else []

    moments = [datetime.strptime(cell, pattern).replace(tzinfo=UTC) for cell in cells[:200]]
    expected = [(moment - EPOCH) // timedelta(milliseconds=1) for moment in moments]
    alone = instants([None, *cells[200:]], "UTC", pattern)[1:].tolist()
    assert instants(cells, "UTC", pattern).tolist() == expected + alone


@pytest.mark.parametrize(
    "odd",
    [
        *(f"{day}T10:00:00Z" for day in ("2026-02-29", "2026-13-01", "2026-00-01", "2026-04-00", "0000-00-00")),
        *(f"2026-03-02T{clock}Z" for clock in ("25:00:00", "10:60:00", "10:00:61", "10:00:0x")),
    ],
)
def test_a_time_that_only_looks_like_its_neighbours_is_unreadable(odd):
    assert instants(["1970-01-02T00:00:00Z"] * 2000 + [odd], "UTC").tolist() == [86_400_000] * 2000 + [BAD_TIME]


@settings(deadline=None)
@given(st.lists(st.sampled_from([None, "", "7", "0742", "1e3", "nan", "true", " web", "web", "é", "-0"]), min_size=1))
def test_a_frame_has_the_features_of_its_cells(cells):
    fields = FieldSettings(categorical=("code",))
    frame = pl.DataFrame({"plain": cells, "code": cells}, {"plain": pl.String, "code": pl.String})
    read = Frame(frame, fields).features(np.arange(len(cells)), fields)
    expected = Table.of({"plain": cells, "code": cells}, len(cells), ["code"])
    assert (read.numbers, read.texts, read.words) == (expected.numbers, expected.texts, expected.words)
    assert read.values.tobytes() == expected.values.tobytes()


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([None, "", "\n", "a", "b", "ab", "a\n", "\na", "é", "abc"]), min_size=1, max_size=4))
def test_a_frame_has_the_texts_of_its_cells(cells):
    column = Frame(pl.DataFrame({"id": cells}, {"id": pl.String}), FieldSettings()).column("id")
    read = [None] * len(cells) if column is None else column
    assert list(read) == [read[at] for at in range(len(read))] == cells


def split(text):
    try:
        blocks = list(Splitter(["a,b,c\n"], io.StringIO(text), ",", 0, "events.csv").blocks())
    except UserError as error:
        return str(error)
    return [
        (number, [cell or None for cell in row])
        for frame, numbers in blocks
        for number, row in zip(numbers.tolist(), frame.rows(), strict=True)
    ]


@settings(deadline=None)
@given(st.lists(st.lists(st.sampled_from(SOUND_CELLS * 5 + ODD_CELLS), max_size=4), max_size=4), st.integers(1, 40))
def test_blocks_are_split_as_the_csv_module_splits_the_file(rows, characters):
    text = "".join(",".join(row) + "\n" for row in rows)
    with patch.object(Splitter, "_sound", return_value=None):
        expected = split(text)
    with patch("streamdrift.files.readers.splitting._CHARACTERS", characters):
        assert split(text) == expected
