"""The reference as a baseline that never moves: where every history begins, and what a slow change is held against."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from zlib import crc32

import numpy as np

from streamdrift.baseline.expectation import Expectation, learned_from
from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.history import Pace, Rows
from streamdrift.baseline.sample.atoms import Atoms
from streamdrift.baseline.sample.reference import ReferenceSample
from streamdrift.baseline.segments import watched_in
from streamdrift.baseline.statistics.layout import Layout
from streamdrift.baseline.statistics.scores import Measurement, ScoreStatistics
from streamdrift.baseline.variability import Variability
from streamdrift.config import FieldSettings, ModelSettings
from streamdrift.config.paths import OBJECT, covers
from streamdrift.ingest.columns import YES
from streamdrift.ingest.fields.selection import feature_names
from streamdrift.tasks import task_of
from streamdrift.times import DAY, HOUR, Span
from streamdrift.windows.counts import WindowCounts, all_by_flag

_UNTIMED_MOVEMENT = (
    0.06  # in log odds, or 0.05 SD for a mean rank: assumed where the reference has no times to show its own
)


class FixedBaseline:
    """All of a model's versions share it. Its scores are those of the version that served most of its windows."""

    def __init__(
        self,
        windows: Sequence[WindowCounts],
        features: FeatureReference,
        sample: ReferenceSample | None,
        timed: bool,
        settings: ModelSettings,
        fields: FieldSettings,
        later: Sequence[tuple[int, str]] = (),
    ) -> None:
        """`later` has the code and the name of each segment that has come to be watched since."""
        self.settings, self.features, self.timed = settings, features, timed
        self.sample = sample or ReferenceSample.imitating(features)
        self.atoms, self.shown = Atoms(features.ranks.features), shown_features(features.ranks.names, fields)
        self.task, self.segment_fields = task_of(settings), fields.segments
        self.listed = fields.features != "auto"
        self.by_version: dict[str, list[WindowCounts]] = defaultdict(list)
        for window in windows:
            self.by_version[window.version].append(window)
        self.by_version = dict(self.by_version)
        self.primary = max(self.by_version, key=lambda version: len(self.by_version[version]))
        self.segment_names = watched_in(windows, self.task.classes) | dict(later)  # of those that are watched
        self._use_flags, self._segments = bool(all_by_flag(windows)[YES].any()), np.array([*self.segment_names], int)
        self.scales = {version: self.scale_of(own) for version, own in self.by_version.items()}
        self.scale = self.scales[self.primary]
        self.fingerprint = crc32(np.r_[windows[-1].span, self.scale.histogram.counts].astype("<i8").tobytes())

        self.context = features.contextual
        # A feature that was excluded after the reference was made is no longer read, and has not vanished.
        wanted = feature_names([f"features.{name}" for name in features.ranks.names], fields).values()
        self.excluded = set(features.ranks.names) - set(wanted)
        self.layout = Layout(
            list(self.segment_names.values()),
            self.scale.dispersion(),
            features,
            self.excluded,
            len(later),
            self.scale.shares,
            self.task.untested,
        )
        # Where the business sets the flag or the cutoff, a flag rate means the same whatever a version's scale.
        self.on_any_scale = (self.layout.signal[self.layout.scores] == "flag_rate") & (
            settings.cutoff != "auto" or self._use_flags
        )
        self.on_any_scale[self.layout.segments_end :] = True  # as does a named share
        # A segment that the reference lacks has nothing to be converted to, so each version learns its own level.
        self.unconverted = self.on_any_scale | self.layout.later[self.layout.scores]
        # A history that was measured under other settings cannot be compared with later windows.
        cutoff = settings.named_cutoffs or settings.cutoff
        self.definition = f"{cutoff} {settings.alerts.margin} {fields.entity} {settings.window.size}"

        self.rows = self._as_rows(windows)
        spans = [Span(*span) for span in self.rows.spans.tolist()]
        untimed = 24 if settings.window.counted else DAY / settings.window.size
        self.window_hours = (spans[-1].end - spans[0].start) / len(spans) / HOUR if timed else 24 / untimed
        self.pace = Pace.of(spans, timed, len(self.layout), untimed)

    @cached_property
    def expectation(self) -> Expectation:
        return Expectation(self.rows, self.layout, self.pace, self.settings.window.timezone)

    @cached_property
    def variability(self) -> Variability:
        return self.variability_of(self.expectation, self.rows)

    def variability_of(self, expectation: Expectation, rows: Rows) -> Variability:
        """`rows` are those that it was fitted to."""
        learned = learned_from(rows, self.pace)
        measured = Variability.of(expectation, learned, self.layout.dispersion, self.pace.pools)
        has_no_times = not self.timed and learned.end < 7 * self.pace.day
        return (
            replace(measured, movement=np.maximum(measured.movement, _UNTIMED_MOVEMENT**2))
            if has_no_times
            else measured
        )

    def scale_of(self, windows: Sequence[WindowCounts]) -> ScoreStatistics:
        return ScoreStatistics(windows, self.settings, self._segments, self._use_flags)

    def _as_rows(self, windows: Sequence[WindowCounts]) -> Rows:
        """A row for each window, in which the versions that served it are pooled."""
        forest = self.features.forest_rows
        # The forest was tried on a few windows only, and their mean stands for all.
        auc = max(0.5, float(forest.normal.mean())) if forest else 0.5
        grouped: dict[tuple[Span, int], list[int]] = defaultdict(list)
        seen: Counter[tuple[Span, str]] = Counter()  # count windows may share a span
        measured = []
        for at, window in enumerate(windows):
            scores = self.scales[window.version].measure(window)
            scores = Measurement(scores.observed, scores.events * ~self.layout.later[self.layout.scores])
            if window.version != self.primary:
                scores = Measurement(scores.observed, scores.events * self.on_any_scale)
            features = Measurement(self.features.observed[at], self.features.events[at])
            auc_events = features.events.max(initial=0) / 2 if forest else 0
            measured.append(Measurement.join(scores, features, Measurement(np.array([auc]), np.array([auc_events]))))
            grouped[window.span, seen[window.span, window.version]].append(at)
            seen[window.span, window.version] += 1
        pooled = Measurement.stack(
            [Measurement.stack([measured[at] for at in own]).pooled() for own in grouped.values()]
        )
        spans = [span if self.timed else Span(0, 0) for span, _ in grouped]
        largest = [max(windows[at].largest_entity for at in own) for own in grouped.values()]
        return Rows.of(-len(spans), spans, pooled, largest)


def shown_features(names: Sequence[str], fields: FieldSettings) -> set[str]:
    """Those whose values may be spelled out, however many they have."""
    return {name for name in names if any(covers(own, f"{OBJECT}.{name}") for own in fields.show_values)}
