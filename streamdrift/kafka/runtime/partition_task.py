"""One partition's judge on Kafka, which can outlive a rebalance."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from uuid import uuid4

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge, Status
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.messages import Progress
from streamdrift.engine.state.formats import decode_message
from streamdrift.kafka.client.topics import Layout
from streamdrift.kafka.runtime.client import Checkpoint, Client, Partition, Polled, Record
from streamdrift.kafka.runtime.records.commands import command_in
from streamdrift.kafka.runtime.records.publishing import drift_record, plan_record, windows_record
from streamdrift.kafka.runtime.records.rejections import set_aside_record
from streamdrift.kafka.runtime.records.status import JudgeAccount, status_record
from streamdrift.kafka.runtime.state_store import Store
from streamdrift.outputs import DriftEvent, Notice
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.plans import Plan
from streamdrift.outputs.status import ModelStatus
from streamdrift.times import NO_TIME

log = logging.getLogger(__name__)

News = DriftEvent | Plan | Applied  # windows, unlike these, can wait for a lazy commit

_TURN_SECONDS = 0.2  # a judge's share of work between polls
_OFFSET = "offset"  # kept with the state, since a group's offsets expire and the state does not


class PartitionTask:
    """A judge, the messages that it has yet to see, and all that it has said since its `checkpoint`.

    Every commit has a note that no other has. So if the group's checkpoint is still this one after a rebalance,
    nobody has committed for the partition meanwhile, and the task can go on where it was.
    """

    def __init__(
        self,
        client: Client,
        partition: Partition,
        checkpoint: Checkpoint,
        settings: Settings,
        bootstrap: BootstrapData,
        operated: bool,
    ) -> None:
        """Restores the judge. `operated` says that there is a windows topic to write to."""
        self._client, self._settings, self._number = client, settings, partition[1]
        self._layout, self._operated = Layout.of(settings), operated
        self._store = Store(self._layout.state, self._number)
        stored = self._store.restore(client.table(self._layout.state, self._number))
        self.checkpoint = checkpoint
        self.position = int(stored.pop(_OFFSET, checkpoint[0]))  # from which to poll
        self.judge = Judge(settings, bootstrap, stored, isolate=True)
        self.frontier = self.judge.frontier
        self.committed_until = self.judge.heard  # when the last message before the checkpoint was written
        self.waiting: deque[Polled] = deque()
        self.held: list[Record] = []  # to be published with the next commit
        self.news: list[News] = []  # to be logged after it
        self._account: JudgeAccount | None = None
        self._shown: dict[str, ModelStatus] = {}  # as last committed
        self._statuses: list[Status] | None = None
        self._steps: Iterator[list[Output]] | None = self.judge.advance()  # the last commit may have cut one short
        log.info("The judge stage restored %d models of summaries partition %d.", len(self.statuses), self._number)

    @property
    def busy(self) -> bool:
        return bool(self._steps or self.waiting)

    @property
    def noted(self) -> bool:
        """Until some commit has left a note, the task could not outlive a rebalance."""
        return bool(self.checkpoint[1])

    @property
    def urgent(self) -> bool:
        return bool(self.news or self.judge.set_aside)

    @property
    def statuses(self) -> list[Status]:
        """Made again only after more work."""
        if self._statuses is None:
            self._statuses = self.judge.status()
        return self._statuses

    def stands_at(self, committed: Checkpoint) -> bool:
        """Whether the group's last commit is the one that this task started from, or made."""
        return committed == self.checkpoint and self.noted

    def add(self, records: Sequence[Polled]) -> None:
        self.waiting += records
        self.position = self.waiting[-1].offset + 1 if self.waiting else self.position

    def work(self) -> Iterator[Output]:
        deadline = self._client.monotonic() + _TURN_SECONDS
        while self.busy and self._client.monotonic() < deadline:
            self._statuses = None
            if not self._steps:
                yield from self._receive(self.waiting.popleft().value or b"")
            elif (outputs := next(self._steps, None)) is None:
                self._steps = None
            else:
                yield from outputs

    def hold(self, output: Output) -> None:
        if isinstance(output, Notice):  # it is only logged, so it needs no commit and may come again after a crash
            level = logging.WARNING if output.warning else logging.INFO
            log.log(level, "%s: %s", output.model, output.text, extra={"model": output.model})
            return
        if isinstance(output, News):
            self.news.append(output)
        if isinstance(output, DriftEvent):
            self.held.append(drift_record(self._settings, output))
        elif isinstance(output, Plan):
            self.held.append(plan_record(self._settings, output))
        elif self._operated:
            self.held.append(windows_record(self._layout, output))

    def unjudged(self, position: int) -> int:
        """The offset of the first message that the judge has not had, given the client's position."""
        return self.waiting[0].offset if self.waiting else position

    def release(self, position: int) -> Iterator[Record]:
        """All that must be committed with the new `checkpoint`. If that commit fails, the task is of no more use."""
        self.position, self.checkpoint = position, (self.unjudged(position), uuid4().hex)
        records, self.held, judge = self.held, [], self.judge
        self.committed_until = judge.heard
        state = self._store.records(chain(judge.each_change(), [(_OFFSET, b"%d" % self.checkpoint[0])]))
        records += (set_aside_record(self._settings, events) for events in judge.set_aside)
        judge.set_aside.clear()
        records += self._status_records()
        return chain(state, records)

    def _status_records(self) -> Iterator[Record]:
        """Those that have changed."""
        judge, statuses, topic = self.judge, self.statuses, self._layout.offsets
        stalls = {"": judge.stalled} | {status.model: status.stalled for status in statuses}
        account = JudgeAccount(
            scored=self._settings.topics.scored,
            judged={status.model: status.judged for status in statuses if status.judged != NO_TIME},
            stalled={model: length for model, length in stalls.items() if length},
            failed=sorted(judge.failures),
            losses=judge.losses,
            heard=judge.heard,
        )
        if account != self._account:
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
