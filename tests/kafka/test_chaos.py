"""Exactly once, whatever befalls the copies, the brokers and the producers. `make chaos` has many more faults."""

import random
import signal
import time
from collections import Counter
from contextlib import closing
from itertools import islice

from streamdrift.engine import messages
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.state.formats import decode_message
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Topic, create, outputs
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.times import DAY, HOUR, MINUTE
from tests.kafka.payments import MODELS, SMALL, START, encoded, payments, replayed
from tests.kafka.rig import until

HASTY = [
    "kafka.commit_interval=400ms",
    "kafka.client.heartbeat_interval_ms=500",
    "kafka.client.session_timeout_ms=4000",
    "kafka.client.transaction_timeout_ms=8000",
    "kafka.client.request_timeout_ms=5000",
    "kafka.client.bootstrap_timeout_ms=30000",
]
HOURS_PER_FAULT = 6
MOST_PARTITIONS = 6
GARBAGE = b"not json"


class Upstream:
    """The producers, and their faults."""

    def __init__(self, rig, records, rng):
        self.rig, self.unsent, self.rng = rig, iter(records), rng
        self.left, self.future = len(records), 0
        self.garbage = []  # where each is
        rig.create(4)
        self._begin_all(4)

    def send(self, count):
        self._send(self._take(count))

    def fast_clock(self, meanwhile):
        """A burst from the future, in records that bear either the true time or the same wrong one."""
        ahead, stamped = self.rng.choice([(30 * DAY, False), (2 * HOUR, False), (55 * MINUTE, True)])
        wrong = time.time_ns() // 1_000_000 + ahead
        burst = [{"ts": wrong, "score": 0.5, "model": "cards"}] * 20
        self.rig.send(burst, self.rng.randrange(self.partitions), stamp=lambda _: wrong if stamped else None)
        self.future += len(burst)
        meanwhile()
        self.rig.summarised(self.rig.topics.scored)

    def stall(self, meanwhile):
        """One partition's records of the next hours come only after the others'."""
        held = self._all_but_first_partition()
        meanwhile()
        self._send(held, 0)

    def open_transaction(self, meanwhile):
        """The same records wait in a transaction, behind one that wrote them and was aborted."""
        held, rig = self._all_but_first_partition(), self.rig
        options = {"transactional_id": rig.topics.scored, "transaction_timeout_ms": 10 * MINUTE}
        with closing(rig.cluster.producer(**options)) as producer:
            producer.init_transactions()
            for end in (producer.abort_transaction, producer.commit_transaction):
                producer.begin_transaction()
                sent = [producer.send(rig.topics.scored, encoded(record), b"key", partition=0) for record in held]
                producer.flush()
                meanwhile()
                end()
        self._note(held, [(0, future.get().offset) for future in sent])

    def add_partition(self, meanwhile):
        if self.partitions == MOST_PARTITIONS:
            return self.make_topic_anew(meanwhile)
        self.partitions += 1
        self.rig.grow(self.partitions)
        self._begin(self.partitions - 1)

    def make_topic_anew(self, _):
        """With fewer partitions, once all that it held has been read."""
        rig = self.rig
        rig.settle()
        rig.admin.delete_topics([rig.topics.scored])
        topic = Topic(rig.topics.scored, self.rng.randint(1, max(1, self.partitions - 1)))
        until(lambda: create(rig.admin, [topic], rig.cluster.address))  # some brokers may still list the old one
        self._begin_all(topic.partitions)

    def _begin_all(self, partitions):
        self.partitions = partitions
        self.rig.use(self.rig.topics.scored, partitions)
        for partition in range(partitions):
            self._begin(partition)

    def _begin(self, partition):
        """A partition that has never had events is not waited for, so its first ones must not be overtaken."""
        self._send(self._take(20), partition)

    def _all_but_first_partition(self):
        records = self._take(500)
        for partition in range(1, self.partitions):
            self._send(records[partition :: self.partitions], partition)
        return records[:: self.partitions]

    def _take(self, count):
        records = list(islice(self.unsent, count))
        self.left -= len(records)
        return records

    def _send(self, records, partition=None):
        self._note(records, self.rig.send(records, partition))

    def _note(self, records, places):
        self.garbage += (place for place, record in zip(places, records, strict=True) if record == GARBAGE)


class Chaos:
    """The faults of copies and brokers. Each comes at a random moment while a batch of events is being worked on."""

    def __init__(self, rig, brokers, rng):
        self.rig, self.brokers, self.rng = rig, brokers, rng
        self.copies = [rig.spawn(), rig.spawn()]
        self.retired = []

    def kill(self):
        self.retired.append(self.copies.pop(self.rng.randrange(len(self.copies))))
        self.retired[-1].close()
        self.join()

    def freeze(self):
        """For longer than its session: until another copy has taken over and committed all that there is."""
        frozen = self.rng.choice(self.copies)
        if len(self.copies) == 1:
            self.join()
        frozen.process.send_signal(signal.SIGSTOP)
        self.rig.settle()
        frozen.process.send_signal(signal.SIGCONT)

    def lose_broker(self):
        """In a cluster, it comes back only once the copies have committed all that there is without it."""
        broker = self.rng.choice(self.brokers)
        self.rng.choice([broker.kill, broker.stop])()
        if len(self.brokers) > 1:
            self.rig.settle()
        broker.start()
        until(self.rig.in_sync)

    def join(self):
        if len(self.copies) == 3:
            self.leave()
        self.copies.append(self.rig.spawn())

    def leave(self):
        self.retired.append(self.copies.pop(self.rng.randrange(len(self.copies))))
        self.retired[-1].stop()
        if not self.copies:
            self.join()

    def await_work(self, commits=1):
        """Until every copy is in its groups, and they have made so many commits."""
        until(lambda: all(copy.ready() for copy in self.copies))
        before = self._commits()
        until(lambda: self._commits() >= before + commits)

    def _commits(self):
        return sum(copy.metric("commits_total") for copy in self.copies)


