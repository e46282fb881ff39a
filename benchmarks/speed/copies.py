"""Copies of `streamdrift run` on a topic, watched through their metrics."""

import time
from collections import defaultdict
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.events import SIGNALS, START, Stream
from benchmarks.speed.processes import Cost, Pinned, peak_memory, require, streamdrift
from scripts.broker import free_port
from streamdrift.config import load
from streamdrift.kafka.tools.survey import survey
from streamdrift.times import HOUR

_PATIENCE = 1800  # seconds


class Copies(ExitStack):
    """Each has a core of its own, and default settings but for names and the length of the reference."""

    def __init__(self, address: str, topic: str, stream: Stream, folder: Path, count: int = 1) -> None:
        super().__init__()
        group, self._stream = f"bench-{uuid4().hex[:8]}", stream
        self._overrides = [
            *stream.overrides,
            f"kafka.bootstrap_servers={address}",
            f"kafka.group={group}",
            f"topics.scored={topic}",
            *(f"topics.{role}={group}-{role}" for role in ("drift", "plans", "rejected")),
        ]
        self._copies: dict[int, Pinned] = {}  # by the port of its metrics
        for core in range(count):
            port = free_port()
            words = streamdrift("run", overrides=[*self._overrides, f"metrics.listen=127.0.0.1:{port}"])
            self._copies[port] = self.enter_context(Pinned(words, folder / f"{group}-{core}.log", core))
        self.started = min(copy.started for copy in self._copies.values())
        self.judged: dict[int, float] = {}  # when each count of windows was first seen to be judged, for every model
        self.peak = 0  # bytes, of the largest copy

    def wait_until_ready(self) -> None:
        while sum(value for _, value in self._scrape()["ready"]) < 2 * len(self._copies):
            time.sleep(0.2)

    def finish(self) -> Cost:
        """Waits for the last verdict, and stops the copies. The last window stays open, as no event comes after it."""
        stream = self._stream
        while True:
            metrics = self._scrape()
            if len(ends := [end for _, end in metrics["last_verdict_timestamp_seconds"]]) == stream.models:
                self.judged.setdefault(round((1000 * min(ends) - START) / HOUR), time.monotonic())
            if stream.windows - 1 in self.judged and sum(n for _, n in metrics["events_read_total"]) >= stream.events:
                break
            time.sleep(0.25 if stream.models == 1 else 2)  # the copies pay for each scrape
        wall = time.monotonic() - self.started
        self.peak = max(peak_memory(copy.process.pid) for copy in self._copies.values())
        for copy in self._copies.values():
            copy.process.terminate()
        cpu = sum(copy.cpu_at_exit() for copy in self._copies.values())
        self._verify(metrics)
        return Cost(stream.events, cpu, wall)

    def _verify(self, metrics: dict[str, list]) -> None:
        stream, outcomes = self._stream, survey(load(None, self._overrides)).outcomes
        require(outcomes == (stream.events, 0, 0, 0), f"Summarised, skipped, late and rejected were {outcomes}.")
        require(not any(n for _, n in metrics["events_late_total"]), "A judge found events late.")
        require(sum(n for _, n in metrics["window_events"]) == stream.per_window, "The last verdict lacks events.")
        signals = [labels["signal"] for labels, _ in metrics["signal"]]
        require(all(signals.count(name) == stream.models for name in SIGNALS), "A detector was off.")
        blamed = [labels["feature"] for labels, _ in metrics["incident_open"]]
        require(not stream.drifts or blamed == ["amount"], "The drift was not found.")

    def _scrape(self) -> dict[str, list]:
        require(time.monotonic() < self.started + _PATIENCE, "The copies did not finish.")
        metrics = defaultdict(list)
        for port, copy in self._copies.items():
            require(copy.process.poll() is None, f"A copy stopped:\n{copy.log.read_text()[-3000:]}")
            connection = HTTPConnection("127.0.0.1", port)
            try:
                connection.request("GET", "/metrics")
            except ConnectionRefusedError:  # it is still starting
                continue
            for family in text_string_to_metric_families(connection.getresponse().read().decode()):
                for sample in family.samples:
                    metrics[sample.name.removeprefix("streamdrift_")].append((sample.labels, sample.value))
        return metrics
