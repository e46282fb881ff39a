"""A model's versions, from their first window until they are forgotten."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from streamdrift.baseline.history import Rows
from streamdrift.baseline.reference import Reference
from streamdrift.baseline.statistics.scores import SEGMENT_SIGNALS
from streamdrift.baseline.version import VersionScale
from streamdrift.engine.judge.model.version_monitor import VersionMonitor, VersionState
from streamdrift.engine.judge.model.warmup import VersionWarmup, bands_of
from streamdrift.ingest.batch import DEFAULT
from streamdrift.labels.bands import Bands
from streamdrift.outputs import Window
from streamdrift.times import NO_TIME, Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import Summary

PARTS: dict[str, type] = {"state": VersionState, "warmup": VersionWarmup, "history": Rows}


class Versions:
    """The monitors of a model's versions, and what a new one inherits."""

    def __init__(self, reference: Reference, stored: Mapping[str, Any]) -> None:
        self._reference = reference
        self._only_in_reference: dict[str, Bands] = {}
        histories: dict[str, dict[int, Rows]] = defaultdict(dict)
        for key in (key for key in stored if key.startswith("history/")):
            _, block, name = key.split("/", 2)
            histories[name][int(block)] = stored[key]
        names = sorted(key.removeprefix("state/") for key in stored if key.startswith("state/"))
        self.monitors = {
            name: VersionMonitor(reference, stored[f"warmup/{name}"], stored[f"state/{name}"], histories[name])
            for name in names
        }

    @property
    def retired(self) -> set[str]:
        return {name for name, monitor in self.monitors.items() if monitor.state.retired}

    @property
    def busiest(self) -> VersionMonitor | None:
        """Among those in service, by the latest window that each had."""
        return next(iter(self._serving()), None)

    def note(
        self, span: Span, summaries: Sequence[Summary], lines: Mapping[str, Window], judged: Collection[str]
    ) -> None:
        """Counts one window, and begins the tests of any `judged` version that has none."""
        for summary in sorted(summaries, key=lambda summary: -summary.events):
            if (name := summary.slot.version) not in self.monitors:
                self.monitors[name] = VersionMonitor(
                    self._reference, self._warmup(span, summary), VersionState(lines[name]), {}
                )
            if not (monitor := self.monitors[name]).state.has_flagged and summary.has_flagged:
                monitor.state = replace(monitor.state, has_flagged=True)
        self.monitors = dict(sorted(self.monitors.items()))
        if self._reference.complete:
            tested = next((monitor for monitor in self._serving() if monitor.drift), None)
            for name in judged:
                if not self.monitors[name].drift:
                    self.monitors[name].start(span, tested)
        for name, monitor in self.monitors.items():
            monitor.note(lines.get(name), name in judged, bool(judged))

    def as_meant(self, shadow: Summary) -> Summary:
        """A shadow that has never flagged an event says only that it decides nothing, and not what it would decide."""
        monitor = self.monitors.get(shadow.slot.version)
        return shadow if shadow.has_flagged or (monitor and monitor.state.has_flagged) else shadow.without_flags()

    def renew(self, reference: Reference) -> None:
        self._reference, self._only_in_reference = reference, {}
        self.monitors = {name: monitor.renewed(reference) for name, monitor in self.monitors.items()}
        if self._nameless and (busiest := self.busiest):
            busiest.warmup = busiest.warmup.changed(takes_after=DEFAULT)

    def watch_new_segments(self, summaries: Sequence[Summary]) -> None:
        """Between two windows."""
        if added := self._reference.watch_new_segments(summaries):
            columns = len(added) * len(SEGMENT_SIGNALS)
            at = self._reference.baseline.layout.segments_end - columns
            self.monitors = {name: monitor.widened(at, columns) for name, monitor in self.monitors.items()}

    def bands(self, names: Collection[str]) -> dict[str, Bands]:
        """A version that only a reference file has was never monitored."""
        fixed = self._reference.baseline
        names = [name for name in names if name in self.monitors or name in fixed.by_version]
        for name in set(names) - self.monitors.keys() - self._only_in_reference.keys():
            scale = VersionScale(fixed, fixed.by_version[name], name == fixed.primary)
            self._only_in_reference[name] = bands_of(scale, 0)
        return {
            name: self.monitors[name].warmup.bands if name in self.monitors else self._only_in_reference[name]
            for name in names
        }

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {}
        for name, monitor in self.monitors.items():
            parts |= {f"state/{name}": monitor.state, f"warmup/{name}": monitor.warmup.state}
            if monitor.drift:
                parts |= {f"history/{block}/{name}": rows for block, rows in monitor.drift.history.items()}
        return parts

    @property
    def _nameless(self) -> bool:
        """A reference file that names no version describes the one that is in service at first."""
        reference = self._reference
        return reference.complete and reference.until == NO_TIME and list(reference.baseline.by_version) == [DEFAULT]

    def _serving(self) -> list[VersionMonitor]:
        """The busiest first, and shadows last."""

        def order(monitor: VersionMonitor) -> tuple[bool, datetime, int]:
            latest = monitor.state.latest
            return not latest.shadow, latest.end, latest.events

        return sorted((each for each in self.monitors.values() if not each.state.retired), key=order, reverse=True)

    def _warmup(self, span: Span, summary: Summary) -> VersionWarmup:
        serving = self._serving()
        return VersionWarmup(
            WindowCounts.of(span, summary),
            inherited=sorted({name for monitor in serving for name in monitor.harmless_features}),
            shift=serving[0].population if serving else 0.0,
            takes_after=DEFAULT if self._nameless and not self.monitors else None,
        )
