"""One copy of the monitor: both stages, each on a thread, since a group's rebalance blocks whoever waits on it."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from threading import Event, Thread

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.stage_stats import StageStats
from streamdrift.engine.summarise.summariser import refuse_count_windows, refuse_unnamed_classes
from streamdrift.ingest.formats.framing import Unframer
from streamdrift.kafka.client.cluster import Cluster
from streamdrift.kafka.client.compacted import read_table
from streamdrift.kafka.client.topics import Layout, inputs, operable, partition_counts, prepare
from streamdrift.kafka.runtime.client import Client
from streamdrift.kafka.runtime.judge_stage import JudgeStage
from streamdrift.kafka.runtime.stage import W, serve
from streamdrift.kafka.runtime.summarise_stage import SummariseStage
from streamdrift.kafka.runtime.transaction import JUDGING, SUMMARISING
from streamdrift.kafka.runtime.windowing_guard import WindowingGuard

log = logging.getLogger(__name__)

_GRACE_SECONDS = 20  # for the last commits; within the 30 s that Kubernetes allows by default


class Service:
    """Checks the topics, and runs both stages until it is told to stop."""

    def __init__(self, settings: Settings, bootstrap: BootstrapData) -> None:
        self._settings, self._bootstrap, self._cluster = settings, bootstrap, Cluster(settings.kafka)
        self._unframer = Unframer(settings.registry)
        self.summarise, self.judge = StageStats(), StageStats()

    def run(self, stop: Event) -> None:
        """Returns once `stop` is set. If either stage fails for good, stops the other and raises."""
        settings, scored = self._settings, self._settings.topics.scored
        with self._cluster.first_contact() as admin:
            self.judge.retention, warnings = prepare(admin, settings)
            for warning in warnings:
                log.warning("%s", warning)
            operated = operable(admin, settings)
            refuse_unnamed_classes(settings)
            refuse_count_windows(settings, partition_counts(admin, [scored])[scored])
            WindowingGuard(read_table(self._cluster, Layout.of(settings).shapes, 0, self.summarise.beat), settings)
        failures: list[BaseException] = []

        def start(
            name: str,
            topics: Sequence[str],
            options: Mapping[str, object],
            begin: Callable[[Client, W | None], W],
            stats: StageStats,
        ) -> Thread:
            def stage() -> None:
                try:
                    serve(self._cluster, f"{settings.kafka.group}-{name}", topics, options, begin, stats, stop)
                except BaseException as error:  # such as a panic in a library's native code
                    failures.append(error)
                    stop.set()

            thread = Thread(target=stage, name=name, daemon=True)
            thread.start()
            return thread

        def summarising(client: Client, _: SummariseStage | None) -> SummariseStage:
            return SummariseStage(client, settings, self._unframer, lambda: self.judge.frontier)

        def judging(client: Client, before: JudgeStage | None) -> JudgeStage:
            return JudgeStage(client, settings, self._bootstrap, operated, before)

        commands = [Layout.of(settings).commands] if operated else []
        threads = [
            start("summarise", [*inputs(settings), *commands], SUMMARISING, summarising, self.summarise),
            start("judge", [Layout.of(settings).summaries], JUDGING, judging, self.judge),
        ]
        # Python runs a signal's handler only when this thread wakes, and the signal may have gone to another thread.
        while not stop.is_set():
            time.sleep(0.1)
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                log.warning("The %s stage did not stop in time. What it had not committed will be redone.", thread.name)
        if failures:
            raise failures[0]
