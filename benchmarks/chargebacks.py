"""Plans and advice when only fraud is reported, and late.

python -m benchmarks.chargebacks gain [--seed 0] [--only "new attack"]
python -m benchmarks.chargebacks advice [--seed 0] [--only "new attack"]
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.retraining import FIRST, HISTORY, MODELS, weekends
from streamdrift import replay, sample_weight
from streamdrift.config import load
from streamdrift.files.readers.frames import Frame
from streamdrift.ingest.reading import read_events
from streamdrift.outputs.plans import Plan
from streamdrift.retraining.guard import simple
from streamdrift.retraining.planner import Planner
from streamdrift.times import DAY, instant
from streamdrift.windows import grid
from streamdrift.windows.summary import Slot
from streamdrift.windows.tumbling import Draft

DAYS, EVENTS, ONSET = 130, 1000, 70  # an attack or a steady drift begins on day ONSET
MEDIAN_DELAY, MATURITY = 9, 30  # days
OUTAGE = range(64, 71)
RETRAININGS = range(74, 99, 4)  # one on each day of the week
CUT_OFFS = (0, 3, 7, 14, 21, 30)  # days before a retraining at which a simple training set ends
SETTINGS = {"window.size": "1d", "labels.absent": "negative", "labels.maturity": f"{MATURITY}d"}


class Case(NamedTuple):
    mix: Callable[[np.ndarray, np.random.Generator], np.ndarray] = lambda day, _: 0.0 * day
    attack: float = 0  # the share of fraud that it brings to one payment in twenty
    outage: str = ""  # of the strongest "feature", or of the "labels"
    horizon: int = 7


CASES = {
    "no drift": Case(),
    "new attack": Case(attack=0.3),
    "large attack": Case(attack=0.9),
    "steady drift": Case(lambda day, _: np.maximum(day - ONSET, 0) / 50),
    "feature outage": Case(outage="feature"),
    "label outage": Case(outage="labels"),
    "weekends differ": Case(weekends, horizon=1),
    "weekends, attack and feature outage": Case(weekends, attack=0.3, outage="feature", horizon=1),
}
ADVICE_CASES = "no drift", "new attack", "steady drift"


class Stream:
    """Payments, of which about 4% are fraud. An attack strikes where there was little."""

    def __init__(self, case: Case, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.day = day = np.repeat(np.arange(DAYS), EVENTS)
        self.time = FIRST + np.sort(day * DAY + rng.integers(0, DAY, len(day)))
        x, angle = rng.standard_normal((8, len(day))), case.mix(np.arange(DAYS), rng)[day] * np.pi / 2
        one, other = 1.6 * x[0] + 1.5 * (x[1] > 1), 1.6 * x[2] + 1.5 * (abs(x[3]) > 1.4)
        self.risk = expit(np.cos(angle) * one + np.sin(angle) * other + 0.7 * x[4] - 4.9)
        self.first_score = expit(one + 0.7 * x[4] - 4.9)
        if case.attack:
            self.risk += case.attack * (1 - self.risk) * ((day >= ONSET) & (x[5] > 1) & (x[6] > 0.5))
        delay = rng.lognormal(np.log(MEDIAN_DELAY), 0.6, len(day)).clip(max=MATURITY)
        self.reported = np.where(rng.random(len(day)) < self.risk, self.time + delay * DAY, np.inf)
        if case.outage == "feature":
            x[0, np.isin(day, OUTAGE)] = np.nan
        if case.outage == "labels":
            self.reported[np.isin(np.floor((self.reported - FIRST) / DAY), OUTAGE)] = np.inf
        self.features, self.x = {f"x{at}": column for at, column in enumerate(x)}, np.nan_to_num(x.T)

    def events(self) -> pl.DataFrame:
        reported = pl.Series(self.reported).cast(pl.Int64, strict=False)
        columns = {"ts": self.time, "score": self.first_score, "label_ts": reported, **self.features}
        frame = pl.DataFrame(columns, nan_to_null=True).with_row_index("id")
        return frame.with_columns(label=pl.when(pl.col("label_ts").is_not_null()).then(1))

    def labels(self, today: int) -> np.ndarray:
        return self.reported < FIRST + today * DAY

    def train(self, model: str, today: int, weights: np.ndarray) -> Any:
        rows = weights > 0
        return MODELS[model]().fit(self.x[rows], self.labels(today)[rows], weights[rows] / weights[rows].mean())

    def planned(self, model: str, today: int, plan: Plan) -> Any:
        return self.train(model, today, sample_weight(plan, self.time, labels=self.labels(today)))

    def cut_off(self, model: str, today: int, days: int, weighting: str) -> Any:
        by_day = np.zeros(DAYS)
        by_day[today - days - HISTORY : today - days] = simple(HISTORY)[weighting]
        return self.train(model, today, by_day[self.day])

    def loss(self, fitted: Any, today: int, days: int = 1) -> float:
        """The expected log loss, from each payment's true risk."""
        rows = (self.day >= today) & (self.day < today + days)
        passed, fraud = np.log(fitted.predict_proba(self.x[rows]).clip(min=1e-9)).T
        return float(-np.mean(self.risk[rows] * fraud + (1 - self.risk[rows]) * passed))


