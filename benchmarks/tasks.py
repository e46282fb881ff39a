"""Multiclass and regression models on restless traffic, with their typical faults. Run it for a table of verdicts."""

import sys

import numpy as np
import polars as pl
from scipy.special import softmax

import streamdrift
from benchmarks.traffic import HOUR, Traffic

CLASSES = "billing", "delivery", "returns", "legal"  # the last is about 4% of events


def regression(traffic, fault=None, onset=0, heavy=False, delay=1.0):
    """Predicts a price. With `heavy`, errors are Student's t with 1.5 degrees of freedom, and so have no variance."""
    rng, hit = traffic.rng, traffic.after(onset)
    predicted = 300 * np.exp(0.3 * (traffic.risk - traffic.bias))
    label = predicted * (1 + 0.1 * (rng.standard_t(1.5, traffic.n) if heavy else rng.normal(size=traffic.n)))
    if fault == "unit":
        predicted = np.where(hit, 100 * predicted, predicted)
    elif fault == "bias":
        label = label + 0.08 * predicted * hit
    elif fault == "noise":
        label = predicted + (label - predicted) * (1 + hit)
    return _with_labels(traffic, pl.Series(predicted), label, delay)


def multiclass(traffic, fault=None, onset=0, delay=1.0):
    """Routes tickets, with probabilities that are right."""
    x, hit = traffic.x, traffic.after(onset)
    logits = [2 * x["amount"] + 1, 2 * x["velocity"], 1.5 * x["tenure"] - 0.5, 3 * x["distance"] - 4.5]
    true = softmax(np.column_stack(logits), axis=1)
    label, said = (true.cumsum(axis=1) < traffic.rng.random((traffic.n, 1))).sum(axis=1).clip(0, 3), true.copy()
    if fault == "swap":
        said[hit] = said[hit][:, [2, 1, 0, 3]]
    elif fault == "vanish":
        said[hit, 3] = 0
    elif fault == "relabel":
        label = np.where(hit & (label == 2) & (traffic.rng.random(traffic.n) < 0.7), 1, label)
    said = pl.Series((said / said.sum(axis=1, keepdims=True)).round(5)).arr.to_list()
    return _with_labels(traffic, said, np.array(CLASSES)[label], delay)


def _with_labels(traffic, score, label, delay):
    known = pl.Series(traffic.time + int(delay * HOUR)).cast(pl.Datetime("ms", "UTC"))
    return traffic.frame(label=label, label_ts=known).with_columns(score=score)


def main(seeds):
    cases = [("multiclass", fault, {}) for fault in ("swap", "vanish", "relabel")]
    cases += [("regression", fault, {"heavy": heavy}) for heavy in (False, True) for fault in ("unit", "bias")]
    onset = 168 + 120
    print("task, fault: for each seed, windows in alarm of the 120 before it; windows to an alarm; and to `confirmed`")
    for task, fault, options in cases:
        results = []
        for seed in range(seeds):
            traffic = Traffic(100 + seed, onset + 30, rate=300, rhythm=0.4, wander=0.05)
            events = {"multiclass": multiclass, "regression": regression}[task](traffic, fault, onset, **options)
            settings = {"task": task, "fields.classes": CLASSES * (task == "multiclass"), "retraining.period": None}
            verdicts = [window.verdict for window in streamdrift.replay(events, settings).windows]
            found = next((at + 1 for at, each in enumerate(verdicts[onset:]) if each.alarm), None)
            confirmed = next((at + 1 for at, each in enumerate(verdicts[onset:]) if each == "confirmed"), None)
            results.append(f"{sum(each.alarm for each in verdicts[:onset])}; {found}; {confirmed}")
        print(f"{task}, {fault}{' with heavy tails' * options.get('heavy', 0)}: {' | '.join(results)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
