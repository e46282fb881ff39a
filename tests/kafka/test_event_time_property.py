"""Random mixes of bad clocks, stalls, batches, lulls, transactions, restarts and changes of partitions."""

import json
import random
from collections import Counter

import pytest

from streamdrift.times import DAY, HOUR, MINUTE, Duration
from streamdrift.windows.watermark import CLOCK_SKEW
from tests.kafka.memory import Simulation, counted

TICK = 5 * MINUTE
IDLE = 90 * MINUTE


class Pipeline:
    """Sends one model's events in order, each with a true time and a delay under `window.idle`."""

    def __init__(self, sim, rng, model):
        self.sim, self.rng, self.model = sim, rng, model
        self.delay = rng.choice([0, 0, 20, 65]) * MINUTE
        self.batch = rng.choice([TICK, TICK, 15 * MINUTE, HOUR] if self.delay <= 20 * MINUTE else [TICK, 15 * MINUTE])
        self.spread = rng.choice(["round robin", "sticky", "keyed"])
        self.rate = rng.choice([1, 4, 20])
        self.held, self.sent = [], []
        self.stalled_until = self.lull_until = 0

    def tick(self):
        rng, now = self.rng, self.sim.now
        if rng.random() < 0.04:
            self.stalled_until = now + rng.randrange(IDLE)
        if rng.random() < 0.015:
            self.lull_until = now + rng.randrange(4 * HOUR)
        if now >= self.lull_until:
            self.produce()
        overdue = self.held and now + TICK - self.held[0]["ts"] >= IDLE
        if overdue or (now >= self.stalled_until and now % self.batch == 0):
            self.flush()

    def produce(self):
        times = sorted(self.sim.now - self.delay - self.rng.randrange(TICK) for _ in range(self.rate))
        self.held += ({"ts": time, "score": self.rng.random(), "model": self.model} for time in times)

    def flush(self):
        count = len(self.sim.kafka.topics[self.sim.topics.scored])
        partition = {"round robin": None, "sticky": self.rng.randrange(count), "keyed": len(self.model) % count}
        self.sim.send(self.held, partition[self.spread])
        self.sent, self.held = self.sent + self.held, []


class Upstream:
    """The pipelines, and all that goes wrong around them."""

    def __init__(self, sim, rng, stragglers):
        self.sim, self.rng, self.stragglers = sim, rng, stragglers
        self.pipelines = [Pipeline(sim, rng, model) for model in ["cards", "loans!", "wallets"][: rng.randint(1, 3)]]
        self.timely, self.others = [], 0  # beside the pipelines' events
        self.open, self.remade = {}, False

    def tick(self):
        sim, rng = self.sim, self.rng
        for partition in [partition for partition, until in self.open.items() if until <= sim.now]:
            sim.commit_transaction(partition)
            del self.open[partition]
        if rng.random() < 0.25:
            faults = [self.fast_clock, self.slow_clock, self.straggle, self.transaction, sim.crash, self.repartition]
            rng.choice(faults)()
        for pipeline in self.pipelines:
            pipeline.tick()

    def fast_clock(self):
        ahead = self.rng.choice([2 * CLOCK_SKEW + TICK, HOUR, 8 * HOUR, 30 * DAY])
        timestamp = self.rng.choice([None, self.sim.now + ahead]) if not self.open else None
        self.others += len(self._burst(self.sim.now + ahead, timestamp))

    def slow_clock(self):
        """Its events are older than the stream, so they are counted only for a model that has yet to begin."""
        if all(len(pipeline.sent) > 0 for pipeline in self.pipelines):
            self.others += len(self._burst(self.sim.now - self.rng.choice([2, 300]) * DAY))

    def straggle(self):
        if self.stragglers:
            self.timely += self._burst(self.sim.now - self.rng.randrange(IDLE))

    def transaction(self):
        partition = self.rng.randrange(len(self.sim.kafka.topics[self.sim.topics.scored]))
        if partition not in self.open:
            self.sim.begin_transaction(partition)
            self.open[partition] = self.sim.now + self.rng.randrange(2 * HOUR)

    def repartition(self):
        sim = self.sim
        if self.rng.random() < 0.7:
            sim.add_partition()
        elif not self.open and sim.all_read():
            sim.kafka.create(sim.topics.scored, self.rng.randint(1, 3))
            self.remade = True

    def finish(self):
        self.sim.kafka.now += TICK
        for pipeline in self.pipelines:
            pipeline.produce()
            pipeline.flush()
        for partition in self.open:
            self.sim.commit_transaction(partition)

    def _burst(self, time, timestamp=None):
        sim, rng = self.sim, self.rng
        events = [{"ts": time, "score": 0.5, "model": rng.choice(self.pipelines).model}] * rng.choice([1, 2, 20])
        sim.send(events, rng.choice([None, 0]), timestamp=timestamp)
        return events


def simulated(seed, *overrides, stragglers):
    rng = random.Random(seed)
    size = rng.choice([15 * MINUTE, HOUR])
    options = {"partitions": rng.randint(1, 4), "copies": rng.randint(1, 2), "tick": TICK}
    sim = Simulation(f"window.size={Duration(size)}", f"kafka.partitions={rng.randint(1, 2)}", *overrides, **options)
    assert sim.settings.window.idle == IDLE
    upstream = Upstream(sim, rng, stragglers)
    sim.run(8 * HOUR, upstream.tick)
    upstream.finish()
    sim.tick = 20 * MINUTE
    sim.run(8 * HOUR)
    good = [event for pipeline in upstream.pipelines for event in pipeline.sent] + upstream.timely
    missing = Counter((event["model"], event["ts"] // size * size) for event in good) - sim.counted()
    return sim, upstream, len(good), missing


def assert_accounted_for(sim, upstream, good, folder):
    account, kept = sim.account(), sim.rejected()
    assert account.records == good + upstream.others
    assert account.summarised == sim.counted().total()
    assert sum(int(record.headers.get("events", 1)) for record in kept) == account.late + account.rejected
    named = Counter()
    for record in kept:
        model = record.headers.get("model") or json.loads(record.value)["model"]
        named[model, record.headers["reason"]] += int(record.headers.get("events", 1))
    assert named == {(model, why): n for model, losses in account.losses.items() for why, n in losses.items()}
    if not upstream.remade:
        assert counted(sim.replayed(folder).windows) == sim.counted()


@pytest.fixture
def seeds(pytestconfig, request):
    return range(request.param, pytestconfig.getoption("mixes"), 4)


@pytest.mark.parametrize("seeds", range(4), indirect=True)
def test_every_timely_event_is_counted_in_its_own_window_and_every_other_is_accounted_for(seeds, tmp_path):
    for seed in seeds:
        print("seed", seed)
        sim, upstream, good, missing = simulated(seed, stragglers=False)
        assert not missing
        assert_accounted_for(sim, upstream, good, tmp_path)


@pytest.mark.parametrize("seeds", range(2), indirect=True)
def test_stragglers_that_their_own_model_has_overtaken_are_counted_or_named(seeds, tmp_path):
    for seed in seeds:
        print("seed", seed)
        sim, upstream, good, _ = simulated(seed, stragglers=True)
        assert_accounted_for(sim, upstream, good, tmp_path)


@pytest.mark.parametrize("seeds", range(2), indirect=True)
def test_with_as_much_lateness_as_idleness_no_straggler_is_lost(seeds):
    for seed in seeds:
        print("seed", seed)
        *_, missing = simulated(seed, "window.lateness=90m", stragglers=True)
        assert not missing
