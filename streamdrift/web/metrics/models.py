"""The series that describe one model."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import asdict, replace

from streamdrift.config import ModelSettings, WindowSettings
from streamdrift.engine.judge.judge import Status
from streamdrift.incidents.wording import slice_words
from streamdrift.outputs import DriftEvent, Interval, LabelState, Money, Pairing, Severity, Standing, Verdict, Window
from streamdrift.outputs.plans import Omission, Plan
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
    # A version that has just been made a shadow keeps its incident's severity until its next window.
    incidents = [
        replace(event, severity="ticket") if event.severity == "page" and event.version in settings.shadow else event
        for event in standing.incidents
    ]
    for event in incidents:
        yield from _incident(event, event.incident in standing.acknowledged)
    for severity in get_args(Severity):
        yield Metric.INCIDENTS, (*model, severity), sum(event.severity == severity for event in incidents)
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
        yield from _plan(plan, model)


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
    yield Metric.SHADOW, version, window.shadow
    yield Metric.CHANGE_EXPECTED, version, window.expected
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
    if errors := window.errors:
        yield from ((Metric.ESTIMATED_PERFORMANCE, (*version, name), each) for name, each in errors.estimated.items())
        for measure, value in errors.realised.figures.items() if errors.realised else ():
            yield Metric.REALISED_PERFORMANCE, (*version, measure), value
    if labels:
        yield from _labels(labels, version)
    if window.paired:
        yield from _paired(window.paired, version)


def _labels(labels: LabelState, version: tuple[str, str]) -> Iterator[Series]:
    yield Metric.LABEL_COVERAGE_RATIO, version, labels.coverage
    yield Metric.LABEL_JOINABLE_RATIO, version, labels.joinable
    if young := labels.provisional:
        yield from _interval(Metric.PROVISIONAL_PERFORMANCE, (*version, "precision"), young.precision)
        yield from _interval(Metric.PROVISIONAL_PERFORMANCE, (*version, "recall"), young.recall)
        yield from _interval(Metric.PROVISIONAL_MISSED, version, young.missed)
        yield Metric.PROVISIONAL_MISSED, (*version, "expected"), young.expected_missed
    yield from _money(Metric.MONEY, version, labels.money)
    yield from _money(Metric.HARM_MONEY, version, labels.harm.money if labels.harm else None)


def _paired(pair: Pairing, version: tuple[str, str]) -> Iterator[Series]:
    for measure in ("agreement", "overlap", "recall", "other_recall"):
        yield Metric.PAIRED, (*version, pair.other, measure), getattr(pair, measure)
    yield from _interval(Metric.PAIRED_RECALL_GAIN, (*version, pair.other), pair.gain)


def _money(metric: Metric, version: tuple[str, str], money: Money | None) -> Iterator[Series]:
    for kind in ("missed", "expected", "blocked") if money else ():
        yield metric, (*version, kind), getattr(money, kind)


def _interval(metric: Metric, labels: tuple[str, ...], interval: Interval | None) -> Iterator[Series]:
    for bound, value in asdict(interval).items() if interval else ():
        yield metric, (*labels, bound), value


def _plan(plan: Plan, model: tuple[str]) -> Iterator[Series]:
    yield Metric.PLAN_INFO, (*model, plan.method), 1
    yield Metric.PLAN_GAIN_RATIO, model, plan.gain
    yield Metric.PLAN_POSITIVE_WEIGHT, model, max((period.positive_weight for period in plan.periods), default=1)
    left_out = Counter(dict.fromkeys(get_args(Omission), 0))
    for periods in plan.left_out:
        left_out[periods.reason] += millis(periods.end) - millis(periods.start)
    yield from ((Metric.PLAN_LEFT_OUT_SECONDS, (*model, reason), _seconds(time)) for reason, time in left_out.items())
    if advice := plan.advice:
        yield Metric.PLAN_RETRAIN_ADVISED, model, advice.action == "retrain"
        for bound, saving in ("value", advice.saving), ("low", advice.saving_low), ("high", advice.saving_high):
            yield Metric.PLAN_SAVING_RATIO, (*model, bound), saving


def _incident(event: DriftEvent, acknowledged: bool) -> Iterator[Series]:
    incident, window = (event.model, event.version, event.incident), event.window
    blamed = (moved[0].name if moved else "" for moved in (window.features, window.segments))
    yield Metric.INCIDENT_OPEN, (*incident, event.severity, event.verdict.value, *blamed, event.summary), 1
    yield Metric.INCIDENT_START_TIMESTAMP_SECONDS, incident, event.since.timestamp()
    yield Metric.INCIDENT_ACKNOWLEDGED, incident, acknowledged
    for best in window.slices[:1]:
        rule = slice_words(best).rpartition(": ")[0]
        yield Metric.INCIDENT_SLICE_RATIO, (*incident, rule, "observed"), best.share
        yield Metric.INCIDENT_SLICE_RATIO, (*incident, rule, "expected"), best.expected_share


def _seconds(time: int) -> float | None:
    return None if time == NO_TIME else time / SECOND
