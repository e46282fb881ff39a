"""Runs a contender on one core, and takes what it cost. Needs Linux."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
_PR_SET_CHILD_SUBREAPER = 36  # see prctl(2)


class Void(Exception):
    """The work that was to be measured was not done."""


class Cost(NamedTuple):
    events: int
    cpu: float  # seconds, user and system, of all threads and child processes
    wall: float
    peak: int = 0  # resident bytes, where they are known

    @property
    def rate(self) -> float:
        return self.events / self.cpu

    def __str__(self) -> str:
        times = (
            f"{self.events:>9,} events {self.cpu:6.1f} s CPU {self.wall:6.1f} s wall {self.rate:>9,.0f} a CPU second"
        )
        return f"{times}, peak {self.peak / 1e6:.0f} MB" if self.peak else times


class Pinned:
    """A process that is killed, with its children, on leaving the block. Its output goes to `log`."""

    def __init__(self, words: list[object], log: Path, core: int | None = 0) -> None:
        """With None for `core`, it may use them all."""
        self.log, self.started, self.peak = log, time.monotonic(), 0
        own = os.sched_getaffinity(0)
        os.sched_setaffinity(0, CORES if core is None else [CORES[core]])  # a child inherits this from its starter
        with log.open("w") as file:
            self.process = subprocess.Popen(
                list(map(str, words)), stdin=subprocess.DEVNULL, stdout=file, stderr=file, process_group=0
            )
        os.sched_setaffinity(0, own)

    def __enter__(self) -> "Pinned":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise Void(f"A contender stopped:\n{self.log.read_text()[-3000:]}")

    def cpu_at_exit(self, status: int = 0) -> float:
        """Waits for it to exit with this status, and meanwhile keeps `peak` up to date."""
        pid = self.process.pid
        while not (ended := os.wait4(pid, os.WNOHANG))[0]:
            self.peak = max(self.peak, peak_memory(pid))
            time.sleep(0.02)
        self.process.returncode, usages = os.waitstatus_to_exitcode(ended[1]), [ended[2]]
        with suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-pid, 0)[2])
        require(self.process.returncode == status, f"A contender failed:\n{self.log.read_text()[-3000:]}")
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """In this block, a worker that outlives its contender becomes our child, so that its CPU time is counted."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def peak_memory(pid: int | str = "self") -> int:
    """In bytes, and zero once the process has ended. `getrusage` would count the parent's too."""
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")
    return 1024 * int(rest.split()[0]) if found else 0


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Void(otherwise)
