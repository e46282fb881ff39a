"""A model's versions, from their first window until they are forgotten."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from streamdrift import codec
from streamdrift.ingest.batch import DEFAULT
from streamdrift.verdicts.features import FeatureState
from streamdrift.verdicts.lessons import Lesson
from streamdrift.verdicts.norms import Level
from streamdrift.verdicts.records import Window
from streamdrift.verdicts.reference import Reference
from streamdrift.verdicts.scores import ScoreState
from streamdrift.verdicts.span import Span
from streamdrift.verdicts.watch import Progress, Schooling, Watch
from streamdrift.windows.summary import Summary


class Versions:
    def __init__(self, reference: Reference, stored: Mapping[str, bytes]) -> None:
        self._reference = reference
        self._unwatched: dict[str, Level] = {}
        names = sorted(name.removeprefix("version/") for name in stored if name.startswith("version/"))
        self.watches = {
            name: Watch(
                reference,
                codec.decode(stored[f"schooling/{name}"], Schooling),
                codec.decode(stored[f"version/{name}"], Progress),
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
                self.watches[name] = Watch(self._reference, self._schooling(span, summary), Progress(lines[name]))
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

    def levels(self, names: Collection[str]) -> dict[str, Level]:
        """A version that only a reference file has was never watched."""
        norms = self._reference.norms
        for name in set(names) - self.watches.keys() - self._unwatched.keys():
            self._unwatched[name] = Level(norms, norms.lessons[name], name == norms.primary)
        return {name: self.watches[name].level if name in self.watches else self._unwatched[name] for name in names}

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {f"version/{name}": watch.progress for name, watch in self.watches.items()}
        return parts | {f"schooling/{name}": watch.schooling for name, watch in self.watches.items()}

    def _schooling(self, span: Span, summary: Summary) -> Schooling:
        watches, reference = self.watches.values(), self._reference
        serving = [watch for watch in watches if not watch.progress.retired]
        inherited = sorted({name for watch in serving for name in watch.harmless})
        shift = max(serving, key=lambda watch: watch.progress.latest.events).population if serving else 0.0
        # A reference file that names no version describes the one that is in service at first.
        nameless = reference.complete and not watches and list(reference.norms.lessons) == [DEFAULT]
        return Schooling(Lesson.of(span, summary), [], inherited, shift, DEFAULT if nameless else None)
