"""Speed and memory, side by side in one run. Exits with 1 if a target is missed. See docs/performance.md.

make bench
make bench BENCH="replay backlog --windows 12 --rounds 1"
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import files, memory, waiting
from benchmarks.speed.events import Stream
from benchmarks.speed.figures import show
from benchmarks.speed.processes import CORES
from benchmarks.speed.streaming import Streaming
from benchmarks.speed.topics import kafka

ON_KAFKA = ["backlog", "live", "copies", "models"]
USUAL = ["replay", *ON_KAFKA, "memory"]
PARTS = [*USUAL, "waiting", "longer"]  # each of these two takes about as long as all the rest


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all but the last two by default")
    parser.add_argument("--windows", type=int, default=30, help="in the stream; at least 10")
    parser.add_argument("--per-window", type=int, default=100_000, help="events")
    parser.add_argument("--rounds", type=int, default=5, help="of replay and of backlog, whose median counts")
    parser.add_argument("--pace", type=int, default=50_000, help="events a second, for live")
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--weeks", type=int, default=8, help="for which labels are pending, for memory and longer")
    parser.add_argument("--waiting", type=int, default=50_000_000, help="events that wait for labels, for waiting")
    given = parser.parse_args()
    if set(given.parts) - set(PARTS) or given.windows < 10 or given.models < 2:
        parser.error(f"choose parts from {', '.join(PARTS)}, with at least 10 windows and 2 models")
    return given


def main() -> None:
    given = arguments()
    parts, stream, met = given.parts or USUAL, Stream(given.windows, given.per_window), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.sched_setaffinity(0, CORES[1:] or CORES)  # the first core is the contender's; the broker inherits the rest
    print(f"{len(CORES)} cores, load {os.getloadavg()[0]:.1f}. Streamdrift's start-up is counted; a baseline's is not.")

    def wanted(part: str) -> bool:
        if part in parts:
            print(f"\n{part}", flush=True)
        return part in parts

    with tempfile.TemporaryDirectory(prefix="streamdrift-bench-") as name:
        folder = Path(name)
        if wanted("replay"):
            met.append(files.measure(stream, folder, given.rounds))
        if set(parts) & set(ON_KAFKA):
            with kafka(folder) as address:
                streaming = Streaming(address, stream, folder)
                if wanted("backlog"):
                    met.append(streaming.backlog(given.rounds))
                if wanted("live"):
                    streaming.live(given.pace)
                if wanted("copies"):
                    streaming.copies()
                if wanted("models"):
                    streaming.models(given.models)
        if wanted("waiting"):
            (folder / "waiting").mkdir()
            with kafka(folder / "waiting") as address:
                met.append(waiting.measure(address, given.waiting, folder))
        if wanted("memory"):
            met.append(memory.busier(given.weeks, given.per_window, folder))
        if wanted("longer"):
            met.append(memory.longer(given.weeks, given.per_window, folder))
        elif "memory" in parts:
            show("ten times as long / at first", "not measured: make bench BENCH=longer")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
