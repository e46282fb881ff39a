"""How often each rule alarms when nothing is wrong, and how soon when something is.

    python -m benchmarks.verdicts [SEEDS]

Every stream has hourly windows and a week of reference, and is replayed with default settings.
"""

import sys
from typing import NamedTuple

import numpy as np

import streamdrift
from benchmarks.restless import Restless
from benchmarks.traffic import START, Traffic

RULES = "calibrated", "classic"
DAY, WEEK = 24, 168
QUARTER = 13 * WEEK


def with_cards(seed):
    traffic = Restless(seed, QUARTER)
    return traffic.frame(card=traffic.card), {"fields.entity": "card"}


HARMLESS = {
    "restless, 500 events an hour": lambda seed: (Restless(seed, QUARTER).frame(), {}),
    "the same, with `fields.entity`": with_cards,
    "restless and thin, 80 an hour": lambda seed: (Restless(seed, QUARTER, rate=80).frame(), {}),
    "steady, 1,000 an hour": lambda seed: (Traffic(seed, 4 * WEEK, rate=1000).frame(), {}),
}


class Fault(NamedTuple):
    name: str
    first: int  # hours from the start
    hours: int


def shift(traffic, first, end):
    traffic.x["amount"] += 0.4 * traffic.between(first, end)


def nulls(traffic, first, end):
    traffic.x["distance"][traffic.between(first, end, 0.05)] = np.nan


def stuck(traffic, first, end):
    traffic.x["tenure"][traffic.between(first, end)] = 0


def ring(traffic, first, end):
    members = traffic.between(first, end, 0.02)
    traffic.x["amount"][members], traffic.x["velocity"][members] = traffic.rng.normal(3, 0.3, (2, members.sum()))


def evasion(traffic, first, end, share=0.8):
    evading = traffic.between(first, end, share) & (traffic.risk > traffic.cutoff)
    traffic.x["amount"][evading] -= traffic.risk[evading] - traffic.cutoff + traffic.rng.random(evading.sum())


def slow_evasion(traffic, first, end):
    evasion(traffic, first, end, 0.8 * (traffic.hour - first) / (end - first))


FAULTS = {
    shift: Fault("a feature shifts by 0.4 SD", 10 * DAY + 9, 2 * DAY),
    nulls: Fault("a weak feature is null in 5% of events", 17 * DAY + 14, 2 * DAY),
    stuck: Fault("a feature sticks at its median", 22 * DAY + 3, 2 * DAY),
    ring: Fault("a ring adds 2% of high scores", 29 * DAY + 20, 2 * DAY),
    evasion: Fault("80% of flagged events evade", 37 * DAY + 11, 4 * DAY),
    slow_evasion: Fault("the same, built up over six weeks", 7 * WEEK, 6 * WEEK),
}


def faulty(seed):
    traffic = Restless(seed, QUARTER)
    for plant, fault in FAULTS.items():
        plant(traffic, fault.first, fault.first + fault.hours)
    return traffic.frame(), {}


def replays(make, seeds):
    """For each rule, a result for each seed."""
    results = {rule: [] for rule in RULES}
    for events, settings in map(make, range(seeds)):
        for rule in RULES:
            results[rule].append(
                streamdrift.replay(events, settings | {"alerts.rule": rule, "retraining.period": None})
            )
    return results


def false_alarms(results):
    judged = [window for result in results for window in result.windows if window.verdict.judged]
    worst = [{event.severity for event in incident} for result in results for incident in result.incidents]
    pages, tickets = (
        sum("page" in each for each in worst),
        sum("ticket" in each and "page" not in each for each in worst),
    )
    return f"{np.mean([window.verdict.alarm for window in judged]):.2%} of {len(judged):,}; {pages}, {tickets}"


def delay(results, fault):
    """The median hours until a new drift event raises an alarm that then lasts, in at least four windows in five."""
    delays, end = [], fault.first + fault.hours
    for result in results:
        alarm = {_hour(window.end): window.verdict.alarm for window in result.windows}
        times = (_hour(event.time) for event in result.events if event.type != "resolved" and event.verdict.alarm)
        for told in (time for time in times if fault.first < time <= end):
            if np.mean([raised for time, raised in alarm.items() if told <= time <= end]) >= 0.8:
                delays.append(told - fault.first)
                break
    missed = f", missed in {len(results) - len(delays)}" if len(delays) < len(results) else ""
    return f"{np.median(delays):g}{missed}" if delays else "never"


def _hour(time):
    return (time - START).total_seconds() / 3600


def _row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    _row("harmless windows in alarm; false pages, and tickets", *RULES)
    _row(*["---"] * 3)
    for name, make in HARMLESS.items():
        _row(name, *map(false_alarms, replays(make, seeds).values()))
    print()
    _row("hours until an alarm that lasts", *RULES)
    _row(*["---"] * 3)
    with_faults = replays(faulty, seeds)
    for fault in FAULTS.values():
        _row(fault.name, *(delay(results, fault) for results in with_faults.values()))
