"""Four days of four models, for testing upgrades. A release runs until `STORED_AT`, and the present code goes on.

cards      a new version on the second day, segments, a text feature, bare labels, and a feature that breaks
transfers  full labels, which show harm
wallets    begins late, so its reference is half learned at `STORED_AT`
loans      a reference from a file, and labels that come with the events

Stored fixtures were made from these very events, so they must not change.
"""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit

from streamdrift.times import DAY, HOUR, MINUTE

START, HOURS = 20_000 * DAY, 96
STORED_AT = START + 58 * HOUR + 30 * MINUTE
JUDGED_UNTIL = STORED_AT - 2 * HOUR  # later events have been summarised, and not yet judged
BROKEN, HARMED, WALLETS_BEGIN = range(53, 66), range(36, 62), 46  # hours
REFERENCE_FILE = "loans-reference.jsonl"
SETTINGS = [
    "fields.segment=country",
    "window.idle=36500d",  # the fixture's wall clock may be years behind
    "reference.windows=24",
    "labels.maturity=8h",
    "retraining.period=6h",
    "retraining.history=4",
    "retraining.horizon=6h",
    f"models.loans.reference.file={REFERENCE_FILE}",
]


def _events(model, seed, hours, per_hour):
    rng = np.random.default_rng(seed)
    count = per_hour * len(hours)
    time = START + np.sort(rng.integers(hours.start * HOUR, hours.stop * HOUR - 15 * MINUTE, count))
    hour = (time - START) // HOUR
    amount, age = rng.normal(size=(2, count))
    positive = rng.random(count) < expit(amount + 0.5 * age - 1.5)
    if model == "cards":
        amount += 2.5 * np.isin(hour, BROKEN)
    if model == "transfers":
        positive |= np.isin(hour, HARMED) & (age < -0.3)
    second = (model == "cards") & (hour + 4 * (rng.random(count) < 0.5) >= 30)
    score = expit((amount + 0.5 * age - 1.5) * np.where(second, 1.2, 1))
    country = rng.choice(["GB", "FR"], count, p=[0.7, 0.3])
    channel = rng.choice(["web", "app", "store"], count)
    for row in range(count):
        event = {
            "id": f"{model}-{seed}-{row}",
            "ts": int(time[row]),
            "model": model,
            "model_version": "2" if second[row] else "1",
            "score": round(float(score[row]), 6),
            "features": {"amount": round(float(amount[row]), 2), "age": round(float(age[row]), 2)},
        }
        if model == "cards":
            event["country"], event["features"]["channel"] = str(country[row]), str(channel[row])
        yield event, int(positive[row])


def records():
    """The scored events in order of time, and the records of the labels topic in order of when they are known."""
    events, labels = [], []
    for event, label in _events("cards", 1, range(HOURS), 80):
        events.append(event)
        labels.append({"id": event["id"], "label": label, "label_ts": event["ts"] + 7 * HOUR})
    for event, label in _events("transfers", 2, range(HOURS), 80):
        events.append(event)
        repeated = {key: event[key] for key in ("id", "ts", "model", "model_version", "score")}
        labels.append(repeated | {"label": label, "label_ts": event["ts"] + 2 * HOUR})
    events += (event for event, _ in _events("wallets", 3, range(WALLETS_BEGIN, HOURS), 50))
    events += (event | {"label": label} for event, label in _events("loans", 4, range(HOURS), 50))
    return sorted(events, key=lambda event: event["ts"]), sorted(labels, key=lambda label: label["label_ts"])


def between(start, end):
    """The events and the labels that reach their topics from `start` until `end`."""
    events, labels = records()
    return [e for e in events if start <= e["ts"] < end], [e for e in labels if start <= e["label_ts"] < end]


def write_reference(folder):
    rows = (event | {"label": label} for event, label in _events("loans", 5, range(-30, 0), 50))
    Path(folder, REFERENCE_FILE).write_text("".join(json.dumps(row) + "\n" for row in rows))
