"""The features and segments that are in alarm, each with the statistic that tells its change best."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamdrift.baseline.features import MATTERS
from streamdrift.baseline.fixed import FixedBaseline
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.drift.blame.changes import Moved, describe
from streamdrift.drift.sequential.alarms import Alarm
from streamdrift.drift.sequential.pools import ONE, Pools
from streamdrift.drift.slices.stretch import Stretch
from streamdrift.outputs import MovedFeature, MovedSegment, rounded
from streamdrift.stats.shares import angle

# A plain shift also moves these, so they tell a change only where they have moved twice as far as the others.
_SIDE_EFFECTS = Aspect.SPREAD, Aspect.LOW, Aspect.HIGH, Aspect.FAR, Aspect.SURGE
_RISE = 1.1  # among categories, what one gains the others lose, and the one that rose says more
_AUC_PER_SD = 0.28  # what a shift of one feature adds to an AUC, at first
_SLIGHT_LOSS = 0.005  # of AUC, which shuffling any column may cost by chance


class _Figures(NamedTuple):
    """For each statistic, from its shortest pool that is flagged, or else from its longest."""

    observed: np.ndarray
    expected: np.ndarray  # as it is published
    size: np.ndarray  # signed, in standard deviations
    telling: np.ndarray


class Blame:
    """Describes the subjects of one model."""

    def __init__(self, fixed: FixedBaseline) -> None:
        self._layout, self._ranks = fixed.layout, fixed.features.ranks
        self.influence = fixed.features.influence_by_feature()
        aspect, subject = self._layout.aspect, self._layout.subject
        few_values = np.isin(subject, subject[aspect == Aspect.CATEGORY])  # which are better named than ranked
        indirect = np.isin(aspect, _SIDE_EFFECTS) | (few_values & (aspect == Aspect.RANK))
        self._plainness = np.where(indirect | (self._layout.signal == "score_spread"), 0.5, 1) * self._layout.tested

    def matters(self, name: str) -> bool:
        return self.influence.get(name, 0) >= MATTERS

    def features(
        self, alarms: Mapping[Subject, Alarm], pools: Pools, stretch: Stretch, importance: Mapping[int, float]
    ) -> list[MovedFeature]:
        own = {subject: alarm for subject, alarm in alarms.items() if subject.kind == "feature"}
        figures, found = self._figures(pools) if own else None, []
        for subject, alarm in own.items():
            assert figures
            columns, at = self._layout.columns[subject], self._ranks.names.index(subject.name)
            column = alarm.step.column if alarm.broken and alarm.step else columns[figures.telling[columns].argmax()]
            aspects = self._layout.aspect
            place = int((aspects[columns[columns < column]] == aspects[column]).sum())
            observed, expected = self._of_all_events(column, columns, figures)
            moved = Moved(Aspect(aspects[column]), place, figures.size[column], observed, expected)
            change, detail = describe(at, moved, stretch)
            loss = rounded(importance[at]) if at in importance else None
            matters = self.matters(subject.name)
            found.append(
                MovedFeature(subject.name, change, rounded(abs(moved.size)), matters, detail, loss, alarm.broken > 0)
            )
        return found

    def jointly(self, importance: Mapping[int, float]) -> list[MovedFeature]:
        """Those that the forest goes by, where none has moved by itself."""
        least = max(_SLIGHT_LOSS, max(importance.values(), default=0) / 3)
        losses = {self._ranks.names[at]: loss for at, loss in importance.items() if loss > least}
        detail = "changed in how it goes with other features"
        return [
            MovedFeature(name, "joint", rounded(loss / _AUC_PER_SD), self.matters(name), detail, rounded(loss))
            for name, loss in losses.items()
        ]

    def segments(self, alarms: Mapping[Subject, Alarm], pools: Pools) -> list[MovedSegment]:
        """The one that moved most first."""
        own = [subject for subject in alarms if subject.kind == "segment"]
        if not own:
            return []
        figures, columns = self._figures(pools), self._layout.columns
        telling = {subject: columns[subject][figures.telling[columns[subject]].argmax()] for subject in own}
        return [
            MovedSegment(
                subject.name,
                round(pools.events[ONE, column]),
                str(self._layout.signal[column]),
                rounded(figures.observed[column]),
                rounded(figures.expected[column]),
            )
            for subject, column in sorted(telling.items(), key=lambda pair: -figures.telling[pair[1]])
        ]

    def _of_all_events(self, column: int, columns: np.ndarray, figures: _Figures) -> tuple[float, float]:
        """A statistic of a feature's values is a mean over the events that have one, and a sentence speaks of all."""
        pair = np.array([figures.observed, figures.expected])
        if self._layout.aspect[column] > Aspect.SPREAD:
            absent = columns[self._layout.aspect[columns] < Aspect.RANK]
            pair = pair * np.maximum(1 - pair[:, absent].sum(axis=1, keepdims=True), 0)
        return float(pair[0, column]), float(pair[1, column])

    def _figures(self, pools: Pools) -> _Figures:
        flagged, longest = pools.flagged.any(axis=0), np.maximum(pools.usable.sum(axis=0) - 1, 0)
        pool = np.where(flagged, pools.flagged.argmax(axis=0), longest), np.arange(len(self._layout))
        observed, expected = pools.observed[pool], pools.expected[pool]
        size = (angle(observed) - angle(expected)) / np.sqrt(self._layout.dispersion) * pools.usable[pool]
        telling = np.abs(size) * np.where(size > 0, _RISE, 1) * self._plainness
        telling[self._layout.only_rises & (size < 0)] = 0
        return _Figures(observed, pools.told[pool], size, np.where(flagged, telling, telling / 10))
