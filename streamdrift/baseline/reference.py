"""A model's reference: the windows that it is learned from and, once it has them all, what was learned."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.fixed import FixedBaseline, shown_features
from streamdrift.baseline.sample.reference import ReferenceSample
from streamdrift.baseline.segments import LaterSegments, class_codes
from streamdrift.config import FieldSettings, ModelSettings
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, Span
from streamdrift.windows.counts import WindowCounts
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

_VALUES = 1_500_000  # feature values kept while it is learned, over all its windows: 12 MB
_FEWEST_ROWS = 50  # kept of a window's sample, however many windows and features there are


class LearnedReference(Stored, frozen=True):
    """What a complete reference holds besides the counts of its windows."""

    features: FeatureReference
    timed: bool  # False for the random folds of a file without times
    until: int  # the end of its last window; NO_TIME for a file
    sample: ReferenceSample | None = None  # None if it was learned under stored format 1


class Reference:
    """Gathers windows until it has enough. From then on it has a `baseline`, which only gains segments."""

    def __init__(self, settings: ModelSettings, fields: FieldSettings, stored: Mapping[str, Any]) -> None:
        self.settings, self._fields = settings, fields
        windows = (part for name, part in stored.items() if name.startswith("window/"))
        self.windows: list[WindowCounts] = sorted(windows, key=lambda window: (window.span, window.version))
        self._learned: LearnedReference | None = stored.get("learned")
        self._later: LaterSegments = stored.get("later") or LaterSegments()
        if self._learned:
            self._fit(self._learned)

    @property
    def complete(self) -> bool:
        return self._learned is not None

    @property
    def progress(self) -> float:
        if self.complete:
            return 1.0
        # Count windows share a span where many events have one time, so a version's repeats are told apart.
        repeats = Counter((window.span, window.version) for window in self.windows)
        windows = len({(span, at) for (span, _), count in repeats.items() for at in range(count)})
        return min(1.0, windows / self.settings.reference.windows)

    @property
    def until(self) -> int:
        return self._learned.until if self._learned else NO_TIME

    @property
    def timed(self) -> bool:
        return not self._learned or self._learned.timed

    @property
    def left_out(self) -> dict[str, str]:
        return self._learned.features.left_out if self._learned else {}

    @property
    def longest_gap(self) -> int:
        gaps = (b.span.start - a.span.end for a, b in zip(self.windows, self.windows[1:], strict=False))
        return max(0, *gaps, 0) if self.timed else 0

    def uniform_sample(self, summary: Summary) -> Sample:
        """A window's simple random sample, in which numbers that are all but the reference's own have become them."""
        sample = summary.sample.uniform()
        return replace(sample, features=self.baseline.atoms.snap(sample.features)) if self.complete else sample

    def learn(self, span: Span, summaries: Sequence[Summary]) -> None:
        """From the judgeable versions of one window."""
        self._keep([(span, summary) for summary in summaries], self.settings.reference.windows * len(summaries))
        if self.progress >= 1:
            self._complete(True, span.end)

    def learn_from_file(self, windows: Sequence[tuple[Span, Summary]], timed: bool) -> None:
        self._keep(windows, len(windows))
        self._complete(timed, NO_TIME)

    def watch_new_segments(self, summaries: Sequence[Summary]) -> list[str]:
        """Counts a later window's segments. Returns those that are watched from now on."""
        if not self._learned or not summaries or not self._fields.segment:
            return []
        before = len(self._later.watched)
        known = [*self.baseline.segment_names, *class_codes(self._fields.classes).tolist()]
        self._later = self._later.after(summaries, known, len(self.baseline.rows))
        if added := [name for _, name in self._later.watched[before:]]:
            self._fit(self._learned)
        return added

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {f"window/{at}": window for at, window in enumerate(self.windows)}
        if self._later.windows:
            parts["later"] = self._later
        return parts | ({"learned": self._learned} if self._learned else {})

    def _keep(self, windows: Sequence[tuple[Span, Summary]], among: int) -> None:
        for span, summary in windows:
            rows = _VALUES // (among * max(1, len(summary.sample.features.names)))
            sample = summary.sample.uniform(max(_FEWEST_ROWS, rows)).with_own_words()
            self.windows.append(WindowCounts.of(span, summary, sample))
        self.windows.sort(key=lambda window: (window.span, window.version))

    def _complete(self, timed: bool, until: int) -> None:
        spans = [window.span for window in self.windows]
        samples = [window.sample for window in self.windows if window.sample is not None]
        zone = self.settings.window.timezone if timed else None
        features = FeatureReference.of(spans, samples, self._fields.features != "auto", zone)
        shown = shown_features(features.ranks.names, self._fields)
        sample = ReferenceSample.of(self.windows, features.ranks.features, shown, zone)
        self._learned = LearnedReference(features, timed, until, sample)
        self.windows = [replace(window, sample=None) for window in self.windows]
        self._fit(self._learned)

    def _fit(self, learned: LearnedReference) -> None:
        """Fits are made again from what is stored, so that a changed threshold or cutoff takes effect."""
        self.baseline = FixedBaseline(
            self.windows,
            learned.features,
            learned.sample,
            learned.timed,
            self.settings,
            self._fields,
            self._later.watched,
        )
