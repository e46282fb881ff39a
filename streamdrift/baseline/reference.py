"""A model's reference: the windows that it is learned from and, once it has them all, what was learned."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamdrift.baseline.features import VALUES, FeatureReference
from streamdrift.baseline.scores import ScoreBaseline
from streamdrift.config import FieldSettings, ModelSettings
from streamdrift.drift.features import Features
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.summary import Summary

_FEWEST_ROWS = 50  # kept of a window's sample, however many windows and features there are


class LearnedReference(Stored, frozen=True):
    profile: FeatureReference
    timed: bool  # False for the random folds of a file without times
    until: int  # the end of its last window; NO_TIME for a file


class Reference:
    def __init__(self, settings: ModelSettings, fields: FieldSettings, stored: Mapping[str, Any]) -> None:
        self._settings, self._fields = settings, fields
        lessons = (part for name, part in stored.items() if name.startswith("window/"))
        self.lessons: list[WindowCounts] = sorted(lessons, key=lambda lesson: (lesson.span, lesson.version))
        self._learned: LearnedReference | None = stored.get("learned")
        if self._learned:
            self._fit(self._learned)

    @property
    def complete(self) -> bool:
        return self._learned is not None

    @property
    def progress(self) -> float:
        # Count windows share a span where many events have one time, so a version's repeats are told apart.
        repeats = Counter((lesson.span, lesson.version) for lesson in self.lessons)
        windows = len({(span, at) for (span, _), count in repeats.items() for at in range(count)})
        return 1.0 if self.complete else min(1.0, windows / self._settings.reference.windows)

    @property
    def until(self) -> int:
        return self._learned.until if self._learned else NO_TIME

    @property
    def timed(self) -> bool:
        return not self._learned or self._learned.timed

    @property
    def left_out(self) -> dict[str, str]:
        return self._learned.profile.left_out if self._learned else {}

    @property
    def longest_gap(self) -> int:
        gaps = (b.span.start - a.span.end for a, b in zip(self.lessons, self.lessons[1:], strict=False))
        return max(0, *gaps, 0) if self.timed else 0

    def learn(self, span: Span, summaries: Sequence[Summary]) -> None:
        """From the judgeable versions of one window."""
        self._keep([(span, summary) for summary in summaries], self._settings.reference.windows * len(summaries))
        if self.progress >= 1:
            self._complete(True, span.end)

    def learn_from_file(self, windows: Sequence[tuple[Span, Summary]], timed: bool) -> None:
        self._keep(windows, len(windows))
        self._complete(timed, NO_TIME)

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {f"window/{at}": lesson for at, lesson in enumerate(self.lessons)}
        return parts | ({"learned": self._learned} if self._learned else {})

    def _keep(self, windows: Sequence[tuple[Span, Summary]], among: int) -> None:
        for span, summary in windows:
            rows = VALUES // (among * max(1, len(summary.sample.features.names)))
            self.lessons.append(WindowCounts.of(span, summary, summary.sample.uniform(max(_FEWEST_ROWS, rows))))
        self.lessons.sort(key=lambda lesson: (lesson.span, lesson.version))

    def _complete(self, timed: bool, until: int) -> None:
        spans = [lesson.span for lesson in self.lessons]
        samples = [lesson.sample for lesson in self.lessons if lesson.sample is not None]
        zone = self._settings.window.timezone if timed else None
        self._learned = LearnedReference(
            FeatureReference.of(spans, samples, self._fields.features != "auto", zone), timed, until
        )
        self.lessons = [replace(lesson, sample=None) for lesson in self.lessons]
        self._fit(self._learned)

    def _fit(self, learned: LearnedReference) -> None:
        """Fits are made again from what is stored, so that a changed threshold or cutoff takes effect."""
        settings = self._settings
        self.norms = ScoreBaseline(self.lessons, learned.timed, settings)
        zone, live = settings.window.timezone, learned.until != NO_TIME
        self.features = Features(learned.profile, learned.timed, live, zone, self._fields, settings.alerts)
