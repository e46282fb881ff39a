"""Kafka in memory on a simulated clock, with the monitor's own stages running on it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from streamdrift.backtest.replaying import replay
from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.losses import RunDecisions
from streamdrift.engine.stage_stats import StageStats
from streamdrift.files import recordings
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.ingest.records.block import Block
from streamdrift.kafka.client.topics import Layout, inputs, outputs
from streamdrift.kafka.runtime.client import Ends, TopicInfo, TopicReplaced
from streamdrift.kafka.runtime.judge_stage import JudgeStage
from streamdrift.kafka.runtime.records.accounts import GroupAccount
from streamdrift.kafka.runtime.records.rejections import read_set_aside
from streamdrift.kafka.runtime.records.status import monitor_status
from streamdrift.kafka.runtime.summarise_stage import SummariseStage
from streamdrift.outputs import Window, details
from streamdrift.outputs.operations import Applied
from streamdrift.times import MINUTE, SECOND, millis
from streamdrift.web.metrics.collector import Collector
from tests.kafka.payments import START, encoded
from tests.kafka.rig import total


class Stored(NamedTuple):
    offset: int
    timestamp: int
    value: bytes | None
    key: bytes | None
    headers: dict


@dataclass
class Log:
    """A partition."""

    records: list = field(default_factory=list)
    open_from: int | None = None  # where an open transaction began

    @property
    def ends(self):
        return Ends(len(self.records) if self.open_from is None else self.open_from, len(self.records))


class MemoryKafka:
    def __init__(self, now):
        self.now = now
        self.topics, self.ids, self._next_id = {}, {}, count()
        self.committed = defaultdict(dict)  # by group

    def create(self, topic, partitions):
        """In place of any topic of that name, whose offsets the groups forget."""
        self.topics[topic], self.ids[topic] = [Log() for _ in range(partitions)], str(next(self._next_id))
        for group, offsets in self.committed.items():
            self.committed[group] = {where: kept for where, kept in offsets.items() if where[0] != topic}

    def append(self, topic, partition, value, timestamp=None, key=None, headers=()):
        records = self.topics[topic][partition].records
        headers = {name: str(text) for name, text in dict(headers).items()}
        records.append(Stored(len(records), self.now if timestamp is None else timestamp, value, key, headers))
        return len(records) - 1

    def table(self, topic, partition):
        latest = {record.key: record.value for record in self.topics[topic][partition].records}
        return {key: value for key, value in latest.items() if value is not None}


class MemoryClient:
    """A `Client`, for copy number `share` of so many `copies`."""

    def __init__(self, kafka, group, topics, stats, share, copies, most):
        self._kafka, self._group, self._topics, self._most, self.stats = kafka, group, topics, most, stats
        every = [(topic, number) for topic in topics for number in range(len(kafka.topics[topic]))]
        self.partitions = every[share::copies]
        self._positions, self._paused = {}, set()
        self.table = kafka.table

    def now(self):
        return self._kafka.now

    def monotonic(self):
        return self._kafka.now / SECOND

    def rewind(self, resume=lambda _, committed: committed):
        committed = self._kafka.committed[self._group]
        checkpoints = {where: resume(where, committed.get(where)) or (0, "") for where in self.partitions}
        self._positions = {where: offset for where, (offset, _) in checkpoints.items()}
        return checkpoints

    def seek(self, partition, offset):
        self._positions[partition] = offset

    def pause_only(self, paused):
        self._paused = set(paused)

    def poll(self, timeout_ms):
        polled = {}
        for where, position in self._positions.items():
            log = self._log(where)
            if where not in self._paused and position < log.ends.stable:
                polled[where] = log.records[position : min(log.ends.stable, position + self._most)]
                self._positions[where] += len(polled[where])
        return polled

    def positions(self):
        return dict(self._positions)

    def ends(self):
        return {where: self._log(where).ends for where in self.partitions}

    def topics(self):
        return {topic: TopicInfo(self._kafka.ids[topic], len(self._kafka.topics[topic])) for topic in self._topics}

    def commit(self, records, offsets):
        assert all(len(note) <= 4096 for _, note in offsets.values()), "Kafka refuses longer metadata"
        for topic, value, key, partition, headers in records:
            assert key is not None or value is not None, "kafka-python refuses such a record"
            self._kafka.append(topic, partition or 0, value, key=key, headers=headers)
        self._kafka.committed[self._group].update(offsets)
        self.stats.commits += 1

    def _log(self, where):
        logs = self._kafka.topics[where[0]]
        return logs[where[1]] if where[1] < len(logs) else Log()


class Simulation:
    """Copies of the monitor, which each poll and commit once in a `tick` of the clock."""

    def __init__(self, *overrides, partitions=1, copies=1, tick=MINUTE, start=START, poll_records=10**6):
        self.overrides = ["retraining.period=null", "kafka.partitions=1", *overrides]
        self.settings = load(None, self.overrides)
        self.topics, self.layout, self.kafka = self.settings.topics, Layout.of(self.settings), MemoryKafka(start)
        for topic in outputs(self.settings):
            self.kafka.create(topic.name, topic.partitions)
        for topic in inputs(self.settings):
            self.kafka.create(topic, partitions if topic == self.topics.scored else 1)
        self.copies, self.tick, self.poll_records = copies, tick, poll_records
        self.windows = {}  # those with events, by model, version and start
        self.judged_at = {}  # when each was first judged
        self._stats = defaultdict(StageStats)
        self._stages, self._turn = None, count()

    @property
    def now(self):
        return self.kafka.now

    def send(self, events, partition=None, topic=None, timestamp=None):
        """To one partition, or to each in turn. Returns where each record went."""
        topic, places = topic or self.topics.scored, []
        for event in events:
            number = next(self._turn) % len(self.kafka.topics[topic]) if partition is None else partition
            places.append((number, self.kafka.append(topic, number, encoded(event), timestamp)))
        return places

    def begin_transaction(self, partition):
        log = self.kafka.topics[self.topics.scored][partition]
        log.open_from = len(log.records)

    def commit_transaction(self, partition):
        self.kafka.topics[self.topics.scored][partition].open_from = None

    def add_partition(self):
        self.kafka.topics[self.topics.scored].append(Log())
        self.crash()  # as does a rebalance

    def all_read(self):
        committed, logs = self.kafka.committed["summarise"], self.kafka.topics[self.topics.scored]
        return all(committed.get((self.topics.scored, n), [0])[0] == len(log.records) for n, log in enumerate(logs))

    def crash(self):
        """All that was not committed is lost."""
        self._stages = None

    def run(self, length, each_tick=lambda: None):
        for _ in range(length // self.tick):
            self.kafka.now += self.tick
            each_tick()
            self._stages = self._stages or self._start()
            try:
                for stage in self._stages:
                    stage.step()
            except TopicReplaced:
                self.crash()

    def metric(self, name, **labels):
        stats = [(self._stats["summarise", n], self._stats["judge", n]) for n in range(self.copies)]
        return total([family for own in stats for family in Collector(self.settings, *own).collect()], name, **labels)

    def counted(self):
        """Events in judged windows, by model and start."""
        return counted(self.windows.values())

    def rejected(self):
        return self.kafka.topics[self.topics.rejected][0].records

    def published(self, kind):
        """What is on the windows topic, of one kind."""
        records = (details.decode(record.value) for record in self.kafka.topics[self.layout.windows][0].records)
        return [record for record in records if isinstance(record, kind)]

    def status(self):
        return monitor_status(self.kafka.table(self.layout.offsets, 0))

    def account(self):
        """What `check` would show."""
        return GroupAccount.read(self.kafka.table(self.layout.offsets, 0), self.topics.scored)

    def replayed(self, folder, follow=True):
        """The result of replaying a recording of the topics, which can `follow` what the run decided."""
        blocks = [
            Block(topic, number, *map(list, zip(*((r.offset, r.timestamp, r.key, r.value) for r in own), strict=True)))
            for topic in inputs(self.settings)
            for number, log in enumerate(self.kafka.topics[topic])
            if (own := log.records)
        ]
        set_aside = filter(None, (read_set_aside(self.settings, record.headers) for record in self.rejected()))
        decisions = RunDecisions(list(set_aside), self.account().judged) if follow else None
        commands = [answer for answer in self.published(Applied) if follow and not answer.refused]
        recordings.write(file := folder / "scored.rec", blocks, self.settings, True, decisions, commands)
        return replay(file, self.settings)

    def _start(self):
        stages, unframer = [], Unframer(self.settings.registry)
        for number in range(self.copies):
            judging = self._client("judge", [self.layout.summaries], number, 10**6)
            summarising = self._client(
                "summarise", [*inputs(self.settings), self.layout.commands], number, self.poll_records
            )
            judge = JudgeStage(judging, self.settings, BootstrapData())
            for task in judge._tasks.values():
                task.work = self._watched(task.work)
            stages += SummariseStage(summarising, self.settings, unframer, lambda c=judging: c.stats.frontier), judge
        return stages

    def _client(self, stage, topics, number, most):
        return MemoryClient(self.kafka, stage, topics, self._stats[stage, number], number, self.copies, most)

    def _watched(self, work):
        def watched():
            for output in work():
                if isinstance(output, Window) and output.events:
                    key = output.model, output.version, millis(output.start)
                    assert self.windows.setdefault(key, output) == output, "a window was judged twice, and differently"
                    self.judged_at.setdefault(key, self.now)
                yield output

        return watched


def counted(windows):
    events = Counter()
    for window in windows:
        events[window.model, millis(window.start)] += window.events
    return +events
