"""Prints what `streamdrift check` found in a sample of the topics."""

from collections.abc import Iterable, Iterator

from streamdrift.advice.preview import ROLES, ModelPreview, Preview
from streamdrift.cli.terminal import say
from streamdrift.config import ModelSettings, Settings
from streamdrift.drift.sensitivity import sensitivity_at_best
from streamdrift.incidents import sensitivity_wording
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.runtime.loss_warnings import LARGE_SHARE, REREAD
from streamdrift.kafka.runtime.records.accounts import STALLED, GroupAccount
from streamdrift.tasks import task_of
from streamdrift.times import DAY, HOUR, MINUTE, SECOND, Duration, instant, spoken
from streamdrift.words import count

_SHOWN = 30  # models, features or versions
_SIZES = [Duration.parse(size) for size in ("1m", "5m", "15m", "1h", "6h", "1d", "7d", "28d")]
_WITHOUT = {
    "time": "the record's timestamp is used",
    "id": "only labels that repeat time and score can count",
    "label": "these events are unlabelled, as recent ones often are",
    "label_time": "a label is known from its event's or its record's time",
    "flagged": "a score at or above the cutoff counts as flagged",
    "model": "all events are of the model `default`",
    "version": "all events are of the version `default`",
}


def say_account(account: GroupAccount, settings: Settings) -> list[str]:
    """Says what the group has made of the topic so far. Returns the problems that stop its verdicts."""
    scored = settings.topics.scored
    if account.records:
        say(
            f"The group {settings.kafka.group} has read {count(account.records, 'record')} of {scored}: "
            f"{account.summarised:,} summarised, {account.skipped:,} skipped, {account.late:,} late "
            f"and {account.rejected:,} rejected."
        )
    for model, losses in sorted(account.losses.items(), key=lambda item: -item[1].total())[:_SHOWN]:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in losses.most_common())
        say(f"  Left out, of {f'model {model}' if model else 'no known model'}: {reasons}.", "yellow")
    if account.late + account.rejected > LARGE_SHARE * account.records:
        say(REREAD, "yellow")
    for model, time in sorted(account.judged.items())[:_SHOWN]:
        say(f"  Model {model} is judged up to {spoken(instant(time))}.")
    stalls = [
        f"The event time of {f'model {model}' if model else scored} has stood still for {_about(length)} "
        "while there was input: see EventTimeStalled in docs/runbooks.md."
        for model, length in sorted(account.stalled.items())
        if length > STALLED
    ]
    failures = [
        f"Model {model} is set aside after a fault: see ModelFailed in docs/runbooks.md." for model in account.failed
    ]
    return [*stalls[:_SHOWN], *failures[:_SHOWN]]


def say_preview(seen: Preview, settings: Settings, backlog: int) -> list[str]:
    """Returns the problems that would spoil the verdicts. `backlog` is how many records the scored topic holds."""
    problems = [*_say_records(seen, settings), *_say_labels(seen, settings)]
    for name, model in sorted(seen.models.items(), key=lambda item: -item[1].events)[:_SHOWN]:
        say()
        say(f"Model {name}: {count(model.events, 'event')}, of version {_listed(sorted(model.versions))}.")
        say(f"  Features: {_listed(model.features) or 'none'}.")
        if model.left_out:
            say(f"  Left out: {_listed(f'{field} ({why})' for field, why in model.left_out.items())}.")
        own, shared = dict(settings.model(name).fields), dict(settings.fields)
        if differing := [f"{role} `{own[role]}`" for role in ROLES if own[role] not in (None, shared[role])]:
            say(f"  Its own fields: {', '.join(differing)}.")
        prefix = f"models.{name}." if len(seen.models) > 1 or name in settings.models else ""
        held = backlog * model.events / seen.intake.records
        problems += (f"{name}: {text}" for text in _say_windows(model, settings.model(name), held, prefix))
    if len(seen.models) > _SHOWN:
        say(f"And {count(len(seen.models) - _SHOWN, 'more model')}, with fewer events.")
    return problems


