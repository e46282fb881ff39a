"""What a release leaves on its topics in the middle of the story.

With `make broker` up, `python -m tests.upgrade.fixture` records it for the present format. Do that when the format
is first released, and add its number to `RELEASED`. Its file is never made again.
"""

import gzip
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import msgspec

from streamdrift.engine.state.formats import FORMAT
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.runtime.judge_stage import JudgeStage
from tests.kafka.rig import Rig, until
from tests.upgrade import story

RELEASED = [1]  # the formats that a release has written
PARTITIONS = 2  # of the scored topic, as of the internal ones
OFFSET_KEY = b"0 offset"  # of the state record that says how far its judge has read


class Fixture(msgspec.Struct):
    state: list[dict[bytes, bytes]]  # by partition
    summaries: list[list[bytes]]  # written, and not yet judged
    offsets: list[tuple[str, int, bytes]]  # the role of a topic, a partition of it, and its record on the offsets topic
    shapes: dict[bytes, bytes]
    drift: list[bytes]  # what had been published
    plans: list[bytes]


def path(number):
    return Path(__file__).with_name(f"topics-format-{number}.msgpack.gz")


def load(number):
    return msgspec.msgpack.decode(gzip.decompress(path(number).read_bytes()), type=Fixture)


def rig_for_story(address, folder):
    rig = Rig(address, folder, *story.SETTINGS, f"topics.labels=labels-{uuid4().hex[:8]}")
    rig.create(PARTITIONS)
    rig.create(1, rig.topics.labels)
    story.write_reference(folder)
    return rig


def send(rig, start, end):
    events, labels = story.between(start, end)
    rig.send(labels, topic=rig.topics.labels)
    rig.send(events)


def _idle_judge(self):
    self._stats.frontier = None
    time.sleep(0.05)


def record(rig):
    send(rig, story.START, story.JUDGED_UNTIL)
    copy = rig.start()
    until(lambda: {each.key for each in rig.read(rig.topics.drift)} >= {b"cards", b"transfers"})
    rig.settle()
    copy.stop()
    send(rig, story.JUDGED_UNTIL, story.STORED_AT)
    with patch.object(JudgeStage, "step", _idle_judge):
        copy = rig.start()
        rig.summarised(rig.topics.scored)
        rig.summarised(rig.topics.labels)
        copy.stop()

    def table(topic, partition=0):
        return read_table(rig.cluster, topic, partition, lambda: None)

    state, written = [table(rig.layout.state, at) for at in range(PARTITIONS)], rig.read(rig.layout.summaries)
    unjudged = [
        [each.value for each in written if each.partition == at and each.offset >= int(state[at][OFFSET_KEY])]
        for at in range(PARTITIONS)
    ]
    roles = {rig.topics.scored: "scored", rig.topics.labels: "labels"}
    keys = {tuple(key.decode().split()): value for key, value in table(rig.layout.offsets).items()}
    offsets = [(roles[topic], int(partition), value) for (topic, _, partition), value in keys.items()]
    drift, plans = ([each.value for each in rig.read(topic)] for topic in (rig.topics.drift, rig.topics.plans))
    return Fixture(state, unjudged, offsets, table(rig.layout.shapes), drift, plans)


if __name__ == "__main__":
    file = path(FORMAT).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), rig_for_story("localhost:9092", Path(folder)) as rig:
        file.write_bytes(gzip.compress(msgspec.msgpack.encode(record(rig)), mtime=0))
    print(f"Wrote {file.name}.")
