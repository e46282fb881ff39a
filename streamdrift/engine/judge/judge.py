"""The second stage: the messages of one summaries partition in; windows, drift events and plans out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from streamdrift.config import Settings, limits
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.event_time import EventTime
from streamdrift.engine.judge.inbox import Cursor, Inbox
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model import commands
from streamdrift.engine.judge.model_windows import ModelWindows, Output, load_of
from streamdrift.engine.losses import SetAside, with_losses
from streamdrift.engine.messages import Message, ModelLabels, Progress
from streamdrift.engine.state.parts import Key, ModelParts
from streamdrift.engine.state.snapshot import Snapshot
from streamdrift.errors import UserError
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs import Standing
from streamdrift.outputs.operations import Command
from streamdrift.outputs.plans import Plan
from streamdrift.times import DAY, NO_TIME
from streamdrift.windows.summary import Summary

_ITSELF = ""  # no model has this name
_CROWDED = 0.75  # the share of `limits.OPEN_EVENTS` from which windows close without waiting out silences
_UNPROVEN = 3  # models that have yet to fill a window, for each that `limits.MODELS` allows


@dataclass(frozen=True)
class Status:
    """Where one model stands. It comes from stored state, so a restart changes none of it."""

    model: str
    standing: Standing
    plan: Plan | None
    event_time: int  # NO_TIME until every partition has been heard from
    silence: int  # how long the whole scored topic has had no usable record and no lag, by the wall clock
    stalled: int = 0  # how long there has been input while its event time stood still, by the wall clock
    began: int = NO_TIME  # the end of its first window
    judged: int = NO_TIME  # the event time before which all is judged


class Failure(NamedTuple):
    """A model that is set aside until the judge is next restored."""

    error: Exception
    parts: ModelParts  # its state from before the error


class Judge:
    """Its output depends on nothing but the messages, so work that was not committed is simply done again."""

    def __init__(
        self, settings: Settings, bootstrap: BootstrapData, records: Mapping[str, bytes], isolate: bool = False
    ) -> None:
        """`records` is what `changes` has written so far. With `isolate`, an error sets its model aside."""
        self._settings, self._bootstrap, self._isolate = settings, bootstrap, isolate
        self._snapshot = Snapshot()
        stored = self._snapshot.restore(records)
        own = stored.pop(_ITSELF, {})
        state: JudgeState = own["judge"]["state"] if own else JudgeState()
        self._time, self._unsettled, self.losses = EventTime(settings, state), state.unsettled, state.losses
        self._inbox = Inbox(own.get("inbox", {}), state.labels)
        self._models: dict[str, ModelWindows] = {}
        self.failures: dict[str, Failure] = {}
        for model, parts in stored.items():
            with self._isolated(model, parts):
                self._models[model] = ModelWindows(model, settings, bootstrap, self._inbox, parts)
                if state.unchecked:
                    self._models[model].reopen(state.at)
        self._load = sum(windows.load for windows in self._models.values())
        # What became of the records that the first stage let through; the caller reads and clears these.
        self.events: Counter[tuple[str, Reason]] = Counter()  # by model; `Reason.NONE` for the summarised
        self.labels: Counter[tuple[str, str]] = Counter()  # by model: joined, repeated, unmatched or dropped
        self.set_aside: list[SetAside] = []  # where the refused events are

    def receive(self, message: Message) -> None:
        if isinstance(message, Progress):
            self._unsettled = self._time.advance(message, self._models, self._load > _CROWDED * limits.OPEN_EVENTS)
        elif isinstance(message, ModelLabels):
            if len(self._inbox) < limits.WAITING_LABELS:
                self._inbox.add(message.labels)
            else:
                self.labels[message.model or _ITSELF, "dropped"] += len(message.labels)
        else:
            self._account(message, self._file(replace(message, offsets=())))

    def apply(self, command: Command) -> list[Output]:
        """Applies a command at the boundary that its model has reached. It may be called between steps."""
        if windows := self._models.get(command.model):
            with self._isolated(command.model, windows.parts()):
                return [*windows.monitor.apply(command)]
        failed = command.model in self.failures
        why = "is set aside after a fault" if failed else "is not known to the monitor"
        return [commands.answer(command, NO_TIME, f"Model {command.model} {why}.")]

    def advance(self) -> Iterator[list[Output]]:
        """Closes all that event time has passed; call it after each `Progress`, and after restoring.

        A step judges at most one window. Between steps the caller may poll, and may commit `changes`.
        """
        if not self._unsettled:
            return
        labels_read = self._time.labels_read
        for model, windows in sorted(self._models.items()):
            if windows.due(time := self._time.clock(model).time):
                yield from self._steps(model, windows.advance(time, labels_read))
            if model in self._models and windows.dormant and windows.blank:
                del self._models[model]
        # A model that is yet to appear may be behind the topic, and will want its labels.
        own = [model.window for model in (self._settings, *self._settings.models.values())]
        unseen = self._time.topic.time - max(window.lateness + min(window.idle, DAY) for window in own)
        cursors = [cursor for windows in self._models.values() for cursor in windows.cursors]
        self._inbox.forget([*cursors, Cursor(self._inbox.count, unseen)])
        self._load = sum(windows.load for windows in self._models.values())
        self._unsettled = False

    def finish(self, end: int, judged: Mapping[str, int] = {}) -> Iterator[list[Output]]:
        """Ends a replay whose last event was at `end`. The windows still open are judged, but emit no drift event.

        `judged` says how far `run` had judged each model.
        """
        for model, windows in sorted(self._models.items()):
            yield from self._steps(model, windows.finish(max(end, judged.get(model, NO_TIME))))

    def changes(self) -> dict[str, bytes | None]:
        """The records of state that differ since the last call; None deletes one. A record may be of any size."""
        return dict(self.each_change())

    def each_change(self) -> Iterator[tuple[str, bytes | None]]:
        """The same one at a time, since together they may be as large as the state."""
        return self._snapshot.changes(self._parts())

    @property
    def frontier(self) -> int:
        """The event time of the slowest partition that is being waited for."""
        return self._time.frontier

    @property
    def heard(self) -> int:
        """When the latest `Progress` was written, by the wall clock."""
        return self._time.at

    @property
    def stalled(self) -> int:
        """`Status.stalled` for the scored topic as a whole, which has an event time before any model does."""
        return self._time.topic.stalled

    def status(self) -> list[Status]:
        statuses = []
        for model, windows in sorted(self._models.items()):
            clock, state = self._time.clock(model), windows.state
            with self._isolated(model):
                status = Status(
                    model,
                    windows.monitor.standing(),
                    windows.plan,
                    event_time=max(clock.time, state.time),
                    silence=self._time.silence,
                    stalled=clock.stalled,
                    began=state.began,
                    judged=state.time,
                )
                statuses.append(status)
        return statuses

    def _file(self, summary: Summary) -> Reason:
        model = summary.slot.model
        if model not in self._models and model not in self.failures:
            if not self._make_room():
                return Reason.TOO_MANY_MODELS
            with self._isolated(model):
                self._models[model] = ModelWindows(model, self._settings, self._bootstrap, self._inbox, {})
        if windows := self._models.get(model):
            if self._time.at != NO_TIME:
                self._time.clock(model).note_input(self._time.at)
            if self._load > limits.OPEN_EVENTS and windows.is_furthest(summary.slot):
                return Reason.TOO_FAR_AHEAD
            with self._isolated(model):
                if not windows.receive(summary):
                    return Reason.LATE
                self._load += load_of(summary)
                return Reason.NONE
        return Reason.MODEL_FAILED

    def _make_room(self) -> bool:
        """For one more model. Those that have never filled a window do not count against the limit."""
        if len(self._models) < limits.MODELS:
            return True
        self._models = {model: windows for model, windows in self._models.items() if not windows.blank}
        unproven = sum(windows.monitor.blank for windows in self._models.values())
        return len(self._models) - unproven < limits.MODELS and unproven < _UNPROVEN * limits.MODELS

    def _account(self, summary: Summary, reason: Reason) -> None:
        model, _, _, version = summary.slot
        counted_as = _ITSELF if reason is Reason.TOO_MANY_MODELS else model
        self.events[counted_as, reason] += summary.events
        if reason is not Reason.NONE:
            self.losses = with_losses(self.losses, {(counted_as, reason): summary.events})
            self.set_aside += (
                SetAside(reason.label, False, *offsets, model, version, summary.first, summary.last + 1)
                for offsets in summary.offsets
            )

    def _steps(self, model: str, steps: Iterator[list[Output]]) -> Iterator[list[Output]]:
        windows = self._models[model]
        while model in self._models:
            outputs = None
            with self._isolated(model, windows.parts() if self._isolate else None):
                outputs = next(steps, None)
            if outputs is None:
                return
            self.labels.update({(model, outcome): count for outcome, count in windows.label_counts.items()})
            windows.label_counts.clear()
            yield outputs

    @contextmanager
    def _isolated(self, model: str, parts: ModelParts | None = None) -> Iterator[None]:
        """Sets a model aside if the block raises. `parts` is its state from before, if the block may leave it torn."""
        try:
            yield
        except (UserError, MemoryError):
            raise
        except Exception as error:
            if not self._isolate:
                raise
            windows = self._models.pop(model, None)
            if parts is None:
                parts = windows.parts() if windows else {}
            self.failures[model] = Failure(error, parts)

    def _parts(self) -> dict[Key, object]:
        state = replace(self._time.state(), labels=self._inbox.count, unsettled=self._unsettled, losses=self.losses)
        owners: dict[str, ModelParts] = {_ITSELF: {"judge": {"state": state}, "inbox": self._inbox.parts()}}
        owners |= {model: windows.parts() for model, windows in self._models.items()}
        owners |= {model: failure.parts for model, failure in self.failures.items()}
        return {
            Key(model, owner, name): part
            for model, parts in owners.items()
            for owner, named in parts.items()
            for name, part in named.items()
        }
