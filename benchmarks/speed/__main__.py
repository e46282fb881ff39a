"""Speed and memory, side by side in one run. Exits with 1 if a target is missed. See docs/performance.md.

make bench
make bench BENCH="replay backlog --windows 12 --rounds 1"
make bench BENCH="quarter --file payments.parquet"
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.speed.contenders import prepare
from benchmarks.speed.inputs.events import Stream
from benchmarks.speed.inputs.topics import kafka
from benchmarks.speed.parts import cores, files, growth, kinds, memory, models, start, streaming, waiting
from benchmarks.speed.processes import CORES, Void, adopting_orphans

# Those without a broker come first, so that it takes nothing from them.
USUAL = ["start", "quarter", "cores", "growth", "replay", "kinds", "formats", "backlog", "live", "models"]
EXTRA = ["copies", "waiting", "memory", "longer"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    option = parser.add_argument
    option("parts", nargs="*", help=f"by default {', '.join(USUAL)};\nor any of those and {', '.join(EXTRA)}")
    option("--rounds", type=int, default=3, help="whose median counts, in quarter, growth, replay, backlog and models")
    option("--windows", type=int, default=30, help="in the stream of large windows; at least 10")
    option("--per-window", type=int, default=100_000, help="events in a large window")
    option("--pace", type=int, default=50_000, help="events a second, for live")
    option("--models", type=int, default=100, help="at least 8, so that some move in a rebalance")
    option("--weeks", type=int, default=13, help="of card payments, for quarter")
    option("--rate", type=int, default=800, help="card payments an hour; cores and growth have half as many")
    option("--file", type=Path, action="append", default=[], help="to replay in their place; may be repeated")
    option("--days", type=int, default=14, help="that a model is judged for, in cores and at first in growth")
    option("--pending", type=int, default=8, help="weeks for which labels are pending, for memory and longer")
    option("--waiting", type=int, default=50_000_000, help="events that wait for labels, for waiting")
    given = parser.parse_args()
    if set(given.parts) - {*USUAL, *EXTRA} or given.windows < 10 or given.models < 8:
        parser.error(f"choose parts from {', '.join(USUAL + EXTRA)}, with at least 10 windows and 8 models")
    return given


def parts(given: argparse.Namespace, folder: Path, broker: Callable[[], str]) -> dict[str, Callable[[], bool]]:
    """Each prints its figures, and says whether it met its targets."""
    stream, rounds = Stream(given.windows, given.per_window), given.rounds
    calm = replace(stream, windows=max(9, stream.windows // 2), drifts=False)
    return {
        "start": lambda: start.measure(folder),
        "quarter": lambda: files.quarter(given.weeks, given.rate, given.file, folder, rounds),
        "cores": lambda: cores.measure(given.days, given.rate // 2, folder),
        "growth": lambda: growth.measure(given.days, given.rate // 2, folder, rounds),
        "replay": lambda: files.large_windows(stream, folder, rounds),
        "kinds": lambda: kinds.of_files(given.per_window, folder),
        "formats": lambda: kinds.of_topics(broker(), stream, folder),
        "backlog": lambda: streaming.backlog(broker(), stream, folder, rounds),
        "live": lambda: streaming.live(broker(), calm, folder, given.pace),
        "models": lambda: models.measure(broker(), replace(calm, models=given.models), folder, rounds),
        "copies": lambda: streaming.copies(broker(), stream, folder),
        "waiting": lambda: waiting.measure(broker(), given.waiting, folder),
        "memory": lambda: memory.busier(given.pending, given.per_window, folder),
        "longer": lambda: memory.longer(given.pending, given.per_window, folder),
    }


def main() -> None:
    given, started, failed = arguments(), time.monotonic(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.sched_setaffinity(0, CORES[1:] or CORES)  # the first core is the contender's; the broker inherits the rest
    prepare()
    print(f"{len(CORES)} cores, load {os.getloadavg()[0]:.1f}. Streamdrift's start-up is counted; a peer's is not.")
    with adopting_orphans(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamdrift-bench-")))
        for name, part in parts(given, folder, cache(lambda: stack.enter_context(kafka(folder)))).items():
            if name in (given.parts or USUAL):
                print(f"\n{name}, from minute {(time.monotonic() - started) / 60:.1f}", flush=True)
                failed += [] if _passes(part) else [name]
    outcome = f"Missed or void: {', '.join(failed)}" if failed else "Every target is met"
    print(f"\n{outcome}. It took {(time.monotonic() - started) / 60:.1f} minutes.")
    sys.exit(bool(failed))


def _passes(part: Callable[[], bool]) -> bool:
    try:
        return part()
    except Void as why:
        print(f"  The measurement is VOID. {why}", flush=True)
        return False


if __name__ == "__main__":
    main()
