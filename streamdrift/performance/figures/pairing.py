"""Compares two versions on the events that both scored, at the same flag rate."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import Interval, Pairing, Signal, rounded, signal
from streamdrift.performance.review import PerformanceReview
from streamdrift.stats.ranks import midranks
from streamdrift.stored import Stored
from streamdrift.times import Span, instant
from streamdrift.windows import grid
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import Tally

_PREFIX = "pairs/"
_MOST_PAIRS, _MOST_WINDOWS = 50_000, 168  # that are pooled; at a flag rate of 0.5%, so many pairs hold 250 flags
_SHARED = 0.2  # of a version's events that the other must have scored too; in a split of traffic, only retries are
_ALIKE = 0.1  # two versions have scored the same traffic if their numbers of events differ by less than this share
_TESTED_PAIRS = 500  # the latest, which give a rank correlation near zero to within 0.09
# A rank correlation that any two models of one risk pass, and the standard errors by which a shadow must fall short.
_UNRELATED, _ERRORS = 0.3, 3
_LEAST_ARRIVED = 0.3  # the share of a young window's positives from which they may stand for the rest
_Z = 1.96
_BIN = np.arange(grid.CELLS) % grid.BINS  # of each cell


class WindowPairs(Stored, frozen=True):
    """The sampled events of one window that two versions both scored."""

    span: Span
    events: float  # that they stand for
    cells: np.ndarray  # a row for the version, and one for the other


class Pairs(Stored, frozen=True):
    """One version's latest windows beside another's."""

    other: str
    windows: list[WindowPairs]


class Disagreement(NamedTuple):
    """Whether a shadow's scores have anything to do with those of the serving version."""

    signal: Signal
    since: int
    doubtful: bool  # whether they look unrelated, be it on too few events to be sure


PARTS: dict[str, type] = {"pairs": Pairs}


class _RunningScores:
    """The sum of some windows' scores, at the cost of those that were not in the last sum."""

    def __init__(self) -> None:
        self._windows: Mapping[int, Tally] = {}
        self._sum = np.zeros(grid.CELLS, np.int64)

    def of(self, windows: Mapping[int, Tally]) -> np.ndarray:
        for sign, these, others in ((-1, self._windows, windows), (1, windows, self._windows)):
            for scores in map(these.__getitem__, these.keys() - others.keys()):
                self._sum[scores.keys] += sign * scores.counts
        self._windows = windows
        return self._sum


