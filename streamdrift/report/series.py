"""Turns any number of windows into as much as a chart can show."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from math import ceil
from statistics import fmean
from typing import NamedTuple, TypeVar

from streamdrift.outputs import Performance, Realised, Signal, Verdict, Window
from streamdrift.report.words import signal as signal_spec

T = TypeVar("T")
Point = tuple[datetime, float]

_HIGHEST = 10.0  # multiple that is drawn, so that the threshold stays in sight


class Run(NamedTuple):
    """Consecutive windows with one verdict."""

    verdict: Verdict
    start: datetime
    end: datetime
    windows: int


class Peak(NamedTuple):
    """A signal in the window where it came nearest to its threshold, or went furthest past it."""

    time: datetime
    multiple: float  # of the threshold
    signal: Signal


def runs(windows: Sequence[Window]) -> list[Run]:
    """Stretches of one verdict, in one version's windows."""
    found: list[Run] = []
    for window in windows:
        if found and found[-1].verdict == window.verdict:
            found[-1] = found[-1]._replace(end=window.end, windows=found[-1].windows + 1)
        else:
            found.append(Run(window.verdict, window.start, window.end, 1))
    return found


def stride(windows: int, points: int) -> int:
    """How many windows one point must stand for."""
    return max(1, ceil(windows / points))


def peaks(windows: Sequence[Window], name: str, step: int) -> list[Peak]:
    """The highest of each `step` windows, so that no excess is hidden."""
    points = [Peak(w.end, _multiple(w.signals[name], name), w.signals[name]) for w in windows if name in w.signals]
    return [max(group, key=lambda peak: (peak.signal.exceeded, peak.multiple)) for group in _groups(points, step)]


def means(figures: Iterable[tuple[datetime, Performance | None]], name: str, step: int) -> list[Point]:
    """Of each `step` times at which this figure is known, at the last of them."""
    known = [(time, value) for time, each in figures if (value := getattr(each, name, None)) is not None]
    return [(group[-1][0], round(fmean(value for _, value in group), 4)) for group in _groups(known, step)]


def realised(windows: Sequence[Window]) -> list[Realised]:
    """The last word on each stretch that labels measured, in the order of those stretches."""
    found = {w.labels.realised.end: w.labels.realised for w in windows if w.labels and w.labels.realised}
    return [found[end] for end in sorted(found)]


def _multiple(signal: Signal, name: str) -> float:
    rest = signal_spec(name).at_rest
    return round(min(_HIGHEST, max(0, signal.value - rest) / max(1e-12, signal.threshold - rest)), 2)


def _groups(points: Sequence[T], step: int) -> Iterator[Sequence[T]]:
    return (points[at : at + step] for at in range(0, len(points), step))
