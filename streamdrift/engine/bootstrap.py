"""What `reference.file`, `retraining.file` and a recording hold, read by the caller since the engine reads nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from streamdrift.outputs.operations import Applied
from streamdrift.windows.summary import Summary


@dataclass(frozen=True)
class BootstrapData:
    """Each takes a model's name, and is called at most once for it, when it needs the file."""

    # One summary for each window and version, in order; and whether they are windows in time rather than random folds.
    reference: Callable[[str], tuple[list[Summary], bool]] = lambda _: ([], True)
    history: Callable[[str], Iterable[Summary]] = lambda _: ()  # in order of period
    commands: Callable[[str], Iterable[Applied]] = lambda _: ()  # for a replay, those that `run` applied, in order
