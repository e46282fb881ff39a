"""The second stage of a replay, which moves its models to worker processes when that would save time.

The models are dealt out to a fixed number of judges, as `run` deals them out to partitions, whatever the number of
cores. A judge moves by its stored state, as at a restart. So neither the cores nor the moment can change an output.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamdrift.backtest.parallel.shards import Mail, Seeds, Shards
from streamdrift.backtest.parallel.workers import Worker
from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Status
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.messages import Message, addressee
from streamdrift.ingest.reasons import Reason
from streamdrift.outputs.operations import Applied
from streamdrift.windows.summary import Summary

JUDGES = 16  # more workers than this would wait for the one process that reads the input
# Workers take about half a second to start, so they are started only once a replay has taken so many seconds, and looks
# like taking so many more.
_SPENT_SECONDS, _WORTH_SECONDS = 0.7, 2.0
_WINDOW_ROWS = 2000  # judging a window has a fixed cost, of about that of so many sampled events
_BACKLOG = 16  # batches that a worker may be behind, which bounds the memory of their summaries


class Backtest(NamedTuple):
    """What the judges need to know of the replay that they serve."""

    files: BootstrapData
    seeds: Seeds
    cores: int
    done: Callable[[], float]  # the share of the input that has been read


def worth_moving(spent: float, done: float) -> bool:
    """After so many seconds of CPU, for this share of the input."""
    return spent >= _SPENT_SECONDS and done > 0 and spent * (1 - done) / done >= _WORTH_SECONDS


@dataclass
class _Post:
    """A worker, the judges that it has, and its answers that are still to be collected."""

    worker: Worker
    numbers: set[int] = field(default_factory=set)
    answers: deque[Future[list[Output]]] = field(default_factory=deque)

    def own(self, mail: Mail) -> Mail:
        return [(number, message) for number, message in mail if number is None or number in self.numbers]

    def collect(self, left: int) -> Iterator[list[Output]]:
        """The answers that have come. It waits for more until at most so many are `left`."""
        while self.answers and (self.answers[0].done() or len(self.answers) > left):
            yield self.answers.popleft().result()


class Judges:
    """Stands in for one `Judge`. Outputs keep their order within a model, and may come some batches later."""

    def __init__(self, settings: Settings, backtest: Backtest) -> None:
        self._settings, self._backtest = settings, backtest
        self._here: Shards | None = Shards(settings, backtest.seeds.following(backtest.files), JUDGES)
        self._posts: list[_Post] = []
        self._numbers: dict[str, int] = {}  # of each model's judge
        self._mail: Mail = []
        self._began = time.thread_time()
        self._work = Counter[int | None]()  # that each judge has been given, in sampled events
        self._applied: set[str] = set()  # the ids of the commands that were followed here
        # These three are known once it has finished.
        self.events: Counter[tuple[str, Reason]] = Counter()
        self.labels: Counter[tuple[str, str]] = Counter()
        self._statuses: list[Status] = []

    def receive(self, message: Message) -> None:
        model = addressee(message)
        number = None if model is None else self._numbers.setdefault(model, len(self._numbers) % JUDGES)
        self._mail.append((number, message))
        if isinstance(message, Summary):
            self._work[number] += _WINDOW_ROWS + len(message.sample)

    def advance(self) -> Iterator[list[Output]]:
        mail, self._mail = self._mail, []
        if self._here:
            yield (outputs := self._here.advance(mail))
            self._applied.update(each.command.id for each in outputs if isinstance(each, Applied))
            self._consider_moving(self._here)
            return
        for post in self._posts:
            post.answers.append(post.worker.call(Shards.advance, post.own(mail)))
        for post in self._posts:
            yield from post.collect(_BACKLOG)

    def finish(self, end: int, judged: Mapping[str, int]) -> Iterator[list[Output]]:
        if self._here:
            endings = [self._here.finish(self._mail, end, judged)]
        else:
            asked = [post.worker.call(Shards.finish, post.own(self._mail), end, judged) for post in self._posts]
            for post in self._posts:
                yield from post.collect(0)
            endings = [ending.result() for ending in asked]
        for outputs, accounts, statuses in endings:
            yield outputs
            self._statuses += statuses
            for events, labels in accounts:
                self.events += events
                self.labels |= labels  # labels that name no model went to every judge, and are dropped only once
        self.events = Counter(dict(sorted(self.events.items())))

    def status(self) -> list[Status]:
        return sorted(self._statuses, key=lambda status: status.model)

    def close(self) -> None:
        while self._posts:
            self._posts.pop().worker.close()

    def _consider_moving(self, here: Shards) -> None:
        """Judging goes on here while the workers start, and to the end if one of them cannot."""
        workers = min(self._backtest.cores, len(self._numbers), JUDGES)
        if not self._posts and workers > 1 and worth_moving(time.thread_time() - self._began, self._backtest.done()):
            with suppress(OSError):
                for _ in range(workers):
                    self._posts.append(_Post(Worker(Shards, self._settings)))
        starts = [post.worker.ready for post in self._posts]
        if starts and all(start.done() and not start.exception() for start in starts):
            self._move(here)

    def _move(self, here: Shards) -> None:
        """The costliest judge first, each to the worker that has least so far. Those with no model go round."""
        packed, self._here = here.pack(), None
        in_use, loads = range(min(len(self._numbers), JUDGES)), [0] * len(self._posts)
        for number in sorted(in_use, key=lambda number: -self._work[number]):
            lightest = loads.index(min(loads))
            loads[lightest] += self._work[number]
            self._posts[lightest].numbers.add(number)
        for number in range(len(in_use), JUDGES):
            self._posts[number % len(self._posts)].numbers.add(number)
        seeds = self._backtest.seeds
        seeds = replace(seeds, commands=[each for each in seeds.commands if each.command.id not in self._applied])
        for post in self._posts:
            post.answers.append(post.worker.call(Shards.unpack, {each: packed[each] for each in post.numbers}, seeds))
