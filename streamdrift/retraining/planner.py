"""Keeps a sample of each period of a model, and makes a plan at the start of each."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from hashlib import sha256
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from msgspec import json
from msgspec.structs import replace

from streamdrift.config import ModelSettings
from streamdrift.ingest.hashing import hash_text
from streamdrift.labels.window import FOREVER
from streamdrift.outputs.plans import Advice, LeftOut, Omission, PeriodWeight, Plan
from streamdrift.retraining import advice, guard
from streamdrift.retraining.broken_features import BrokenFeatures
from streamdrift.retraining.ddgda.resampler import UNTRAINED, Resampler
from streamdrift.retraining.exclusions import Exclusions, Reason
from streamdrift.retraining.history import History
from streamdrift.retraining.label_shares import FEW_OF_A_CLASS
from streamdrift.retraining.outcomes import LabelledPeriod, LateLabels, PeriodOutcomes
from streamdrift.retraining.period_sample import PeriodSample
from streamdrift.retraining.stand_in.training_data import TASKS, TrainingData
from streamdrift.retraining.trials import Trial
from streamdrift.stored import Stored
from streamdrift.times import Span, instant
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary

FEW_EVENTS = 50  # in the periods that a plan would draw on; fewer are a test or a stray name, and get no plan
# New labelled rows that call for a new resampler at once, and once they span a horizon. Fewer would hardly move it.
NEW_LABELS, FEW_LABELS = 200, 20
SHARED = 8  # trials in a row that one resampler serves when many are due at once, so that forty cost five fits
OPEN_TRIALS = (
    48  # that may await labels at once, since each keeps its models; with a longer wait, trials are spaced out
)
NEARLY_ALL = 0.9  # of a period's labels, after which a trial does not wait for the rest
MAX_PERIODS = 2000  # stored, whatever the settings; each still has over a hundred rows of the budget


class PlannerState(Stored, frozen=True):
    """What the last plan left."""

    history: int
    horizon: int  # periods
    seen: tuple[int, ...] = ()  # the numbers of the labelled periods that the resampler learned from
    resamplers: dict[int, Resampler] = {}  # by the number of the period at whose start it was learned; the last counts
    trials: tuple[Trial, ...] = ()
    tried: int | None = None  # the start of the latest trial that was due, whether or not it could be made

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


class _Standing(NamedTuple):
    """A model's periods at the start of one of them. All go by number, oldest first."""

    start: int
    drawn: dict[int, LabelledPeriod]  # that its plan draws on
    earlier: dict[int, LabelledPeriod]  # that the resampler also learns from
    left_out: dict[int, tuple[Omission, str]]
    waiting: set[int]  # that may yet mature

    @property
    def labelled(self) -> dict[int, LabelledPeriod]:
        return self.earlier | self.drawn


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
        self._broken = BrokenFeatures(lasting=history)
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
        """The state, as immutable parts. A part is stored again only when another object takes its place."""
        parts = self._history.parts() | {"state": self._state}
        if self._excluded.spans:
            parts["excluded"] = self._excluded
        if self._versions.names:
            parts["versions"] = self._versions
        return parts

    def plan(self, start: int) -> Plan | None:
        """The plan for the period that starts now, or None if the history has only a few events."""
        events = self._history.close(start)
        self._excluded = self._excluded.since(min(events, default=start))
        if sum(list(events.values())[-self._state.history :]) < FEW_EVENTS:
            return None
        version, outcomes = self._in_service(start), self._outcomes(start)
        faults = self._faults(start, outcomes)
        now = self._standing(start, outcomes, faults)
        numbers = [past // self._period for past in events]
        if shortage := _shortage(now.drawn.values()):
            sound = [number for number in numbers if number not in faults][-self._state.history :]
            weights = dict.fromkeys(now.drawn or sound, 1.0)
            choice = guard.Choice({guard.UNIFORM: 1.0}, shortage if weights else "Every period is left out.", None)
            counsel = advice.unmeasured(version or "", "There are too few labels")
        else:
            data, candidates = self._try_methods(now, faults, numbers[0])
            covered = self._state.resampler.covers(data.lags)
            choice = guard.choose(self._state.trials, self._state.horizon, candidates, data.trust, covered)
            blended = guard.blend(choice.shares, candidates, data.trust)
            weights = dict(zip(now.drawn, blended.tolist(), strict=True))
            if version is None:
                counsel = advice.unmeasured("", "No version is known to be in service")
            else:
                counsel = advice.advise(version, data, blended, now.labelled)
        self._forget(now, numbers)
        return self._publish(now, weights, choice, counsel)

    def _in_service(self, start: int) -> str | None:
        """The version, not a shadow, that scored most of the latest period. Forgets the names of those now gone."""
        samples = self._history.samples(FOREVER)
        latest = max(past for past in samples if past < start)
        present = {
            code for past, rows in samples.items() if past >= latest for code in np.unique(rows.version).tolist()
        }
        if (
            names := tuple(name for name in self._versions.names if hash_text(name) in present)
        ) != self._versions.names:
            self._versions = Versions(names)
        rows = samples[latest]
        events = {name: rows.weights() @ (rows.version == hash_text(name)) for name in names}
        serving = [name for name in names if events[name] and name not in self._settings.shadow]
        return max(serving, key=events.__getitem__, default=None)

    def _outcomes(self, start: int) -> PeriodOutcomes:
        return self._history.outcomes(self._period, start, self._settings.labels)

    def _faults(self, start: int, outcomes: PeriodOutcomes) -> dict[int, tuple[Omission, str]]:
        """The periods, by number, whose events are not to be learned from."""
        samples, faults = self._history.samples(start), dict[int, tuple[Omission, str]]()
        broken = self._broken.find(samples, outcomes.usable)
        for past in samples:
            if excluded := self._excluded.of(Span(past, past + self._period)):
                faults[past // self._period] = excluded.reason, excluded.detail
            elif past in broken:
                faults[past // self._period] = "broken_feature", broken[past]
        return faults

    def _standing(self, start: int, outcomes: PeriodOutcomes, faults: Mapping[int, tuple[Omission, str]]) -> _Standing:
        """A plan draws on `history` periods' worth of labels, so a young period counts as part of one."""
        number, state = start // self._period, self._state
        usable = [(past // self._period, period) for past, period in outcomes.usable.items()]
        usable = [(past, period) for past, period in usable if past not in faults]
        worth = np.cumsum([period.trust for _, period in reversed(usable)])
        first = len(usable) - int((worth < state.history + 0.5).sum())
        delay = number - usable[-1][0] if usable else 0
        earlier = usable[:first][-(delay + TASKS + 2 * state.horizon) :]
        left_out = {past // self._period: (reason, "") for past, reason in outcomes.unusable.items()} | dict(faults)
        waiting = {past // self._period for past in outcomes.waiting}
        return _Standing(number, dict(usable[first:]), dict(earlier), dict(sorted(left_out.items())), waiting)

    def _try_methods(
        self, now: _Standing, faults: Mapping[int, tuple[Omission, str]], oldest: int
    ) -> tuple[TrainingData, dict[str, np.ndarray]]:
        """Begins the trials that are due and scores the open ones. Gives today's data, and each method's weights."""
        labelled, horizon = now.labelled, self._state.horizon
        full = {number for number, period in labelled.items() if period.trust >= NEARLY_ALL}
        step = ceil((now.start - max(full, default=oldest) + horizon) / OPEN_TRIALS)
        first = max(max(labelled) - step * (guard.MAX_TRIALS - 1), oldest + 1)
        if (last := self._last_tried) is not None:
            first = max(first, last + step)
        due, trials = range(first, now.start + 1, step), list(self._state.trials)

        for number in due:  # those that were missed, as in a file, each from what was known at its start
            if number < now.start:
                then = self._standing(number * self._period, self._outcomes(number * self._period), faults)
                if not _shortage(then.drawn.values()):
                    stale = number - max(self._state.resamplers, default=oldest) >= SHARED * step
                    trials.append(Trial.begin(*self._candidates(then, learn=stale)))
        new_rows = [len(labelled[new].used) for new in labelled.keys() - set(self._state.seen)]
        enough = sum(new_rows) >= (FEW_LABELS if len(new_rows) >= horizon else NEW_LABELS)
        lags = now.start - np.array(list(now.drawn))
        data, candidates = self._candidates(now, learn=enough or not self._state.resampler.covers(lags))
        if now.start in due:
            trials.append(Trial.begin(data, candidates))

        awaited = now.waiting - full - faults.keys()
        trials = [trial.scored(labelled, awaited, horizon, now.start) for trial in trials]
        record = [trial.start for trial in trials if trial.events][-guard.MAX_TRIALS :]
        kept = [
            trial for trial in trials if trial.start >= min(record, default=oldest) and (trial.events or trial.models)
        ]
        self._state = replace(self._state, trials=tuple(kept), tried=due[-1] if due else self._state.tried)
        return data, candidates

    @property
    def _last_tried(self) -> int | None:
        state = self._state
        return state.trials[-1].start if state.tried is None and state.trials else state.tried

    def _candidates(self, standing: _Standing, learn: bool) -> tuple[TrainingData, dict[str, np.ndarray]]:
        data = TrainingData(standing.start, standing.drawn, self._listed)
        # A resampler that was learned later, as one of format 1 may have been, knows labels that this start did not.
        if learn or max(self._state.resamplers, default=standing.start) > standing.start:
            learned = {standing.start: data.learn(standing.earlier, self._state.horizon)}
            self._state = replace(self._state, seen=tuple(standing.labelled), resamplers=learned)
        return data, guard.simple(len(standing.drawn)) | {guard.LEARNED: data.learned_weights(self._state.resampler)}

    def _forget(self, now: _Standing, numbers: Sequence[int]) -> None:
        """Drops the periods that no plan will draw on, learn from or have to explain."""
        explained = {number for number in now.left_out if number > min(now.drawn, default=now.start)}
        unneeded = set(numbers[: -self._state.history]) - now.labelled.keys() - now.waiting - explained
        self._history.drop(number * self._period for number in unneeded)

    def _publish(self, now: _Standing, weights: Mapping[int, float], choice: guard.Choice, counsel: Advice) -> Plan:
        def time(number: int) -> datetime:
            return instant(number * self._period)

        corrections = {number: (each.row_weight, each.positive_weight) for number, each in now.drawn.items()}
        by_row = {number: weight * corrections.get(number, (1, 1))[0] for number, weight in weights.items()}
        periods = [
            PeriodWeight(
                time(number),
                time(number + 1),
                float(f"{weight * len(by_row) / sum(by_row.values()):.4g}"),
                float(f"{corrections.get(number, (1, 1))[1]:.4g}"),
            )
            for number, weight in by_row.items()
        ]
        reach = min(weights) if now.earlier or len(weights) >= self._state.history else min(now.left_out, default=0)
        left_out: list[LeftOut] = []
        for number, why in now.left_out.items():
            if number < reach or number in weights:
                continue
            if left_out and (left_out[-1].end, left_out[-1].reason, left_out[-1].detail) == (time(number), *why):
                left_out[-1] = replace(left_out[-1], end=time(number + 1))
            else:
                left_out.append(LeftOut(time(number), time(number + 1), *why))
        end = instant(now.start * self._period + self._settings.retraining.horizon)
        record = guard.backtest_scores(self._state.trials, self._state.horizon)
        plan = Plan(
            "",
            self._model,
            time(now.start),
            end,
            choice.method,
            choice.reason,
            choice.gain,
            record,
            periods,
            left_out,
            counsel,
            choice.shares,
        )
        return replace(plan, id=sha256(json.encode(plan)).hexdigest()[:20])


def _shortage(periods: Collection[LabelledPeriod]) -> str | None:
    """Why these periods are too few to fit on, if they are."""
    hint = "; if only positives are reported, set labels.absent"
    if not periods:
        return f"No period has enough of its labels yet, so all periods count alike{hint}."
    positives = sum(int(period.positive.sum()) for period in periods)
    negatives = sum(len(period.used) for period in periods) - positives
    if min(positives, negatives) >= FEW_OF_A_CLASS:
        return None
    hint = "" if negatives else hint
    return f"Too few labels ({positives} positive, {negatives} negative), so all periods count alike{hint}."
