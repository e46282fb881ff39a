"""Imports the engine and its libraries at less cost."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from streamdrift.deferred_imports import deferring

_NUMPY_TOOLS = "numpy.f2py", "numpy.testing"  # scipy imports all of numpy


@contextmanager
def importing_quickly() -> Iterator[None]:
    """What the block imports lasts as long as the process, so the garbage collector is spared from walking it."""
    gc.disable()
    try:
        with deferring(dict.fromkeys(_NUMPY_TOOLS, ())):
            yield
    finally:
        gc.freeze()
        gc.enable()
