"""`record`, `publish` and `check` on a real broker."""

from uuid import uuid4

from streamdrift.files import recordings
from streamdrift.kafka.client.topics import partition_counts
from streamdrift.times import HOUR, YEAR, instant
from tests.kafka.payments import START, payments, written

ONE = ("cards",)
KEEP = {"retention.ms": -1, "message.timestamp.after.max.ms": 100 * YEAR}


def recorded(file):
    return sorted(
        (block.topic, block.partition, *record)
        for block, _ in recordings.blocks(file)
        for record in zip(block.offsets, block.timestamps, block.keys, block.values, strict=True)
    )


def held(rig, *topics):
    return sorted((r.topic, r.partition, r.offset, r.timestamp, r.key, r.value) for t in topics for r in rig.read(t))


def test_a_recording_keeps_all_that_was_committed_and_joins_no_group(rig_with, tmp_path):
    rig = rig_with(f"topics.labels=labels-{uuid4().hex}")
    rig.create(4)
    rig.create(2, rig.topics.labels)
    for partition in range(3):
        rig.send([*payments(hours=2, seed=partition), None, b"", b"\xff\0\n"], partition)
    rig.send([{"id": "0-1", "label": 1}], topic=rig.topics.labels)
    producer = rig.cluster.producer(transactional_id=uuid4().hex)
    producer.init_transactions()
    for value, end in ((b"kept", producer.commit_transaction), (b"aborted", producer.abort_transaction)):
        producer.begin_transaction()
        producer.send(rig.topics.scored, value, partition=0).get()
        end()
    producer.close()

    groups = {group["group_id"] for group in rig.admin.list_groups()}
    said = rig.call("record", rig.topics.scored, file := tmp_path / "all.rec")
    assert f"1 record of {rig.topics.labels}" in said
    assert recorded(file) == held(rig, rig.topics.scored, rig.topics.labels)
    assert {b"kept", b"aborted"} & {value for *_, value in recorded(file)} == {b"kept"}
    assert {group["group_id"] for group in rig.admin.list_groups()} <= groups
    assert file.stat().st_size < sum(len(value or b"") for *_, value in recorded(file)) / 3


def test_a_range_goes_by_record_timestamps_and_a_wild_one_does_not_end_it(rig, tmp_path):
    events = payments(hours=6, models=ONE)
    events[300]["ts"] += 50 * YEAR
    rig.create(2, **KEEP)
    rig.send(events, stamp=lambda event: event["ts"])
    since, until, file = START + 2 * HOUR, START + 4 * HOUR, tmp_path / "range.rec"
    local = instant(until + 9 * HOUR).replace(tzinfo=None)
    rig.call(
        "record",
        rig.topics.scored,
        file,
        "--since",
        instant(since),
        "--until",
        local,
        overrides=["window.timezone=Asia/Tokyo"],
    )
    assert recorded(file) == [record for record in held(rig, rig.topics.scored) if since <= record[3] < until]
    assert len(recorded(file)) > 200

    before = file.read_bytes()
    for arguments, advice in (
        ([rig.topics.scored, file], "pass --overwrite"),
        ([rig.topics.scored, file, "--overwrite", "--until", "2001-01-01"], "has no records to save"),
        ([rig.topics.scored, file, "--overwrite", "--since", "03/04/2026"], "is not a time"),
        ([rig.topics.scored + "s", file, "--overwrite"], f"Did you mean {rig.topics.scored}?"),
    ):
        assert advice in rig.call("record", *arguments, status=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_publish_keeps_to_a_rate(rig, tmp_path):
    rig.call("publish", written(payments(hours=1, models=ONE)[:41], tmp_path), "--rate", 20)
    stamps = sorted(record.timestamp for record in rig.read(rig.topics.scored))
    assert len(stamps) == 41
    assert stamps[-1] - stamps[0] >= 1000  # of two seconds: the first record may be held up


def test_check_shows_how_events_are_read_and_changes_nothing(rig_with):
    rig = rig_with(f"topics.labels=labels-{uuid4().hex}", "reference.windows=48")
    rig.create(3)
    rig.create(1, rig.topics.labels)
    assert "has no records yet" in rig.call("check")
    events = payments(hours=24, models=ONE, per_hour=200)
    for row, event in enumerate(events):
        event["features"] |= {"card": f"4111-{row}", "[red]\n": row % 2}
    rig.send([*events, b"noise", {"ts": START, "score": 0.5, "model": "cards"}])
    rig.send([{"id": "0-1", "label": 1}, *events[:2]], topic=rig.topics.labels)
    said = rig.call("check")
    for line in (
        f"Of the last {len(events) + 2:,} records",
        "1 rejected: the record is not JSON",
        "See partition 1, offset 1583.",
        "1 late: its window had closed",
        "`model_version` not found",
        r"Features: [red]\n, age, amount.",
        "Left out: card (an identifier).",
        "2 are full labels and 1 bare",
        "this is the smallest change in it that could stand out",
        "In three days: a rise to",
        "Ready to run.",
    ):
        assert line in said
    assert 190 < int(said.partition("a window of 1h has about ")[2].split()[0]) < 210
    assert 23 <= int(said.partition("the first verdict comes in about ")[2].partition("h")[0]) <= 27
    assert "4111" not in said
    assert not partition_counts(rig.admin, [rig.topics.drift, rig.layout.state])


def test_check_fails_with_the_fix_for_what_would_spoil_the_verdicts(rig):
    assert f"shows no topic {rig.topics.scored}" in rig.call("check", status=2)
    rig.create(2)
    rig.send(payments(hours=24, models=ONE, per_hour=20))
    for override, advice in {
        "window.size=1h": "Try: --set window.size=6h",
        "fields.score=proba": "Try: --set fields.score=score",
        "fields.label=model": "set values.positive and values.negative",
        "window.size=100": "Use a duration",
    }.items():
        assert advice in rig.call("check", overrides=[override], status=2)
