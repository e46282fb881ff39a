"""`replay` against the release: of large windows from JSON Lines, and of a quarter from Parquet and from CSV."""

import os
from pathlib import Path

from benchmarks.speed.contenders import OWN, RELEASE
from benchmarks.speed.figures import at_least, show, speeds, under
from benchmarks.speed.inputs.cards import payments
from benchmarks.speed.inputs.events import Stream
from benchmarks.speed.processes import require
from benchmarks.speed.replays import replay


def large_windows(stream: Stream, folder: Path, rounds: int) -> bool:
    file, costs = stream.file(folder), {RELEASE: [], OWN: []}
    show("json.loads", bare := OWN.baseline("loads", file, folder=folder))
    for _ in range(rounds):
        for contender, taken in costs.items():
            cost, windows = replay(contender, file, events=stream.events, overrides=stream.overrides)
            require(windows[-1]["verdict"] == "suspected", "The drift was not found.")
            show(contender.name, cost)
            taken.append(cost)
    met = [
        at_least("speed on JSON Lines / the release's", speeds(costs[OWN], costs[RELEASE]), 1.5),
        under("time on JSON Lines / json.loads's", [cost.cpu / bare.cpu for cost in costs[OWN]], 0.7),
    ]
    return all(met)


def quarter(weeks: int, rate: int, given: list[Path], folder: Path, rounds: int) -> bool:
    """With default settings. Any files that are `given` take the place of the generated ones."""
    if given:
        met = [_against_release(file, None, rounds) for file in given]
        return all(met)
    frame, _ = payments(168 * weeks, rate)
    frame.write_parquet(parquet := folder / "quarter.parquet")
    frame.write_csv(csv := folder / "quarter.csv")
    os.sync()  # lest the disk be busy during a measurement
    return _against_release(parquet, len(frame), rounds) & _against_release(csv, len(frame), rounds)


def _against_release(file: Path, events: int | None, rounds: int) -> bool:
    costs = {RELEASE: [], OWN: []}
    for _ in range(rounds):
        for contender, taken in costs.items():
            cost, _ = replay(contender, file, events=events)
            show(f"{contender.name}, {file.name}", cost)
            taken.append(cost)
            events = cost.events  # of a given file, both must count the same
    return at_least(f"speed on {file.name} / the release's", speeds(costs[OWN], costs[RELEASE]), 3)
