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
from streamdrift.outputs import PeriodWeight, Plan
from streamdrift.retraining import guard
from streamdrift.retraining.ddgda.resampler import UNTRAINED, Resampler
from streamdrift.retraining.ddgda.tasks import Task, rolling
from streamdrift.retraining.guard import Trial
from streamdrift.retraining.history import History
from streamdrift.retraining.outcomes import Labelled, LateLabels
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.retraining.training_data import TrainingData
from streamdrift.stored import Stored
from streamdrift.times import instant
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

FEW_EVENTS = 50  # in the periods that a plan would draw on; with fewer there is none
FEW_OF_A_CLASS = 10  # with fewer labels of either class, nothing is fitted
NEW_LABELS, FEW_LABELS = 200, 20  # that call for a refit at once, and once they span a horizon
TASKS = 56  # that the resampler learns from
SHARED = 8  # trials in a row that one resampler serves, when many are due at once
PERIODS = 2000  # stored, whatever the settings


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


PARTS: dict[str, type] = {"state": PlannerState, "rows": PeriodSample, "reports": LateLabels, "inbox": LateLabels}


class Planner:
    def __init__(self, model: str, settings: ModelSettings, listed: bool, stored: Mapping[str, Any]) -> None:
        """`listed` says that the user named the features, so none is left out. `stored` is what `parts` last gave."""
        assert settings.retraining.period, "retraining is off"
        self._model, self._settings, self._listed = model, settings, listed
        self._period: int = settings.retraining.period
        history, horizon = settings.retraining.history, ceil(settings.retraining.horizon / self._period)
        # Labels may lag by their maturity twice over: once behind the present, and once within each task.
        most = TASKS + 2 * (history + horizon + ceil(settings.labels.maturity / self._period))
        self._history, self._learned = History(stored, min(most, PERIODS)), PlannerState(history, horizon)
        if "state" in stored:
            learned = stored["state"]
            # A record made under other settings says nothing of these; the next plan rebuilds it from the periods.
            if (learned.history, learned.horizon) == (history, horizon):
                self._learned = learned

    def add(self, summary: Summary, cutoff: int) -> None:
        """Takes in a closed summary. `cutoff` is the first flagged bin, for events that carry no flag."""
        self._history.add(summary, cutoff)

    def label(self, labels: Labels) -> None:
        """Takes in labels from the labels topic that have just taken effect, in order."""
        self._history.label(labels)

    def parts(self) -> dict[str, object]:
        """The state, as immutable parts. A part is stored again only when another object takes its place."""
        return self._history.parts() | {"state": self._learned}

    def plan(self, start: int) -> Plan | None:
        """The plan for the period that starts now, or None if the history has only a few events."""
        events = self._history.close(start)
        if sum(list(events.values())[-self._learned.history :]) < FEW_EVENTS:
            return None
        labelled = self._labelled(list(events), start)
        numbers = (list(labelled) or [past // self._period for past in events])[-self._learned.history :]
        if shortage := _shortage([labelled[number] for number in numbers if number in labelled]):
            return self._publish(start, numbers, np.ones(len(numbers)), guard.UNIFORM, shortage, None)
        study = cache(
            partial(TrainingData, labelled, self._learned.history, self._listed)
        )  # slow, and often not needed
        number = start // self._period
        lags = number - np.array(numbers)
        news = [len(labelled[new].used) for new in labelled.keys() - set(self._learned.seen)]
        wanted = FEW_LABELS if len(news) >= self._learned.horizon else NEW_LABELS
        if sum(news) >= wanted or not self._learned.resampler.covers(lags):
            self._refit(study(), delay=int(lags[-1]) - 1)
        resampler = self._learned.resampler
        method, reason, gain = guard.choose(guard.record(self._learned.trials), resampler.covers(lags))
        if method == guard.LEARNED:
            weights = study().weights(resampler, number, slice(-len(numbers), None))
        else:
            weights = guard.simple(len(numbers))[method]
        return self._publish(start, numbers, weights, method, reason, gain)

    def _labelled(self, starts: Sequence[int], now: int) -> dict[int, Labelled]:
        """The periods that can be trained on, by number. Drops those that no plan will need."""
        settled = {
            past: self._history.settled(past, past + self._period, now, self._settings.labels) for past in starts
        }
        labelled = {past: period for past, period in settled.items() if period and len(period.used)}
        delay = (now - max(labelled, default=now)) // self._period
        needed = list(labelled)[-(self._learned.history + delay + TASKS + 2 * self._learned.horizon) :]
        awaited = [past for past, period in settled.items() if not period]
        self._history.drop(set(starts[: -self._learned.history]) - {*needed, *awaited})
        return {past // self._period: labelled[past] for past in needed}

    def _refit(self, study: TrainingData, delay: int) -> None:
        """Tries every method on the horizons whose labels have come since the last refit, then learns from them."""
        last = self._learned
        tasks = rolling(study.numbers, last.history, last.horizon, delay)
        due = [task for task in tasks[-guard.TRIALS :] if not last.trials or task.start > last.trials[-1].start]
        trials = list(last.trials)
        for at, task in enumerate(due):
            if at % SHARED == 0:
                blind = last.resamplers.get(task.start) or study.learn(_before(task, tasks)[-TASKS:])
            trials.append(Trial(task.start, *study.losses(task, _candidates(study, blind, task.start, task.train))))
        unseen = int(study.numbers[-1]) + 1
        untried = {first: kept for first, kept in last.resamplers.items() if first + last.horizon > unseen}
        self._learned = replace(
            last,
            seen=tuple(study.numbers.tolist()),
            resamplers=untried | {unseen: study.learn(tasks[-TASKS:])},
            trials=tuple(trials[-guard.TRIALS :]),
        )

    def _publish(
        self, start: int, numbers: Sequence[int], weights: np.ndarray, method: str, reason: str, gain: float | None
    ) -> Plan:
        periods = [
            PeriodWeight(instant(number * self._period), instant((number + 1) * self._period), float(f"{weight:.4g}"))
            for number, weight in zip(numbers, weights / weights.mean(), strict=True)
        ]
        end, record = start + self._settings.retraining.horizon, guard.record(self._learned.trials)
        plan = Plan("", self._model, instant(start), instant(end), method, reason, gain, record, periods)
        return replace(plan, id=sha256(json.encode(plan)).hexdigest()[:20])


def _before(task: Task, tasks: Sequence[Task]) -> list[Task]:
    """The tasks that see nothing of this one's horizon."""
    return [other for other in tasks if other.test.stop <= task.test.start]


def _candidates(study: TrainingData, resampler: Resampler, start: int, train: slice) -> dict[str, np.ndarray]:
    learned = study.weights(resampler, start, train)
    return guard.simple(len(learned)) | {guard.LEARNED: learned}


def _shortage(periods: Sequence[Labelled]) -> str | None:
    """Why these periods are too few to fit on, if they are."""
    if not periods:
        return "No period has all its labels or has reached labels.maturity with some, so all periods count alike."
    positives = sum(int(period.positive.sum()) for period in periods)
    negatives = sum(len(period.used) for period in periods) - positives
    if min(positives, negatives) >= FEW_OF_A_CLASS:
        return None
    advice = "" if negatives else "; if only positives are reported, set labels.absent"
    return f"Too few labels ({positives} positive, {negatives} negative), so all periods count alike{advice}."
