"""Runs a contender on one core, and takes what it cost. Needs Linux."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
_BASELINES = Path(__file__).with_name("baselines.py")


class Cost(NamedTuple):
    events: int
    cpu: float  # seconds, user and system, of all threads
    wall: float

    @property
    def rate(self) -> float:
        return self.events / self.cpu

    def __str__(self) -> str:
        return (
            f"{self.events:>9,} events {self.cpu:6.1f} s CPU {self.wall:6.1f} s wall "
            f"{self.rate:>9,.0f} a CPU second {self.events / self.wall:>9,.0f} a second"
        )


class Pinned:
    """A process that is killed on leaving the block. Its output goes to `log`."""

    def __init__(self, words: list[object], log: Path, core: int = 0) -> None:
        self.log, self.started = log, time.monotonic()
        own = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [CORES[core]])  # a child inherits this from the thread that starts it
        with log.open("w") as file:
            self.process = subprocess.Popen(list(map(str, words)), stdout=file, stderr=file)
        os.sched_setaffinity(0, own)

    def __enter__(self) -> "Pinned":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def cpu_at_exit(self) -> float:
        _, status, usage = os.wait4(self.process.pid, 0)
        require(status == 0, f"A contender failed:\n{self.log.read_text()[-3000:]}")
        return usage.ru_utime + usage.ru_stime


def peak_memory(pid: int | str = "self") -> int:
    """In bytes. `getrusage` would count the parent's too."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def streamdrift(*words: object, overrides: list[str]) -> list[object]:
    return [sys.executable, "-m", "streamdrift", *words, *(f"--set={override}" for override in overrides)]


def baseline(name: str, *arguments: object, folder: Path, python: object = sys.executable) -> Cost:
    """A baseline times itself, from its first event to its last."""
    with Pinned([python, "-P", _BASELINES, name, *arguments], folder / f"{name}.log") as child:
        child.cpu_at_exit()
    return Cost(*json.loads(child.log.read_text().splitlines()[-1]))


def require(condition: object, otherwise: str) -> None:
    if not condition:
        sys.exit(f"The measurement is void. {otherwise}")
