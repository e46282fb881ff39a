"""Turns flags, which come and go, into findings that do not flap."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from streamdrift.stored import Stored
from streamdrift.times import DAY

CALM = 3  # windows in a row, none of them even held, that end a streak
_MEMORY = 2 * DAY  # within which a streak that begins again is a relapse
_SOON = 8  # windows; after a longer gap it takes a second relapse to show that the drift recurs


class AlarmState(Stored, frozen=True, array_like=True):
    flags: tuple[int, ...]  # the numbers of the latest flagged windows
    since: int  # the start of the first of the windows that began it
    on: bool = False
    calm: int = 0  # windows since it was last held
    patience: int = CALM  # how many of those end it
    ends: int = 0  # how often it has lately ended
    ended: int = 0  # the start of the window in which it last did

    @property
    def stirring(self) -> bool:
        return self.on or bool(self.flags)


AlarmStates = dict[str, AlarmState]


def advance(
    streaks: AlarmStates, flagged: Collection[str], held: Collection[str], window: int, start: int
) -> AlarmStates:
    """Two flags in three windows begin a streak. `window` counts the judged windows."""
    advanced = {
        name: _next(streaks.get(name, AlarmState((), start)), name in flagged, name in held, window, start)
        for name in sorted({*streaks, *flagged})
    }
    return {name: streak for name, streak in advanced.items() if streak.stirring or streak.ends}


def running(streaks: Mapping[str, AlarmState]) -> dict[str, int]:
    """Those that are on, each with when it began."""
    return {name: streak.since for name, streak in streaks.items() if streak.on}


def _next(streak: AlarmState, flagged: bool, held: bool, window: int, start: int) -> AlarmState:
    if streak.on:
        calm = 0 if held or flagged else streak.calm + 1
        if calm < streak.patience:
            return replace(streak, calm=calm)
        return AlarmState((), start, False, calm, CALM, streak.ends + 1, start)
    streak = replace(streak, calm=streak.calm + 1, ends=streak.ends * (start - streak.ended <= _MEMORY))
    if not flagged:
        return replace(streak, flags=tuple(at for at in streak.flags if window - at < 2))
    if not streak.flags:
        return replace(streak, flags=(window,), since=start)
    # Drift that comes and goes, such as an attack each night, is one finding: it must stay away for longer to end.
    recurs = streak.ends >= (1 if streak.calm <= _SOON else 2)
    return replace(streak, flags=(), on=True, calm=0, patience=streak.calm * 5 // 4 if recurs else CALM)
