"""The second stage: the messages of one summaries partition in; windows, drift events and plans out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass

from streamdrift.config import Settings, limits
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.clock import Clock, labels_read
from streamdrift.engine.judge.inbox import Cursor, Inbox
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model_windows import ModelWindows, Output
from streamdrift.engine.messages import Message, ModelLabels, Progress
from streamdrift.engine.state.parts import Key
from streamdrift.engine.state.snapshot import Snapshot
from streamdrift.ingest.batch import Reason
from streamdrift.outputs import Plan, Standing
from streamdrift.times import NO_TIME
from streamdrift.windows.summary import Summary

_ITSELF = ""  # no model has this name


@dataclass(frozen=True)
class Status:
    """Where one model stands. It comes from stored state, so a restart changes none of it."""

    model: str
    standing: Standing
    plan: Plan | None
    event_time: int  # NO_TIME until every partition has been heard from
    silence: int  # how long the whole scored topic has had no usable record and no lag, by the wall clock


class Judge:
    """Its output depends on nothing but the messages, so work that was not committed is simply done again."""

    def __init__(self, settings: Settings, seeds: BootstrapData, records: Mapping[str, bytes]) -> None:
        """`records` is what `changes` has written so far."""
        self._settings, self._seeds, self._snapshot = settings, seeds, Snapshot()
        stored = self._snapshot.restore(records)
        own = stored.pop(_ITSELF, {})
        head = own["judge"]["state"] if own else JudgeState()
        self._sources, self._marks = head.sources, {mark.source: mark for mark in head.marks}
        self._unsettled = head.unsettled
        reached = min((clock.time for clock in head.clocks), default=NO_TIME)
        idles = {int(model.window.idle) for model in (settings, *settings.models.values())}
        clocks = {clock.idle: clock for clock in head.clocks}
        self._clocks = {idle: clocks.get(idle) or Clock(idle, reached) for idle in sorted(idles)}
        self._inbox = Inbox(own.get("inbox", {}), head.labels)
        self._models = {
            model: ModelWindows(model, settings, seeds, self._inbox, parts) for model, parts in stored.items()
        }
        self._load = sum(windows.load for windows in self._models.values())
        # What became of the records that the first stage let through; the caller reads and clears these.
        self.events: Counter[tuple[str, Reason]] = Counter()  # by model; `Reason.NONE` for the summarised
        self.labels: Counter[tuple[str, str]] = Counter()  # by model: joined, repeated, unmatched or dropped

    def receive(self, message: Message) -> None:
        if isinstance(message, Progress):
            self._note(message)
        elif isinstance(message, ModelLabels):
            if len(self._inbox) < limits.WAITING_LABELS:
                self._inbox.add(message.labels)
            else:
                self.labels[message.model or _ITSELF, "dropped"] += len(message.labels)
        else:
            reason = self._file(message)
            model = message.slot.model if message.slot.model in self._models else _ITSELF
            self.events[model, reason] += message.events

    def advance(self) -> Iterator[list[Output]]:
        """Closes all that event time has passed; call it after each `Progress`, and after restoring.

        A step judges at most one window. Between steps the caller may poll, and may commit `changes`.
        """
        if not self._unsettled:
            return
        read = labels_read(self._marks.values())
        for model, windows in sorted(self._models.items()):
            yield from self._counting(model, windows.advance(self._clock(model).time, read))
            if windows.spent:
                del self._models[model]
        cursors = [cursor for windows in self._models.values() for cursor in windows.cursors]
        lateness = max(model.window.lateness for model in (self._settings, *self._settings.models.values()))
        self._inbox.forget([*cursors, Cursor(self._inbox.count, min(c.time for c in self._clocks.values()) - lateness)])
        self._load = sum(windows.load for windows in self._models.values())
        self._unsettled = False

    def finish(self, end: int) -> Iterator[list[Output]]:
        """Ends a replay whose last event was at `end`. The windows still open are judged, but emit no drift event."""
        for model, windows in sorted(self._models.items()):
            yield from self._counting(model, windows.finish(end))

    def changes(self) -> dict[str, bytes | None]:
        """The records of state that differ since the last call; None deletes one. A record may be of any size."""
        return self._snapshot.changes(self._parts())

    @property
    def frontier(self) -> int:
        """The event time of the slowest partition that is being waited for; a new one counts from where it joined."""
        marks, heard = self._marks.values(), self._heard_from_all
        return min(max(clock.time, clock.frontier(marks) if heard else NO_TIME) for clock in self._clocks.values())

    def status(self) -> list[Status]:
        silence = min((mark.quiet or 0 for mark in self._marks.values() if not mark.source.labels), default=0)
        return [
            Status(model, windows.monitor.standing(), windows.plan, self._clock(model).time, silence)
            for model, windows in sorted(self._models.items())
        ]

    @property
    def _heard_from_all(self) -> bool:
        return len(self._marks) == len(self._sources) > 0

    def _clock(self, model: str) -> Clock:
        return self._clocks[self._settings.model(model).window.idle]

    def _note(self, progress: Progress) -> None:
        # Partitions are never removed, so a copy that knows of fewer has stale metadata. A labels topic can be.
        known = {*self._sources, *progress.sources}
        self._sources = sorted(source for source in known if self._settings.topics.labels or not source.labels)
        marks = self._marks | {mark.source: mark for mark in progress.marks}
        self._marks = {source: marks[source] for source in self._sources if source in marks}
        self._unsettled = self._heard_from_all
        if self._unsettled:
            for clock in self._clocks.values():
                clock.advance(self._marks.values())

    def _file(self, summary: Summary) -> Reason:
        model = summary.slot.model
        if model not in self._models:
            if len(self._models) >= limits.MODELS:
                return Reason.TOO_MANY_MODELS
            self._models[model] = ModelWindows(model, self._settings, self._seeds, self._inbox, {})
        windows = self._models[model]
        if self._load > limits.OPEN_EVENTS and windows.is_furthest(summary.slot):
            return Reason.TOO_FAR_AHEAD
        if not windows.receive(summary):
            return Reason.LATE
        self._load += max(20, len(summary.sample))
        return Reason.NONE

    def _counting(self, model: str, steps: Iterator[list[Output]]) -> Iterator[list[Output]]:
        counts = self._models[model].label_counts
        for outputs in steps:
            self.labels.update({(model, outcome): count for outcome, count in counts.items()})
            counts.clear()
            yield outputs

    def _parts(self) -> dict[Key, object]:
        clocks = list(map(copy, self._clocks.values()))
        head = JudgeState(self._sources, list(self._marks.values()), clocks, self._inbox.count, self._unsettled)
        owners: dict[str, dict[str, dict[str, object]]] = {
            _ITSELF: {"judge": {"state": head}, "inbox": self._inbox.parts()}
        }
        owners |= {model: windows.parts() for model, windows in self._models.items()}
        return {
            Key(model, owner, name): part
            for model, parts in owners.items()
            for owner, named in parts.items()
            for name, part in named.items()
        }
