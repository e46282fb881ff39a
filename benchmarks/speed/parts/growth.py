"""How the time and memory of a replay grow, with ten times the windows, models, features or labels."""

from pathlib import Path
from statistics import median
from typing import NamedTuple

import polars as pl

from benchmarks.speed.contenders import OWN
from benchmarks.speed.figures import at_most, show
from benchmarks.speed.inputs.cards import REFERENCE, of_models, payments
from benchmarks.speed.processes import Cost, require
from benchmarks.speed.replays import coverage, replay

TIMES = 10
_NOT_FEATURES = "id", "ts", "score", "flagged", "model"


class Growth(NamedTuple):
    """What starting up costs, what some work costs, and what ten times that work costs."""

    idle: Cost
    first: Cost
    later: Cost


def measure(days: int, rate: int, folder: Path, rounds: int) -> bool:
    """At first, one model with 11 features is judged for so many days after its reference."""
    taken = [_round(24 * days, rate, folder) for _ in range(rounds)]
    met = [_grew(what, [each[what] for each in taken]) for what in taken[0]]
    return all(met)


def _round(judged: int, rate: int, folder: Path) -> dict[str, Growth]:
    idle = _cost("start-up, with six windows", of_models(1, 6, rate), folder, "reference.windows=4")
    usual = of_models(1, REFERENCE + judged, rate)
    first = _cost(f"{judged} judged windows", usual, folder)
    more = _cost(f"{TIMES} models", of_models(TIMES, REFERENCE + judged, rate), folder)
    longer = _cost(f"{TIMES * judged} judged windows", of_models(1, REFERENCE + TIMES * judged, rate), folder)
    wider = _cost(f"{TIMES * (usual.width - len(_NOT_FEATURES))} features", _widened(usual), folder)
    labels = [_with_labels(REFERENCE + judged, times * rate, folder) for times in (1, TIMES)]
    pairs = {"windows": (first, longer), "models": (first, more), "features": (first, wider), "labels": labels}
    return {what: Growth(idle, *pair) for what, pair in pairs.items()}


def _widened(frame: pl.DataFrame) -> pl.DataFrame:
    features = [name for name in frame.columns if name not in _NOT_FEATURES]
    seeded = enumerate((name, copy) for name in features for copy in range(1, TIMES))
    return frame.with_columns(pl.col(name).shuffle(seed).alias(f"{name}_{copy}") for seed, (name, copy) in seeded)


def _with_labels(hours: int, rate: int, folder: Path) -> Cost:
    """Every event has a label, so the events grow too. Labels come in a file of their own, six hours late."""
    frame, fraud = payments(hours, rate)
    frame.write_parquet(file := folder / "growth.parquet")
    labels = frame.select("id", label=pl.Series(fraud), label_ts=pl.col("ts") + pl.duration(hours=6))
    labels.write_parquet(apart := folder / "labels.parquet")
    cost, windows = replay(OWN, file, "--labels", apart, events=len(frame), overrides=["labels.maturity=1d"])
    require(coverage(windows) > 0.5, f"Only {coverage(windows):.1%} of events got a label.")
    show(f"{len(labels):,} labels", cost)
    return cost


def _cost(name: str, frame: pl.DataFrame, folder: Path, *overrides: str) -> Cost:
    frame.write_parquet(file := folder / "growth.parquet")
    cost, _ = replay(OWN, file, events=len(frame), overrides=overrides)
    show(name, cost)
    return cost


def _grew(what: str, rounds: list[Growth]) -> bool:
    """Without start-up, a cost that follows the work exactly would meet the target or miss it by chance."""
    time = at_most(f"time at ten times the {what}", [later.cpu / first.cpu for _, first, later in rounds], TIMES)
    net = median((later.cpu - idle.cpu) / (first.cpu - idle.cpu) for idle, first, later in rounds)
    show("  with start-up taken from both", f"{net:.1f}")
    memory = at_most(f"memory at ten times the {what}", [later.peak / first.peak for _, first, later in rounds], TIMES)
    return time and memory
