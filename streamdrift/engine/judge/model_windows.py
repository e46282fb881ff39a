"""One model's way through event time: which window closes next, and what is due when it does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.inbox import Cursor, Inbox
from streamdrift.engine.judge.model.monitor import ModelMonitor
from streamdrift.engine.judge.open_ids import OpenIds
from streamdrift.engine.state.parts import ModelParts
from streamdrift.engine.state.windowing import Windowing, check_windowing, windowing
from streamdrift.ingest.hashing import hash_text
from streamdrift.outputs import Finding
from streamdrift.outputs.plans import Plan
from streamdrift.retraining.planner import Planner
from streamdrift.stored import Stored
from streamdrift.times import DAY, NO_TIME, Span, millis
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Slot, Summary
from streamdrift.windows.watermark import CLOCK_SKEW

Output = Finding | Plan
_LEAST_ROWS = 20  # of a sample, which take as much memory as a summary's counts
_IDS_A_ROW = 100  # an id takes a tenth of a sampled row, and `labels.budget` is there to bound them


class ModelState(Stored, frozen=True):
    """How far one model has come in event time."""

    windowing: Windowing
    time: int = NO_TIME  # all before this is closed
    window: int = NO_TIME  # the first that is not yet judged
    began: int = NO_TIME  # the end of the first summary that was closed
    heard: int = NO_TIME  # the end of the latest summary that was closed
    planned: int = NO_TIME  # the start of the latest period that was planned
    plan: bytes | None = None  # the latest, as published
    judged_labels: Cursor = Cursor()
    planned_labels: Cursor = Cursor()


def load_of(summary: Summary) -> int:
    """What an open summary counts for against `limits.OPEN_EVENTS`."""
    return max(_LEAST_ROWS, len(summary.sample))


class ModelWindows:
    """One model's open windows. It hands each to the model's monitor and planner when event time has passed it."""

    def __init__(
        self, model: str, settings: Settings, bootstrap: BootstrapData, inbox: Inbox, stored: ModelParts
    ) -> None:
        self._model, self._settings, self._bootstrap, self._inbox = model, settings.model(model), bootstrap, inbox
        self._hash, self._size = hash_text(model), int(self._settings.window.size)
        self._nameless_labels = settings.takes_nameless_labels(model)
        self._period = int(self._settings.retraining.period or 0)
        own = stored.get("windows", {})
        state: ModelState = own.get("state") or ModelState(windowing(settings, model))
        self._state = replace(state, windowing=check_windowing(state.windowing, settings, model))
        # Open summaries, and those that the planner has had while their window is still open.
        self._open: dict[Slot, Summary] = {part.slot: part for name, part in own.items() if name.startswith("open/")}
        self._passed: dict[Slot, Summary] = {each.slot: each for key, each in own.items() if key.startswith("passed/")}
        self._ids = OpenIds(self._settings.labels.budget, own)
        self.monitor = ModelMonitor(model, self._settings, bool(settings.topics.labels), stored)
        if self.monitor.wants_file:
            self.monitor.learn_from_file(*bootstrap.reference(model))
        self._recorded = list(bootstrap.commands(model))
        self._shelved = {} if self._period else stored.get("retraining", {})
        listed = self._settings.fields.features != "auto"
        self._planner = Planner(model, self._settings, listed, stored.get("retraining", {})) if self._period else None

    def receive(self, summary: Summary) -> bool:
        """False if its window is closed."""
        slot = summary.slot
        if slot.window < self._state.window:
            return False
        if summary.ids:
            self._ids.add(slot, summary.ids)
        summary = replace(summary, ids=None)
        summary = Summary.merge([self._open[slot], summary]) if slot in self._open else summary
        self._open[slot] = replace(summary, sample=summary.sample.lean())
        return True

    def advance(self, clock: int, labels_read: int) -> Iterator[list[Output]]:
        """Closes what event time has passed, one step at a time. The state is whole between steps."""
        if self._settings.window.counted:
            while (window := self._first_window()) and sum(part.events for part in window) >= self._size:
                if max(part.last for part in window) >= labels_read:
                    return
                yield self._close_counted(window, final=False)
        else:
            yield from self._advance_to(clock - self._settings.window.lateness)

    def finish(self, end: int) -> Iterator[list[Output]]:
        """Closes everything, at the end of a replay whose last event was at `end`."""
        if self._settings.window.counted:
            while window := self._first_window():
                yield self._close_counted(window, final=sum(part.events for part in window) < self._size)
        else:
            yield from self._advance_to(end)
        yield self._follow(NO_TIME)
        if self._open or self._passed:
            outputs = self._plan(end)
            start = end // self._size * self._size
            self._passed, self._open = self._passed | self._open, {}
            yield outputs + self._judge(Span(start, start + self._size), final=True)
        yield [*self.monitor.flush()]

    def reopen(self, now: int) -> bool:
        """Takes back windows that were closed ahead of the wall clock, which was `now`. False if there are none."""
        state = self._state
        if self._settings.window.counted or state.time <= now + CLOCK_SKEW:
            return False
        start = min(state.heard, now) // self._size * self._size  # no window from `heard` on had any event
        self._open, self._passed = self._open | self._passed, {}
        self._state = replace(
            state,
            time=start,
            window=start,
            began=min(state.began, start),
            heard=start,
            planned=min(state.planned, start),
            judged_labels=replace(state.judged_labels, time=min(state.judged_labels.time, start)),
            planned_labels=replace(state.planned_labels, time=min(state.planned_labels.time, start)),
        )
        return True

    def due(self, clock: int) -> bool:
        """False if `advance` has nothing to do."""
        if self._settings.window.counted:
            return sum(part.events for part in self._first_window()) >= self._size
        if self.dormant or self._state.time == NO_TIME:
            return bool(self._open)
        return self._boundary(self._state.time) <= clock - self._settings.window.lateness

    @property
    def state(self) -> ModelState:
        return self._state

    @property
    def load(self) -> int:
        """Sampled events in open windows, with an allowance for each summary."""
        return sum(map(load_of, self._open.values())) + len(self._ids) // _IDS_A_ROW

    def is_furthest(self, slot: Slot) -> bool:
        return all(slot.window > other.window for other in self._open)

    @property
    def dormant(self) -> bool:
        """Whether it has been silent for so long that no label and no plan is still to come."""
        patience = max(2 * self._settings.labels.maturity, self._settings.retraining.history * self._period, DAY)
        return self._state.time >= self._state.heard + patience

    @property
    def blank(self) -> bool:
        """Whether nothing would be lost by forgetting it."""
        return not self._open and not self._passed and self.monitor.blank

    @property
    def cursors(self) -> list[Cursor]:
        if self.dormant:
            return []
        state = self._state
        return [state.judged_labels, state.planned_labels] if self._planner else [state.judged_labels]

    @property
    def plan(self) -> Plan | None:
        return msgspec.json.decode(self._state.plan, type=Plan) if self._state.plan else None

    @property
    def label_counts(self) -> Counter[str]:
        return self.monitor.label_counts

    def parts(self) -> dict[str, dict[str, object]]:
        own: dict[str, object] = {"state": self._state} | self._ids.parts()
        for kind, summaries in (("open", self._open), ("passed", self._passed)):
            own |= {f"{kind}/{slot.window}/{slot.period}/{slot.version}": each for slot, each in summaries.items()}
        retraining = self._planner.parts() if self._planner else dict(self._shelved)
        return {"windows": own, "retraining": retraining} | self.monitor.parts()

    def _advance_to(self, until: int) -> Iterator[list[Output]]:
        """Each step runs to the next boundary of a window or a period."""
        waiting = sorted(self._open, key=self._start, reverse=True)
        while True:
            start = self._state.time
            if self.dormant or start == NO_TIME:
                if not waiting:
                    return
                start = max(start, self._start(waiting[-1]))
            window = start // self._size * self._size
            if (end := self._boundary(start)) > until:
                return
            due = []
            while waiting and self._start(waiting[-1]) < end:
                due.append(self._open.pop(waiting.pop()))
            outputs = self._plan(start)
            self._pass(sorted(due, key=lambda summary: summary.slot), end)
            self._state = replace(self._state, window=window)
            if end == window + self._size:
                outputs += self._judge(Span(window, end), final=False)
                self._state = replace(self._state, window=end)
            yield outputs + self._plan(end)

    def _boundary(self, time: int) -> int:
        """The first end of a window or a period after this time."""
        return min((time // length + 1) * length for length in (self._size, self._period) if length)

    def _start(self, slot: Slot) -> int:
        return max(slot.window, slot.period)

    def _first_window(self) -> list[Summary]:
        first = min((slot.window for slot in self._open), default=None)
        return [self._open[slot] for slot in sorted(slot for slot in self._open if slot.window == first)]

    def _close_counted(self, window: list[Summary], final: bool) -> list[Output]:
        outputs: list[Output] = []
        for _, grouped in groupby(window, lambda summary: summary.slot.period):
            parts = [self._open.pop(summary.slot) for summary in grouped]
            outputs += self._plan(min(part.first for part in parts))
            self._pass(parts, max(part.last for part in parts) + 1)
        self._state = replace(self._state, window=window[0].slot.window + 1)
        span = Span(min(part.first for part in window), max(part.last for part in window) + 1)
        return outputs + self._judge(span, final)

    def _pass(self, summaries: Sequence[Summary], end: int) -> None:
        """Moves event time to `end`, past these summaries."""
        for summary in summaries:
            earlier = self._passed.get(summary.slot)
            self._passed[summary.slot] = Summary.merge([earlier, summary]) if earlier else summary
            if self._planner:
                self._planner.add(summary, self.monitor.cutoff(summary.slot.version))
        self._teach(summaries, end)
        time = max(end, self._state.time)
        heard = time if summaries else self._state.heard
        began = heard if self._state.began == NO_TIME else self._state.began
        self._state = replace(self._state, time=time, began=began, heard=heard)

    def _teach(self, summaries: Sequence[Summary], until: int) -> None:
        if self._planner:
            labels, cursor = self._labels(self._state.planned_labels, until, summaries)
            self._state = replace(self._state, planned_labels=cursor)
            if len(labels):
                self._planner.label(labels)

    def _judge(self, span: Span, final: bool) -> list[Output]:
        passed = sorted(self._passed.values(), key=lambda summary: (summary.slot.version, summary.slot))
        summaries = [Summary.merge(list(parts)) for _, parts in groupby(passed, lambda summary: summary.slot.version)]
        summaries = [replace(summary, ids=self._ids.pop(summary.slot)) for summary in summaries]
        labels, cursor = self._labels(self._state.judged_labels, span.end, summaries)
        self._passed, self._state = {}, replace(self._state, judged_labels=cursor)
        outputs = [*self._follow(span.start), *self.monitor.close(span, summaries, labels, final)]
        if self._planner:
            for stretch, reason, detail in self.monitor.unfit_for_training():
                self._planner.exclude(stretch, reason, detail)
        return outputs

    def _follow(self, time: int) -> list[Output]:
        """In a replay, applies the commands that `run` had applied by this boundary."""
        outputs: list[Output] = []
        while self._recorded and millis(self._recorded[0].time) <= max(time, self.monitor.now):
            outputs += self.monitor.apply(self._recorded.pop(0).command)
        return outputs

    def _labels(self, cursor: Cursor, until: int, summaries: Sequence[Summary]) -> tuple[Labels, Cursor]:
        ids = np.concatenate([np.empty(0, np.uint64), *((summary.ids or summary.sample).id for summary in summaries)])
        labels, cursor = self._inbox.take(self._hash, cursor, until, ids)
        return labels if self._nameless_labels or not len(labels) else labels.take(labels.model != 0), cursor

    def _plan(self, time: int) -> list[Output]:
        """The plan for the period that holds `time`, unless it has been made."""
        if not self._planner or (start := time // self._period * self._period) <= self._state.planned:
            return []
        if self._state.planned == NO_TIME:
            self._recall(self._planner, start)
        self._teach([], start)
        plan = self._planner.plan(start)
        self._state = replace(self._state, planned=start, plan=msgspec.json.encode(plan) if plan else self._state.plan)
        return [plan] if plan else []

    def _recall(self, planner: Planner, before: int) -> None:
        """Takes the planner through the periods of `retraining.file`, so that it starts with a record."""
        for period, summaries in groupby(self._bootstrap.history(self._model), lambda summary: summary.slot.period):
            if period >= before:
                break
            planner.plan(period)
            for summary in summaries:
                planner.add(summary, self.monitor.cutoff(summary.slot.version))
