"""Builds the metrics afresh for each scrape, so a model that has moved to another copy leaves no series behind."""

import math
import platform
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family

from streamdrift import __version__
from streamdrift.config import Settings
from streamdrift.engine.stage_stats import StageStats
from streamdrift.ingest.reasons import Reason
from streamdrift.times import NO_TIME, SECOND
from streamdrift.web.metrics.catalogue import Metric, Series
from streamdrift.web.metrics.models import model_series

STUCK_SECONDS = 300  # as long as Kafka itself waits for a consumer to poll
LABEL_LENGTH = 1024  # characters
_REJECTIONS = [reason for reason in Reason if reason.rejected]


class Collector:
    """Turns the two stages' statistics into metric families, and answers the health checks."""

    def __init__(self, settings: Settings, summarise: StageStats, judge: StageStats) -> None:
        self._settings, self._summarise, self._judge = settings, summarise, judge
        self._stages = {"summarise": summarise, "judge": judge}
        self._build = __version__, platform.python_version()

    def stuck(self) -> list[str]:
        return [name for name, stats in self._stages.items() if time.monotonic() - stats.beaten > STUCK_SECONDS]

    def unready(self) -> list[str]:
        return [name for name, stats in self._stages.items() if not stats.ready]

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
        judge, labels_topic = self._judge, bool(self._settings.topics.labels)
        unheard = round((time.monotonic() - judge.heard) * SECOND)
        for status in judge.statuses:
            yield from model_series(status, self._settings.model(status.model), labels_topic, unheard)
            yield Metric.MODEL_EVENTS_TOTAL, (status.model,), judge.model_events[status.model]
        yield Metric.STALLED_SECONDS, ("",), judge.stalled / SECOND
        yield from ((Metric.MODEL_FAILED, (model,), 1) for model in judge.failed)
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
        yield Metric.LABELS_UNREADABLE_TOTAL, (), self._summarise.unreadable_labels
        yield from ((Metric.EVENTS_REJECTED_TOTAL, (r.label,), events[r] + judged[r]) for r in _REJECTIONS)
        lost = Counter[tuple[str, str]]()
        for stats in self._stages.values():
            lost.update({(model, why): n for model, losses in stats.losses.items() for why, n in losses.items()})
        yield from ((Metric.MODEL_EVENTS_LOST_TOTAL, key, count) for key, count in lost.items())
        if topics.labels:
            labels = read.get(topics.labels, Counter())
            yield Metric.LABELS_READ_TOTAL, (), labels.total()
            yield Metric.LABELS_SKIPPED_TOTAL, (), labels[Reason.TOMBSTONE]
            yield from ((Metric.LABELS_REJECTED_TOTAL, (r.label,), labels[r]) for r in _REJECTIONS)

    def _health(self) -> Iterator[Series]:
        yield Metric.BUILD_INFO, self._build, 1
        if retention := self._judge.retention:
            yield Metric.SUMMARIES_RETENTION_SECONDS, (), retention / SECOND
        for partition, written in self._judge.judged_until.items():
            if written != NO_TIME:
                yield Metric.SUMMARIES_JUDGED_TIMESTAMP_SECONDS, (partition,), written / SECOND
        for name, stats in self._stages.items():
            yield Metric.COMMITS_TOTAL, (name,), stats.commits
            yield Metric.KAFKA_FAILURES_TOTAL, (name,), stats.failures
            yield Metric.READY, (name,), stats.ready
            yield Metric.LOOP_AGE_SECONDS, (name,), time.monotonic() - stats.beaten
            yield from ((Metric.LAG_OFFSETS, partition, lag) for partition, lag in stats.lag.items())
            yield from ((Metric.GAP_OFFSETS_TOTAL, (topic,), count) for topic, count in stats.gaps.items())


def _text(value: object) -> str:
    return str(value)[:LABEL_LENGTH].encode(errors="replace").decode()
