"""The peak memory of one model whose labels are pending: at first, with ten times the events, and ten times as long."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.figures import show, under
from benchmarks.speed.processes import Pinned

GROWTH = 1.2


class Week(NamedTuple):
    peak: int  # bytes
    state: int
    judging: float  # CPU seconds so far


def busier(pending: int, per_window: int, folder: Path) -> bool:
    weeks = pending + 1  # the first is the reference
    with (
        _start(pending, weeks, per_window, folder, 0) as usual,
        _start(pending, weeks, 10 * per_window, folder, -1) as busy,
    ):
        first, later = _weekly(usual)[-1], _weekly(busy)[-1]
    _show(f"week {weeks}, {per_window:,} a window", first, weeks)
    _show(f"week {weeks}, {10 * per_window:,} a window", later, weeks)
    small = under("MB at first", [first.peak / 1e6], 500)
    return under("ten times the events / at first", [later.peak / first.peak], GROWTH) and small


def longer(pending: int, per_window: int, folder: Path) -> bool:
    step = pending + 1
    with _start(pending, 10 * step, per_window, folder, 0) as child:
        weekly = _weekly(child)
    for week in range(step, len(weekly) + 1, step):
        _show(f"week {week}, {per_window:,} a window", weekly[week - 1], week)
    return under("ten times as long / at first", [weekly[-1].peak / weekly[step - 1].peak], GROWTH)


def _start(pending: int, weeks: int, per_window: int, folder: Path, core: int) -> Pinned:
    words = [sys.executable, "-m", "benchmarks.speed.pending", pending, weeks, per_window]
    return Pinned(words, folder / f"pending-{per_window}.log", core)


def _weekly(child: Pinned) -> list[Week]:
    child.cpu_at_exit()
    return [Week(*week) for week in json.loads(child.log.read_text().splitlines()[-1])]


def _show(name: str, week: Week, weeks: int) -> None:
    judging = 1000 * week.judging / (168 * weeks)
    show(name, f"peak {week.peak / 1e6:.0f} MB, state {week.state / 1e6:.0f} MB, judging {judging:.0f} ms a window")
