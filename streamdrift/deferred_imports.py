"""Lets a library be imported without the modules that only its other parts need."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any


@contextmanager
def deferring(modules: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """An import of these submodules in the block, or of these names from them, is put off until it is used.

    `importlib.util.LazyLoader` would load a module as soon as a name is imported from it.
    """
    stand_ins = [_stand_in(name, wanted) for name, wanted in modules.items() if name not in sys.modules]
    try:
        yield
    finally:
        for each in stand_ins:
            _withdraw(each)


class _Deferred:
    """Passes calls and attributes on to something in a module."""

    def __init__(self, module: ModuleType, name: str) -> None:
        self._target = partial(_look_up, module, name)

    def __call__(self, *arguments: object, **options: object) -> Any:
        return self._target()(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target(), name)


def _stand_in(name: str, wanted: Sequence[str]) -> ModuleType:
    spec = find_spec(name)
    assert spec, name
    module = sys.modules[name] = module_from_spec(spec)
    vars(module).update({each: _Deferred(module, each) for each in wanted}, __getattr__=partial(_look_up, module))
    package, _, own = name.rpartition(".")
    setattr(sys.modules[package], own, module)
    return module


def _look_up(stand_in: ModuleType, name: str) -> Any:
    _withdraw(stand_in)
    return getattr(import_module(stand_in.__name__), name)


def _withdraw(stand_in: ModuleType) -> None:
    if sys.modules.get(stand_in.__name__) is stand_in:
        package, _, own = stand_in.__name__.rpartition(".")
        del sys.modules[stand_in.__name__]
        delattr(sys.modules[package], own)
