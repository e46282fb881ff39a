"""Sets up glibc's allocator for a command. With any other C library it does nothing."""

import ctypes
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, where what one stage has freed is of no use to the other.

    That spares threads from waiting for one another, which Python's do anyway.
    """
    _set(_M_ARENA_MAX, 1)


def reuse_large_blocks() -> None:
    """Otherwise each block of a file is given back to the system, and the next is faulted in page by page."""
    _set(_M_MMAP_THRESHOLD, 2**25)
    _set(_M_TRIM_THRESHOLD, 2**27)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # or pyarrow would keep blocks of its own


def _set(option: int, value: int) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(option, value)
