"""A model's versions, from their first window until they are forgotten."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.scores import VersionBaseline
from streamdrift.drift.features import FeatureState
from streamdrift.drift.scores import ScoreState
from streamdrift.engine.judge.version_monitor import VersionMonitor, VersionState, VersionWarmup
from streamdrift.ingest.batch import DEFAULT
from streamdrift.outputs import Window
from streamdrift.times import Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import Summary


class Versions:
    def __init__(self, reference: Reference, stored: Mapping[str, Any]) -> None:
        self._reference = reference
        self._unwatched: dict[str, VersionBaseline] = {}
        names = sorted(name.removeprefix("state/") for name in stored if name.startswith("state/"))
        self.watches = {
            name: VersionMonitor(
                reference,
                stored[f"warmup/{name}"],
                stored[f"state/{name}"],
            )
            for name in names
        }

    @property
    def retired(self) -> set[str]:
        return {name for name, watch in self.watches.items() if watch.progress.retired}

    def note(
        self, span: Span, summaries: Sequence[Summary], lines: Mapping[str, Window], judged: Collection[str]
    ) -> None:
        """Takes the roll of one window, in which the `judged` versions have enough events."""
        for summary in sorted(summaries, key=lambda summary: -summary.events):
            if (name := summary.slot.version) not in self.watches:
                self.watches[name] = VersionMonitor(
                    self._reference, self._schooling(span, summary), VersionState(lines[name])
                )
        self.watches = dict(sorted(self.watches.items()))
        for name, watch in self.watches.items():
            was = watch.progress
            if name in judged:
                watch.progress = replace(was, absent=0, unjudged=0)
            elif judged and not was.retired:
                watch.progress = replace(was, absent=(was.absent + 1) * (name not in lines), unjudged=was.unjudged + 1)
                if watch.progress.retired:
                    watch.progress = replace(watch.progress, scores=ScoreState(), features=FeatureState(), cleared=0)
            if name in lines:
                watch.progress = replace(watch.progress, latest=lines[name])

    def levels(self, names: Collection[str]) -> dict[str, VersionBaseline]:
        """A version that only a reference file has was never watched."""
        norms = self._reference.norms
        for name in set(names) - self.watches.keys() - self._unwatched.keys():
            self._unwatched[name] = VersionBaseline(norms, norms.lessons[name], name == norms.primary)
        return {name: self.watches[name].level if name in self.watches else self._unwatched[name] for name in names}

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {f"state/{name}": watch.progress for name, watch in self.watches.items()}
        return parts | {f"warmup/{name}": watch.schooling for name, watch in self.watches.items()}

    def _schooling(self, span: Span, summary: Summary) -> VersionWarmup:
        watches, reference = self.watches.values(), self._reference
        serving = [watch for watch in watches if not watch.progress.retired]
        inherited = sorted({name for watch in serving for name in watch.harmless})
        shift = max(serving, key=lambda watch: watch.progress.latest.events).population if serving else 0.0
        # A reference file that names no version describes the one that is in service at first.
        nameless = reference.complete and not watches and list(reference.norms.lessons) == [DEFAULT]
        return VersionWarmup(WindowCounts.of(span, summary), [], inherited, shift, DEFAULT if nameless else None)
