"""The few sentences that a report opens with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamdrift.backtest.result import Result
from streamdrift.drift.blame.changes import percent
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Verdict, Window
from streamdrift.report.incidents import Incident
from streamdrift.report.words import count
from streamdrift.times import spoken

_NAMED = 3  # models in a headline


class Conclusion(NamedTuple):
    """What the report says first."""

    verdict: Verdict
    headline: str
    sentences: list[str]


def conclude(result: Result, incidents: Sequence[Incident]) -> Conclusion:
    """`incidents` has the gravest first."""
    judged = [window for window in result.windows if window.verdict.judged]
    # Late labels can open an incident while no window is judged, so drift events have a say too.
    said = judged + [incident.worst.window for incident in incidents]
    worst = max((window.verdict for window in said), key=list(Verdict).index, default=Verdict.INSUFFICIENT)
    if result.doubts and not worst.alarm:
        worst = Verdict.INSUFFICIENT
    models = _names(sorted({window.model for window in said if window.verdict == worst}))
    headline = {
        Verdict.CONFIRMED: f"Labels confirm that {models} got worse.",
        Verdict.SUSPECTED: f"An alarm was raised: the behaviour of {models} changed.",
        Verdict.VIRTUAL: "No alarm: something moved, with no sign of harm.",
        Verdict.STABLE: "No drift was found.",
    }.get(worst, "No conclusion can be drawn.")
    return Conclusion(worst, headline, [*_windows(judged), *_incidents(incidents, judged), *_labels(judged)])


def _names(models: Sequence[str]) -> str:
    if len(models) > _NAMED:
        return count(len(models), "model")
    if len(models) > 1:
        return f"models {', '.join(models[:-1])} and {models[-1]}"
    return "the model" if models in ([], [DEFAULT]) else f"model {models[0]}"


def _windows(judged: Sequence[Window]) -> Iterator[str]:
    alarms = sum(window.verdict.alarm for window in judged)
    if not judged:
        yield "No window was judged: each went into the reference, or had too few events."
    else:
        share = f"{alarms:,} ({percent(alarms / len(judged))})" if alarms else "none"
        yield f"Of {count(len(judged), 'window')} judged, {share} {'were' if alarms > 1 else 'was'} in alarm."


def _incidents(incidents: Sequence[Incident], judged: Sequence[Window]) -> Iterator[str]:
    if not incidents:
        if any(window.verdict != Verdict.STABLE for window in judged):
            yield "Only the last, partial window showed drift, and such a window opens no incident."
        return
    kinds = Counter(incident.worst.verdict for incident in incidents)
    still = sum(not incident.resolved for incident in incidents)
    yield (
        f"{count(len(incidents), 'incident')} opened ({', '.join(f'{n:,} {kind}' for kind, n in kinds.items())}), "
        f"and {f'{still:,}' if still else 'none'} {'were' if still > 1 else 'was'} still open at the end."
    )


def _labels(judged: Sequence[Window]) -> Iterator[str]:
    """How far a lack of confirmed harm can be trusted."""
    models = {window.model for window in judged}
    measured = {w.model: w.labels.realised.end for w in judged if w.labels and w.labels.realised}
    if blind := sorted(models - measured.keys()):
        yield f"No mature labels measure {_names(blind)}, so harm that leaves the scores alone may have gone unseen."
    if measured and (until := min(measured.values())) < judged[-1].start:
        whose = " for the model that is furthest behind" if len(models) > 1 else ""
        yield f"Labels are mature up to {spoken(until)}{whose}; later harm may be yet to show."
