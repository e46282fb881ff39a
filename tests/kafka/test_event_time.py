"""No good event is lost at the default settings, whatever happens upstream. Kafka and the clock are simulated."""

from collections import Counter

import pytest

from streamdrift.cli.findings import say_account
from streamdrift.config import limits
from streamdrift.times import DAY, HOUR, MINUTE, SECOND, YEAR, millis
from tests.kafka.memory import Simulation, counted
from tests.kafka.payments import START


def events(end, span=MINUTE, count=6, model="cards", shift=0):
    """Those of the `span` before `end`, dated by a clock that is `shift` ahead."""
    return [{"ts": end - span + row * span // count + shift, "score": 0.1, "model": model} for row in range(count)]


class Producer:
    """Sends a model's events, `delay` after they happen, and remembers them."""

    def __init__(self, sim, model="cards", partition=None, delay=0):
        self.sim, self.model, self.partition, self.delay = sim, model, partition, delay
        self.held, self.sent = [], []

    def hold(self):
        self.held += events(self.sim.now - self.delay, self.sim.tick, model=self.model)

    def send(self):
        self.hold()
        self.sim.send(self.held, self.partition)
        self.sent, self.held = self.sent + self.held, []

    def in_batches(self, every, minute=0):
        return lambda: self.send() if self.sim.now % every == minute * MINUTE else self.hold()


def together(*actions):
    return lambda: [action() for action in actions]


def by_hour(sent):
    return Counter((event["model"], event["ts"] // HOUR * HOUR) for event in sent)


def assert_all_counted(sim, *producers):
    """Once the topic has been silent for long enough."""
    sim.tick = 10 * MINUTE
    sim.run(4 * HOUR)
    assert sim.counted() == by_hour(event for producer in producers for event in producer.sent)


def delays(sim, model="cards"):
    """How long after its end each window was judged."""
    return [at - start - HOUR for (own, _, start), at in sorted(sim.judged_at.items()) if own == model]


def test_a_steady_stream_is_judged_within_minutes():
    sim = Simulation(partitions=3, copies=2)
    sim.run(3 * HOUR + 10 * MINUTE, Producer(sim).send)
    assert len(delays(sim)) == 3
    assert max(delays(sim)) <= 4 * MINUTE


@pytest.mark.parametrize("stamped_too", [False, True], ids=["true timestamps", "wrong timestamps"])
@pytest.mark.parametrize(("wild", "ahead", "lull"), [(20, 30 * DAY, 0), (2, 3 * DAY, 3 * HOUR), (500, HOUR, 0)])
def test_only_events_from_the_future_are_set_aside(wild, ahead, lull, stamped_too, tmp_path):
    sim = Simulation(tick=5 * MINUTE)
    producer = Producer(sim)
    sim.run(90 * MINUTE, producer.send)
    places = sim.send(events(sim.now, count=wild, shift=ahead), timestamp=sim.now + ahead if stamped_too else None)
    sim.run(sim.tick + lull)
    sim.crash()
    sim.run(2 * HOUR, producer.send)
    assert_all_counted(sim, producer)
    assert [(int(r.headers["offset"]), r.headers["reason"]) for r in sim.rejected()] == [
        (offset, "future") for _, offset in places
    ]
    assert sim.account().losses == {"cards": {"future": wild}}
    assert counted(sim.replayed(tmp_path).windows) == sim.counted()


@pytest.mark.parametrize(("hosts", "sticky"), [(3, False), (10, True)])
def test_a_host_that_writes_local_time_costs_the_others_nothing_and_is_reported(hosts, sticky, caplog):
    sim, good = Simulation(partitions=3, tick=5 * MINUTE), Producer(None)

    def send():
        for host in range(hosts):
            own = events(sim.now, sim.tick, count=20, shift=2 * HOUR if host == 0 else 0)
            sim.send(own, (host + sim.now // sim.tick) % 3 if sticky else None)
            good.sent += own if host else []

    sim.run(4 * HOUR, send)
    assert_all_counted(sim, good)
    assert {window.verdict for window in sim.windows.values()} == {"reference"}
    assert sim.metric("events_rejected_total", reason="future") == len(good.sent) / (hosts - 1)
    assert "mend the producer's clock" in caplog.text


@pytest.mark.parametrize("shift", [4 * MINUTE, -20 * MINUTE])
def test_a_host_whose_clock_is_minutes_off_loses_nothing(shift):
    sim = Simulation()
    good, odd = Producer(sim), Producer(sim, delay=-shift)

    def send_by_its_clock():
        odd.sent += (own := events(sim.now + shift, count=30))
        sim.send(own, timestamp=sim.now + shift)

    sim.run(3 * HOUR, together(good.send, send_by_its_clock))
    assert_all_counted(sim, good, odd)


def test_a_record_without_a_time_does_not_spoil_a_backfill():
    sim, past = Simulation(start=START + YEAR), events(START + 4 * HOUR, 4 * HOUR, count=400)
    sim.send([{"score": 0.5, "model": "cards"}, *past[:200], {"score": 0.5, "model": "cards"}, *past[200:]])
    sim.run(5 * MINUTE)
    assert sim.counted() == by_hour(past[:300])
    assert sim.account().summarised == 402


def test_timestamps_in_seconds_are_no_evidence_against_an_event():
    sim = Simulation()
    sim.send(events(sim.now), timestamp=sim.now // SECOND)
    sim.run(2 * MINUTE)
    assert sim.account().summarised == 6


@pytest.mark.parametrize("backfill", [False, True], ids=["live", "backfill"])
def test_labels_from_the_future_hold_up_no_others(backfill):
    sim = Simulation("topics.labels=labels", tick=5 * MINUTE, start=START + (YEAR if backfill else 0))

    def label(count, time):
        sim.send([{"id": "unknown", "label": 1, "label_ts": time}] * count, topic="labels")

    for turn in range(1, 25):
        time = START + turn * sim.tick
        sim.send(events(time, sim.tick))
        label(20 if turn == 3 else 0, time + 30 * DAY)
        label(10, time)
        sim.run(sim.tick)
    assert sim.metric("labels_read_total") == 260
    assert sim.metric("labels_rejected_total", reason="future") == (0 if backfill else 20)
    assert sim.counted()


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("every", [15 * MINUTE, HOUR])
def test_batches_lose_nothing(every, partitions):
    sim = Simulation(partitions=partitions, tick=5 * MINUTE)
    producer = Producer(sim)
    sim.run(5 * HOUR, producer.in_batches(every, minute=10))
    assert max(delays(sim)) <= 20 * MINUTE
    assert_all_counted(sim, producer)


def test_hourly_batches_in_no_order_lose_nothing():
    sim = Simulation(partitions=2, tick=5 * MINUTE, poll_records=10)
    producer = Producer(sim)

    def send():
        producer.held.reverse()
        producer.in_batches(HOUR, minute=30)()

    sim.run(5 * HOUR, send)
    assert_all_counted(sim, producer)


def test_a_stall_is_reported_within_minutes_and_loses_nothing(caplog):
    sim = Simulation("reference.windows=2", partitions=2)
    producer = Producer(sim)
    sim.run(3 * HOUR + 55 * MINUTE, producer.send)
    assert sim.metric("verdict", verdict="stable") == 1
    sim.run(4 * MINUTE, producer.hold)
    assert sim.metric("verdict", verdict="insufficient") == 1
    sim.run(6 * MINUTE, producer.hold)
    assert sim.metric("silence_seconds") == pytest.approx(600, abs=10)
    assert "has had no event for 5 minutes" in caplog.text
    sim.run(10 * MINUTE, producer.send)
    assert_all_counted(sim, producer)


def test_silence_is_waited_out_for_window_idle_and_then_windows_close():
    sim = Simulation(tick=5 * MINUTE)
    sim.run(55 * MINUTE, Producer(sim).send)
    sim.run(3 * HOUR)
    (delay,) = delays(sim)
    assert sim.settings.window.idle < delay <= sim.settings.window.idle + 3 * sim.tick


def test_a_partition_that_never_had_events_is_not_waited_for():
    sim = Simulation(partitions=3)
    sim.run(HOUR + 5 * MINUTE, Producer(sim, partition=1).send)
    assert len(delays(sim)) == 1


def test_a_partition_that_dies_delays_verdicts_only_once():
    sim = Simulation(partitions=2, tick=5 * MINUTE)
    both, one = Producer(sim), Producer(sim, partition=0)
    sim.run(50 * MINUTE, both.send)
    sim.run(3 * HOUR + 30 * MINUTE, one.send)
    assert delays(sim)[0] > HOUR
    assert delays(sim)[-1] <= 3 * sim.tick
    assert_all_counted(sim, both, one)


def test_a_thin_stream_on_many_partitions_is_judged_within_the_hour():
    sim = Simulation(partitions=6, tick=5 * MINUTE)
    sim.run(10 * HOUR, lambda: sim.send(events(sim.now, count=1)))
    assert max(delays(sim)[4:]) <= 45 * MINUTE


@pytest.mark.parametrize("length", [10 * MINUTE, 3 * HOUR])
def test_an_open_transaction_is_lag_and_not_silence(length):
    sim = Simulation(partitions=2, tick=5 * MINUTE)
    plain, flink = Producer(sim, partition=0), Producer(sim, partition=1)
    sim.run(55 * MINUTE, together(plain.send, flink.send))
    sim.begin_transaction(1)
    sim.run(length, together(plain.send, flink.send))
    assert sim.metric("lag_offsets", topic=sim.topics.scored) == 6 * length // sim.tick
    assert not sim.counted()
    sim.commit_transaction(1)
    assert_all_counted(sim, plain, flink)


def test_a_producer_whose_transaction_is_always_open_gets_prompt_verdicts():
    sim = Simulation()
    producer = Producer(sim)

    def send():
        if sim.now % (3 * MINUTE) == MINUTE:
            sim.commit_transaction(0)
            sim.begin_transaction(0)
        producer.send()

    sim.run(HOUR + 10 * MINUTE, send)
    assert len(delays(sim)) == 1


@pytest.mark.parametrize("backlog", [False, True], ids=["live", "backlog"])
@pytest.mark.parametrize("delay", [65 * MINUTE, 7 * HOUR])
def test_a_small_model_that_is_scored_late_is_judged_and_delays_no_other(delay, backlog, tmp_path):
    sim = Simulation(partitions=3, tick=5 * MINUTE, poll_records=200)
    large, small = [Producer(sim) for _ in range(5)], Producer(sim, "loans", delay=delay)
    for turn in range(72):
        together(*(producer.send for producer in large), *([small.send] if turn > 15 else []))()
        if backlog:
            sim.kafka.now += sim.tick
        else:
            sim.run(sim.tick)
    assert backlog or max(delays(sim)) <= 3 * sim.tick
    assert_all_counted(sim, *large, small)
    assert counted(sim.replayed(tmp_path).windows) == sim.counted()


def test_a_model_in_hourly_batches_beside_a_steady_one():
    sim = Simulation(partitions=2, tick=5 * MINUTE)
    steady, hourly = Producer(sim), Producer(sim, "loans")
    sim.run(5 * HOUR, together(steady.send, hourly.in_batches(HOUR, minute=40)))
    assert max(delays(sim)) <= 3 * sim.tick
    assert_all_counted(sim, steady, hourly)


def test_a_model_that_falls_hours_behind_for_good_is_judged_again():
    sim = Simulation(tick=5 * MINUTE)
    steady, slowed = Producer(sim), Producer(sim, "loans")
    sim.run(5 * HOUR, together(steady.send, slowed.send))
    slowed.delay = 4 * HOUR
    sim.run(8 * HOUR, together(steady.send, slowed.send))
    assert [sim.counted()["loans", START + hour * HOUR] for hour in (5, 6, 7)] == [72] * 3


def test_a_topic_made_anew_with_fewer_partitions_carries_on():
    sim = Simulation(partitions=3, copies=2, tick=5 * MINUTE)
    producer = Producer(sim)
    sim.run(90 * MINUTE, producer.send)
    sim.kafka.create(sim.topics.scored, 2)
    sim.run(2 * HOUR, producer.send)
    assert len(delays(sim)) == 3
    assert_all_counted(sim, producer)


def test_a_commit_that_outlives_its_topic_skips_nothing_of_the_next():
    sim = Simulation(tick=5 * MINUTE)
    producer = Producer(sim)
    sim.run(20 * MINUTE, producer.send)
    late_commit = dict(sim.kafka.committed["summarise"])
    sim.kafka.create(sim.topics.scored, 1)
    sim.kafka.committed["summarise"] = late_commit
    for _ in range(8):  # more than the old topic had, before any copy looks
        sim.kafka.now += 5 * MINUTE
        producer.send()
    sim.run(2 * HOUR, producer.send)
    assert_all_counted(sim, producer)


def test_a_straggler_whose_window_was_judged_is_counted_named_and_followed_by_replay(tmp_path):
    sim = Simulation(tick=5 * MINUTE)
    producer = Producer(sim)
    sim.run(HOUR + 20 * MINUTE, producer.send)
    ((_, second_stage),) = sim.send(events(START + HOUR, count=1))
    sim.run(2 * HOUR, producer.send)
    ((_, first_stage),) = sim.send(old := events(START + HOUR, count=1))
    assert_all_counted(sim, producer)

    named, whole = sim.rejected()
    assert named.value == b""
    assert {"reason": "late", "model": "cards", "events": "1"}.items() <= named.headers.items()
    assert int(named.headers["offset"]) == int(named.headers["last_offset"]) == second_stage
    assert (int(whole.headers["offset"]), whole.headers["reason"]) == (first_stage, "late")
    assert str(old[0]["ts"]).encode() in whole.value
    account = sim.account()
    assert (account.summarised, account.late, account.losses) == (len(producer.sent), 2, {"cards": {"late": 2}})
    assert sim.metric("model_events_lost_total", model="cards", reason="late") == sim.metric("events_late_total") == 2

    assert counted(sim.replayed(tmp_path).windows) == sim.counted()
    assert counted(sim.replayed(tmp_path, follow=False).windows) - sim.counted() == {("cards", START): 1}


def test_replay_gives_the_drift_event_of_a_window_that_silence_closed(tmp_path):
    sim = Simulation("reference.windows=12", "alerts.rule=classic", "alerts.exceeded=1", tick=30 * MINUTE)
    for hours, score in ((14, 0.1), (1, 0.8)):
        scores = [score + row / 2000 for row in range(200)]

        def send(scores=scores):
            sim.send(event | {"score": own} for event, own in zip(events(sim.now, sim.tick, 200), scores, strict=True))

        sim.run(hours * HOUR, send)
    sim.run(4 * HOUR)
    (event,) = sim.replayed(tmp_path).events
    assert millis(event.window.end) == START + 15 * HOUR
    assert [record.headers["ce_id"] for record in sim.kafka.topics[sim.topics.drift][0].records] == [event.id]


def hanging_transaction(sim):
    sim.begin_transaction(0)
    sim.begin_transaction(1)
    return Producer(sim).send


def frozen_clock(sim):
    frozen = events(sim.now)
    return lambda: sim.send(frozen)


def unread_partition(sim):
    sim.kafka.topics[sim.topics.scored].append(type(sim.kafka.topics[sim.topics.scored][0])())
    return Producer(sim, partition=0).send


@pytest.mark.parametrize("fault", [hanging_transaction, frozen_clock, unread_partition])
def test_input_without_progress_shows_in_the_metrics_and_in_check_within_the_hour(fault, capsys):
    sim = Simulation(partitions=2)
    sim.run(30 * MINUTE, Producer(sim).send)
    assert sim.metric("stalled_seconds") < 5 * 60
    assert not say_account(sim.account(), sim.settings)
    sim.run(55 * MINUTE, fault(sim))
    assert sim.metric("stalled_seconds") > 50 * 60
    assert "has stood still for" in say_account(sim.account(), sim.settings)[0]
    assert "Model cards" not in capsys.readouterr().out


def test_the_wait_between_batches_is_no_stall():
    sim = Simulation(partitions=2, tick=5 * MINUTE)
    send, stalls = Producer(sim).in_batches(HOUR), []
    sim.run(4 * HOUR, together(send, lambda: stalls.append(sim.metric("stalled_seconds") or 0)))
    assert max(stalls) <= 2 * sim.tick / SECOND


def test_the_watermarks_of_more_models_than_an_offset_has_room_for_outlast_a_restart():
    sim = Simulation(start=START + YEAR)
    sim.send(events(START + 5 * HOUR, model=f"m{n}", count=1)[0] for n in [*range(150), *range(150)])
    sim.run(2 * MINUTE)
    sim.crash()
    sim.send(events(START, model="m7", count=1))
    sim.run(2 * MINUTE)
    (late,) = sim.rejected()
    assert late.value
    assert sim.account().summarised == 300


def test_a_judge_that_is_running_out_of_room_stops_waiting_and_refuses_nothing(monkeypatch):
    monkeypatch.setattr(limits, "OPEN_EVENTS", 600)
    sim = Simulation("window.size=1m", partitions=2)
    both, one = Producer(sim), Producer(sim, partition=0)
    sim.run(10 * MINUTE, both.send)
    sim.run(50 * MINUTE, one.send)
    assert len(sim.counted()) > 30
    assert sim.account().summarised == len(both.sent + one.sent)


def test_labels_that_never_began_show_until_one_comes():
    sim = Simulation("topics.labels=labels", tick=10 * MINUTE)
    sim.run(2 * HOUR, Producer(sim).send)
    assert sim.metric("labels_awaited_timestamp_seconds") == (START + HOUR) / SECOND
    sim.run(3 * HOUR, lambda: sim.send(event | {"label": 0} for event in events(sim.now)))
    assert sim.metric("labels_awaited_timestamp_seconds") is None


def test_a_rejected_record_loses_what_any_model_excludes():
    sim = Simulation("models.loans.fields.exclude=[iban]")
    sim.send([{"ts": sim.now, "model": "loans", "score": "high", "iban": "NL91ABNA0417164300", "branch": "north"}])
    sim.run(2 * MINUTE)
    (record,) = sim.rejected()
    assert (b"north" in record.value, b"NL91" in record.value) == (True, False)
