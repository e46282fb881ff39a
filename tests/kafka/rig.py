"""Topics of one test's own, and copies of the monitor that run on them."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from threading import Event
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

from kafka import TopicPartition
from kafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from streamdrift.config import load
from streamdrift.files.bootstrap import read_bootstrap
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.topics import Layout, Topic, create, partition_counts
from streamdrift.kafka.runtime.service import Service
from streamdrift.web.metrics.collector import Collector
from tests.kafka.payments import by_model, called, command, encoded

PATIENCE = 150  # seconds; only a failing test waits this long


def until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.2)
    return met


def patiently(method):
    """Tries again while a broker is away."""

    def retried(*arguments):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return method(*arguments)
            except KafkaError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    return retried


def certified(folder):
    """The files of a new self-signed certificate for loopback, and of its key."""
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{certify} -keyout key.pem -out cert.pem".split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


def total(families, name, **labels):
    """The sum of the series that have these labels, or None if there are none."""
    values = [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"streamdrift_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


class Rig(ExitStack):
    def __init__(self, address, folder, *overrides):
        super().__init__()
        self.folder, name = folder, f"test-{uuid4().hex[:8]}"
        self.overrides = [
            f"kafka.bootstrap_servers={address}",
            f"kafka.group={name}",
            *(f"topics.{role}={name}-{role}" for role in ("scored", "drift", "plans", "rejected")),
            "kafka.partitions=2",
            "kafka.commit_interval=200ms",
            "kafka.client.heartbeat_interval_ms=200",
            "kafka.client.metadata_max_age_ms=1000",
            "metrics.listen=127.0.0.1:0",
            *overrides,
        ]
        self.settings = load(None, self.overrides)
        self.topics, self.layout = self.settings.topics, Layout.of(self.settings)
        self.cluster = Cluster(self.settings.kafka)
        self.admin = self.enter_context(closing(self.cluster.admin()))
        self._producer = self.enter_context(closing(self.cluster.producer(max_request_size=2**23)))
        self._turns = {}

    def create(self, partitions, topic=None, **configs):
        topic = topic or self.topics.scored
        create(self.admin, [Topic(topic, partitions, configs)], self.cluster.address)
        self.use(topic, partitions)

    def grow(self, partitions):
        """Adds partitions to the scored topic, up to so many."""
        self.admin.create_partitions({self.topics.scored: partitions})
        self.use(self.topics.scored, partitions)

    def use(self, topic, partitions):
        """Sends to so many partitions of a topic from now on."""
        until(lambda: len(self._producer.partitions_for(topic)) == partitions)
        self._turns[topic] = cycle(range(partitions))

    @patiently
    def in_sync(self):
        """Whether every replica on the cluster has caught up."""
        partitions = [own for topic in self.admin.describe_topics() for own in topic["partitions"]]
        return all(len(own["isr_nodes"]) == len(own["replica_nodes"]) for own in partitions)

    def send(self, events, partition=None, topic=None, stamp=lambda event: None):
        """To one partition, or to each in turn. Returns where each record went. `stamp` gives its timestamp."""
        topic = topic or self.topics.scored
        sent = [
            self._producer.send(
                topic,
                encoded(event),
                b"key",
                partition=next(self._turns[topic]) if partition is None else partition,
                timestamp_ms=stamp(event),
            )
            for event in events
        ]
        self._producer.flush()
        return [(placed.partition, placed.offset) for placed in (future.get() for future in sent)]

    def read(self, topic):
        """All that a reader of committed records sees."""
        records = []
        with closing(self.cluster.consumer()) as consumer:
            ends = consumer.end_offsets(partitions := self._partitions(topic))
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            while any((consumer.position(partition) or 0) < end for partition, end in ends.items()):
                records += (record for polled in consumer.poll(50).values() for record in polled)
        return records

    def outputs(self):
        return [by_model(r.value for r in self.read(topic)) for topic in (self.topics.drift, self.topics.plans)]

    def settle(self):
        """Waits until both stages have committed all that follows from the scored topic as it stands."""
        self.summarised(self.topics.scored)
        # A judge takes up its next message only when it is done with the last, and progress marks never stop coming.
        self._catch_up("judge", self.layout.summaries, 2)

    def summarised(self, topic):
        """Waits until the first stage has committed all of this topic."""
        self._catch_up("summarise", topic, 0)

    def start(self, *overrides):
        """A copy on threads of this process, which starts faster than one of its own."""
        return self.enter_context(closing(Threaded(load(None, [*self.overrides, *overrides]))))

    def spawn(self, *overrides, arguments=(), **options):
        words = command("run", [*self.overrides, *overrides], *arguments)
        return self.enter_context(closing(Spawned(words, self.folder / f"{uuid4().hex[:6]}.log", **options)))

    def call(self, name, *arguments, overrides=(), status=0):
        """Runs a command to its end, and returns all that it printed."""
        return called(name, [*self.overrides, *overrides], *arguments, status=status)

    def _partitions(self, topic):
        count = until(lambda: partition_counts(self.admin, [topic]).get(topic))
        return [TopicPartition(topic, number) for number in range(count)]

    @patiently
    def _catch_up(self, stage, topic, beyond):
        group = f"{self.settings.kafka.group}-{stage}"
        with closing(self.cluster.consumer(group_id=group, isolation_level="read_uncommitted")) as consumer:
            ends = consumer.end_offsets(self._partitions(topic))
            until(lambda: all((consumer.committed(partition) or 0) >= end + beyond for partition, end in ends.items()))


class Threaded:
    def __init__(self, settings):
        service, self._stop = Service(settings, read_bootstrap(settings)), Event()
        self.collector = Collector(settings, service.summarise, service.judge)
        self._pool = ThreadPoolExecutor(1)
        self.outcome = self._pool.submit(service.run, self._stop)

    def metric(self, name, **labels):
        if self.outcome.done():
            self.outcome.result()  # raises what stopped the copy
        return total(self.collector.collect(), name, **labels)

    def stop(self):
        self._stop.set()
        self.outcome.result()

    def close(self):
        self._stop.set()
        self._pool.shutdown()


class Spawned:
    def __init__(self, words, log, **options):
        self._log = log
        with log.open("w") as file:
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            self.process = subprocess.Popen(words, stdout=file, stderr=file, env=environment, **options)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The status and the text."""
        assert self.process.poll() is None, self.log
        address = until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)/", self.log))[1]
        try:
            with build_opener(ProxyHandler({})).open(address + path, timeout=60) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def ready(self):
        return self.get("/-/ready")[0] == 200

    def metric(self, name, **labels):
        return total(text_string_to_metric_families(self.get("/metrics")[1]), name, **labels)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log

    def close(self):
        self.process.kill()
        self.process.wait()
