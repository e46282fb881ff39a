"""What was planted in the stream, beside what the monitor said without being told."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple

from streamdrift.backtest.result import Result
from streamdrift.demo.payments import EVASION, PAYDAY, REPORTED, SLOW_CHECKOUT, START
from streamdrift.outputs import Verdict
from streamdrift.outputs.plans import Plan

PLANTED = "(planted)"


class Moment(NamedTuple):
    """A line of the story."""

    time: datetime
    kind: str  # a verdict, or `PLANTED`
    text: str


_PLOT = [
    Moment(START, PLANTED, "Normal trade: busier, and with larger payments, by day. Weekends differ from weekdays."),
    Moment(SLOW_CHECKOUT[0], PLANTED, "An app release makes checkout slower. The model makes no use of that feature."),
    Moment(SLOW_CHECKOUT[1], PLANTED, "The release is rolled back."),
    Moment(PAYDAY, PLANTED, "Payday: half as many payments again, and more of them are shopping, which costs more."),
    Moment(
        EVASION,
        PLANTED,
        "Fraudsters, often on new devices, find the cutoff and split each payment into smaller ones that score "
        "just under it, though most are still larger than a typical payment. No label will show this for days.",
    ),
    Moment(EVASION + REPORTED[0], PLANTED, "Cardholders begin to report those payments."),
]
_CALLS = {"info": "Noted, with no alarm", "ticket": "Opens a ticket", "page": "Pages someone"}


def timeline(result: Result) -> list[Moment]:
    return sorted(
        [*_PLOT, *_quiet_start(result), *_payday(result), *_drift_events(result)], key=lambda moment: moment.time
    )


def latest_plan(plans: Sequence[Plan], weekday: int) -> Plan | None:
    """The last one that was made on this day of the week, where Monday is 0."""
    return next((plan for plan in reversed(plans) if plan.start.weekday() == weekday), None)


def weekday_weights(plan: Plan) -> dict[int, float]:
    """The mean weight of the periods that start on each day of the week."""
    days = sorted({period.start.weekday() for period in plan.periods})
    return {day: fmean(period.weight for period in plan.periods if period.start.weekday() == day) for day in days}


def _quiet_start(result: Result) -> Iterator[Moment]:
    normal = [window for window in result.windows if window.verdict.judged and window.end <= SLOW_CHECKOUT[0]]
    if normal:
        alarms = sum(window.verdict.alarm for window in normal)
        yield Moment(
            normal[0].start,
            normal[0].verdict,
            f"Has learned what is normal from {result.verdicts[Verdict.REFERENCE]:,} windows. "
            f"Of the next {len(normal):,}, {alarms or 'none'} raised an alarm.",
        )


def _payday(result: Result) -> Iterator[Moment]:
    end = PAYDAY + timedelta(days=1)
    if windows := [window for window in result.windows if window.verdict.judged and PAYDAY < window.end <= end]:
        alarms = sum(window.verdict.alarm for window in windows)
        text = (
            f"It had seen no payday before. Of this one's {len(windows):,} windows, {alarms or 'none'} raised an alarm."
        )
        yield Moment(windows[-1].end, windows[-1].verdict, text)


def _drift_events(result: Result) -> Iterator[Moment]:
    said = None
    for event in result.events:
        time, news = event.time, (event.type == "resolved", event.verdict, event.severity)
        hours = (time - max(moment.time for moment in _PLOT if moment.time <= time)) / timedelta(hours=1)
        call = "Resolved" if event.type == "resolved" else _CALLS[event.severity]
        lead = "Update." if news == said else f"{call}, {hours:.0f} h later."
        yield Moment(time, event.verdict, f"{lead} {event.summary}")
        said = news
