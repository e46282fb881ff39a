"""What retraining plans gain, and what one costs.

python benchmarks/retraining.py gain [--seed 0]
python benchmarks/retraining.py cost [--rows 10000000]    # writes 400 bytes a row to a temporary folder
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from streamdrift import replay, sample_weight
from streamdrift.backtest.planning import next_plan, survey
from streamdrift.config import load
from streamdrift.files.chunks import Decoded
from streamdrift.files.inputs import Input
from streamdrift.retraining.guard import LEARNED, simple
from streamdrift.times import DAY, instant

FIRST = 20_458 * DAY  # a Monday
HISTORY, RETRAININGS, EVENTS = 30, 14, 1000
MODELS = {
    "linear": LogisticRegression,
    "trees": lambda: HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8, max_bins=32, early_stopping=False),
}


class Case(NamedTuple):
    mix: Callable[[np.ndarray, np.random.Generator], np.ndarray]  # by day: 0 is one kind of fraud, 1 another
    horizon: int = 1
    delay: int = 0  # days from an event to its label


def weekends(day: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return 1.0 * (day % 7 >= 5)


CASES = {
    "weekends differ": Case(weekends),
    "weekends differ, labels 21 days late": Case(weekends, delay=21),
    "weekends differ, served a week": Case(weekends, horizon=7),
    "ten-day cycle": Case(lambda day, _: 0.5 + 0.5 * np.sin(day * np.pi / 5)),
    "steady drift": Case(lambda day, _: day / 40),
    "random walk, labels 21 days late": Case(lambda day, rng: rng.normal(0, 0.1, len(day)).cumsum(), delay=21),
    "random from day to day": Case(lambda day, rng: rng.random(len(day))),
    "no drift": Case(lambda day, _: 0.0 * day),
}


def payments(day: np.ndarray, mix: np.ndarray, features: int, rng: np.random.Generator) -> pl.DataFrame:
    """About 7% are fraud. Each kind has a linear part, and a part that only trees can fit."""
    x = rng.standard_normal((features, len(day)), np.float32)
    one, other = 1.6 * x[0] + 1.5 * (x[1] > 1), 1.6 * x[2] + 1.5 * (abs(x[3]) > 1.4)
    logit = np.cos(mix * np.pi / 2) * one + np.sin(mix * np.pi / 2) * other + 0.7 * x[4] - 4
    return pl.DataFrame(
        {
            "ts": FIRST + np.sort(day * DAY + rng.integers(0, DAY, len(day))),
            "score": expit(one + 0.7 * x[4] - 4),
            "label": rng.random(len(day)) < expit(logit),
            **{f"x{at}": column for at, column in enumerate(x)},
        }
    )


def gain(name: str, case: Case, seed: int) -> str:
    """Retrains on each of the last days, with the plan and with each simple weighting, and scores the horizon."""
    rng, first = np.random.default_rng(seed), 75 + 2 * case.delay
    days = np.arange(first + RETRAININGS + case.horizon)
    day = np.repeat(days, EVENTS)
    events = payments(day, case.mix(days, rng)[day], 8, rng).with_columns(label_ts=pl.col("ts") + case.delay * DAY)
    x, y = events.select("^x.*$").to_numpy(), events["label"].to_numpy()
    settings = {"window.size": "1d", "reference.windows": 28, "retraining.horizon": f"{case.horizon}d"}
    plans = {plan.start: plan for plan in replay(events, settings).plans}
    losses, used = {model: dict.fromkeys([*simple(HISTORY), "plan"], 0.0) for model in MODELS}, 0
    for today in range(first, first + RETRAININGS):
        plan, oldest = plans[instant(FIRST + today * DAY)], today - case.delay - HISTORY
        train, test = (day >= oldest) & (day < oldest + HISTORY), (day >= today) & (day < today + case.horizon)
        weightings = {method: weights[day[train] - oldest] for method, weights in simple(HISTORY).items()}
        weightings["plan"] = sample_weight(plan, events["ts"].to_numpy()[train])
        used += plan.method == LEARNED
        for model, make in MODELS.items():
            for method, weights in weightings.items():
                fitted = make().fit(x[train], y[train], sample_weight=weights / weights.mean())
                losses[model][method] += log_loss(y[test], fitted.predict_proba(x[test]))
    ratios = []
    for loss in losses.values():
        planned = loss.pop("plan")
        ratios += [f"{planned / loss['uniform']:.3f}", f"{planned / min(loss.values()):.3f}"]
    return f"| {name} | {used} of {RETRAININGS} | {' | '.join(ratios)} |"


class Timed(Input):
    reading = 0.0  # CPU seconds

    def events(self, stage: str | None = None) -> Iterator[Decoded]:
        self.reading -= time.process_time()
        for decoded in super().events(stage):
            self.reading += time.process_time()
            yield decoded
            self.reading -= time.process_time()
        self.reading += time.process_time()


def write(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    for today in range(HISTORY):
        day = np.full(rows // HISTORY, today)
        events = payments(day, weekends(day, rng), 100, rng)
        events.write_parquet(folder / f"{today:02}.parquet", compression="uncompressed", row_group_size=50_000)


def cost(folder: Path) -> str:
    source = Timed(folder, load(None, ["retraining.horizon=1d"]), scored=False)
    extent, _ = survey(source, None)
    source.reading, began = 0.0, time.process_time()
    plan = next_plan(source, extent, extent.last + 1)
    spent = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"reading {source.reading:.1f} s of CPU, sampling and fitting {spent - source.reading:.1f} s, "
        f"peak memory {peak:.0f} MB\n{plan.reason}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["gain", "cost"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=10_000_000)
    args = parser.parse_args()
    threadpool_limits(1)  # scikit-learn's threads all but stall when another program has one of the cores
    if args.what == "gain":
        heads = [f"{model}, of {rival}" for model in MODELS for rival in ("uniform", "best simple")]
        print(f"| drift | DDG-DA leads | {' | '.join(heads)} |\n{'| --- ' * (2 + len(heads))}|")
        for name, case in CASES.items():
            print(gain(name, case, args.seed), flush=True)
        return
    # Each step has a process of its own, so that making the data does not count towards the peak.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write, Path(folder), args.rows).result()
        print(pool.submit(cost, Path(folder)).result())


if __name__ == "__main__":
    main()
