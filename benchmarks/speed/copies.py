"""Copies of `streamdrift run` on a topic, watched through their metrics."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.contenders import Contender
from benchmarks.speed.inputs.events import SIGNALS, START, Stream
from benchmarks.speed.processes import Cost, Pinned, require
from scripts.broker import free_port
from streamdrift.config import load
from streamdrift.kafka.tools.survey import survey
from streamdrift.times import HOUR

_PATIENCE = 3600  # seconds

Metrics = dict[str, list[tuple[dict[str, str], float]]]  # by name, the labels and the value of each series


class Copy(Pinned):
    """One process of `streamdrift run`."""

    def __init__(self, contender: Contender, overrides: Sequence[str], folder: Path, core: int = 0) -> None:
        self._port = free_port()
        words = contender.streamdrift("run", overrides=[*overrides, f"metrics.listen=127.0.0.1:{self._port}"])
        super().__init__(words, folder / f"run-{self._port}.log", core)

    def metrics(self) -> Metrics:
        """There are none while it is starting."""
        self.require_alive()
        require(time.monotonic() < self.started + _PATIENCE, "A copy did not finish in time.")
        metrics = defaultdict(list)
        with suppress(ConnectionRefusedError), closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request("GET", "/metrics")
            for family in text_string_to_metric_families(connection.getresponse().read().decode()):
                for sample in family.samples:
                    metrics[sample.name.removeprefix("streamdrift_")].append((sample.labels, sample.value))
        return metrics

    def is_ready(self) -> bool:
        return total(self.metrics(), "ready") == 2  # both stages

    def stop(self) -> float:
        """Returns its CPU seconds."""
        self.process.terminate()
        return self.cpu_at_exit()


class Group(ExitStack):
    """The copies that read a stream, with default settings but for names and the length of the reference."""

    def __init__(
        self, contender: Contender, address: str, topic: str, stream: Stream, folder: Path, more: Sequence[str] = ()
    ) -> None:
        super().__init__()
        name, self._contender, self._stream, self._folder = f"bench-{uuid4().hex[:8]}", contender, stream, folder
        self._overrides = [
            *stream.overrides,
            f"kafka.bootstrap_servers={address}",
            f"kafka.group={name}",
            f"topics.scored={topic}",
            *(f"topics.{role}={name}-{role}" for role in ("drift", "plans", "rejected")),
            *more,
        ]
        self.judged: dict[int, float] = {}  # when each count of windows was first seen to be judged, for every model

    def start(self, core: int = 0) -> Copy:
        return self.enter_context(Copy(self._contender, self._overrides, self._folder, core))

    def finish(self, *copies: Copy) -> Cost:
        """Waits for the last verdict, and stops the copies. The last window stays open, as no event comes after it."""
        stream = self._stream
        while True:
            metrics = defaultdict(list)
            for copy in copies:
                for name, series in copy.metrics().items():
                    metrics[name] += series
            if len(ends := [end for _, end in metrics["last_verdict_timestamp_seconds"]]) == stream.models:
                self.judged.setdefault(round((1000 * min(ends) - START) / HOUR), time.monotonic())
            if stream.windows - 1 in self.judged and total(metrics, "events_read_total") >= stream.events:
                break
            require(not total(metrics, "events_rejected_total"), "Events were rejected.")
            time.sleep(0.25 if stream.models == 1 else 2)  # the copies pay for each scrape
        wall = time.monotonic() - copies[0].started
        cpu = sum(copy.stop() for copy in copies)
        self._verify(metrics)
        return Cost(stream.events, cpu, wall, max(copy.peak for copy in copies))

    def _verify(self, metrics: Metrics) -> None:
        stream, account = self._stream, survey(load(None, self._overrides)).account
        require(account.summarised == account.records == stream.events, f"Events are missing from {account}.")
        require(not total(metrics, "events_late_total"), "A judge found events late.")
        require(total(metrics, "window_events") == stream.per_window, "The last verdict lacks events.")
        signals = [labels["signal"] for labels, _ in metrics["signal"]]
        require(all(signals.count(name) == stream.models for name in SIGNALS), "A detector was off.")
        blamed = [labels["feature"] for labels, _ in metrics["incident_open"]]
        require(not stream.drifts or blamed == ["amount"], "The drift was not found.")


def total(metrics: Metrics, name: str) -> float:
    return sum(value for _, value in metrics[name])


def wait_until(condition: Callable[[], object], pause: float = 0.2) -> None:
    """`condition` must ask a copy for its metrics, which ends the wait if that copy has stopped or takes too long."""
    while not condition():
        time.sleep(pause)
