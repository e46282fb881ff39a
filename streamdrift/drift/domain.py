"""Runs the domain classifier window after window, refitting it only when that could tell something new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtr, ndtri, stdtrit

from streamdrift.baseline import rhythm
from streamdrift.baseline.expectation import PRIOR_WINDOWS
from streamdrift.config import AlertSettings
from streamdrift.detectors.forest import MIN_TRAINING_ROWS, Forest, as_bytes, contrast
from streamdrift.drift import classic
from streamdrift.drift.readings import HOLD_ALPHA
from streamdrift.outputs import Signal, signal
from streamdrift.stored import Stored
from streamdrift.times import DAY, Span

POOL_ROWS = 24_000
TEST_ROWS = 1000  # of the reference, beside half of the window's sample
TRIALS = 4  # forests fitted within the reference, to see what AUC normal windows give
SCHEDULE = 24  # windows between refits when nothing stirs
BURST, RECOVERY = 3, 8  # refits in a row once something does, and the windows it takes to earn one back
_PAIRING = 5  # standard errors by which a correlation must change to call for a refit


class Pool(Stored, frozen=True):
    """Reference rows for the forest. Even ones are learned from and odd ones tested on."""

    columns: np.ndarray  # those of the features' that are used
    rows: np.ndarray
    window: np.ndarray  # of each row
    places: np.ndarray  # of each window in the day and the week
    zone: str | None
    normal: np.ndarray  # the AUC of some reference windows against the others, and its sampling variance

    @classmethod
    def of(cls, spans: Sequence[Span], windows: Sequence[np.ndarray], columns: np.ndarray, zone: str | None) -> "Pool":
        encoded = [as_bytes(window[:, columns]) for window in windows]
        kept = [rows[: max(2, POOL_ROWS // len(windows))] for rows in encoded]
        # The windows take turns, a pair of rows each, so that any first rows of the pool span them all.
        order = np.argsort(np.concatenate([np.arange(len(rows)) // 2 for rows in kept]), kind="stable")
        window = np.repeat(np.arange(len(kept)), [len(rows) for rows in kept])[order]
        pool = cls(columns, np.concatenate(kept)[order], window, _places(spans, zone), zone, np.empty((0, 2)))

        normal = []
        reach = max(1, min(len(windows) // 3, 1 + MIN_TRAINING_ROWS * len(windows) // sum(map(len, encoded))))
        for last in np.unique(np.linspace(reach - 1, len(windows) - 1, TRIALS + 2)[1:-1].astype(int)).tolist():
            taught, tested = range(last, last - reach, -1), range(last, min(last + reach, len(windows)))
            others = pool.without([*taught, *tested])
            state = DomainState()
            for at in reversed(taught[1:]):
                state = state.remember(encoded[at], spans[at])
            forest = others.fit(state.remember(encoded[last][::2], spans[last]), last)
            for at in tested:
                unseen = others.like(spans[at], TEST_ROWS, 1), encoded[at][1::2]
                normal.append((forest.auc(*unseen), _variance(*unseen)))
        return replace(pool, normal=np.array(normal))

    def blind_to(self, columns: np.ndarray) -> "Pool":
        """With zero in the features' columns that this mask picks."""
        return replace(self, rows=self.rows * ~columns[self.columns]) if columns.any() else self

    def without(self, windows: Sequence[int]) -> "Pool":
        kept = ~np.isin(self.window, windows)
        return replace(self, rows=self.rows[kept], window=self.window[kept]) if kept.sum() >= 4 else self

    def like(self, span: Span, count: int, half: int, skip: int = 0) -> np.ndarray:
        """Rows from the same time of day and part of the week, so that the forest cannot win by the clock."""
        distance = np.linalg.norm(self.places - _places([span], self.zone), axis=1).round(2)
        order = np.argsort(distance[self.window[half::2]], kind="stable")
        return self.rows[half::2][order[skip : skip + count] if skip + count <= len(order) else order[:count]]

    def fit(self, state: "DomainState", seed: int) -> Forest:
        skips = np.cumsum([0, *map(len, state.rows)])[:-1] * (not self.places.any())
        reference = [
            self.like(span, len(rows), 0, skip) for span, rows, skip in zip(state.spans, state.rows, skips, strict=True)
        ]
        return Forest.fit(np.concatenate(reference), np.concatenate(state.rows), seed)


