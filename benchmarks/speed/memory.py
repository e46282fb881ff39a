"""The peak memory of one model whose labels are pending: at first, with ten times the events, and ten times as long."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.figures import show, under
from benchmarks.speed.processes import CORES, Pinned


def measure(weeks: int, per_window: int, folder: Path) -> bool:
    windows = 168 * (weeks + 1)  # a week of reference, and then as long as labels take
    cases = {
        "at first": (windows, per_window),
        "ten times the events": (windows, 10 * per_window),
        "ten times as long": (10 * windows, per_window),
    }
    peaks = []
    with ExitStack() as stack:  # memory does not mind sharing a core, so all run at once
        children = [
            stack.enter_context(
                Pinned(
                    [sys.executable, "-m", "benchmarks.speed.pending", weeks, *case],
                    folder / f"memory-{at}.log",
                    min(at // 2, len(CORES) - 1),
                )
            )
            for at, case in enumerate(cases.values())
        ]
        for (name, (count, events)), child in zip(cases.items(), children, strict=True):
            cpu = child.cpu_at_exit()
            peak, state, judging = json.loads(child.log.read_text().splitlines()[-1])
            peaks.append(peak / 1e6)
            show(
                name,
                f"{count:>6,} windows of {events:>9,}: peak {peak / 1e6:.0f} MB, state {state / 1e6:.0f} MB, "
                f"{cpu:.0f} s CPU, judging {1000 * judging / count:.0f} ms a window",
            )
    met = [under("MB at first", peaks[:1], 500)]
    met += [
        under(f"{name} / at first", [peak / peaks[0]], 1.2) for name, peak in list(zip(cases, peaks, strict=True))[1:]
    ]
    return all(met)
