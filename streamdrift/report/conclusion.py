"""The few sentences that a report opens with."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamdrift.drift.blame.words import percent
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Verdict, Window
from streamdrift.report.history import History, ModelHistory
from streamdrift.report.incidents import Incident, gravest_first
from streamdrift.times import spoken
from streamdrift.words import count

_NAMED = 3  # models in a headline


class Conclusion(NamedTuple):
    """What the report says first."""

    verdict: Verdict
    headline: str
    sentences: list[str]


def conclude(history: History, doubtful: bool) -> Conclusion:
    """`doubtful` says that a lack of alarms would prove nothing."""
    incidents = gravest_first(history.incidents.values())
    timelines = [own for model in history.models.values() for own in model.versions.values()]
    counts = [(verdict, n, own.latest) for own in timelines for verdict, n in own.verdicts().items() if verdict.judged]
    judged = sum((Counter({verdict: n}) for verdict, n, _ in counts), Counter[Verdict]())
    # Late labels can open an incident while no window is judged, so drift events have a say too.
    said = [(verdict, window) for verdict, _, window in counts]
    said += [(incident.worst.verdict, incident.worst.window) for incident in incidents]
    worst = max((verdict for verdict, _ in said), key=list(Verdict).index, default=Verdict.INSUFFICIENT)
    if doubtful and not worst.alarm:
        worst = Verdict.INSUFFICIENT
    models = _subject([window for verdict, window in said if verdict == worst])
    headline = {
        Verdict.CONFIRMED: f"Labels confirm that {models} got worse.",
        Verdict.SUSPECTED: f"An alarm was raised: the behaviour of {models} changed.",
        Verdict.VIRTUAL: "No alarm: something moved, with no sign of harm.",
        Verdict.STABLE: "No drift was found.",
    }.get(worst, "No conclusion can be drawn.")
    return Conclusion(worst, headline, [*_windows(judged), *_incidents(incidents, judged), *_labels(history.models)])


def _subject(windows: Sequence[Window]) -> str:
    if deciding := {window.model for window in windows if not window.shadow}:
        return _names(sorted(deciding))
    return f"a shadow of {_names(sorted({window.model for window in windows}))}"


def _names(models: Sequence[str]) -> str:
    if len(models) > _NAMED:
        return count(len(models), "model")
    if len(models) > 1:
        return f"models {', '.join(models[:-1])} and {models[-1]}"
    return "the model" if models in ([], [DEFAULT]) else f"model {models[0]}"


def _windows(judged: Counter[Verdict]) -> Iterator[str]:
    alarms = sum(windows for verdict, windows in judged.items() if verdict.alarm)
    if not judged:
        yield "No window was judged: each went into the reference, or had too few events."
    else:
        share = f"{alarms:,} ({percent(alarms / judged.total())})" if alarms else "none"
        yield f"Of {count(judged.total(), 'window')} judged, {share} {'were' if alarms > 1 else 'was'} in alarm."


def _incidents(incidents: Sequence[Incident], judged: Counter[Verdict]) -> Iterator[str]:
    if not incidents:
        if judged.keys() - {Verdict.STABLE}:
            yield "Only the last, partial window showed drift, and such a window opens no incident."
        return
    kinds = Counter(incident.worst.verdict for incident in incidents)
    still = sum(not incident.resolved for incident in incidents)
    yield (
        f"{count(len(incidents), 'incident')} opened ({', '.join(f'{n:,} {kind}' for kind, n in kinds.items())}), "
        f"and {f'{still:,}' if still else 'none'} {'were' if still > 1 else 'was'} still open at the end."
    )


def _labels(models: Mapping[str, ModelHistory]) -> Iterator[str]:
    """How far a lack of confirmed harm can be trusted."""
    timelines = [(name, own) for name, model in models.items() for own in model.versions.values()]
    judged = [own.judged for _, own in timelines if own.judged]
    latest = [(own.measured[-1] if own.measured else own.latest_errors, name) for name, own in timelines if own.judged]
    ends = [(measured.end, name) for measured, name in latest if measured]
    names, measured = {window.model for window in judged}, {name: end for end, name in sorted(ends)}
    if blind := sorted(names - measured.keys()):
        yield f"No mature labels measure {_names(blind)}, so harm that leaves the scores alone may have gone unseen."
    if measured and (until := min(measured.values())) < max(window.start for window in judged):
        whose = " for the model that is furthest behind" if len(names) > 1 else ""
        yield f"Labels are mature up to {spoken(until)}{whose}; later harm may be yet to show."
