"""One model's retraining job."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from hashlib import sha256
from math import ceil
from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.outputs.plans import PeriodWeight, Plan
from streamdrift.retraining import guard
from streamdrift.retraining.ddgda.resampler import UNTRAINED, Resampler
from streamdrift.retraining.ddgda.tasks import Task, rolling
from streamdrift.retraining.exclusions import Exclusions, Reason
from streamdrift.retraining.guard import Trial
from streamdrift.retraining.history import History
from streamdrift.retraining.outcomes import LabelledPeriod, LateLabels
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.retraining.training_data import TrainingData
from streamdrift.stored import Stored
from streamdrift.times import Span, instant
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

FEW_EVENTS = 50  # in the periods that a plan would draw on; fewer are a test or a stray name, and get no plan
FEW_OF_A_CLASS = 10  # labels that each class needs for a fit: the usual rule of thumb for even one coefficient
# New labelled rows that call for a refit at once, and once they span a horizon. Fewer would hardly move the resampler,
# and a refit is most of what a plan costs.
NEW_LABELS, FEW_LABELS = 200, 20
TASKS = 56  # that the resampler learns from: eight turns of a weekly pattern in daily periods
SHARED = 8  # trials in a row that one resampler serves when many are due at once, so that forty cost five fits
MAX_PERIODS = 2000  # stored, whatever the settings; each still has over a hundred rows of the budget


class PlannerState(Stored, frozen=True):
    """What the last refit left."""

    history: int
    horizon: int  # periods
    seen: tuple[int, ...] = ()  # the numbers of the labelled periods
    resamplers: dict[int, Resampler] = {}  # by the first period that each has not seen
    trials: tuple[Trial, ...] = ()

    @property
    def resampler(self) -> Resampler:
        return self.resamplers[max(self.resamplers)] if self.resamplers else UNTRAINED


PARTS: dict[str, type] = {
    "state": PlannerState,
    "rows": PeriodSample,
    "labels": LateLabels,
    "inbox": LateLabels,
    "excluded": Exclusions,
}


class Planner:
    """Keeps a sample of each period of a model, and at the start of each says how much past ones should count."""

    def __init__(self, model: str, settings: ModelSettings, listed: bool, stored: Mapping[str, Any]) -> None:
        """`listed` says that the user named the features, so none is left out. `stored` is what `parts` last gave."""
        assert settings.retraining.period, "retraining is off"
        self._model, self._settings, self._listed = model, settings, listed
        self._period: int = settings.retraining.period
        history, horizon = settings.retraining.history, ceil(settings.retraining.horizon / self._period)
        # Labels may lag by their maturity twice over: once behind the present, and once within each task.
        max_periods = TASKS + 2 * (history + horizon + ceil(settings.labels.maturity / self._period))
        self._history, self._state = History(stored, min(max_periods, MAX_PERIODS)), PlannerState(history, horizon)
        self._excluded: Exclusions = stored.get("excluded", Exclusions())
        if "state" in stored:
            state = stored["state"]
            # Trials made under other settings say nothing of these; the next plan makes them again from the periods.
            if (state.history, state.horizon) == (history, horizon):
                self._state = state

    def add(self, summary: Summary, cutoff: int) -> None:
        """Takes in a closed summary. `cutoff` is the first flagged bin, for events that carry no flag."""
        self._history.add(summary, cutoff)

    def label(self, labels: Labels) -> None:
        """Takes in labels from the labels topic that have just taken effect, in order."""
        self._history.label(labels)

    def exclude(self, span: Span, reason: Reason, detail: str) -> None:
        """Gives no weight to the periods of this span. `detail` is the broken feature's name, or empty."""
        self._excluded = self._excluded.including(span, reason, detail)

    def parts(self) -> dict[str, object]:
        """The state, as immutable parts. A part is stored again only when another object takes its place."""
        return (
            self._history.parts()
            | {"state": self._state}
            | ({"excluded": self._excluded} if self._excluded.spans else {})
        )

    def plan(self, start: int) -> Plan | None:
        """The plan for the period that starts now, or None if the history has only a few events."""
        events = self._history.close(start)
        self._excluded = self._excluded.since(min(events, default=start))
        if sum(list(events.values())[-self._state.history :]) < FEW_EVENTS:
            return None
        labelled = self._labelled(list(events), start)
        numbers = (list(labelled) or [past // self._period for past in events])[-self._state.history :]
        if shortage := _shortage([labelled[number] for number in numbers if number in labelled]):
            return self._publish(start, numbers, np.ones(len(numbers)), guard.UNIFORM, shortage, None)
        # It is slow to make, and often not needed.
        data = cache(partial(TrainingData, labelled, self._state.history, self._listed))
        number = start // self._period
        lags = number - np.array(numbers)
        new_rows = [len(labelled[new].used) for new in labelled.keys() - set(self._state.seen)]
        wanted = FEW_LABELS if len(new_rows) >= self._state.horizon else NEW_LABELS
        if sum(new_rows) >= wanted or not self._state.resampler.covers(lags):
            self._refit(data(), delay=int(lags[-1]) - 1)
        resampler = self._state.resampler
        method, reason, gain = guard.choose(guard.backtest_scores(self._state.trials), resampler.covers(lags))
        if method == guard.LEARNED:
            weights = data().weights(resampler, number, slice(-len(numbers), None))
        else:
            weights = guard.simple(len(numbers))[method]
        return self._publish(start, numbers, weights, method, reason, gain)

    def _labelled(self, starts: Sequence[int], now: int) -> dict[int, LabelledPeriod]:
        """The periods that can be trained on, by number. Drops those that no plan will need."""
        outcomes = self._history.outcomes(self._period, now, self._settings.labels)
        labelled = {
            past: period
            for past, period in outcomes.mature.items()
            if len(period.used) and not self._excluded.of(Span(past, past + self._period))
        }
        delay = (now - max(labelled, default=now)) // self._period
        needed = list(labelled)[-(self._state.history + delay + TASKS + 2 * self._state.horizon) :]
        self._history.drop(set(starts[: -self._state.history]) - {*needed, *outcomes.waiting})
        return {past // self._period: labelled[past] for past in needed}

    def _refit(self, data: TrainingData, delay: int) -> None:
        """Tries every method on the horizons whose labels have come since the last refit, then learns from them."""
        last = self._state
        tasks = rolling(data.numbers, last.history, last.horizon, delay)
        due = [task for task in tasks[-guard.MAX_TRIALS :] if not last.trials or task.start > last.trials[-1].start]
        trials = list(last.trials)
        for at, task in enumerate(due):
            if at % SHARED == 0:
                held_out = last.resamplers.get(task.start) or data.learn(_before(task, tasks)[-TASKS:])
            trials.append(Trial(task.start, *data.losses(task, _candidates(data, held_out, task.start, task.train))))
        unseen = int(data.numbers[-1]) + 1
        untried = {first: kept for first, kept in last.resamplers.items() if first + last.horizon > unseen}
        self._state = replace(
            last,
            seen=tuple(data.numbers.tolist()),
            resamplers=untried | {unseen: data.learn(tasks[-TASKS:])},
            trials=tuple(trials[-guard.MAX_TRIALS :]),
        )

    def _publish(
        self, start: int, numbers: Sequence[int], weights: np.ndarray, method: str, reason: str, gain: float | None
    ) -> Plan:
        periods = [
            PeriodWeight(instant(number * self._period), instant((number + 1) * self._period), float(f"{weight:.4g}"))
            for number, weight in zip(numbers, weights / weights.mean(), strict=True)
        ]
        end, scores = start + self._settings.retraining.horizon, guard.backtest_scores(self._state.trials)
        plan = Plan("", self._model, instant(start), instant(end), method, reason, gain, scores, periods)
        return replace(plan, id=sha256(json.encode(plan)).hexdigest()[:20])


def _before(task: Task, tasks: Sequence[Task]) -> list[Task]:
    """The tasks that see nothing of this one's horizon."""
    return [other for other in tasks if other.test.stop <= task.test.start]


def _candidates(data: TrainingData, resampler: Resampler, start: int, train: slice) -> dict[str, np.ndarray]:
    learned = data.weights(resampler, start, train)
    return guard.simple(len(learned)) | {guard.LEARNED: learned}


def _shortage(periods: Sequence[LabelledPeriod]) -> str | None:
    """Why these periods are too few to fit on, if they are."""
    if not periods:
        return "No period has all its labels or has reached labels.maturity with some, so all periods count alike."
    positives = sum(int(period.positive.sum()) for period in periods)
    negatives = sum(len(period.used) for period in periods) - positives
    if min(positives, negatives) >= FEW_OF_A_CLASS:
        return None
    advice = "" if negatives else "; if only positives are reported, set labels.absent"
    return f"Too few labels ({positives} positive, {negatives} negative), so all periods count alike{advice}."
