"""A result, sorted out by model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamdrift.backtest.result import Result
from streamdrift.outputs import LabelState, Realised, Verdict, Window
from streamdrift.outputs.plans import Plan
from streamdrift.report import series, words
from streamdrift.report.charts import Course
from streamdrift.report.incidents import Incident, Versions

_POINTS = 1000  # in one chart
_ALL_POINTS = 10_000  # in one chart of every model, which keeps the file small when models are many
_SHADED = 30  # incidents


class SignalCount(NamedTuple):
    """In how many windows a signal was tested, and exceeded."""

    name: str
    exceeded: int
    tested: int


@dataclass(frozen=True)
class Model:
    """All that the report shows of one model."""

    name: str
    windows: list[Window]
    course: Course
    plans: list[Plan]

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(window.verdict for window in self.windows)

    @property
    def signals(self) -> list[SignalCount]:
        tested = Counter(name for window in self.windows for name in window.signals)
        exceeded = Counter(name for window in self.windows for name, each in window.signals.items() if each.exceeded)
        return [SignalCount(name, exceeded[name], tested[name]) for name in sorted(tested, key=words.signal_order)]

    @property
    def labels(self) -> LabelState | None:
        return next((window.labels for window in reversed(self.windows) if window.labels), None)

    @property
    def measurements(self) -> list[tuple[str, Realised]]:
        """The first and the latest stretch that labels measured, each with its version."""
        found = [(name, each) for name, windows in self.course.versions.items() for each in series.realised(windows)]
        found.sort(key=lambda pair: pair[1].end)
        return found[:1] + found[1:][-1:]


def by_model(windows: Sequence[Window]) -> dict[str, dict[str, list[Window]]]:
    """Those with the most windows in alarm come first."""
    alarms = Counter(window.model for window in windows if window.verdict.alarm)
    names = sorted({window.model for window in windows}, key=lambda name: (-alarms[name], name))
    grouped: dict[str, dict[str, list[Window]]] = {name: {} for name in names}
    for window in windows:
        grouped[window.model].setdefault(window.version, []).append(window)
    return grouped


def models(result: Result, grouped: Mapping[str, Versions], incidents: Sequence[Incident]) -> Iterator[Model]:
    for name, versions in grouped.items():
        windows = sorted((window for own in versions.values() for window in own), key=lambda window: window.start)
        alarms = [
            (raised.window.start, incident.resolved or windows[-1].end)
            for incident in incidents
            if incident.worst.model == name
            and (raised := next((event for event in incident.events if event.verdict.alarm), None))
        ]
        step = series.stride(len(windows), min(_POINTS, max(100, _ALL_POINTS // len(grouped))))
        course = Course(versions, alarms if len(alarms) <= _SHADED else [], step)
        yield Model(name, windows, course, [plan for plan in result.plans if plan.model == name])
