"""The second stage on Kafka: summaries and commands in; drift events, plans, windows and state out."""

import logging
from collections import Counter, deque
from collections.abc import Iterator

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.losses import with_losses
from streamdrift.engine.messages import Progress
from streamdrift.engine.state.formats import decode_message
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.accounts import JudgeAccount, status_record
from streamdrift.kafka.runtime.client import Client, Partition, Polled, Record
from streamdrift.kafka.runtime.commands import command_in
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.publishing import drift_record, plan_record, windows_record
from streamdrift.kafka.runtime.rejections import set_aside_record
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.outputs import DriftEvent, Notice
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import ModelStatus
from streamdrift.times import MINUTE, SECOND

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.2  # a judge's share of work between polls
_LAZY_COMMITS = 15  # intervals between commits with nothing to publish: each one rewrites the open windows
_MOST_HELD = 10_000  # a transaction must end within its timeout, so this many records bring the commit forward
_SILENCE_LOGGED = 5 * MINUTE
_OFFSET = "offset"  # kept with the state, since a group's offsets expire and the state does not


def patience(settings: Settings) -> int:
    """How old, in milliseconds, the last word from a judge that keeps up may be."""
    return 4 * _LAZY_COMMITS * settings.kafka.commit_interval + 60 * SECOND


class PartitionTask:
    """One partition's judge, with the messages that it has yet to see."""

    def __init__(self, client: Client, partition: Partition, settings: Settings, bootstrap: BootstrapData) -> None:
        self._client, self._settings, self._number = client, settings, partition[1]
        topic = Layout.of(settings).state
        self._store = Store(topic, self._number)
        stored = self._store.restore(client.table(topic, self._number))
        if _OFFSET in stored:
            client.seek(partition, int(stored.pop(_OFFSET)))
        self.judge = Judge(settings, bootstrap, stored, isolate=True)
        self.waiting: deque[Polled] = deque()
        self.frontier = self.judge.frontier
        self._account: JudgeAccount | None = None
        self._shown: dict[str, ModelStatus] = {}  # as last committed
        self._steps: Iterator[list[Output]] | None = self.judge.advance()  # the last commit may have cut one short

    @property
    def busy(self) -> bool:
        return bool(self._steps or self.waiting)

    def work(self) -> Iterator[Output]:
        deadline = self._client.monotonic() + _TURN_SECONDS
        while self.busy and self._client.monotonic() < deadline:
            if not self._steps:
                yield from self._receive(self.waiting.popleft().value or b"")
            elif (outputs := next(self._steps, None)) is None:
                self._steps = None
            else:
                yield from outputs

    def records(self, offset: int) -> Iterator[Record]:
        """All that it has to commit but its outputs."""
        settings, judge, topic = self._settings, self.judge, Layout.of(self._settings).offsets
        yield from self._store.records(judge.changes() | {_OFFSET: b"%d" % offset})
        yield from (set_aside_record(settings, events) for events in judge.set_aside)
        judge.set_aside.clear()
        statuses = judge.status()
        if (account := JudgeAccount.of(judge, statuses, settings.topics.scored)) != self._account:
            self._account = account
            yield account.record(topic, self._number)
        shown = {status.model: ModelStatus.of(status.model, status.standing) for status in statuses}
        for model in sorted((shown.keys() | self._shown.keys()) - judge.failures.keys()):
            if shown.get(model) != self._shown.get(model):
                yield status_record(topic, model, shown.get(model))
        self._shown = shown

    def _receive(self, record: bytes) -> list[Output]:
        if command := command_in(record):
            return self.judge.apply(command)
        self.judge.receive(message := decode_message(record))
        if isinstance(message, Progress):
            self._steps, self.frontier = self.judge.advance(), self.judge.frontier
        return []


