"""`streamdrift demo`."""

import calendar
import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from streamdrift.cli.terminal import progress, remark, say
from streamdrift.config.loading import as_given, checked

if TYPE_CHECKING:
    from streamdrift.backtest.result import Result

_WIDTH = 100
_COLOURS = {"stable": "green", "virtual": "cyan", "suspected": "yellow", "confirmed": "red"}


def demo(out: Path, seed: int, config: Path | None, overrides: list[str]) -> None:
    checked(given := as_given(config, overrides))
    from streamdrift.backtest import replaying
    from streamdrift.demo.folder import EVENTS, SETTINGS, save
    from streamdrift.demo.payments import payments
    from streamdrift.report.page import write_report

    events = payments(seed)
    settings = save(out, events, given)
    remark(f"Monitoring {len(events):,} generated card payments, scored by a fraud model...")
    with progress() as on_progress:
        result = replaying.replay(out / EVENTS, settings, on_progress)
    result.write(out)
    report = write_report(result, out)
    _print_timeline(result)
    _print_plans(result)
    for warning in result.doubts + [notice.text for notice in result.notices if notice.warning]:
        _paragraph(f"Warning: {warning}", "yellow")
    say()
    say(f"For the charts, open {report} in a browser.")
    say("For the same results from the saved events, or to try other settings with --set:")
    say(f"  {shlex.join(['streamdrift', 'replay', str(out / EVENTS), '--config', str(out / SETTINGS)])}")


def _print_timeline(result: "Result") -> None:
    from streamdrift.demo.story import PLANTED, timeline

    _paragraph(f"The monitor is not told the story. {PLANTED} marks what really happened; the rest is what it said.")
    for moment in timeline(result):
        if moment.kind == PLANTED:
            say()
        _wrapped(f"{moment.time:%a %d %b %H:%M}  {moment.kind:<9}  ", moment.text, _COLOURS.get(moment.kind))


def _print_plans(result: "Result") -> None:
    from streamdrift.demo.story import latest_plan, weekday_weights

    if not (plan := latest_plan(result.plans, calendar.SATURDAY)):
        return
    _paragraph(
        "What should the model be retrained on? Also planted: weekday fraud comes from new devices, and weekend "
        f"fraud from far away. The plan for {plan.start:%A %d %B} gives past days these mean weights:"
    )
    say()
    weights = weekday_weights(plan)
    for day, weight in weights.items():
        say(f"  {calendar.day_abbr[day]}  {weight:5.2f}  {'#' * round(40 * weight / max(weights.values()))}")
    _paragraph(f"Method: {plan.method}. {plan.reason}")


def _paragraph(text: str, colour: str | None = None) -> None:
    say()
    _wrapped("", text, colour)


def _wrapped(head: str, text: str, colour: str | None) -> None:
    for line in textwrap.wrap(
        text, _WIDTH, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
    ):
        say(line, colour)
