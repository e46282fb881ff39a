"""Event time across partitions, and what the first stage lets in."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamdrift.config import limits, load
from streamdrift.engine.judge.clock import Clock, model_reach
from streamdrift.engine.messages import ModelProgress, PartitionWatermark, Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import DAY, HOUR, MINUTE, NO_TIME, SECOND
from tests.kafka.payments import START, encoded

A, B, LABELS = Source(False, 0), Source(False, 1), Source(True, 0)
MODEL = 1  # its key
WALL = START + 1000 * DAY


def mark(source, second, watermark, quiet=None):
    models = {} if source.labels else {MODEL: ModelProgress(watermark, watermark)}
    return PartitionWatermark(source, WALL + second * SECOND, watermark, quiet, models=models)


def advance(clock, marks):
    scored = [mark for mark in marks if not mark.source.labels]
    clock.advance(model_reach(MODEL, scored, MINUTE, clock.time, NO_TIME, hurried=False), marks)


def read(summariser, settings, events):
    payloads = Payloads(list(map(encoded, events)), settings.fields)
    return summariser.read(A, payloads, np.full(len(events), WALL), WALL).tolist()


def test_a_partition_with_lag_is_waited_for_however_long():
    clock = Clock()
    advance(clock, [mark(A, 10_000, START + DAY), mark(B, 10_000, START)])
    assert clock.time == START


def test_an_idle_partition_is_passed_only_once_it_is_seen_idle_again():
    clock = Clock()
    advance(clock, [mark(A, 2, START + DAY), mark(B, 0, START, quiet=HOUR)])
    advance(clock, [mark(A, 4, START + DAY), mark(B, 0, START, quiet=HOUR)])
    assert clock.time == NO_TIME
    advance(clock, [mark(A, 4, START + DAY), mark(B, 3, START, quiet=HOUR)])
    assert clock.time == START + DAY


def test_an_idle_partition_that_has_filled_meanwhile_loses_nothing():
    clock = Clock()
    advance(clock, [mark(A, 2, START + DAY), mark(B, 0, START, quiet=HOUR)])
    advance(clock, [mark(A, 2, START + DAY), mark(B, 3, START + HOUR)])
    assert clock.time == START + HOUR


def test_when_all_are_idle_event_time_moves_on_by_the_time_that_passes():
    clock = Clock()
    for second in (100, 200, 300):
        advance(clock, [mark(source, second, START, quiet=second * SECOND) for source in (A, B)])
    assert clock.time == START + 200 * SECOND - MINUTE


def test_unread_labels_hold_event_time_back():
    clock = Clock()
    advance(clock, [mark(A, 0, START + DAY), mark(LABELS, 0, START)])
    assert clock.time == START


def test_the_night_that_daylight_saving_ends_loses_and_doubles_no_window():
    settings = load(None, ["window.timezone=Europe/London"])
    moments = [datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(minutes=minute) for minute in range(6 * 60)]
    events = [{"ts": f"{at.astimezone(ZoneInfo('Europe/London')):%Y-%m-%d %H:%M}", "score": 0.5} for at in moments]
    position, summaries = "", []
    for at in range(0, len(events), 60):  # with a restart on every hour
        summariser = Summariser(settings, {A: position}, WALL)
        assert not any(read(summariser, settings, events[at : at + 60]))
        summaries += list(summariser.flush(WALL, [A], ()))[:-1]
        position = summariser.note(A)
    assert [(summary.slot.window, summary.events) for summary in summaries] == [
        (moment.timestamp() * SECOND, 60) for moment in moments[::60]
    ]


def test_retired_versions_give_up_their_places():
    settings = load()
    summariser = Summariser(settings, {A: ""}, WALL)
    for day in (0, 2, 4):
        events = [{"ts": START + day * DAY, "score": 0.5, "model_version": f"{day}.{n}"} for n in range(101)]
        assert read(summariser, settings, events) == [Reason.NONE] * limits.VERSIONS + [Reason.TOO_MANY_VERSIONS]