class DomainState(Stored, frozen=True):
    """One version's forest, and the latest rows that the next one would learn from, the newest first."""

    rows: list[np.ndarray] = []
    spans: list[Span] = []
    forest: Forest | None = None
    importance: dict[int, float] = {}  # by the position of the feature
    age: int = 0
    stirred: int = 0  # windows in a row in which a cheaper statistic has moved
    credit: float = BURST

    def remember(self, rows: np.ndarray, span: Span) -> "DomainState":
        kept, room = [], MIN_TRAINING_ROWS
        for each in [rows, *self.rows][:16]:
            if room > 0:
                kept.append(each[:room])
                room -= len(each)
        return replace(self, rows=kept, spans=[span, *self.spans][: len(kept)])


@dataclass(frozen=True)
class DomainFindings:
    signal: Signal
    held: bool


def judge_domain(
    state: DomainState,
    pool: Pool,
    columns: np.ndarray,
    owner: np.ndarray,
    span: Span,
    stirred: bool,
    alerts: AlertSettings,
) -> tuple[DomainState, DomainFindings]:
    """Half of the window's rows are never learned from before they are tested on."""
    rows = as_bytes(columns[:, pool.columns])
    unseen = pool.like(span, TEST_ROWS, 1), rows[1::2]
    stirred = stirred or bool(len(rows) >= 30 and contrast(unseen[0], rows)[1].max() > _PAIRING)
    state = replace(
        state,
        age=state.age + 1,
        stirred=(state.stirred + 1) * stirred,
        credit=min(BURST, state.credit + 1 / RECOVERY),
    )
    prompted = 0 < state.stirred <= BURST and state.credit >= 1
    forest = state.forest
    if forest is None or prompted or state.age >= SCHEDULE:
        forest = pool.fit(state.remember(rows[::2], span), seed=span.start % 2**31)
        state = replace(state, forest=forest, importance={}, age=0, credit=state.credit - prompted)

    value, variance = forest.auc(*unseen), _variance(*unseen)
    if alerts.rule == "classic":
        limit = hold = classic.threshold(pool.normal[:, 0], alerts)
    else:
        limit = _threshold(pool, variance, alerts.false_alarm_rate, alerts.min_effect)
        hold = _threshold(pool, variance, max(HOLD_ALPHA, alerts.false_alarm_rate), alerts.min_effect * 2 / 3)
    if value > limit and not state.importance:
        state = replace(state, importance=forest.importance(*unseen, owner[pool.columns]))
    return state.remember(rows, span), DomainFindings(signal(value, limit), value > hold)


def _threshold(pool: Pool, variance: float, alpha: float, min_effect: float) -> float:
    """Worked out in probits, as an AUC cannot pass one. A shift of d standard deviations gives about d / √2."""
    slope = 2 * np.pi  # the variance of a probit over that of its AUC, around 0.5
    excess = ndtri(np.clip(pool.normal[:, 0], 0.5, 0.9999)) ** 2 - slope * pool.normal[:, 1] / 2
    movement = max(0.0, excess.mean(), 0 if pool.zone else slope * 0.02**2)
    limit = -stdtrit(len(pool.normal) + PRIOR_WINDOWS, alpha)
    return float(ndtr(max(limit * np.sqrt(slope * variance + movement), min_effect / np.sqrt(2))))


def _variance(reference: np.ndarray, window: np.ndarray) -> float:
    """Of the AUC between two samples of one distribution."""
    return (1 / max(1, len(reference)) + 1 / max(1, len(window))) / 12


def _places(spans: Sequence[Span], zone: str | None) -> np.ndarray:
    """Points that are near where windows are alike by the clock; all zero where the clock says nothing."""
    if zone is None:
        return np.zeros((len(spans), 3))
    terms = rhythm.terms(spans, zone)
    places = terms[:, rhythm.WEEKEND : rhythm.DAILY + 2] * [2, 1, 1]
    places[[span.end - span.start > 2 * DAY for span in spans]] = 0
    return places  # type: ignore[no-any-return]
