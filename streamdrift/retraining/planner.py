"""Keeps a sample of each period of a model, and makes a plan at the start of each."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import accumulate
from math import ceil
from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.ingest.hashing import hash_text
from streamdrift.outputs.plans import Advice, Omission, Plan
from streamdrift.retraining import advice, guard
from streamdrift.retraining.ddgda.resampler import UNTRAINED, Resampler
from streamdrift.retraining.periods.broken_features import BrokenFeatures
from streamdrift.retraining.periods.exclusions import Exclusions, Reason
from streamdrift.retraining.periods.history import History
from streamdrift.retraining.periods.outcomes import LateLabels, PeriodOutcomes
from streamdrift.retraining.periods.period_sample import PeriodSample
from streamdrift.retraining.stand_in.target_data import TargetData
from streamdrift.retraining.stand_in.training_data import TASKS, TrainingData
from streamdrift.retraining.standing import Omissions, Standing
from streamdrift.retraining.trials import Trial
from streamdrift.stored import Stored
from streamdrift.tasks import SampledTask, task_of
from streamdrift.times import FOREVER, Span, instant
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

Data = TrainingData | TargetData
FEW_EVENTS = 50  # in the periods that a plan would draw on; fewer are a test or a stray name, and get no plan
# New labelled rows that call for a new resampler at once, and once they span a horizon. Fewer would hardly move it.
NEW_LABELS, FEW_LABELS = 200, 20
SHARED = 8  # trials in a row that one resampler serves when many are due at once, so that forty cost five fits
# Trials that may await labels at once, since each keeps its models. With a longer wait, they are spaced out.
OPEN_TRIALS = 48
NEARLY_ALL = 0.9  # of a period's labels, after which a trial does not wait for the rest
MAX_PERIODS = 2000  # stored, whatever the settings; each still has over a hundred rows of the budget


class PlannerState(Stored, frozen=True):
    """What the last plan left."""

    history: int
    horizon: int  # periods
    seen: tuple[int, ...] = ()  # the numbers of the labelled periods that the resampler learned from
    resamplers: dict[int, Resampler] = {}  # by the number of the period at whose start it was learned; the last counts
    trials: tuple[Trial, ...] = ()

    @property
    def resampler(self) -> Resampler:
        return self.resamplers[max(self.resamplers)] if self.resamplers else UNTRAINED


class Versions(Stored, frozen=True):
    """The names of the versions in the latest period, whose rows have only hashes, and of any since."""

    names: tuple[str, ...] = ()


PARTS: dict[str, type] = {
    "state": PlannerState,
    "rows": PeriodSample,
    "labels": LateLabels,
    "inbox": LateLabels,
    "excluded": Exclusions,
    "versions": Versions,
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
        self._versions: Versions = stored.get("versions", Versions())
        self._broken = BrokenFeatures(history)
        if "state" in stored:
            state = stored["state"]
            # Trials made under other settings say nothing of these; the next plan makes them again from the periods.
            if (state.history, state.horizon) == (history, horizon):
                self._state = state

    def add(self, summary: Summary, cutoff: int) -> None:
        """Takes in a closed summary. `cutoff` is the first flagged bin, for events that carry no flag."""
        self._history.add(summary, cutoff)
        if summary.slot.version not in self._versions.names:
            self._versions = Versions(tuple(sorted({*self._versions.names, summary.slot.version})))

    def label(self, labels: Labels) -> None:
        """Takes in labels from the labels topic that have just taken effect, in order."""
        self._history.label(labels)

    def exclude(self, span: Span, reason: Reason, detail: str) -> None:
        """Gives no weight to the periods of this span. `detail` is the broken feature's name, or empty."""
        self._excluded = self._excluded.including(span, reason, detail)

    def parts(self) -> dict[str, object]:
        """The state, in parts. A part is stored again only when another object takes its place."""
        parts = self._history.parts() | {"state": self._state}
        if self._excluded.spans:
            parts["excluded"] = self._excluded
        if self._versions.names:
            parts["versions"] = self._versions
        return parts

    def plan(self, start: int) -> Plan | None:
        """The plan for the period that starts now, or None if the history has only a few events."""
        self._history.close()
        samples = {past // self._period: rows for past, rows in self._history.samples(start).items()}
        self._excluded = self._excluded.since(min(samples) * self._period if samples else start)
        events = accumulate(rows.weights().sum() for rows in list(samples.values())[-self._state.history :])
        if all(so_far < FEW_EVENTS for so_far in events):
            return None
        version, outcomes = self._in_service(start), self._outcomes(start)
        faults = self._faults(start, outcomes)
        sound = {number: rows for number, rows in samples.items() if number not in faults}
        now = self._standing(start, outcomes, faults)
        counsel: Advice | None = None
        if shortage := now.shortage:
            weights = dict.fromkeys(now.drawn or list(sound)[-self._state.history :], 1.0)
            choice = guard.Choice({guard.UNIFORM: 1.0}, shortage if weights else "Every period is left out.", None)
            if not isinstance(task_of(self._settings), SampledTask):
                counsel = advice.unmeasured(version or "", "There are too few labels")
        else:
            data, candidates = self._try_methods(now, faults, oldest=min(samples))
            covered = self._state.resampler.covers(data.lags)
            choice = guard.choose(self._state.trials, self._state.horizon, candidates, data.trust, covered)
            blended = guard.blend(choice.shares, candidates, data.trust)
            weights = dict(zip(now.drawn, blended.tolist(), strict=True))
            if isinstance(data, TrainingData):
                counsel = advice.advise(version, data, blended, sound)
        self._forget(now, list(samples))
        return self._publish(now, weights, choice, counsel)

    def _in_service(self, start: int) -> str | None:
        """The version, not a shadow, that scored most of the latest period. Forgets the names of those now gone."""
        samples = self._history.samples(FOREVER)
        latest = max(past for past in samples if past < start)
        present = np.concatenate([rows.version for past, rows in samples.items() if past >= latest])
        names = tuple(name for name in self._versions.names if hash_text(name) in present)
        if names != self._versions.names:
            self._versions = Versions(names)
        rows = samples[latest]
        events = {name: rows.weights() @ (rows.version == hash_text(name)) for name in names}
        serving = [name for name in names if events[name] and name not in self._settings.shadow]
        return max(serving, key=events.__getitem__, default=None)

    def _outcomes(self, start: int) -> PeriodOutcomes:
        return self._history.outcomes(self._period, start, self._settings.labels)

    def _faults(self, start: int, outcomes: PeriodOutcomes) -> Omissions:
        """The periods, by number, whose events are not to be learned from."""
        samples, faults = self._history.samples(start), dict[int, tuple[Omission, str]]()
        broken = self._broken.find(samples, outcomes.usable)
        # After half a history, a plan would have nothing recent left. A feature that is null or stuck tells a model
        # nothing, and stays out for longer through `broken`. One in a new range can be learned.
        window = self._settings.window
        judged = max(samples) - (self._period if window.counted else window.size)
        exclusions = self._excluded.without_lasting(self._state.history * self._period // 2, judged)
        for past in samples:
            if excluded := exclusions.of(Span(past, past + self._period)):
                faults[past // self._period] = excluded.reason, excluded.detail
            elif past in broken:
                faults[past // self._period] = "broken_feature", broken[past]
        return faults

    def _standing(self, start: int, outcomes: PeriodOutcomes, faults: Omissions) -> Standing:
        state = self._state
        return Standing.of(start // self._period, self._period, outcomes, faults, state.history, state.horizon)

    def _data(self, standing: Standing) -> Data:
        if isinstance(task := task_of(self._settings), SampledTask):
            return TargetData(standing.start, standing.drawn, self._listed, task)
        return TrainingData(standing.start, standing.drawn, self._listed)

    def _try_methods(self, now: Standing, faults: Omissions, oldest: int) -> tuple[Data, dict[str, np.ndarray]]:
        """Begins the trials that are due and scores the open ones. Gives today's data, and each method's weights."""
        labelled, horizon = now.labelled, self._state.horizon
        full = {number for number, period in labelled.items() if period.trust >= NEARLY_ALL}
        trials = [trial for trial in self._state.trials if trial.start < now.start]  # a clock may have run ahead
        step = ceil((now.start - max(full, default=oldest) + horizon) / OPEN_TRIALS)
        first = max(max(labelled) - step * (guard.MAX_TRIALS - 1), trials[-1].start + step if trials else oldest + 1)
        due = range(first, now.start + 1, step)

        # Trials that were missed, as in a file, are made from what was known at their start, resamplers included.
        resampler, age = UNTRAINED, SHARED
        for number in range(first, now.start, step):
            then = self._standing(number * self._period, self._outcomes(number * self._period), faults)
            if not then.shortage:
                data = self._data(then)
                if age >= SHARED or not len(resampler.lags):
                    resampler, age = data.learn(then.earlier, horizon), 0
                trials.append(Trial.begin(data, _candidates(data, resampler)))
                age += 1

        data = self._data(now)
        self._learn(now, data)
        candidates = _candidates(data, self._state.resampler)
        if now.start in due:
            trials.append(Trial.begin(data, candidates))
        awaited = now.waiting - full - faults.keys()
        trials = [trial.scored(labelled, awaited, horizon, now.start) for trial in trials]
        since = min([trial.start for trial in trials if trial.events][-guard.MAX_TRIALS :], default=oldest)
        # The latest stays in any case, since it says when the next is due.
        kept = [each for each in trials if each is trials[-1] or (each.start >= since and (each.events or each.models))]
        self._state = replace(self._state, trials=tuple(kept))
        return data, candidates

    def _learn(self, now: Standing, data: Data) -> None:
        """Learns the resampler again, if enough labels have come or the delay has outgrown it."""
        labelled, state = now.labelled, self._state
        new_rows = [len(labelled[new].used) for new in labelled.keys() - set(state.seen)]
        wanted = FEW_LABELS if len(new_rows) >= state.horizon else NEW_LABELS
        if sum(new_rows) >= wanted or not state.resampler.covers(data.lags):
            learned = {now.start: data.learn(now.earlier, state.horizon)}
            self._state = replace(state, seen=tuple(labelled), resamplers=learned)

    def _forget(self, now: Standing, numbers: Sequence[int]) -> None:
        """Drops the periods that no plan will draw on, learn from or have to explain."""
        explained = {number for number in now.left_out if number > min(now.drawn, default=now.start)}
        unneeded = set(numbers[: -self._state.history]) - now.labelled.keys() - now.waiting - explained
        self._history.drop(number * self._period for number in unneeded)

    def _publish(
        self, now: Standing, weights: Mapping[int, float], choice: guard.Choice, counsel: Advice | None
    ) -> Plan:
        start = now.start * self._period
        plan = Plan(
            id="",
            model=self._model,
            start=instant(start),
            end=instant(start + self._settings.retraining.horizon),
            method=choice.method,
            reason=choice.reason,
            gain=choice.gain,
            record=guard.backtest_scores(self._state.trials, self._state.horizon),
            periods=now.published_weights(weights),
            left_out=now.published_omissions(weights, self._state.history),
            advice=counsel,
            blend=choice.shares,
        )
        return replace(plan, id=sha256(json.encode(plan)).hexdigest()[:20])


def _candidates(data: Data, resampler: Resampler) -> dict[str, np.ndarray]:
    return guard.simple(len(data.periods)) | {guard.LEARNED: data.learned_weights(resampler)}
