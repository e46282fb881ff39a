"""What `replay` prints: a replay's result, and the table of a sweep."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from streamdrift.backtest.result import Result
from streamdrift.backtest.sweep import Outcome
from streamdrift.cli.terminal import SEVERITY_COLOURS, say, say_table
from streamdrift.files.intake import Intake
from streamdrift.incidents import sensitivity_wording
from streamdrift.ingest.reasons import Reason
from streamdrift.report.incidents import gravity, worst_of
from streamdrift.report.words import VERDICTS
from streamdrift.times import spoken
from streamdrift.words import count

_MOST = 20  # incidents, or notices, that are printed
_MOST_MODELS = 5  # that are named in a notice, or whose sensitivity is printed


def print_result(result: Result) -> None:
    _print_intake(result)
    _print_verdicts(result)
    _print_incidents(result)
    _print_sensitivity(result)
    _print_warnings(result)


def _print_sensitivity(result: Result) -> None:
    known = {model: each.sensitivity for model, each in sorted(result.standings.items()) if each.sensitivity}
    for model, sensitivity in list(known.items())[:_MOST_MODELS]:
        say()
        about = f"{model}: " if len(result.standings) > 1 else ""
        say(about + sensitivity_wording.heading(sensitivity))
        for line in sensitivity_wording.lines(sensitivity):
            say(f"  {line}")
    if len(known) > _MOST_MODELS:
        say(f"The report says the same of {count(len(known) - _MOST_MODELS, 'more model')}.")


def _print_warnings(result: Result) -> None:
    """These come last, where they will be seen."""
    several = len({window.model for window in result.windows}) > 1
    models: dict[tuple[bool, str], list[str]] = defaultdict(list)  # what is said of several is said once
    for notice in sorted(result.notices, key=lambda notice: notice.warning):
        models[notice.warning, notice.text].append(notice.model)
    notices = list(models.items())
    if notices or result.intake.doubts:
        say()
    if len(notices) > _MOST:
        say(f"Not shown: {count(len(notices) - _MOST, 'earlier notice')}.")
    for (warning, text), names in notices[-_MOST:]:
        whose = ", ".join(names) if len(names) <= _MOST_MODELS else count(len(names), "model")
        about = f"{whose}: " if several and all(names) else ""
        say(f"{'Warning' if warning else 'Note'}: {about}{text}", "yellow" if warning else None)
    if (intake := result.intake).doubtful:
        lost = (intake.rejected + intake.late) / (intake.records - intake.outcomes[Reason.TOMBSTONE])
        commonest = next(reason for reason, _ in intake.losses() if reason != Reason.TOMBSTONE)
        say(f"WARNING: {lost:.0%} of the events were not used, so do not trust these verdicts.", "red")
        say(f"Most often, {commonest.advice}. {intake.fields_seen()}", "red")
    for doubt in intake.doubts[intake.doubtful :]:
        say(f"WARNING: {doubt}", "red")


def print_sweep(outcomes: Sequence[Outcome]) -> None:
    header = ["settings", "windows judged", "incidents", "pages", "time in alarm"]
    if outcomes[0].known:
        header += ["hits", "misses", "false alarms", "median delay"]
    rows = [header]
    for outcome in outcomes:
        counts = (outcome.judged, outcome.incidents, outcome.pages)
        alarm = f"{_span(outcome.alarm_seconds)} ({outcome.alarm_share:.1%})"
        rows.append([" ".join(outcome.settings) or "as given", *(f"{each:,}" for each in counts), alarm])
        if known := outcome.known:
            delay = "-" if known.median_delay_seconds is None else _span(known.median_delay_seconds)
            rows[-1] += [str(known.hits), str(known.misses), str(known.false_alarms), delay]
    say_table(rows)
    for row, outcome in zip(rows[1:], outcomes, strict=True):
        if outcome.known and outcome.known.unjudged:
            why = "fell in the reference, in thin windows, or outside the events of the model"
            say(f"Warning: {row[0]}: {outcome.known.unjudged} of the misses {why}.", "yellow")


def print_sweep_warnings(warnings: Sequence[tuple[Outcome, list[str]]]) -> None:
    """What every replay of a sweep warns of is said once."""
    shared = [text for text in warnings[0][1] if all(text in own for _, own in warnings)]
    for text in shared:
        say(f"Warning: {text}", "yellow")
    for outcome, own in warnings:
        for text in own:
            if text not in shared:
                say(f"Warning: {' '.join(outcome.settings)}: {text}", "yellow")


def _print_intake(result: Result) -> None:
    intake = result.intake
    how = f", in {count(intake.partitions, 'partition')}" if intake.partitions > 1 else ""
    if intake.sorted:
        how = ", and sorted them by time"
    if intake.summarised == 1:
        used = "It was" if intake.records == 1 else "1 was"
    else:
        used = "All were" if intake.summarised == intake.records else f"{intake.summarised:,} were"
    say(f"Read {count(intake.records, 'record')} from {result.source}{how}. {used} used.")
    for line in intake.explained():
        say(f"  {line}")
    _print_labels(intake)


def _print_labels(intake: Intake) -> None:
    if intake.label_records:
        outcomes = "".join(f", {n:,} {outcome}" for outcome, n in sorted(intake.labels.items()) if n)
        say(f"Read {count(intake.label_records.total(), 'label')}{outcomes}.")
    for reason, n in intake.label_records.most_common():
        if reason.rejected:
            say(f"  {n:,} rejected: {reason.advice}.")


def _print_verdicts(result: Result) -> None:
    windows, verdicts = result.windows, result.verdicts
    models = Counter(window.model for window in windows)
    whose = f" of {len(models):,} models" if len(models) > 1 else ""
    when = f", from {spoken(windows[0].start)} to {spoken(max(window.end for window in windows))}" if windows else ""
    say()
    say(f"{count(len(windows), 'window')}{whose}{when}:")
    for verdict, meaning in VERDICTS.items():
        if verdicts[verdict]:
            say(f"  {verdicts[verdict]:>7,}  {verdict:<12}  {meaning}")


def _print_incidents(result: Result) -> None:
    incidents = result.incidents
    say()
    say(f"{count(len(incidents), 'incident')}:" if incidents else "No incidents.")
    shown = sorted(incidents, key=lambda events: gravity(worst_of(events)), reverse=True)[:_MOST]
    for events in sorted(shown, key=lambda events: events[0].time):
        worst, last = worst_of(events), events[-1]
        ending = f"resolved {spoken(last.time)}" if last.type == "resolved" else "still open"
        say(
            f"  {worst.verdict} ({worst.severity}), opened {spoken(events[0].time)}, {ending}",
            SEVERITY_COLOURS[worst.severity],
        )
        say(f"    {worst.summary}")
    if len(incidents) > _MOST:
        say(f"  and {len(incidents) - _MOST:,} more, none more severe.")


def _span(seconds: float) -> str:
    size, unit = next((pair for pair in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= pair[0]), (1, "s"))
    return f"{round(seconds / size, 1):g}{unit}"