def rivals(stream: Stream, model: str, horizon: int) -> dict[tuple[int, str], float]:
    return {
        rival: sum(stream.loss(stream.cut_off(model, today, *rival), today, horizon) for today in RETRAININGS)
        for rival in product(CUT_OFFS, simple(HISTORY))
    }


def gain(name: str, seed: int) -> str:
    """The plan's log loss over that of the best cut-off and weighting."""
    case, cells = CASES[name], []
    stream = Stream(case, seed)
    events = stream.events().filter(stream.day <= RETRAININGS[-1])
    settings = SETTINGS | {"reference.windows": 28, "retraining.horizon": f"{case.horizon}d"}
    plans = {plan.start: plan for plan in replay(events, settings).plans}
    for model in MODELS:
        fits = {today: stream.planned(model, today, plans[instant(FIRST + today * DAY)]) for today in RETRAININGS}
        planned = sum(stream.loss(fitted, today, case.horizon) for today, fitted in fits.items())
        (days, weighting), best = min(rivals(stream, model, case.horizon).items(), key=lambda item: item[1])
        cells.append(f"{planned / best:.3f} | {days} days, {weighting}")
    return f"| {name} | {' | '.join(cells)} |"


def advice(name: str, model: str, seed: int) -> str:
    """Follows the advice from day ONSET on: each model that it calls for scores the payments from then on."""
    stream, settings = Stream(CASES[name], seed), load(None, [f"{key}={value}" for key, value in SETTINGS.items()])
    events, planner = stream.events(), Planner("fraud", settings, False, {})
    serving = first = stream.cut_off(model, ONSET, MATURITY, "uniform")
    version, losses = 0, np.zeros(3)
    for today in range(DAYS):
        start, rows = FIRST + today * DAY, stream.day == today
        if today >= ONSET:
            plan = planner.plan(start)
            assert plan
            assert plan.advice
            fresh = stream.planned(model, today, plan)
            if plan.advice.action == "retrain":
                serving, version = fresh, version + 1
            losses += [stream.loss(fitted, today) for fitted in (first, fresh, serving)]
        scored = events.filter(rows).with_columns(score=serving.predict_proba(stream.x[rows])[:, 1])
        batch = read_events(Frame(scored, settings.fields), settings)
        draft = Draft(Slot("fraud", start, start, str(version)), batch, 0, settings)
        sampled = draft.entrants(np.empty(0, np.uint64), np.empty(0, np.uint8))[0]
        planner.add(draft.summary(sampled, batch.features(sampled)), grid.BINS)
    never, daily, advised = losses
    return f"| {name} | {model} | {version} of {DAYS - ONSET} | {1 - daily / never:.1%} | {1 - advised / never:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["gain", "advice"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=CASES)
    args = parser.parse_args()
    threadpool_limits(1)  # scikit-learn's threads all but stall when another program has one of the cores
    if args.what == "gain":
        print(f"| case | linear | its best rival | trees | their best rival |\n{'| --- ' * 5}|")
        for name in args.only or CASES:
            print(gain(name, args.seed), flush=True)
        return
    print(f"| case | model | days advised to retrain | saved by retraining daily | saved as advised |\n{'| --- ' * 5}|")
    for name, model in product(args.only or ADVICE_CASES, MODELS):
        print(advice(name, model, args.seed), flush=True)


if __name__ == "__main__":
    main()
