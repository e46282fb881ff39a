"""The two stages compute in turn.

Python runs one thread at a time in any case, and would swap two busy ones at nearly every call of numpy.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_PATIENCE_SECONDS = 1  # once a turn has lasted so long, as a large plan may, the other stage goes on beside it


class _Turns:
    def __init__(self) -> None:
        self._lock, self._began = Lock(), 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        if taken := self._lock.acquire(timeout=max(0, self._began + _PATIENCE_SECONDS - time.monotonic())):
            self._began = time.monotonic()
        try:
            yield
        finally:
            if taken:
                self._lock.release()


in_turn = _Turns().take