def _say_records(seen: Preview, settings: Settings) -> Iterator[str]:
    intake, topic = seen.intake, settings.topics.scored
    used, late, rejected = (f"{n / intake.records:.1%}" for n in (intake.summarised, intake.late, intake.rejected))
    sample = f"the last {count(intake.records, 'record')} of {topic}"
    say(f"Of {sample}, {used} would be used, {late} late and {rejected} rejected.")
    for line in intake.explained():
        say(f"  {line}", "yellow")
    say()
    for role in ROLES:
        if path := "`, `".join(settings.fields.paths(role)):
            missing = f"not found, so {_WITHOUT[role]}" if role in _WITHOUT else "not found"
            state = "found" if role in seen.found else missing
            say(f"  {f'fields.{role}':<18} `{path}` {state}")
    if intake.fields:
        say(f"  {intake.fields_seen()}")
    if not intake.summarised or intake.rejected + intake.late > LARGE_SHARE * intake.records:
        yield f"Too many records of {topic} would not be used: {intake.losses()[0][0].advice}."
    if intake.unreadable_labels > intake.positives:
        yield f"Too many labels in {topic} cannot be read: set values.positive and values.negative."
    yield from intake.feature_doubts
    for role in ("segment", "entity", "amount"):
        if (path := "`, or none has `".join(settings.fields.paths(role))) and role not in seen.found:
            yield f"No event has `{path}`: correct fields.{role}."


def _say_labels(seen: Preview, settings: Settings) -> Iterator[str]:
    if not (topic := settings.topics.labels):
        return
    records = seen.intake.label_records
    rejected = [(reason, n) for reason, n in records.most_common() if reason.rejected]
    bare = records[Reason.NONE] - seen.full_labels
    say()
    sample = f"the last {count(records.total(), 'record')} of {topic}"
    full = "1 is a full label" if seen.full_labels == 1 else f"{seen.full_labels:,} are full labels"
    say(f"Of {sample}, {full} and {bare:,} bare.")
    for reason, n in rejected:
        say(f"  {n:,} rejected: {reason.advice}.", "yellow")
    if sum(n for _, n in rejected) > LARGE_SHARE * records.total():
        yield f"Too many records of {topic} would be rejected: {rejected[0][0].advice}."
    if bare and "id" not in seen.found:
        yield "Bare labels cannot be joined, since the events have no id: set fields.id."


def _say_windows(model: ModelPreview, own: ModelSettings, held: float, prefix: str) -> Iterator[str]:
    window = own.window
    if not model.pace:
        say("  The sample spans too little time to show how many events a window would have.")
        return
    events = window.size if window.counted else model.pace * window.size
    length = _about(events / model.pace) if window.counted else window.size
    say(f"  At this pace a window of {length} has about {float(f'{events:.3g}'):,.0f} events.")
    if events < window.min_events:
        size = next((size for size in _SIZES if model.pace * size >= 2 * window.min_events), _SIZES[-1])
        yield f"a verdict needs {window.min_events} events in a window. Try: --set {prefix}window.size={size}"
        return
    windows = 0 if own.reference.file else own.reference.windows
    wait = ((windows + 1) * events - held) / model.pace
    reference = f"takes {windows} windows" if windows else "comes from reference.file"
    when = f"in about {_about(wait)}" if wait > 0 else "while the backlog is read"
    say(f"  The reference {reference}, so from a first start now the first verdict comes {when}.")
    if own.alerts.rule == "calibrated" and not task_of(own).top_share:
        _say_sensitivity(model.pace * HOUR, model.flag_rate(own), events / model.pace / HOUR, own)


def _say_sensitivity(events_an_hour: float, flag_rate: float, window_hours: float, own: ModelSettings) -> None:
    if not 0 < flag_rate < 1:
        say(
            f"  {'None' if flag_rate == 0 else 'All'} of these events count as flagged, so the flag rate may be blind.",
            "yellow",
        )
        return
    sensitivity = sensitivity_at_best(events_an_hour, flag_rate, window_hours, own.alerts)
    say(f"  {sensitivity_wording.heading(sensitivity, at_best=True)}")
    for line in sensitivity_wording.lines(sensitivity):
        say(f"    {line}")


def _about(span: float) -> str:
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if span >= 2 * unit), SECOND)
    return str(Duration(max(1, round(span / unit)) * unit))


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    shown = ", ".join(names[:_SHOWN])
    return f"{shown} and {len(names) - _SHOWN} more" if len(names) > _SHOWN else shown
