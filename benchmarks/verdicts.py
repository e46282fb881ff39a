"""How often each rule alarms when nothing is wrong, and how soon when something is.

    python -m benchmarks.verdicts [SEEDS]

Every stream has hourly windows and a week of reference, and is replayed with default settings. A harmless one then
runs for two more weeks. In the others a change begins a day after the reference and lasts for two days.
"""

import sys

import numpy as np

import streamdrift
from benchmarks.traffic import RARE, Traffic

RULES = "calibrated", "classic"
WEEK, ONSET, END = 168, 192, 240
HARMLESS = {
    "steady, 1,000 events a window": {"rate": 1000},
    "thin, 80 a window": {"rate": 80},
    "wandering by 0.08 SD": {"rate": 1000, "wander": 0.08},
    "nights and weekends": {"rate": 1000, "rhythm": 0.8},
    "rare positives, 4,000 a window": {"rate": 4000, "bias": RARE, "rhythm": 0.5, "wander": 0.02},
}


def late_labels(seed):
    traffic = Traffic(seed, 3 * WEEK, **list(HARMLESS.values())[-1])
    return traffic.labelled(delay=traffic.rng.uniform(0, 120, traffic.n).round(-1))


def shift(size, **kind):
    def make(seed):
        traffic = Traffic(seed, END, rate=1000, **kind)
        traffic.x["amount"] += size * traffic.after(ONSET)
        return traffic.frame()

    return make


def outage(seed):
    traffic = Traffic(seed, END, rate=1000)
    traffic.x["amount"][traffic.after(ONSET, 0.8)] = np.nan
    return traffic.frame()


def ring(seed):
    traffic = Traffic(seed, END, rate=4000, bias=RARE)
    traffic.x["amount"][traffic.after(ONSET, 0.004)] = 5
    return traffic.frame()


def evasion(seed):
    traffic = Traffic(seed, END, rate=4000, bias=RARE)
    evading = traffic.after(ONSET, 0.8) & (traffic.risk > -2.5)
    for values in traffic.x.values():
        values[evading] = traffic.rng.normal(size=evading.sum())
    return traffic.frame()


def concept(seed):
    traffic = Traffic(seed, END, rate=1000)
    traffic.truth -= 1.1 * traffic.x["amount"] * traffic.after(ONSET)
    return traffic.labelled()


HARMFUL = {
    "a feature shifts by 0.25 SD": shift(0.25),
    "by 0.4 SD, under nights and weekends": shift(0.4, rhythm=0.8),
    "a feature goes null in 80% of events": outage,
    "a ring adds 0.4% of high scores": ring,
    "80% of the riskiest events evade": evasion,
    "a feature stops mattering; labelled": concept,
}


def alarms(events, rule):
    result = streamdrift.replay(events, {"alerts.rule": rule, "retraining.period": None})
    return np.array([window.verdict.alarm for window in result.windows])


def false_alarms(runs):
    judged = np.concatenate([alarmed[WEEK:] for alarmed in runs])
    return f"{judged.mean():.2%} of {len(judged):,}"


def delay(runs):
    """The windows until the first alarm, and the share that alarm from then on."""
    found = [alarmed[ONSET + alarmed[ONSET:].argmax() :] for alarmed in runs if alarmed[ONSET:].any()]
    if not found:
        return "never"
    windows, held = np.median([END - ONSET - len(rest) + 1 for rest in found]), np.concatenate(found).mean()
    return f"{windows:g}, held {held:.0%}" + f", missed {len(runs) - len(found)}" * (len(found) < len(runs))


def table(title, streams, figure, seeds):
    print(f"\n| {title} | {' | '.join(RULES)} |\n| --- | --- | --- |")
    for name, make in streams.items():
        runs = [[alarms(events, rule) for rule in RULES] for events in map(make, range(seeds))]
        print(f"| {name} | {' | '.join(figure(of_rule) for of_rule in zip(*runs, strict=True))} |", flush=True)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    harmless = {name: lambda s, k=kind: Traffic(s, 3 * WEEK, **k).frame() for name, kind in HARMLESS.items()}
    harmless["the same, with labels that take up to 5 days"] = late_labels
    table("harmless windows that alarm", harmless, false_alarms, seeds)
    table("windows until the first alarm", HARMFUL, delay, seeds)
