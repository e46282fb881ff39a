"""One version's windows, packed in about 230 bytes each, and as much of them as a chart can show."""

import struct
import sys
from collections import Counter
from collections.abc import Iterable
from math import ceil, nan
from typing import NamedTuple

import numpy as np

from streamdrift.outputs import Performance, Realised, RealisedErrors, Verdict, Window
from streamdrift.times import FOREVER, NO_TIME, Span, millis

ALWAYS = Span(NO_TIME, FOREVER)
_VERDICTS = list(Verdict)  # the gravest last
_CODES = {verdict: code for code, verdict in enumerate(_VERDICTS)}
_NAMES = Performance.__struct_fields__
_UNKNOWN = Performance(None, None, None)


class _Rows:
    """A table of numbers that only grows."""

    def __init__(self, **columns: str) -> None:
        """Each column's type is a letter that `struct` and numpy both know."""
        self._packed = bytearray()
        self._pack = struct.Struct("=" + "".join(columns.values())).pack
        self._type = np.dtype(list(columns.items()))

    def append(self, *row: float) -> None:
        self._packed += self._pack(*row)

    def within(self, span: Span) -> np.ndarray:
        """A copy of the rows whose `end` is in this span or at its end."""
        rows = np.frombuffer(self._packed, self._type)
        return rows[(rows["end"] > span.start) & (rows["end"] <= span.end)]


class Run(NamedTuple):
    """Consecutive windows with one verdict."""

    verdict: Verdict
    start: int
    end: int
    windows: int


class Band(NamedTuple):
    """A signal over time. Each point is the mean of some windows, with the range in which they were expected."""

    time: np.ndarray
    level: np.ndarray
    expected: np.ndarray  # empty for a signal that has only a threshold
    low: np.ndarray
    high: np.ndarray
    exceeded_time: np.ndarray  # of the window furthest out, for each point that had any
    exceeded_level: np.ndarray


