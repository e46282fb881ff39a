"""A result with every kind of record and every optional field, and with markup in all that comes from users."""

import dataclasses
from datetime import timedelta

from msgspec.structs import replace

from streamdrift.outputs import Harm, Interval, Money, Pairing, Provisional
from streamdrift.outputs.monthly import Cohort, ColumnStability, ScoreBand, Stability
from streamdrift.outputs.operations import Applied, Command
from streamdrift.outputs.plans import Advice, LeftOut
from streamdrift.outputs.slices import Condition, Slice

TEXT = "=<img src=x onerror=alert(2)></script>\"'{{7*7}}/../$(id)"


def enriched(result, text=TEXT):
    """`result` has one model, whose last incident is open. It gets `text` for a name, and a shadow."""
    last = result.windows[-1]
    start, end = last.start, last.end
    money = Money(start, end, 12_345.0, 2_100.0, 67_890.0)
    young = Provisional(start, end, 12, 0.3, Interval(400, 210, 730), 250, None, Interval(0.5, 0.41, 0.72))
    harm = Harm("missed", start, end, 84, 32, False, replace(money, missed=9_876.0))
    labels = replace(last.labels, provisional=young, money=money, harm=harm, joinable=0.4)
    slices = [Slice([Condition("channel", equals=f"app {text}"), Condition("amount", above=900)], 0.21, 0.004)]
    paired = Pairing(
        "default", start, end, 300, 0.93, 0.02, 0.8, [f"here {text}"], [], 40, 0.6, 0.5, Interval(0.1, 0.02, 0.18)
    )
    windows = [replace(window, model=text) for window in result.windows[:-1]]
    windows.append(replace(last, model=text, labels=labels))
    windows += (replace(each, version=f"next {text}", shadow=True, paired=paired) for each in windows[-3:])
    events = [
        replace(event, model=text, window=replace(event.window, model=text, slices=slices, examples=[f"id {text}"]))
        for event in result.events
    ]
    plan = result.plans[-1]
    plan = replace(
        plan,
        model=text,
        periods=[*plan.periods[:-1], replace(plan.periods[-1], positive_weight=2.5)],
        left_out=[LeftOut(start, end, "broken_feature", f"broken {text}")],
        advice=Advice("retrain", "It would save much.", "default", 0.12, 0.05, 0.19),
    )
    ack = Command("1", "ack", text, f"kim {text}", end, f"note {text}", events[-1].incident)
    sale = Command("2", "expect", text, "kim", end, "A sale.", since=end, until=end + timedelta(days=1))
    columns = [("score", 0.02, 0.001), (text, 0.3, 0.001), ("amount", 0.15, 0.001), ("rare", 0.3, 0.5)]
    stability = Stability(text, "default", "2026-03", end, [ColumnStability(*each, 9000) for each in columns])
    bands = [ScoreBand(0.5, 1, 90, 80, 0.7, 55.5, 0.62), ScoreBand(0, 0.5, 8910, 0, 0.01, None, None)]
    cohort = Cohort(
        text, "default", "2026-03", end, 9000, 80, 50, True, -0.25, 0.567, None, 0.4, 0.02, 0.03, 10.0, 20.0, bands
    )
    (standing,) = result.standings.values()
    return dataclasses.replace(
        result,
        windows=windows,
        events=events,
        plans=[plan],
        standings={text: replace(standing, acknowledged=[ack.incident])},
        commands=[Applied(ack, end, False, "It is acknowledged."), Applied(sale, end, False, "It is expected.")],
        stability=[stability],
        cohorts=[cohort],
    )
