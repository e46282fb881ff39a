"""The second stage on Kafka: summaries and commands in; drift events, plans, windows and state out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.losses import with_losses
from streamdrift.ingest.reasons import Reason
from streamdrift.kafka.runtime.client import Checkpoint, Client, Partition, Record
from streamdrift.kafka.runtime.loss_warnings import LossWarnings
from streamdrift.kafka.runtime.partition_task import News, PartitionTask
from streamdrift.kafka.runtime.records.status import LAZY_COMMITS
from streamdrift.kafka.runtime.turns import in_turn
from streamdrift.outputs import DriftEvent
from streamdrift.outputs.operations import Applied
from streamdrift.times import MINUTE

log = logging.getLogger(__name__)

_MOST_HELD = 10_000  # a transaction must end within its timeout, so this many records bring the commit forward
_SILENCE_LOGGED = 5 * MINUTE
_TRANSACTION_BYTES = 4 * 2**20  # after which one takes no more judges, since it must end in time
_COMMIT_SHARE = 0.05  # of its time that a judge which is behind spends on commits, each of which rewrites much state


class JudgeStage:
    """Runs a judge for each assigned partition of the summaries topic, and commits what they give."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        bootstrap: BootstrapData,
        operated: bool = True,
        before: "JudgeStage | None" = None,
    ) -> None:
        """`operated` says that there is a windows topic to write to. `before` had the client's last assignment."""
        self._client, self._settings, self._stats = client, settings, client.stats
        self._interval = settings.kafka.commit_interval / 1000
        checkpoints = client.rewind()
        kept = before._hand_over(checkpoints) if before else {}
        self._tasks = {
            where: kept.get(where) or PartitionTask(client, where, checkpoint, settings, bootstrap, operated)
            for where, checkpoint in checkpoints.items()
        }
        for where, task in self._tasks.items():
            client.seek(where, task.position)
        self._warnings = LossWarnings(settings.topics.scored)
        self._committed = self._all_committed = self._reported = client.monotonic()
        self._commit_seconds = 0.0  # that the last one took
        self._failed: set[str] = before._failed if before else set()
        self._silent = False
        self._forget_moved()
        self._report()

    def step(self) -> None:
        client, tasks = self._client, self._tasks.values()
        busy = [partition for partition, task in self._tasks.items() if task.busy]
        client.pause_only(busy)
        for partition, records in client.poll(5 if busy else 100).items():
            self._tasks[partition].add(records)
            self._stats.hear()
        for task in (task for task in tasks if task.busy):
            with in_turn():
                for output in task.work():
                    task.hold(output)
        self._stats.frontier = min((task.frontier for task in tasks), default=None)
        if due := self._due():
            self._commit(due)
        if client.monotonic() >= self._reported + self._interval:
            self._report()

    def commit(self) -> None:
        self._commit(self._tasks)

    def _commit(self, tasks: Mapping[Partition, PartitionTask]) -> None:
        """Judges are independent, so those that have much to write need not share a transaction."""
        start, positions = self._client.monotonic(), self._client.positions()
        records: list[Record] = []
        included: list[Partition] = []
        size = 0
        for where, task in tasks.items():
            included.append(where)
            for record in (rest := task.release(positions[where])):
                records.append(record)
                if (size := size + len(record.value or b"")) >= _TRANSACTION_BYTES:
                    self._send(chain(records, rest), included)
                    records, included, size = [], [], 0
                    break
        if included:
            self._send(records, included)
        self._forget_moved()
        self._committed = self._client.monotonic()
        self._commit_seconds = self._committed - start
        if len(tasks) == len(self._tasks):
            self._all_committed = self._committed

    def _send(self, records: Iterable[Record], partitions: list[Partition]) -> None:
        self._client.commit(records, {where: self._tasks[where].checkpoint for where in partitions})
        for where in partitions:
            for output in (news := self._tasks[where].news):
                _announce(output)
            news.clear()
        self._count([self._tasks[where].judge for where in partitions])

    def _due(self) -> Mapping[Partition, PartitionTask]:
        """The tasks to commit now. Each commit rewrites a task's open windows, so one with no news can wait."""
        tasks, now = self._tasks, self._client.monotonic()
        if now >= self._all_committed + self._interval * LAZY_COMMITS:
            return tasks
        if not_noted := {where: task for where, task in tasks.items() if not task.noted}:
            return not_noted
        if now < self._committed + self._interval:
            return {}
        if sum(len(task.held) for task in tasks.values()) >= _MOST_HELD:
            return tasks
        if any(task.busy for task in tasks.values()) and now < self._committed + self._commit_seconds / _COMMIT_SHARE:
            return {}
        return {where: task for where, task in tasks.items() if task.urgent}

    def _hand_over(self, checkpoints: Mapping[Partition, Checkpoint]) -> dict[Partition, PartitionTask]:
        """The tasks that can go on. The others are let go, to make room for those that must be restored."""
        tasks, self._tasks = self._tasks, {}
        return {
            where: task for where, task in tasks.items() if where in checkpoints and task.stands_at(checkpoints[where])
        }

    def _count(self, judges: list[Judge]) -> None:
        """Adds what these have just committed to the statistics."""
        stats = self._stats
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
        stats.judged, stats.model_events, stats.model_labels = stats.judged + outcomes, events, labels

    def _forget_moved(self) -> None:
        """Leaves the statistics with only the models and partitions that are here."""
        stats = self._stats
        here = {"", *(status.model for task in self._tasks.values() for status in task.statuses)}
        stats.model_events = Counter({model: count for model, count in stats.model_events.items() if model in here})
        stats.model_labels = Counter({key: count for key, count in stats.model_labels.items() if key[0] in here})
        stats.judged_until = {number: task.committed_until for (_, number), task in self._tasks.items()}

    def _report(self) -> None:
        """What is not yet committed may be shown, since doing it again would give the same."""
        stats, judges = self._stats, [task.judge for task in self._tasks.values()]
        stats.statuses = [status for task in self._tasks.values() for status in task.statuses]
        stats.stalled = max((judge.stalled for judge in judges), default=0)
        self._log_failures({model: failure.error for judge in judges for model, failure in judge.failures.items()})
        self._log_silence(min((status.silence for status in stats.statuses), default=0))
        ends = self._client.ends()
        stats.lag = {
            where: max(0, ends[where].stable - self._tasks[where].unjudged(position))
            for where, position in self._client.positions().items()
        }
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


def _announce(output: News) -> None:
    about = {"model": output.command.model if isinstance(output, Applied) else output.model}
    if isinstance(output, Applied):
        command, outcome = output.command, "refused" if output.refused else "applied"
        log.info("`%s` by %s was %s: %s", command.kind, command.by, outcome, output.summary, extra=about)
    elif isinstance(output, DriftEvent):
        level = logging.WARNING if output.verdict.alarm else logging.INFO
        about |= {"incident": output.incident}
        log.log(level, "Incident %s (%s): %s", output.type, output.severity, output.summary, extra=about)
