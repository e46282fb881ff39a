"""Recordings as files: whole or absent, and readable by later releases."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.errors import UserError
from streamdrift.files import recordings
from streamdrift.files.publishing import payloads
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.block import Block
from streamdrift.times import DAY
from tests.kafka.payments import START, encoded, payments, written

FORMAT_1 = Path(__file__).with_name("format-1.rec")
EVENTS = payments(hours=3, models=("cards",))


def block(events, first=0, partition=0):
    offsets = list(range(first, first + len(events)))
    return Block(
        "scored-events", partition, offsets, [START + DAY] * len(events), [None] * len(events), [*map(encoded, events)]
    )


def test_a_recording_of_format_1_is_still_read():
    """Made once by `streamdrift record`, and never to be made again: Avro on two partitions, with a labels topic."""
    result = replay(FORMAT_1, load(None, ["retraining.period=null"]))
    assert result.intake.outcomes == {Reason.NONE: 110, Reason.TOMBSTONE: 1, Reason.NOT_JSON: 1}
    assert result.intake.label_records == {Reason.NONE: 20}
    assert str(result.intake.examples[Reason.NOT_JSON][0]) == "partition 1, offset 55"
    assert [(window.model, window.start.isoformat()) for window in result.windows] == [
        ("cards", f"2024-10-04T0{hour}:00:00+00:00") for hour in range(3)
    ]
    first = json.loads(next(payloads(FORMAT_1, load())))
    assert (first["id"], sorted(first["features"])) == ("0-0", ["age", "amount"])


def test_a_later_format_is_refused_by_its_number(tmp_path):
    with ZipFile(file := tmp_path / "later.rec", "w") as archive:
        archive.writestr("streamdrift-recording", "3")
    with pytest.raises(UserError, match="format 3, and this release reads formats up to 2"):
        replay(file, load())


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_recording_that_is_cut_off_is_refused(tmp_path, kept):
    whole = FORMAT_1.read_bytes()
    (file := tmp_path / "cut.rec").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match="cut off or damaged"):
        replay(file, load())


def test_a_changed_byte_is_noticed(tmp_path):
    content = bytearray(FORMAT_1.read_bytes())
    content[1000] ^= 1
    (file := tmp_path / "changed.rec").write_bytes(content)
    with pytest.raises(UserError, match="cut off or damaged"):
        replay(file, load())


def test_a_recording_is_known_by_its_content_whatever_its_name(tmp_path):
    assert replay(Path(shutil.copy(FORMAT_1, tmp_path / "events.zip")), load()).intake.summarised == 110


def test_nothing_is_under_the_name_until_all_is_written(tmp_path):
    def interrupted():
        yield block(EVENTS)
        assert file.read_bytes() == b"older"
        raise KeyboardInterrupt

    (file := tmp_path / "scored.rec").write_bytes(b"older")
    with pytest.raises(KeyboardInterrupt):
        recordings.write(file, interrupted(), load(), overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]
    recordings.write(file, [block(EVENTS)], load(), overwrite=True)
    assert [found for found, _ in recordings.blocks(file)] == [block(EVENTS)]
    assert file.stat().st_mode & 0o077 == 0


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    def blocks():
        file.write_bytes(b"another's")
        yield block(EVENTS)

    with pytest.raises(UserError, match="pass --overwrite"):
        recordings.write(file := tmp_path / "scored.rec", blocks(), load())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"another's"]


@pytest.mark.parametrize(("name", "advice"), [(".", "is not a file"), ("absent/a.rec", "No such file or directory")])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name, advice):
    with pytest.raises(UserError, match=advice):
        recordings.write(tmp_path / name, [block(EVENTS)], load(), overwrite=True)


def test_a_recording_among_other_files_is_refused(tmp_path):
    written(EVENTS, tmp_path)
    shutil.copy(FORMAT_1, tmp_path)
    with pytest.raises(UserError, match="both recordings and other files"):
        replay(tmp_path, load())


def test_a_labels_topic_that_was_not_recorded_is_named(tmp_path):
    recordings.write(file := tmp_path / "scored.rec", [block(EVENTS)], load())
    result = replay(file, load(None, ["topics.labels=chargebacks"]))
    assert any("no record of chargebacks" in notice.text for notice in result.notices)


def test_recordings_that_overlap_count_each_record_once(tmp_path):
    recordings.write(tmp_path / "monday.rec", [block(EVENTS[:200])], load())
    recordings.write(tmp_path / "tuesday.rec", [block(EVENTS[150:], first=150)], load())
    result = replay(tmp_path, load())
    assert result.intake.outcomes == {Reason.NONE: len(EVENTS)}
    assert any("50 records" in notice.text for notice in result.notices)