class JudgeStage:
    """Runs a judge for each assigned partition of the summaries topic, and commits what they give."""

    def __init__(self, client: Client, settings: Settings, bootstrap: BootstrapData, operated: bool = True) -> None:
        """`operated` says that there is a windows topic to write to."""
        self._client, self._settings, self._stats = client, settings, client.stats
        self._layout, self._operated = Layout.of(settings), operated
        self._interval = settings.kafka.commit_interval / 1000
        self._tasks = {where: PartitionTask(client, where, settings, bootstrap) for where in client.rewind()}
        self._records: list[Record] = []  # to be published with the next commit
        self._urgent: list[DriftEvent | Plan | Notice | Applied] = []  # windows can wait for a lazy commit
        self._warnings = LossWarnings(settings.topics.scored)
        self._committed = self._reported = client.monotonic()
        self._failed: set[str] = set()
        self._silent = False
        self._report()

    def step(self) -> None:
        client, tasks = self._client, self._tasks.values()
        busy = [partition for partition, task in self._tasks.items() if task.busy]
        client.pause_only(busy)
        for partition, records in client.poll(5 if busy else 100).items():
            self._tasks[partition].waiting += records
            self._stats.hear()
        for task in tasks:
            for output in task.work():
                self._hold(output)
        self._stats.frontier = min((task.frontier for task in tasks), default=None)
        urgent = self._urgent or len(self._records) >= _MOST_HELD or any(task.judge.set_aside for task in tasks)
        if client.monotonic() >= self._committed + self._interval * (1 if urgent else _LAZY_COMMITS):
            self.commit()
        if client.monotonic() >= self._reported + self._interval:
            self._report()

    def commit(self) -> None:
        if offsets := self._offsets():
            state = [record for partition, task in self._tasks.items() for record in task.records(offsets[partition])]
            self._client.commit(self._records + state, {where: (offset, "") for where, offset in offsets.items()})
        for output in self._urgent:
            _announce(output)
        self._count()
        self._records, self._urgent, self._committed = [], [], self._client.monotonic()

    def _offsets(self) -> dict[Partition, int]:
        """Of the first message that each judge has not had."""
        return {
            partition: waiting[0].offset if (waiting := self._tasks[partition].waiting) else position
            for partition, position in self._client.positions().items()
        }

    def _hold(self, output: Output) -> None:
        if isinstance(output, DriftEvent | Plan | Notice | Applied):
            self._urgent.append(output)
        if isinstance(output, DriftEvent):
            self._records.append(drift_record(self._settings, output))
        elif isinstance(output, Plan):
            self._records.append(plan_record(self._settings, output))
        elif self._operated and not isinstance(output, Notice):
            self._records.append(windows_record(self._layout, output))

    def _count(self) -> None:
        stats, judges = self._stats, [task.judge for task in self._tasks.values()]
        outcomes, events, labels = Counter[Reason](), stats.model_events.copy(), stats.model_labels.copy()
        for judge in judges:
            for (model, reason), count in judge.events.items():
                outcomes[reason] += count
                if reason is Reason.NONE:
                    events[model] += count
                else:
                    stats.losses = with_losses(stats.losses, {(model, reason): count})
            labels.update(judge.labels)
            judge.events.clear()
            judge.labels.clear()
        self._warnings.add(outcomes)
        here = {"", *(status.model for judge in judges for status in judge.status())}
        stats.judged = stats.judged + outcomes
        stats.model_events = Counter({model: count for model, count in events.items() if model in here})
        stats.model_labels = Counter({key: count for key, count in labels.items() if key[0] in here})
        stats.judged_until = {number: task.judge.heard for (_, number), task in self._tasks.items()}

    def _report(self) -> None:
        """What is not yet committed may be shown, since doing it again would give the same."""
        stats, judges = self._stats, [task.judge for task in self._tasks.values()]
        stats.statuses = [status for judge in judges for status in judge.status()]
        stats.stalled = max((judge.stalled for judge in judges), default=0)
        self._log_failures({model: failure.error for judge in judges for model, failure in judge.failures.items()})
        self._log_silence(min((status.silence for status in stats.statuses), default=0))
        ends = self._client.ends()
        stats.lag = {partition: max(0, ends[partition].stable - at) for partition, at in self._offsets().items()}
        stats.ready, self._reported = True, self._client.monotonic()

    def _log_failures(self, errors: dict[str, Exception]) -> None:
        for model in errors.keys() - self._failed:
            text = "%s: a fault in streamdrift has set this model aside until the next restart. The others go on."
            log.error(text, model, exc_info=errors[model], extra={"model": model})
        self._failed = self._stats.failed = set(errors)

    def _log_silence(self, silence: int) -> None:
        if silence >= _SILENCE_LOGGED and not self._silent:
            text = "%s has had no event for %d minutes. Windows wait for up to window.idle, %s, and then close."
            log.warning(text, self._settings.topics.scored, silence // MINUTE, self._settings.window.idle)
        self._silent = silence >= _SILENCE_LOGGED


def _announce(output: DriftEvent | Plan | Notice | Applied) -> None:
    about = {"model": output.command.model if isinstance(output, Applied) else output.model}
    if isinstance(output, Applied):
        command, outcome = output.command, "refused" if output.refused else "applied"
        log.info("`%s` by %s was %s: %s", command.kind, command.by, outcome, output.summary, extra=about)
    elif isinstance(output, Notice):
        log.log(logging.WARNING if output.warning else logging.INFO, "%s: %s", output.model, output.text, extra=about)
    elif isinstance(output, DriftEvent):
        level = logging.WARNING if output.verdict.alarm else logging.INFO
        about |= {"incident": output.incident}
        log.log(level, "Incident %s (%s): %s", output.type, output.severity, output.summary, extra=about)
