"""Turns flags, which come and go, into findings that do not flap."""

from collections.abc import Collection, Mapping

from msgspec import Struct

CALM = 3  # windows in a row, none of them even held, that end a streak


class Streak(Struct, frozen=True, array_like=True):
    flags: tuple[int, ...]  # the numbers of the latest flagged windows
    since: int  # the start of the first of the windows that began it
    on: bool = False
    calm: int = 0


Streaks = dict[str, Streak]


def advance(streaks: Streaks, flagged: Collection[str], held: Collection[str], window: int, start: int) -> Streaks:
    """Two flags in three windows begin a streak. `window` counts the judged windows."""
    advanced = {}
    for name in sorted({*streaks, *flagged}):
        streak = streaks.get(name)
        if streak and streak.on:
            calm = 0 if name in held or name in flagged else streak.calm + 1
            if calm < CALM:
                advanced[name] = Streak((), streak.since, True, calm)
        elif name in flagged:
            advanced[name] = Streak((), streak.since, True) if streak else Streak((window,), start)
        elif streak and window - streak.flags[-1] < 2:
            advanced[name] = streak
    return advanced


def running(streaks: Mapping[str, Streak]) -> dict[str, int]:
    """Those that are on, each with when it began."""
    return {name: streak.since for name, streak in streaks.items() if streak.on}
