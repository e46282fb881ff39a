"""Builds the metrics afresh for each scrape, so a model that has moved to another copy leaves no series behind."""

import math
import platform
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.metadata import version

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family

from streamdrift.config import Settings
from streamdrift.engine.stage_stats import StageStats
from streamdrift.ingest.batch import Reason
from streamdrift.times import SECOND
from streamdrift.web.metrics.catalogue import Metric, Series
from streamdrift.web.metrics.models import model_series

STUCK_SECONDS = 300  # as long as Kafka itself waits for a consumer to poll
LABEL_LENGTH = 1024  # characters
_REJECTIONS = [reason for reason in Reason if reason.rejected]


class Collector:
    def __init__(self, settings: Settings, summarise: StageStats, judge: StageStats) -> None:
        self._settings, self._summarise, self._judge = settings, summarise, judge
        self._stages = {"summarise": summarise, "judge": judge}
        self._build = version("streamdrift"), platform.python_version()

    def stuck(self) -> list[str]:
        return [name for name, vitals in self._stages.items() if time.monotonic() - vitals.beaten > STUCK_SECONDS]

    def unready(self) -> list[str]:
        return [name for name, vitals in self._stages.items() if not vitals.ready]

    def collect(self) -> Iterator[Family]:
        values: dict[Metric, dict[tuple[str, ...], float]] = defaultdict(dict)
        for metric, labels, value in (*self._models(), *self._counts(), *self._health()):
            if value is not None and math.isfinite(value):  # NaN would make an alert's comparison false
                values[metric][tuple(map(_text, labels))] = float(value)
        for metric in Metric:
            kind = CounterMetricFamily if metric.exposed.endswith("_total") else GaugeMetricFamily
            family = kind(metric.exposed, metric.meaning, labels=metric.labels)
            for texts, number in values[metric].items():
                family.add_metric(texts, number)
            yield family

    def _models(self) -> Iterator[Series]:
        judge = self._judge
        unheard = round((time.monotonic() - judge.heard) * SECOND)
        for status in judge.statuses:
            yield from model_series(status, self._settings.model(status.model), unheard)
            yield Metric.MODEL_EVENTS_TOTAL, (status.model,), judge.model_events[status.model]
        here = {"", *(status.model for status in judge.statuses)}
        yield from ((Metric.MODEL_LABELS_TOTAL, key, n) for key, n in judge.model_labels.items() if key[0] in here)

    def _counts(self) -> Iterator[Series]:
        """Each starts at zero, or the first rejection would not show as an increase."""
        topics, read, judged = self._settings.topics, self._summarise.read, self._judge.judged
        events = read.get(topics.scored, Counter())
        yield Metric.EVENTS_READ_TOTAL, (), events.total()
        yield Metric.EVENTS_SUMMARISED_TOTAL, (), judged[Reason.NONE]
        yield Metric.EVENTS_LATE_TOTAL, (), events[Reason.LATE] + judged[Reason.LATE]
        yield Metric.EVENTS_SKIPPED_TOTAL, (), events[Reason.TOMBSTONE]
        yield from ((Metric.EVENTS_REJECTED_TOTAL, (r.name.lower(),), events[r] + judged[r]) for r in _REJECTIONS)
        if topics.labels:
            labels = read.get(topics.labels, Counter())
            yield Metric.LABELS_READ_TOTAL, (), labels.total()
            yield Metric.LABELS_SKIPPED_TOTAL, (), labels[Reason.TOMBSTONE]
            yield from ((Metric.LABELS_REJECTED_TOTAL, (r.name.lower(),), labels[r]) for r in _REJECTIONS)

    def _health(self) -> Iterator[Series]:
        yield Metric.BUILD_INFO, self._build, 1
        for name, vitals in self._stages.items():
            yield Metric.COMMITS_TOTAL, (name,), vitals.commits
            yield Metric.KAFKA_FAILURES_TOTAL, (name,), vitals.failures
            yield Metric.READY, (name,), vitals.ready
            yield Metric.LOOP_AGE_SECONDS, (name,), time.monotonic() - vitals.beaten
            yield from ((Metric.LAG_OFFSETS, partition, lag) for partition, lag in vitals.lag.items())
            yield from ((Metric.GAP_OFFSETS_TOTAL, (topic,), count) for topic, count in vitals.gaps.items())


def _text(value: object) -> str:
    return str(value)[:LABEL_LENGTH].encode(errors="replace").decode()
