"""Windows close when every partition has passed them: none early, and none never."""

import time
from contextlib import closing

import pytest

from streamdrift.backtest.replaying import replay
from streamdrift.kafka.client.topics import partition_counts
from streamdrift.times import DAY, HOUR, MINUTE, millis
from tests.kafka.payments import START, encoded, outputs_of, payments
from tests.kafka.rig import until

ONE = ("cards",)


def calm(hours, **options):
    return payments(hours, models=ONE, drift=lambda _: False, **options)


def hours_judged(copy):
    return ((copy.metric("last_window_timestamp_seconds") or 0) * 1000 - START) / HOUR


def test_an_empty_partition_holds_nothing_up(rig):
    rig.create(3)
    events = calm(6)
    rig.send(events[0::2], partition=0)
    rig.send(events[1::2], partition=1)
    copy = rig.start()
    until(lambda: hours_judged(copy) == 5)
    assert copy.metric("events_late_total") == 0


def test_a_partition_weeks_behind_is_waited_for_and_the_others_pause(rig):
    rig.create(2)
    events = calm(3 * 168, per_hour=4)
    ahead, behind = events[0::2], events[1::2]
    rig.send(behind[:20], partition=1)
    rig.send(ahead[:-100], partition=0)
    copy = rig.start()
    until(lambda: copy.metric("events_read_total") == len(ahead) - 80)
    rig.settle()
    rig.send(ahead[-100:], partition=0)
    until(lambda: copy.metric("lag_offsets", topic=rig.topics.scored) == 100)
    assert hours_judged(copy) <= (behind[19]["ts"] - START) / HOUR

    rig.send(behind[20:], partition=1)
    until(lambda: copy.metric("events_summarised_total") == len(events))
    until(lambda: hours_judged(copy) > 3 * 168 - 24)


def test_a_partition_added_while_it_runs_is_read(rig):
    rig.create(1)
    events = calm(6)
    rig.send(events[:200])
    copy = rig.start()
    until(lambda: copy.metric("events_read_total") == 200)
    rig.admin.create_partitions({rig.topics.scored: 2})
    until(lambda: copy.metric("lag_offsets", topic=rig.topics.scored, partition="1") == 0)
    rig.send(events[201:220:2], partition=1)
    rig.send(events[200::2], partition=0)
    rig.settle()
    assert hours_judged(copy) <= 1
    rig.send(events[221::2], partition=1)
    until(lambda: copy.metric("events_summarised_total") == len(events))
    until(lambda: hours_judged(copy) == 5)


@pytest.mark.parametrize("unusable", [False, True], ids=["stops", "turns_unreadable"])
def test_a_stream_that_yields_nothing_does_not_stay_stable(rig, unusable):
    rig.create(2)
    events, hasty = iter(calm(1000, per_hour=100)), ("window.idle=2s", "window.lateness=1s")
    rig.send(next(events) for _ in range(3000))
    copy = rig.start(*hasty)

    def fed_until_stable():
        rig.send(next(events) for _ in range(20))
        return copy.metric("verdict", verdict="stable")

    def starved():
        rig.send([b"noise"] * 10 * unusable)
        return copy.metric("silence_seconds") > 6

    until(fed_until_stable)
    until(starved)
    assert (copy.metric("verdict", verdict="stable"), copy.metric("verdict", verdict="insufficient")) == (0, 1)
    reached = copy.metric("event_time_timestamp_seconds")
    until(lambda: starved() and copy.metric("event_time_timestamp_seconds") > reached)
    assert copy.metric("event_time_timestamp_seconds") * 1000 < START + 50 * DAY  # not the wall clock

    copy.stop()
    stopped, again = time.monotonic(), rig.start(*hasty)
    # It is zero while noise is still unread. A silence that began again at the restart would never come to this.
    until(lambda: (again.metric("silence_seconds") or 0) > 4 + time.monotonic() - stopped)


def test_an_open_upstream_transaction_is_waited_for(rig):
    rig.create(2)
    events = calm(6)
    rig.send(events[0::2], partition=0)
    with closing(rig.cluster.producer(transactional_id=rig.topics.scored, transaction_timeout_ms=5 * MINUTE)) as flink:
        flink.init_transactions()
        flink.begin_transaction()
        for event in events[1::2]:
            flink.send(rig.topics.scored, encoded(event), partition=1)
        flink.flush()
        copy = rig.start("window.idle=1s")
        until(lambda: copy.metric("stalled_seconds", model="") > 3)
        assert copy.metric("lag_offsets", topic=rig.topics.scored, partition="1") == len(events[1::2])
        assert copy.metric("last_window_timestamp_seconds") is None
        flink.commit_transaction()
    until(lambda: copy.metric("events_summarised_total") == len(events))
    until(lambda: hours_judged(copy) == 5)


def test_a_topic_made_anew_with_fewer_partitions_is_judged_on(rig):
    rig.create(3)
    events = calm(6)
    rig.send(events[:300])
    copy = rig.start()
    until(lambda: copy.metric("events_read_total") == 300)
    rig.admin.delete_topics([rig.topics.scored])
    until(lambda: not partition_counts(rig.admin, [rig.topics.scored]))
    rig.create(2)
    rig.send(events[300:])
    until(lambda: copy.metric("events_summarised_total") == len(events))
    until(lambda: hours_judged(copy) == 5)


def test_a_recording_follows_what_run_decided_by_its_clock(rig, tmp_path):
    now = time.time_ns() // 1_000_000
    events = [event | {"ts": event["ts"] - START + now // HOUR * HOUR - 4 * HOUR} for event in calm(4)]
    rig.create(1)
    rig.send(events, stamp=lambda event: event["ts"])
    rig.send([events[-1] | {"ts": now + 50 * MINUTE}] * 20, stamp=lambda event: event["ts"])
    copy = rig.start()
    until(lambda: (copy.metric("last_window_timestamp_seconds") or 0) * 1000 > events[-1]["ts"] - HOUR)
    rig.send(events[:3], stamp=lambda event: event["ts"])  # by their timestamps, these are not delayed at all
    until(lambda: copy.metric("events_late_total") == 3)
    copy.stop()
    assert "Left out, of model cards: 20 future, 3 late." in rig.call("check")

    rig.call("record", rig.topics.scored, file := tmp_path / "scored.rec")
    result = replay(file, rig.settings)
    assert (result.intake.summarised, result.intake.late, result.intake.rejected) == (len(events), 3, 20)
    assert max(millis(window.start) for window in result.windows) < now
    assert outputs_of(result) == rig.outputs()
