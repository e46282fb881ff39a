"""The series that describe one model."""

from collections.abc import Iterator
from typing import get_args

from msgspec.structs import asdict

from streamdrift.config import ModelSettings, WindowSettings
from streamdrift.engine.judge.judge import Status
from streamdrift.outputs import DriftEvent, Severity, Standing, Verdict, Window
from streamdrift.times import DAY, MINUTE, NO_TIME, SECOND, millis
from streamdrift.web.metrics.catalogue import Metric, Series

VERSIONS = 10  # the busiest of a model are shown; incidents are shown for all
SILENT = MINUTE  # after which a silence is shown, however long windows wait for it to end
FEATURES = 5  # those most to blame


def model_series(status: Status, settings: ModelSettings, labels_topic: bool, unheard: int) -> Iterator[Series]:
    """`unheard` is how long ago, in milliseconds, the status last had news from the first stage."""
    standing, model, window = status.standing, (status.model,), settings.window
    silence, patience = status.silence + unheard, window.lateness + min(window.idle, SILENT)
    for latest in sorted(standing.windows, key=lambda own: -own.events)[:VERSIONS]:
        yield from _window(latest, stopped=silence > patience)
    for event in standing.incidents:
        yield from _incident(event)
    for severity in get_args(Severity):
        yield Metric.INCIDENTS, (*model, severity), sum(event.severity == severity for event in standing.incidents)
    yield Metric.LAST_LABEL_TIMESTAMP_SECONDS, model, _seconds(standing.last_label)
    if standing.last_label == NO_TIME and (labels_topic or settings.labels.absent != "unknown"):
        yield Metric.LABELS_AWAITED_TIMESTAMP_SECONDS, model, _seconds(status.began)
    yield Metric.REFERENCE_PROGRESS_RATIO, model, standing.reference_progress
    yield Metric.EVENT_TIME_TIMESTAMP_SECONDS, model, _seconds(status.event_time)
    yield Metric.LAST_WINDOW_TIMESTAMP_SECONDS, model, _seconds(standing.last_events)
    yield Metric.LAST_VERDICT_TIMESTAMP_SECONDS, model, _seconds(standing.last_verdict)
    yield Metric.WINDOW_SIZE_SECONDS, model, None if window.counted else _seconds(window.size)
    yield Metric.SILENCE_SECONDS, model, _seconds(silence)
    yield Metric.STALLED_SECONDS, model, _seconds(status.stalled)
    yield Metric.USUAL_SILENCE_SECONDS, model, _seconds(_longest_pause(standing, window) + patience)
    if (period := settings.retraining.period) and (plan := status.plan):
        yield Metric.PLAN_AGE_SECONDS, model, _seconds(max(0, status.event_time - millis(plan.start)))
        yield Metric.PLAN_PERIOD_SECONDS, model, _seconds(period)
        yield Metric.PLAN_INFO, (*model, plan.method), 1
        yield Metric.PLAN_GAIN_RATIO, model, plan.gain


def _longest_pause(standing: Standing, window: WindowSettings) -> int:
    """Events may open one window and end the next, as batches do. A rhythm that is not known is taken to be daily."""
    size = DAY if window.counted else window.size
    return standing.longest_gap + 2 * (size if standing.reference_progress == 1 else max(size, DAY))


def _window(window: Window, stopped: bool) -> Iterator[Series]:
    version = window.model, window.version
    # An empty window may take hours to close, and until then a stream that has stopped would pass for a sound one.
    verdict = Verdict.INSUFFICIENT if stopped and window.verdict is Verdict.STABLE else window.verdict
    for each in Verdict:
        yield Metric.VERDICT, (*version, each.value), each is verdict
    yield Metric.WINDOW_EVENTS, version, window.events
    for name, signal in window.signals.items():
        yield Metric.SIGNAL, (*version, name), signal.value
        yield Metric.SIGNAL_THRESHOLD, (*version, name), signal.threshold
    for feature in window.features[:FEATURES]:
        yield Metric.FEATURE_EFFECT, (*version, feature.name), feature.effect
    labels = window.labels
    realised = labels.realised.performance if labels and labels.realised else None
    for metric, figures in ((Metric.ESTIMATED_PERFORMANCE, window.estimated), (Metric.REALISED_PERFORMANCE, realised)):
        for measure, value in asdict(figures).items() if figures else ():
            yield metric, (*version, measure), value
    yield Metric.LABEL_COVERAGE_RATIO, version, labels.coverage if labels else None


def _incident(event: DriftEvent) -> Iterator[Series]:
    incident, window = (event.model, event.version, event.incident), event.window
    blamed = (moved[0].name if moved else "" for moved in (window.features, window.segments))
    yield Metric.INCIDENT_OPEN, (*incident, event.severity, event.verdict.value, *blamed, event.summary), 1
    yield Metric.INCIDENT_START_TIMESTAMP_SECONDS, incident, event.since.timestamp()


def _seconds(time: int) -> float | None:
    return None if time == NO_TIME else time / SECOND
