"""What streamdrift is measured against. Each prints its events, CPU seconds and wall seconds, without its start-up.

Quix Streams has an environment of its own, so each baseline imports only what it needs.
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
