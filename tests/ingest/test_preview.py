"""`check` reads a sample of a topic as `run` would."""

import time

from streamdrift.advice.preview import preview
from streamdrift.config import load
from streamdrift.files import recordings
from streamdrift.files.inputs import Input
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.block import Block
from streamdrift.times import HOUR
from tests.kafka.payments import encoded, payments


def test_a_fast_clock_that_also_stamps_its_records_makes_no_other_event_late(tmp_path):
    settings, now, events = load(), time.time_ns() // 1_000_000, payments(8, models=("cards",))
    events[300:300] = [{"ts": now + HOUR, "score": 0.5, "model": "cards"}] * 20
    stamps = [now + HOUR * (300 <= at < 320) for at in range(len(events))]
    block = Block(
        settings.topics.scored, 0, [*range(len(events))], stamps, [None] * len(events), [*map(encoded, events)]
    )
    recordings.write(tmp_path / "sample.rec", [block], settings)
    outcomes = preview(Input(tmp_path / "sample.rec", settings)).intake.outcomes
    assert outcomes == {Reason.NONE: len(events) - 20, Reason.FUTURE: 20}