class VersionPairs:
    """For each version that scores the same events as the serving one, their latest pairs of scores."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._pairs: dict[str, Pairs] = {name.removeprefix(_PREFIX): stored[name] for name in sorted(stored)}
        self._latest: dict[str, tuple[np.ndarray, Mapping[int, str]]] = {}  # the last window's ids, and their texts
        self._scores: dict[str, tuple[_RunningScores, _RunningScores]] = {}  # of each version, and of its other

    def add(self, span: Span, summaries: Sequence[Summary], shadows: Collection[str], primary: str | None) -> None:
        """`primary` is the version that the reference was learned from."""
        present = {summary.slot.version: summary for summary in summaries}
        deciding, self._latest = [name for name in present if name not in shadows], {}
        if len(present) < 2 or not deciding:
            return
        others = {pairs.other for pairs in self._pairs.values()}
        other = max(deciding, key=lambda name: (name in others, name == primary, present[name].events))
        theirs = present.pop(other).by_id
        for name, summary in present.items():
            own = summary.by_id
            ids, here, there = np.intersect1d(own.id, theirs.id, assume_unique=True, return_indices=True)
            comparable = np.searchsorted(own.id, theirs.id[-1], side="right") if len(ids) else 0
            if len(ids) > _SHARED * comparable:
                events = float(summary.events * len(ids) / comparable)
                self._append(name, other, WindowPairs(span, events, np.array([own.cell[here], theirs.cell[there]])))
                self._latest[name] = ids, summary.id_texts

    def other(self, version: str) -> str | None:
        """The version that this one was paired with in the last window."""
        return self._pairs[version].other if version in self._latest else None

    def disagreement(self, version: str) -> Disagreement:
        windows = self._pairs[version].windows
        counts = np.cumsum([window.cells.shape[1] for window in reversed(windows)])
        windows = windows[-int(np.searchsorted(counts, _TESTED_PAIRS)) - 1 :]
        cells = np.hstack([window.cells for window in windows])
        agreement, error = _spearman(*cells % grid.BINS), 1 / np.sqrt(cells.shape[1])
        shown = replace(signal(1 - agreement, 1 - _UNRELATED + _ERRORS * error), windows=len(windows))
        return Disagreement(shown, windows[0].span.start, agreement < _UNRELATED)

    def pairing(
        self, version: str, flagged: np.ndarray, reviews: Mapping[str, PerformanceReview], examples: int
    ) -> Pairing:
        """`flagged` says which cells of the other version count as flagged."""
        other, windows = self._pairs[version].other, self._pairs[version].windows
        cells = np.hstack([window.cells for window in windows]).astype(int)
        there, (own, theirs) = flagged[cells[1]], _BIN[cells]
        here = _top(np.bincount(own, minlength=grid.BINS), there.mean())[own]
        ids, texts = self._latest[version]

        def named(rows: np.ndarray) -> list[str]:
            return [texts[each] for each in ids[rows[-len(ids) :]].tolist() if each in texts][:examples]

        pairing = Pairing(
            other=other,
            start=instant(windows[0].span.start),
            end=instant(windows[-1].span.end),
            events=round(sum(window.events for window in windows)),
            agreement=rounded(_spearman(own, theirs)),
            flag_rate=rounded(there.mean()),
            overlap=rounded(here[there].mean()) if there.any() else None,
            only_here=named((here > 0.5) & ~there),
            only_there=named((here < 0.5) & there),
        )
        if version in reviews and other in reviews:
            scores = self._scores.setdefault(version, (_RunningScores(), _RunningScores()))
            return _with_labels(pairing, reviews[version], reviews[other], flagged, scores)
        return pairing

    def keep(self, versions: Collection[str]) -> None:
        self._pairs = {name: each for name, each in self._pairs.items() if name in versions and each.other in versions}
        self._scores = {name: each for name, each in self._scores.items() if name in self._pairs}

    def parts(self) -> dict[str, object]:
        return {_PREFIX + name: pairs for name, pairs in self._pairs.items()}

    def _append(self, version: str, other: str, window: WindowPairs) -> None:
        earlier = self._pairs.get(version)
        windows = [*(earlier.windows if earlier and earlier.other == other else ()), window][-_MOST_WINDOWS:]
        counts = np.cumsum([each.cells.shape[1] for each in reversed(windows)])
        self._pairs[version] = Pairs(other, windows[-int(np.searchsorted(counts, _MOST_PAIRS)) - 1 :])


def _with_labels(
    pairing: Pairing,
    own: PerformanceReview,
    other: PerformanceReview,
    flagged: np.ndarray,
    scores: Sequence[_RunningScores],
) -> Pairing:
    """The interval is that of a paired difference of proportions, with the half counts of Agresti and Min."""
    arrived, starts = other.arrived(), own.outcomes.start
    usable = (arrived.min(axis=1) >= _LEAST_ARRIVED) & np.isin(other.outcomes.start, starts)
    theirs, ours = np.flatnonzero(usable), np.flatnonzero(np.isin(starts, other.outcomes.start[usable]))
    own_ids, own_cells, _ = own.positives(ours)
    their_ids, their_cells, window = other.positives(theirs)
    ids, here, there = np.intersect1d(own_ids, their_ids, return_indices=True)
    here, there = here[ids != 0], there[ids != 0]
    if not len(here):
        return pairing
    own_scores, their_scores = scores[0].of(own.scores(ours)), scores[1].of(other.scores(theirs))
    same_traffic = abs(own_scores.sum() / their_scores.sum() - 1) < _ALIKE
    rate = their_scores[flagged].sum() / their_scores.sum() if same_traffic else pairing.flag_rate
    caught = _top(own_scores.reshape(grid.FLAGS, grid.BINS).sum(axis=0), rate)[own_cells[here] % grid.BINS]
    caught_there = flagged[their_cells[there]]
    weight = 1 / arrived[window[there], np.where(caught_there, FLAGGED, PASSED)]
    recall, other_recall = (float(np.average(each, weights=weight)) for each in (caught, caught_there))
    gain, interval = recall - other_recall, None
    if other.sees_all_positives:
        squares = ((weight * (caught - caught_there - gain)) ** 2).sum() + weight.mean() ** 2
        margin = _Z * np.sqrt(squares) / weight.sum()
        interval = Interval(rounded(gain), rounded(max(-1, gain - margin)), rounded(min(1, gain + margin)))
    return replace(
        pairing, positives=len(here), recall=rounded(recall), other_recall=rounded(other_recall), gain=interval
    )


def _top(counts: np.ndarray, rate: float) -> np.ndarray:
    """The share of each bin that is flagged, if so large a share of these events is. Ties share what is left."""
    above = np.cumsum(counts[::-1])[::-1] - counts
    return np.clip((rate * counts.sum() - above) / np.maximum(counts, 1e-9), 0, 1)


def _spearman(*bins: np.ndarray) -> float:
    """Zero if either has only one value."""
    first, second = ((midranks(np.bincount(each)) - 0.5)[each] for each in bins)
    return float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-12))
