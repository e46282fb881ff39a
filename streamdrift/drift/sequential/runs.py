"""The x-of-y rule, for a signal that is simply exceeded or not in each window."""

from collections.abc import Collection, Mapping

from streamdrift.stored import Stored


class Run(Stored, frozen=True):
    """One signal's latest windows."""

    exceeded: tuple[bool, ...]  # the oldest first
    since: int  # the start of the window that turned it on, or of the first that led to that
    on: bool


Runs = dict[str, Run]


def advance(runs: Mapping[str, Run], exceeded: Collection[str], start: int, needed: int, of_last: int) -> Runs:
    """A signal is on while it has been exceeded in `needed` of the last `of_last` windows."""
    advanced = {}
    for name in sorted({*runs, *exceeded}):
        run = runs.get(name, Run((), start, False))
        latest = (*run.exceeded, name in exceeded)[-of_last:]
        if any(latest):
            advanced[name] = Run(latest, run.since if run.on or any(latest[:-1]) else start, sum(latest) >= needed)
    return advanced


def running(runs: Mapping[str, Run]) -> dict[str, int]:
    """Those that are on, each with when it began."""
    return {name: run.since for name, run in runs.items() if run.on}
