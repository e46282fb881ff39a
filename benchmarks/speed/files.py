"""`replay` of JSON Lines against a bare `json.loads` loop."""

import json
import time
from pathlib import Path

from benchmarks.speed.events import SIGNALS, Stream
from benchmarks.speed.figures import show, under
from benchmarks.speed.processes import Cost, Pinned, baseline, require, streamdrift


def measure(stream: Stream, folder: Path, rounds: int) -> bool:
    file, ratios = stream.file(folder), []
    for _ in range(rounds):
        show("json.loads", bare := baseline("loads", file, folder=folder))
        show("replay", own := _replay(stream, file, folder))
        ratios.append(own.cpu / bare.cpu)
    return under("replay's time / json.loads's", ratios, 0.7)


def _replay(stream: Stream, file: Path, folder: Path) -> Cost:
    out = folder / "out"
    with Pinned(streamdrift("replay", file, "--out", out, overrides=stream.overrides), folder / "replay.log") as child:
        cost = Cost(stream.events, child.cpu_at_exit(), time.monotonic() - child.started)
    windows = [json.loads(line) for line in (out / "windows.jsonl").read_text().splitlines()]
    require([window["events"] for window in windows] == [stream.per_window] * stream.windows, "Events are missing.")
    require(all(window["signals"].keys() >= SIGNALS for window in windows[stream.reference :]), "A detector was off.")
    require(windows[-1]["verdict"] == "suspected", "The drift was not found.")
    return cost