WEIGHTS = {Chaos.kill: 5, Chaos.freeze: 2, Chaos.lose_broker: 1, Chaos.join: 1, Chaos.leave: 2}
UPSTREAM_WEIGHTS = {
    Upstream.fast_clock: 3,
    Upstream.stall: 3,
    Upstream.open_transaction: 2,
    Upstream.add_partition: 2,
    Upstream.make_topic_anew: 1,
}


def of_models(state):
    return {key: value for key, value in state.items() if any(f'["{model}"' in key for model in MODELS)}


def test_faults_lose_nothing_and_double_nothing(rig_with, start_cluster, tmp_path, pytestconfig):
    count, rng = pytestconfig.getoption("faults"), random.Random(pytestconfig.getoption("fault_seed"))
    kinds = WEIGHTS | UPSTREAM_WEIGHTS
    faults = [*kinds, *rng.choices(list(kinds), list(kinds.values()), k=count)][:count]
    rng.shuffle(faults)
    events = payments(hours=48 + HOURS_PER_FAULT * count, per_hour=80)
    expected = replayed(events, SMALL, tmp_path)
    assert all(expected)

    # Among the events go some that are to be rejected, tombstones, and events from the very first window.
    records, extras = [], [GARBAGE, None, {"ts": START, "score": 0.5, "model": "cards"}]
    for row, event in enumerate(events):
        records += [event, *(extras if row > 2000 and row % 500 == 0 else ())]
    brokers = start_cluster(pytestconfig.getoption("brokers"), java_options=["-XX:TieredStopAtLevel=1"])
    rig = rig_with(*SMALL, *HASTY, address=",".join(broker.address for broker in brokers))
    until(lambda: len(rig.admin.describe_cluster()["brokers"]) == len(brokers))
    upstream, chaos = Upstream(rig, records, rng), Chaos(rig, brokers, rng)
    upstream.send(40 * 240)
    for number, fault in enumerate(faults, 1):
        chaos.await_work()
        share = upstream.left // (count - number + 3)
        for _ in range(batches := rng.randint(1, 12)):
            upstream.send(share // batches)
        time.sleep(rng.uniform(0, 0.5))  # to land anywhere in a commit interval
        print(f"fault {number} of {count}: {fault.__name__}", flush=True)
        if fault in UPSTREAM_WEIGHTS:
            fault(upstream, lambda: chaos.await_work(3 * len(chaos.copies)))  # enough for a window to close
        else:
            fault(chaos)
    upstream.send(upstream.left)
    chaos.await_work()
    rig.settle()
    # On a busy machine a judge may still have windows to close when its offsets have caught up.
    until(lambda: [*map(len, rig.outputs())] == [*map(len, expected)])
    rig.settle()
    for copy in chaos.copies:
        copy.stop()
    assert rig.outputs() == expected

    # Judges that meet no fault, given the same summaries, count every event and end in the state that is stored.
    summaries, summarised = rig.read(rig.layout.summaries), Counter()
    for partition in range(rig.layout.partitions):
        calm = Judge(rig.settings, BootstrapData(), {})
        for message in (decode_message(record.value) for record in summaries if record.partition == partition):
            calm.receive(message)
            list(calm.advance() if isinstance(message, messages.Progress) else ())
        summarised += calm.events
        stored = Store(rig.layout.state, partition).restore(read_table(rig.cluster, rig.layout.state, partition, list))
        assert of_models(stored) == of_models(calm.changes())
    assert {key: n for key, n in summarised.items() if key[1] is not Reason.LATE} == Counter(
        (event["model"], Reason.NONE) for event in events
    )
    kept, each = [dict(record.headers) for record in rig.read(rig.topics.rejected)], records.count(None)
    garbage = [(int(own["partition"]), int(own["offset"])) for own in kept if own["reason"] == b"not_json"]
    assert sorted(garbage) == sorted(upstream.garbage)
    assert Counter(own["reason"] for own in kept for _ in range(int(own.get("events", 1)))) == Counter(
        {b"not_json": each, b"late": each, b"future": upstream.future}
    )
    account = f"{len(events):,} summarised, {each:,} skipped, {each:,} late and {each + upstream.future:,} rejected"
    assert account in rig.call("check")
    described = rig.admin.describe_topics([topic.name for topic in outputs(rig.settings)])
    assert {len(own["replica_nodes"]) for topic in described for own in topic["partitions"]} == {len(brokers)}
    assert not [copy.log for copy in chaos.copies + chaos.retired if "Traceback" in copy.log]
    print(f"{len(records)} records, {len(expected[0])} drift events and {len(expected[1])} plans, each exactly once")
