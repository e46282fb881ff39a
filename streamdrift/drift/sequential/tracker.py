"""Takes one window at a time: tests it, and begins and ends alarms."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from streamdrift.baseline.history import Rows
from streamdrift.baseline.moving import Fit, MovingBaseline
from streamdrift.baseline.statistics.layout import SCORES, Subject
from streamdrift.baseline.variability import Variability
from streamdrift.drift.sequential import creep, learning, steps
from streamdrift.drift.sequential.alarms import Alarm, Ended
from streamdrift.drift.sequential.pools import Pools
from streamdrift.drift.sequential.settling import MOST_CHANGE, settle, tolerance
from streamdrift.drift.sequential.thresholds import Thresholds
from streamdrift.stats.shares import times_odds
from streamdrift.stored import Stored

_ONE_BY_ONE = 2  # features that are taken out of the forecast singly; each costs a fit, so the rest go together
_RELAPSE_DAYS, _RELAPSES = 2, 2  # an alarm that has come back twice, that soon each time, is one that comes and goes
# The share of the tolerance that an alarm taken over from other tests must exceed to go on. At 1, many attacks' alarms
# would end. At 0, those that a year of normal change had raised would stay.
_TO_GO_ON = 0.5


class TrackerState(Stored, frozen=True):
    """Subjects are given by their keys."""

    alarms: dict[str, Alarm] = {}
    ended: dict[str, Ended] = {}
    first: int = 0  # the first window of the history that is this version's own
    accepted: np.ndarray | None = None  # for each statistic, the log odds by which its level was moved as harmless


@dataclass(frozen=True)
class Level:
    """For each statistic, what a release has done to its level."""

    variance: np.ndarray  # of the estimate that puts its scale in the reference's terms
    learned: np.ndarray  # log odds from the reference that were taken as normal with that, and cannot be tested


class Tracker:
    """One version's alarms, and the history that they are found in."""

    def __init__(self, baseline: MovingBaseline, state: TrackerState) -> None:
        self.baseline, self.state = baseline, state
        self._layout, self._pace = baseline.fixed.layout, baseline.fixed.pace
        self._thresholds = Thresholds.of(self._layout, self._pace.pools, baseline.fixed.settings.alerts)
        self._subjects = {subject.key: subject for subject in self._layout.subjects}
        self._influence = baseline.fixed.features.influence_by_feature()
        self._features = {feature.name: feature for feature in baseline.fixed.features.ranks.features}
        self._limits: tuple[Variability, np.ndarray] | None = None
        self._level = Level(np.zeros(len(self._layout)), np.zeros(len(self._layout)))

    @property
    def alarms(self) -> dict[Subject, Alarm]:
        return {self._subjects[key]: alarm for key, alarm in self.state.alarms.items() if key in self._subjects}

    def test(self, window: Rows, level: Level) -> Pools:
        """Adds the window to the history, and tests it. `update` must follow."""
        self._level = level
        self.baseline.history.append(window)
        out_of_line = self._out_of_line()
        pools, taken_out = self.pools(out_of_line), 0
        # A feature that is out of line would explain away what it does to the scores, and make others seem moved.
        while suspects := self._flagged_predictors(pools):
            out_of_line |= frozenset(suspects[:1] if taken_out < _ONE_BY_ONE else suspects)
            pools, taken_out = self.pools(out_of_line), taken_out + 1
        return pools

    def update(self, pools: Pools, diverged: bool) -> None:
        """`diverged` says that KL has found the scores out of line, which it tests by itself."""
        before = self.alarms
        alarms = {subject: steps.recovering(alarm, pools, self.baseline.history) for subject, alarm in before.items()}
        over = {subject for subject, alarm in alarms.items() if steps.is_over(alarm, self.baseline.history)}
        if SCORES in over:  # what is on its way back with them must not linger as an incident of its own
            over |= {subject for subject, alarm in alarms.items() if alarm.recovery > 0}
        if over:
            self._end(over, alarms)
            pools = self.pools(self._out_of_line())
        alarms = {subject: alarm for subject, alarm in alarms.items() if subject not in over}

        for subject in steps.flagged(pools):
            alarm = alarms.get(subject) or self._begun(subject, pools, before)
            feature = self._features[subject.name] if subject.kind == "feature" else None
            alarms[subject] = steps.stepped(subject, feature, alarm, pools, self._tolerance(subject.key))
        if SCORES not in alarms and diverged and SCORES not in over:
            alarms[SCORES] = steps.by_divergence(pools)
        if SCORES not in alarms and (creeping := self._by_creep(pools)):
            alarms[SCORES] = creeping
        learning.set_aside(self.baseline.history, alarms, before.keys() - over, pools, self._influence)
        self.state = replace(self.state, alarms={subject.key: alarm for subject, alarm in sorted(alarms.items())})
        self._settle()

    def accept(self, subjects: Collection[Subject], tolerance: float = 0.0) -> None:
        """Ends these alarms, and takes the levels that they have had as normal, give or take `tolerance`."""
        history, alarms = self.baseline.history, self.alarms
        ending = {subject: alarms[subject] for subject in subjects}
        accepted = self._accepted + learning.take_as_normal(history, ending, self.pools(self._out_of_line()))
        self.state = replace(
            self.state,
            alarms={subject.key: alarm for subject, alarm in alarms.items() if subject not in subjects},
            ended=self.state.ended | {subject.key: Ended(history.end, tolerance) for subject in subjects},
            accepted=accepted,
        )

    def accept_all(self, since: int) -> None:
        """Takes as normal what every subject in alarm has shown since that time, and begins all pools again."""
        history = self.baseline.history
        rows = history.since(history.first)
        first = min(rows.end - 1, rows.first + int(np.searchsorted(rows.spans[:, 1], since, side="right")))
        alarms = {key: replace(alarm, first=max(alarm.first, first)) for key, alarm in self.state.alarms.items()}
        self.state = replace(self.state, alarms=alarms)
        if alarms := self.state.alarms:
            # A level that is known from less than a day has not been seen at every hour.
            young = history.end - max(alarm.first for alarm in alarms.values()) < self._pace.day
            self.accept(list(self.alarms), MOST_CHANGE if young else MOST_CHANGE / 2)
        self.begin_again(set())

    def begin_again(self, kept: Collection[Subject]) -> None:
        """Lets no pool reach back past this point, and ends the alarms of all subjects but these."""
        end, alarms = self.baseline.history.end, self.alarms
        ended = {each.key: Ended(end, self._tolerance(each.key)) for each in {*alarms, SCORES}.difference(kept)}
        going_on = {each.key: replace(alarm, first=end) for each, alarm in alarms.items() if each in kept}
        ended = dict(sorted((self.state.ended | ended).items()))
        self.state = replace(self.state, alarms=going_on, ended=ended, first=end)

    def pools(self, out_of_line: frozenset[Subject]) -> Pools:
        return self._pools(self.baseline.fit(out_of_line))

    def by_reference(self, spans: np.ndarray) -> np.ndarray:
        return times_odds(self.baseline.fixed.expectation.by_clock(spans), self._accepted + self._level.learned)

    @property
    def _accepted(self) -> np.ndarray:
        return np.zeros(len(self._layout)) if self.state.accepted is None else self.state.accepted

    def _pools(self, fit: Fit) -> Pools:
        history, state = self.baseline.history, self.state
        if not self._limits or self._limits[0] is not fit.variability:
            self._limits = fit.variability, fit.variability.limits(self._thresholds.alphas(self._pace.pools))
        first, widened = np.full(len(self._layout), state.first), np.zeros(len(self._layout))
        for key in (state.ended.keys() | state.alarms.keys()) & self._subjects.keys():
            columns, alarm = self._layout.columns[self._subjects[key]], state.alarms.get(key)
            first[columns] = max(state.first, alarm.first if alarm else state.ended[key].normal_from)
            widened[columns] = self._tolerance(key) * (_TO_GO_ON if alarm and not alarm.step else 1)
        thresholds = self._thresholds.widened(widened)
        recent = history.since(max(state.first, history.end - self._pace.pools[-1]))
        return Pools(recent, fit, thresholds, self._limits[1], first, self._level.variance, self.by_reference)

    def _tolerance(self, key: str) -> float:
        alarm, ended = self.state.alarms.get(key), self.state.ended.get(key)
        days = (self.baseline.history.end - alarm.unlearned_from) / self._pace.day if alarm else 0
        return max(tolerance(days), ended.tolerance if ended else 0)

    def _flagged_predictors(self, pools: Pools) -> list[Subject]:
        subjects, predictors = self._layout.subjects, pools.fit.expectation.predictors
        numbers = (
            each for each in steps.flagged(pools) if each.kind == "feature" and not self._features[each.name].textual
        )
        return [each for each in numbers if subjects.index(each) in self._layout.subject[predictors]]

    def _out_of_line(self) -> frozenset[Subject]:
        """The features that must predict nothing. A new mix of a text's values is the very thing that a mix means."""
        alarms = ((subject, alarm) for subject, alarm in self.alarms.items() if subject.kind == "feature")
        return frozenset(
            subject for subject, alarm in alarms if alarm.broken or not self._features[subject.name].textual
        )

    def _end(self, over: Collection[Subject], alarms: dict[Subject, Alarm]) -> None:
        ended = dict(self.state.ended)
        for subject in sorted(over):
            alarm, last = alarms[subject], ended.get(subject.key)
            normal_from, relapses = max(alarm.first, alarm.recovering_from), last.relapses if last else 0
            # The forecast has followed much of a creeping change, and would take its end for a new one.
            ended[subject.key] = Ended(
                normal_from, MOST_CHANGE if alarm.creep else self._tolerance(subject.key), relapses
            )
        kept = {subject.key: alarm for subject, alarm in alarms.items() if subject not in over}
        self.state = replace(self.state, alarms=kept, ended=ended)

    def _begun(self, subject: Subject, pools: Pools, before: dict[Subject, Alarm]) -> Alarm:
        first = pools.onset(*steps.strongest(subject, pools))
        last, end = self.state.ended.get(subject.key), pools.recent.end
        if subject in before:  # its step has changed, and it was never back to normal
            return replace(before[subject], first=first, step=None, recovery=0.0, broken=0.0, creep=None)
        patience = 0
        if last:
            pause = first - last.normal_from
            relapses = last.relapses + 1 if pause <= _RELAPSE_DAYS * self._pace.day else 0
            self.state = replace(self.state, ended=self.state.ended | {subject.key: replace(last, relapses=relapses)})
            # An attack that returns every night is one alarm: it must stay away for longer than its usual pause.
            patience = pause * 5 // 4 if relapses >= _RELAPSES else 0
        return Alarm(
            int(pools.recent.spans[first - pools.recent.first, 0]), first, first, recovering_from=end, patience=patience
        )

    def _by_creep(self, pools: Pools) -> Alarm | None:
        history, ended = self.baseline.history, self.state.ended.get(SCORES.key)
        first = history.end - creep.DAYS * self._pace.day
        if history.end % self._pace.day or first < max(0, ended.normal_from if ended else 0):
            return None
        week = history.since(first)
        found = creep.find_creep(week, pools.fit, self.baseline.fixed, self._accepted + self._level.learned)
        if not found:
            return None
        return Alarm(int(week.spans[0, 0]), first, history.end, found.step, recovering_from=history.end, creep=found)

    def _settle(self) -> None:
        calm = self.state.ended.keys() - self.state.alarms.keys()
        ended = {subject: self.state.ended[key] for key, subject in self._subjects.items() if key in calm}
        if settled := settle(self.baseline, ended):
            ended_by_key = {subject.key: each for subject, each in settled.items()}
            self.state = replace(self.state, ended=self.state.ended | ended_by_key)
