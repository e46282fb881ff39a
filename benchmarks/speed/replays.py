"""One `streamdrift replay`, checked by what it wrote."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.speed.contenders import Contender
from benchmarks.speed.inputs.events import SIGNALS
from benchmarks.speed.processes import Cost, Pinned, require

_JUDGED = 0.9  # of the windows after the reference; a thin one at night may go without a detector


class Replayed(NamedTuple):
    cost: Cost
    windows: list[dict]


def replay(
    contender: Contender,
    file: Path,
    *words: object,
    events: int | None,
    overrides: Sequence[str] = (),
    signals: set[str] = SIGNALS,
    core: int | None = 0,
) -> Replayed:
    """With the report and all other outputs. It is void unless it counted `events`, and judged them by `signals`."""
    with TemporaryDirectory(prefix="streamdrift-bench-") as name:
        out = Path(name, "out")
        command = contender.streamdrift("replay", file, "--out", out, *words, overrides=overrides)
        with Pinned(command, Path(name, "replay.log"), core) as child:
            cpu, wall = child.cpu_at_exit(), time.monotonic() - child.started
        written = sorted(out.rglob("windows.jsonl"))  # a sweep writes a folder for each value
        windows = [json.loads(line) for each in written for line in each.read_text().splitlines()]
        require(all(each.with_name("report.html").exists() for each in written), "A report is missing.")
    counted = sum(window["events"] for window in windows)
    require(events in (None, counted), f"{counted} events were counted, and not {events}.")
    judged = [window["signals"].keys() >= signals for window in windows if window["verdict"] != "reference"]
    require(
        sum(judged) > _JUDGED * len(judged), f"{sum(judged)} windows of {len(judged)} were judged by every detector."
    )
    return Replayed(Cost(counted, cpu, wall, child.peak), windows)


def coverage(windows: list[dict]) -> float:
    """The share of recent events that had a label, as the input ended."""
    return labels["coverage"] if (labels := windows[-1]["labels"]) else 0
