"""A broker of the benchmark's own, and topics of events on it."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from uuid import uuid4

from confluent_kafka import Producer

from benchmarks.speed.inputs.events import START, Stream
from benchmarks.speed.processes import require
from scripts.broker import Broker, free_port
from streamdrift.config import KafkaSettings
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.topics import Topic, create
from streamdrift.times import HOUR, MINUTE

PARTITIONS = 4
_BURST = 100  # events sent between two looks at the clock


@contextmanager
def kafka(folder: Path) -> Iterator[str]:
    broker = Broker(folder, free_port())
    broker.start()
    try:
        yield broker.address
    finally:
        broker.kill()


def new_topic(address: str) -> str:
    topic = Topic(f"scored-{uuid4().hex[:8]}", PARTITIONS, {"retention.ms": -1})
    with closing(Cluster(KafkaSettings(bootstrap_servers=address)).admin()) as admin:
        create(admin, [topic], address)
    return topic.name


@cache
def filled_topic(address: str, stream: Stream, folder: Path) -> str:
    send(address, topic := new_topic(address), stream, stream.file(folder))
    return topic


def send(
    address: str,
    topic: str,
    stream: Stream,
    file: Path,
    pace: float | None = None,
    rewrite: Callable[[bytes], bytes] = bytes,
) -> list[float]:
    """To each partition in turn, uncompressed: at once in large batches, or at `pace` events a second in small ones.

    `rewrite` turns a line of the file into a record.
    Returns when each window could first be closed, which is once its minute of lateness had been sent too.
    """
    failures: list[object] = []
    options = {"linger.ms": 5 if pace else 100, "enable.idempotence": True, "delivery.report.only.error": True}
    options |= {"queue.buffering.max.messages": 0, "log_level": 3}
    producer = Producer(options | {"bootstrap.servers": address, "on_delivery": lambda why, _: failures.append(why)})
    started, closable = time.monotonic(), []
    with file.open("rb") as lines:
        for first in range(0, stream.events, _BURST):
            producer.poll(0)
            if pace:
                time.sleep(max(0, started + first / pace - time.monotonic()))
            if first % 50_000 == 0 and not pace:
                producer.flush()
            for at, line in enumerate(islice(lines, _BURST), first):
                stamp = START + at * HOUR // stream.per_window
                producer.produce(topic, rewrite(line[:-1]), b"payments", at % PARTITIONS, timestamp=stamp)
            if stamp >= START + (len(closable) + 1) * HOUR + MINUTE:
                closable.append(time.monotonic())
    producer.flush()
    require(not failures, f"Sending failed: {failures[:1]}")
    return closable
