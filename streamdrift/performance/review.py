"""What labels say about one version at one time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED
from streamdrift.labels.series import WindowSeries
from streamdrift.labels.shift import ScoreShift
from streamdrift.labels.window import Counted, LabelledWindow
from streamdrift.outputs import Harm, LabelState, Money, Performance, Provisional, Realised, rounded
from streamdrift.performance.calibration import performance
from streamdrift.performance.figures.money import money
from streamdrift.performance.figures.provisional import provisional
from streamdrift.performance.harm import clearing
from streamdrift.performance.harm.findings import HarmScan, HarmState
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import DAY, Span, instant, millis
from streamdrift.windows.ids import NO_IDS
from streamdrift.windows.tally import Tally

_REALISED_POSITIVES = 300  # that the latest mature windows are pooled to, which gives a recall to within 0.03
_EVEN = 0.1  # by how much of itself the share of events with a label may differ between the flags
_UNKNOWN = Performance(None, None, None)


class PerformanceReview:
    """One version's labelled windows beside the reference: whether they show harm, rule it out, or neither."""

    def __init__(
        self,
        windows: WindowSeries,
        outcomes: Outcomes,
        reference: LabelledReference | None,
        tested: Span,
        settings: ModelSettings,
        counted: Callable[[LabelledWindow], Counted],
    ) -> None:
        """Only the windows that start in `tested` are tested against the reference."""
        self._windows, self.outcomes, self._reference, self._settings = windows, outcomes, reference, settings
        self._counted = counted
        later = slice(*np.searchsorted(outcomes.start, tested).tolist())
        self._tested_windows, self._tested = windows.each[later], outcomes.take(later)
        # Only a calibration on labels of all kinds of score can estimate or clear.
        self._calibration = reference.calibration if reference and reference.calibration.representative else None

    def advance(self, state: HarmState) -> HarmState:
        state = self._scan.advance(state) if self._scan else state
        if (harm := state.harm) and millis(harm.start) >= self.outcomes.start[0]:
            return replace(state, harm=replace(harm, money=self._money(millis(harm.start), millis(harm.end))))
        return state

    def clears(self, scores: ScoreShift, since: int, lenient: bool) -> bool:
        """Whether windows that had drifted as the present one has show that no harm came of it."""
        if not self._calibration or not self._reference or not len(self._tested):
            return False
        first = int(np.searchsorted(self._tested.start, since))
        if not len(windows := self._tested_windows[first:]):
            return False
        offsets = np.array([window.events.offsets for window in windows])
        alike = np.flatnonzero(scores.is_like(offsets))
        pooled = self._tested.by_entity().take(first + alike)
        if self._settings.labels.absent != "unknown":
            pooled = clearing.as_if_mature(pooled, self._calibration)
        alike, pooled = alike[pooled.mature], pooled.take(pooled.mature)
        if not pooled.representative or not clearing.rules_out_harm(pooled, self._reference, lenient):
            return False
        events = np.array([self._counted(window).counts.events for window in windows[alike]])
        flag_rate = float(events[:, FLAGGED].sum() / events.sum())  # `pooled` may lack the flagged events
        return clearing.explains_flags(pooled, offsets[alike], flag_rate, scores, self._calibration)

    def estimate(self) -> Performance | None:
        """For the latest window."""
        return self._calibration.estimate(self.outcomes.events[-1]) if self._calibration else None

    def errors(self) -> UnsetType:
        """Those are for other tasks."""
        return UNSET

    def state(self, harm: Harm | None, latest: int) -> LabelState:
        outcomes = self.outcomes
        coverage = outcomes.labels.sum() / max(1, outcomes.eligible.sum())
        mature = np.flatnonzero(outcomes.mature)
        until = instant(outcomes.end[mature[-1]]) if len(mature) else None
        indexed, total = self._windows.indexed[~outcomes.mature].sum(), self._windows.total[~outcomes.mature].sum()
        joinable = indexed / total if indexed else 1
        return LabelState(
            coverage=rounded(coverage),
            mature_until=until,
            latest=instant(latest),
            realised=self._realised(mature[::-1]),
            harm=harm,
            provisional=self._provisional(),
            money=self._money(outcomes.end[-1] - max(self._settings.labels.maturity, DAY), outcomes.end[-1]),
            joinable=rounded(joinable),
        )

    def arrived(self) -> np.ndarray:
        return arrived(self.outcomes, self._reference)

    @property
    def sees_all_positives(self) -> bool:
        """Whether a positive is as likely to be reported if it was flagged as if it was not."""
        if self._settings.labels.absent != "unknown":
            return self._settings.labels.absent == "negative"
        outcomes = self.outcomes
        events, known = (outcomes.mature @ bands.by_flag(each) for each in (outcomes.eligible, outcomes.known))
        return bool(self._calibration and events.all() and np.ptp(known / events) <= _EVEN * known.sum() / events.sum())

    def positives(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the positives in these windows whose ids are kept: the ids, the cells, and the window of each."""
        counted = [self._counted(window) for window in self._windows.each[rows]]
        ids = np.concatenate([NO_IDS.id, *(each.positive_ids for each in counted)])
        cells = np.concatenate([NO_IDS.cell, *(each.positive_cells for each in counted)])
        return ids, cells, np.repeat(rows, [len(each.positive_ids) for each in counted])

    def scores(self, rows: np.ndarray) -> dict[int, Tally]:
        """The events of these windows by cell, each under a number that no other counts will have."""
        return {window.serial: window.events.scores for window in self._windows.each[rows]}

    def _provisional(self) -> Provisional | None:
        if not (reference := self._reference):
            return None
        unknown = self._settings.labels.absent == "unknown"
        return provisional(self.outcomes, reference.calibration, unknown, reference.nulls["missed"].dispersion)

    def _money(self, start: int, end: int) -> Money | None:
        if not self._reference or not any(self.outcomes.money):
            return None
        rows = np.flatnonzero((self.outcomes.end > start) & (self.outcomes.start < end))
        return money(self.outcomes, rows, self._reference)

    @cached_property
    def _scan(self) -> HarmScan | None:
        if not self._reference or not len(self._tested):
            return None
        return HarmScan(self._tested, self._reference, self._settings.alerts.false_alarm_rate)

    def _realised(self, newest_first: np.ndarray) -> Realised | None:
        positives = np.cumsum(bands.total(self.outcomes.positives)[newest_first])
        pooled = self.outcomes.take(newest_first[: np.searchsorted(positives, _REALISED_POSITIVES) + 1])
        if not pooled.negatives.any():
            return None
        events = pooled.events.sum(axis=0)
        weight = events / np.maximum(pooled.known.sum(axis=0), 1)  # labels may reach some scores more than others
        found = performance(pooled.negatives.sum(axis=0) * weight, pooled.positives.sum(axis=0) * weight)
        if not pooled.representative or (self._reference and not self._calibration):
            found = Performance(auc=None, precision=found.precision, recall=None)
        estimated = self._calibration.estimate(events) if self._calibration else _UNKNOWN
        start, end = instant(pooled.start[-1]), instant(pooled.end[0])
        return Realised(start, end, round(pooled.positives.sum()), found, estimated)


def arrived(outcomes: Outcomes, reference: LabelledReference | None) -> np.ndarray:
    """For each window and flag, the share of its positives that should be known. Zero where that cannot be said."""
    shares = np.zeros((len(outcomes), 2))
    if reference and reference.calibration.settled:
        shares = reference.calibration.arrived(outcomes.age) * (outcomes.age >= 0)[:, None]
    return np.where(outcomes.mature[:, None], 1.0, shares)
