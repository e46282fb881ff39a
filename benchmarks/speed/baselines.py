"""What streamdrift is measured against. Each prints its events, CPU seconds and wall seconds, without its start-up.

Quix Streams and Pathway have environments of their own, so each baseline imports only what it needs.
"""

import json
import sys
import time
from uuid import uuid4


def clocks():
    return time.process_time(), time.monotonic()


def loads(file):
    events, started = 0, clocks()
    with open(file) as lines:
        for line in lines:
            json.loads(line)
            events += 1
    return events, started


def poll(address, topic, wanted):
    consumer = _consumer(address, topic)
    events, started = 0, clocks()
    while events < int(wanted):
        events += sum(map(len, consumer.poll(100).values()))
    return events, started


def adwin(address, topic, wanted):
    from river.drift import ADWIN

    consumer, detector = _consumer(address, topic), ADWIN()
    events, started = 0, clocks()
    while events < int(wanted):
        for records in consumer.poll(100).values():
            for record in records:
                detector.update(json.loads(record.value)["score"])
            events += len(records)
    return events, started


def quix(address, topic, wanted, folder):
    """The mean score of each hour, by the records' timestamps."""
    from quixstreams import Application
    from quixstreams.dataframe.windows import Mean

    events, started, closed = 0, None, []

    def count(*_):
        nonlocal events, started
        events, started = events + 1, started or clocks()
        if events == int(wanted):
            app.stop()

    app = Application(
        address, consumer_group=uuid4().hex, auto_offset_reset="earliest", state_dir=folder, on_message_processed=count
    )
    app.dataframe(app.topic(topic)).tumbling_window(3_600_000).agg(mean=Mean("score")).final().update(closed.append)
    app.run()
    if not closed:
        sys.exit("Quix Streams closed no window.")
    return events, started


def pathway(address, topic, wanted, hours):
    """The count and the mean score of each hour, with one worker."""
    import pathway as pw

    class Scored(pw.Schema):
        ts: str
        score: float

    pw.set_license_key(None)  # with no key and no server, it sends no telemetry
    pw.set_monitoring_config(server_endpoint=None)
    settings = {"bootstrap.servers": address, "group.id": uuid4().hex, "auto.offset.reset": "earliest"}
    events = pw.io.kafka.read(settings, topic, schema=Scored, format="json", mode="static")
    hourly = events.select(pw.this.score, hour=pw.this.ts.str.slice(0, len("2026-01-05T00"))).groupby(pw.this.hour)
    counts = {}

    def note(key, row, time, is_addition):
        if is_addition:
            counts[row["hour"]] = row["count"]

    pw.io.subscribe(hourly.reduce(pw.this.hour, count=pw.reducers.count(), mean=pw.reducers.avg(pw.this.score)), note)
    started = clocks()
    pw.run(monitoring_level=pw.MonitoringLevel.NONE)
    if (sum(counts.values()), len(counts)) != (int(wanted), int(hours)):
        sys.exit(f"Pathway counted {counts}.")
    return int(wanted), started


def _consumer(address, topic):
    """With the options that streamdrift reads by, and with no group to keep up."""
    from kafka import TopicPartition

    from streamdrift.config import KafkaSettings
    from streamdrift.kafka.client.cluster import Cluster
    from streamdrift.kafka.runtime.transaction import POLLING

    consumer = Cluster(KafkaSettings(bootstrap_servers=address)).consumer(**POLLING)
    consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
    consumer.seek_to_beginning()
    return consumer


if __name__ == "__main__":
    count, began = globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps([count, *(now - then for now, then in zip(clocks(), began, strict=True))]))
