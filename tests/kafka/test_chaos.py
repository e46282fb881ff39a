"""Exactly once, whatever befalls the copies and the broker. `make chaos` runs this with many more faults."""

import random
import signal
import time
from collections import Counter
from itertools import islice

from streamdrift.engine import messages
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.state.formats import decode_message
from streamdrift.ingest.batch import Reason
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.runtime.state_store import Store
from tests.kafka.payments import MODELS, SMALL, START, payments, replayed
from tests.kafka.rig import until

HASTY = [
    "kafka.client.session_timeout_ms=4000",
    "kafka.client.transaction_timeout_ms=8000",
    "kafka.client.request_timeout_ms=5000",
    "kafka.client.bootstrap_timeout_ms=30000",
]
HOURS_PER_FAULT = 6


class Chaos:
    """The faults. The test inflicts each at a random moment while a batch of events is being worked on."""

    def __init__(self, rig, broker, rng):
        self.rig, self.broker, self.rng = rig, broker, rng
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

    def restart_broker(self):
        self.rng.choice([self.broker.kill, self.broker.stop])()
        self.broker.start()

    def join(self):
        if len(self.copies) == 3:
            self.leave()
        self.copies.append(self.rig.spawn())

    def leave(self):
        self.retired.append(self.copies.pop(self.rng.randrange(len(self.copies))))
        self.retired[-1].stop()
        if not self.copies:
            self.join()

    def await_work(self):
        """Until every copy is in its groups, and one has just committed."""
        until(lambda: all(copy.ready() for copy in self.copies))
        before = self._commits()
        until(lambda: self._commits() > before)

    def _commits(self):
        return sum(copy.metric("commits_total") for copy in self.copies)


def of_models(state):
    return {key: value for key, value in state.items() if any(f'["{model}"' in key for model in MODELS)}


def test_faults_lose_nothing_and_double_nothing(rig_with, start_broker, tmp_path, pytestconfig):
    count, rng = pytestconfig.getoption("faults"), random.Random(pytestconfig.getoption("fault_seed"))
    kinds = [Chaos.kill, Chaos.freeze, Chaos.restart_broker, Chaos.join, Chaos.leave]
    faults = (kinds + rng.choices(kinds, [4, 2, 1, 1, 1], k=count))[:count]
    rng.shuffle(faults)
    events = payments(hours=48 + HOURS_PER_FAULT * count, per_hour=80)
    expected = replayed(events, SMALL, tmp_path)
    assert all(expected)

    # Among the events go some that are to be rejected, tombstones, and events from the very first window.
    records, extras = [], [b"not json", None, {"ts": START, "score": 0.5, "model": "cards"}]
    for row, event in enumerate(events):
        records += [event, *(extras if row > 2000 and row % 500 == 0 else ())]
    broker = start_broker()
    rig = rig_with(*SMALL, *HASTY, address=broker.address)
    rig.create(4)
    chaos, unsent = Chaos(rig, broker, rng), iter(records)
    places = rig.send(islice(unsent, 40 * 240))
    for number, fault in enumerate(faults, 1):
        chaos.await_work()
        share = (len(records) - len(places)) // (count - number + 2)
        for _ in range(batches := rng.randint(1, 12)):
            places += rig.send(islice(unsent, share // batches))
        time.sleep(rng.uniform(0, 0.5))  # to land anywhere in a commit interval
        print(f"fault {number} of {count}: {fault.__name__}")
        fault(chaos)
    places += rig.send(unsent)
    chaos.await_work()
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
    assert summarised == Counter((event["model"], Reason.NONE) for event in events)
    headers = [dict(record.headers) for record in rig.read(rig.topics.rejected)]
    assert sorted((int(own["partition"]), int(own["offset"])) for own in headers) == sorted(
        place for place, record in zip(places, records, strict=True) if record == b"not json"
    )
    each = records.count(None)
    assert f"{len(events):,} summarised, {each:,} skipped, {each:,} late and {each:,} rejected" in rig.call("check")
    assert not [copy.log for copy in chaos.copies + chaos.retired if "Traceback" in copy.log]
    print(f"{len(records)} records, {len(expected[0])} drift events and {len(expected[1])} plans, each exactly once")
