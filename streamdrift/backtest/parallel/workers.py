"""Worker processes.

Each is a new interpreter that is sent pickles. `multiprocessing` would either fork, which polars does not survive, or
run the caller's script again.
"""

import gc
import math
import os
import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from streamdrift.errors import UserError

T = TypeVar("T")
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_WATCH_SECONDS = 0.5  # between a worker's checks that its parent lives
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]  # in version 2 of cgroups, and in 1


def cores() -> int:
    """How many this process may use. A container sees all of its host's, and may have room for few workers."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = (int(word) for file in files for word in (_CGROUP / file).read_text().split())
            if quota > 0:  # no limit is written as -1, or as "max"
                return min(seen, math.ceil(quota / period))
    return seen


class Worker:
    """A process that holds one object, and calls its methods in the order in which they are asked for."""

    def __init__(self, kind: type, *arguments: object) -> None:
        """The object is `kind(*arguments)`, and `ready` says when it has been made."""
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1"} | os.environ,
            start_new_session=True,  # Ctrl-C is for the parent, which ends its workers
        )
        # A thread for each way, so that neither process ever waits for the other to read.
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.ready: Future[None] = self._ask((kind, arguments))

    def call(self, method: Callable[..., T], *arguments: object) -> Future[T]:
        return self._ask((method, arguments))

    def close(self) -> None:
        """Ends it at once. It holds no file that would be left behind."""
        self._process.kill()
        self._process.wait()
        for threads in (self._sender, self._receiver):
            threads.shutdown(cancel_futures=True)
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _ask(self, request: object) -> Future[Any]:
        self._sender.submit(self._send, pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
        return self._receiver.submit(self._receive)

    def _send(self, request: bytes) -> None:
        """If it fails, the worker has died, which `_receive` finds too."""
        assert self._process.stdin
        self._process.stdin.write(request)
        self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            value, error = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self._process.kill()
            raise UserError(
                f"A worker process ended early, with status {self._process.wait()}, as it would if memory ran out. "
                "Fewer cores need less of it: try one, with `taskset -c 0` before the command."
            ) from None
        if error:
            raise error
        return value


def serve(parent: int) -> None:
    """A worker's whole life."""
    gc.set_threshold(100_000)  # as for the commands
    Thread(target=_end_with, args=(parent,), daemon=True).start()
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever is printed must not pass for an answer
    held: list[object] = []
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(requests)
            try:
                value = function(*held, *arguments)
                if not held:
                    held, value = [value], None
                answer = pickle.dumps((value, None), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                answer = pickle.dumps((None, _portable(error)))
            answers.write(answer)
            answers.flush()
    os._exit(1)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """Not every exception can be pickled, and none keeps its traceback."""
    if isinstance(error, UserError | MemoryError):
        return error
    return RuntimeError(f"A fault in a worker process:\n{''.join(traceback.format_exception(error))}")