class Timeline:
    """Only its latest window is kept whole."""

    def __init__(self, first: Window) -> None:
        self.start, self.latest = millis(first.start), first
        self.judged: Window | None = None  # the latest that had a verdict
        self.labelled: Window | None = None  # the latest that said anything of labels
        self.measured: list[Realised] = []  # the first and the latest stretch that labels measured
        self._windows = _Rows(start="q", end="q", events="q", verdict="B", auc="f", precision="f", recall="f")
        self._realised = _Rows(
            end="q", **{f"{kind}_{name}": "f" for kind in ("realised", "estimated") for name in _NAMES}
        )
        self.latest_errors: RealisedErrors | None = None  # this and the next are for other tasks than binary
        self._errors: dict[str, _Rows] = {}
        self._signals: dict[str, _Rows] = {}
        self._blamed: list[tuple[int, tuple[str, ...]]] = []  # the features of each window that named any

    @property
    def end(self) -> int:
        return millis(self.latest.end)

    @property
    def signals(self) -> Iterable[str]:
        return self._signals.keys()

    def add(self, window: Window) -> None:
        self.latest, end = window, millis(window.end)
        self._windows.append(
            millis(window.start), end, window.events, _CODES[window.verdict], *_figures(window.estimated)
        )
        for name, signal in window.signals.items():
            if name not in self._signals:
                self._signals[name] = _Rows(end="q", level="f", expected="f", threshold="f", exceeded="?")
            level = signal.value if signal.observed is None else signal.observed
            expected = nan if signal.expected is None else signal.expected
            self._signals[name].append(end, level, expected, signal.threshold, signal.exceeded)
        if window.verdict.judged:
            self.judged = window
        if window.features:
            self._blamed.append((end, tuple(sys.intern(feature.name) for feature in window.features)))
        if window.errors and (errors := window.errors.realised) and errors != self.latest_errors:
            self.latest_errors = errors
            for name, value in errors.figures.items():
                rows = self._errors.setdefault(name, _Rows(end="q", realised="f", estimated="f"))
                rows.append(millis(errors.end), value, errors.estimated.get(name, nan))
        if window.labels:
            self.labelled = window
            if (realised := window.labels.realised) and [realised] != self.measured[-1:]:
                self.measured = [*(each for each in self.measured[:1] if each.end != realised.end), realised]
                self._realised.append(
                    millis(realised.end), *_figures(realised.performance), *_figures(realised.estimated)
                )

    def windows(self, span: Span = ALWAYS) -> np.ndarray:
        return self._windows.within(span)

    def verdicts(self, span: Span = ALWAYS) -> Counter[Verdict]:
        counts = np.bincount(self.windows(span)["verdict"], minlength=len(_VERDICTS)).tolist()
        return +Counter(dict(zip(_VERDICTS, counts, strict=True)))

    def blamed(self, span: Span) -> Counter[str]:
        """In how many windows each feature was named."""
        return Counter(name for end, names in self._blamed if span.start < end <= span.end for name in names)

    def exceeded(self, name: str, span: Span) -> np.ndarray:
        """Whether a signal was, in each window that tested it."""
        return self._signals[name].within(span)["exceeded"] if name in self._signals else np.zeros(0, bool)

    def runs(self, span: Span, most: int) -> list[Run]:
        """If there are over `most`, neighbouring windows take the gravest verdict among them, so no alarm is hidden."""
        if not len(rows := self.windows(span)):
            return []
        codes = rows["verdict"]
        if np.count_nonzero(np.diff(codes)) >= most:
            step = ceil(len(rows) / most)
            codes = np.maximum.reduceat(codes, np.arange(0, len(rows), step)).repeat(step)[: len(rows)]
        firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        lasts = np.append(firsts[1:], len(rows)) - 1
        columns = codes[firsts], rows["start"][firsts], rows["end"][lasts], lasts - firsts + 1
        return [Run(_VERDICTS[code], *rest) for code, *rest in zip(*(each.tolist() for each in columns), strict=True)]

    def band(self, name: str, span: Span, step: int, at_rest: float) -> Band | None:
        """A signal that has no expected level is allowed from `at_rest` up to its threshold."""
        if name not in self._signals or not len(rows := self._signals[name].within(span)):
            return None
        level, expected, threshold = (rows[column].astype(float) for column in ("level", "expected", "threshold"))
        one_sided = np.isnan(expected)
        # A window gives the threshold of the side that it is on. The other side's is taken from its neighbours.
        low = np.where(one_sided, at_rest, np.maximum(0, expected - _between(threshold, level < expected)))
        high = np.where(one_sided, threshold, np.minimum(1, expected + _between(threshold, level > expected)))
        out = np.flatnonzero(rows["exceeded"])
        out = out[np.argsort(-np.maximum(level - high, low - level)[out], kind="stable")]
        out = out[np.unique(out // step, return_index=True)[1]]
        time, level_means = means(rows["end"], level, step)
        middle, lower, upper = (means(rows["end"], each, step)[1] for each in (expected, low, high))
        middle = middle[:0] if one_sided.any() else middle
        return Band(time, level_means, middle, lower, upper, rows["end"][out], level[out])

    def errors(self, name: str, span: Span) -> np.ndarray | None:
        """One figure of `Errors`, as `realised` gives others."""
        return _last_words(self._errors[name].within(span)) if name in self._errors else None

    def realised(self, span: Span) -> np.ndarray:
        """The last word on each stretch that labels measured, in the order of those stretches."""
        return _last_words(self._realised.within(span))


def _last_words(rows: np.ndarray) -> np.ndarray:
    return rows[::-1][np.unique(rows["end"][::-1], return_index=True)[1]]


def means(times: np.ndarray, values: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each `step` values that are known, at the last of their times."""
    known = ~np.isnan(values)
    firsts = np.arange(0, known.sum(), step)
    sizes = np.diff(firsts, append=known.sum())
    return times[known][firsts + sizes - 1], np.add.reduceat(values[known].astype(float), firsts) / sizes


def _between(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The known ones, and straight lines between them."""
    return np.interp(np.arange(len(values)), np.flatnonzero(known), values[known]) if known.any() else values


def _figures(performance: Performance | None) -> tuple[float, float, float]:
    own = performance or _UNKNOWN
    auc, precision, recall = own.auc, own.precision, own.recall
    return nan if auc is None else auc, nan if precision is None else precision, nan if recall is None else recall
