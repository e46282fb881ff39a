"""A random sample of the reference's events, with their features side by side."""

from collections.abc import Collection, Sequence

import numpy as np

from streamdrift.baseline import rhythm
from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.sample.columns import SCORE, columns_of, narrowed
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.compressed import Compressed
from streamdrift.detectors.feature_ranks import NULL, OTHER_TYPE, Aspect, Feature
from streamdrift.ingest.kinds import FEW
from streamdrift.stats.ranks import midranks
from streamdrift.stored import Stored
from streamdrift.windows import grid
from streamdrift.windows.counts import WindowCounts, all_by_flag, one_for_each_entity

_VALUES = 400_000  # 1.6 MB
_FEWEST_ROWS, _MOST_ROWS = 2000, 24_000
_LIKE_ROWS = 3000  # that a window is compared with; at most an eighth of a week, so they are of about its hours
_RARE = -1.0  # a code that no text has


class ReferenceSample(Stored, frozen=True):
    """A score is held as its rank among those of its version, so that it can be put on any version's scale."""

    columns: Compressed  # read only in an incident, and once a month for PSI
    distinct: np.ndarray  # whether each event is the first of its entity in its window
    rows: np.ndarray  # this and the next two have an entry for each window, in the order of the events
    events: np.ndarray
    places: np.ndarray  # in the day and the week
    words: dict[int, str] = {}  # the commonest values of the features in `fields.show_values`
    real: bool = True  # False for an imitation, in which columns have nothing to do with each other, and no tails

    @classmethod
    def of(
        cls, windows: Sequence[WindowCounts], features: Sequence[Feature], shown: Collection[str], zone: str | None
    ) -> "ReferenceSample":
        """The windows must still have their samples. `zone` is None where they are random folds."""
        events = np.array([window.scores.total for window in windows])
        wanted = np.ceil(events * _rows_for(features) / events.sum()).astype(int)
        ranks = {
            version: midranks(all_by_flag([each for each in windows if each.version == version]).sum(axis=0))
            for version in {window.version for window in windows}
        }
        named = {code for each in features if each.textual and each.name in shown for code in each.familiar[:FEW]}
        words: dict[int, str] = {}
        columns, distinct = [], []
        for window, rows in zip(windows, wanted.tolist(), strict=True):
            assert window.sample is not None
            sample, spelled = window.sample.uniform(rows), window.sample.features.words
            columns.append(columns_of(sample, features))
            columns[-1][SCORE] = ranks[window.version][sample.cell % grid.BINS]
            distinct.append(one_for_each_entity(sample))
            words |= {int(narrowed(code, True)): spelled[int(code)] for code in sorted(named) if int(code) in spelled}
        places = np.array([rhythm.place(window.span, zone) for window in windows])
        rows = np.array([len(each) for each in distinct])
        return cls(Compressed(np.concatenate(columns, axis=1)), np.concatenate(distinct), rows, events, places, words)

    @classmethod
    def imitating(cls, reference: FeatureReference) -> "ReferenceSample":
        """For a reference of stored format 1, which kept only each feature's distribution."""
        features, (owner, aspect) = reference.ranks.features, reference.ranks.layout()
        rows = _rows_for(features)
        levels = (np.arange(rows) + 0.5) / rows
        means = Measurement(reference.observed, reference.events).pooled().observed[: len(owner)]
        shares = zip(features, means[aspect == Aspect.NULL], means[aspect == Aspect.OTHER_TYPE], strict=True)
        columns = np.array([*(_imitated(*each, levels) for each in shares), np.full(rows, NULL), levels], np.float32)
        size = np.array([rows])
        return cls(Compressed(columns), np.ones(rows, bool), size, size, np.zeros((1, 3)), real=False)

    def weights(self, events: np.ndarray | None = None) -> np.ndarray:
        """How many events each row stands for, if the windows had these events and not their own."""
        return np.repeat((self.events if events is None else events) / np.maximum(self.rows, 1), self.rows)

    def like(self, places: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Weights under which it is as windows with these places and events would be, going by the clock."""
        distance = np.linalg.norm(places[:, None] - self.places, axis=2).round(2)
        order = np.argsort(distance, axis=1, kind="stable")
        needed = (np.cumsum(self.rows[order], axis=1) < min(_LIKE_ROWS, self.rows.sum())).sum(axis=1, keepdims=True)
        reach = np.take_along_axis(distance, np.take_along_axis(order, needed, axis=1), axis=1)
        near = (distance <= reach) * self.events
        return self.weights(events @ (near / near.sum(axis=1, keepdims=True))) * self.distinct


def _rows_for(features: Sequence[Feature]) -> int:
    return int(np.clip(_VALUES // max(1, len(features)), _FEWEST_ROWS, _MOST_ROWS))


def _imitated(feature: Feature, null: float, other_type: float, levels: np.ndarray) -> np.ndarray:
    """Its quantiles at these levels, with nulls last."""
    present = 1 - null - other_type
    within = levels / max(present, 1e-9)
    if feature.textual or len(feature.familiar):
        values = np.r_[narrowed(feature.familiar, feature.textual), _RARE]
        column = values[np.searchsorted(np.cumsum(feature.familiar_shares), within)]
    elif len(feature.knots):
        knots = narrowed(feature.knots, False)
        ends = np.r_[np.nextafter(knots[0], OTHER_TYPE), knots.repeat(2), np.nextafter(knots[-1], NULL)]
        column = np.interp(within, np.r_[0, np.cumsum(feature.shares)], ends)
    else:
        column = np.full(len(levels), NULL)
    return np.where(within <= 1, column, np.where(levels <= 1 - null, OTHER_TYPE, NULL))
