"""Both stages wired together in one process, as replays and tests run them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge, Status
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.messages import Message, PartitionWatermark, Progress, Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.reasons import Reason
from streamdrift.times import FOREVER, NO_TIME

ONLY = Source(False, 0)


class Judging(Protocol):
    """What `Local` asks of a `Judge`."""

    events: Counter[tuple[str, Reason]]
    labels: Counter[tuple[str, str]]

    def receive(self, message: Message) -> None: ...

    def advance(self) -> Iterator[list[Output]]: ...

    def finish(self, end: int, judged: Mapping[str, int]) -> Iterator[list[Output]]: ...

    def status(self) -> list[Status]: ...


class Local:
    """Both stages on a finite input. It has no clock, so a source is waited for until it is `exhausted`."""

    def __init__(
        self,
        settings: Settings,
        bootstrap: BootstrapData,
        sources: Sequence[Source] = (ONLY,),
        judge: Judging | None = None,
    ) -> None:
        """A `judge` that is given has its own `bootstrap`."""
        self.summariser = Summariser(settings, dict.fromkeys(sources, ""), FOREVER)
        self.judge = judge or Judge(settings, bootstrap, {})
        self._sources, self._unread = sources, set(sources)
        self._settings, self._end = settings, NO_TIME
        self._refused: Counter[Reason] = Counter()

    def add(self, batch: Batch, source: Source = ONLY, set_aside: np.ndarray | None = None) -> np.ndarray:
        """Returns a `Reason` for each record, zero if it counts. `set_aside` holds those that `run` gave them."""
        reason = self.summariser.add(source, batch, FOREVER, set_aside=set_aside)
        if not source.labels:
            self._end = int(batch.time.max(where=reason == 0, initial=self._end))
            self._refused.update({Reason(code): int(n) for code, n in enumerate(np.bincount(reason)) if code and n})
        return reason

    def exhausted(self, source: Source) -> None:
        self._unread.discard(source)

    def wait_until(self, time: int) -> None:
        """Lets event time go on past the last event, to the end of the window in which this time lies."""
        sizes = [
            each.window.size for each in (self._settings, *self._settings.models.values()) if not each.window.counted
        ]
        ends = [(time // size + 1) * size for size in sizes if time // size > self._end // size]
        self._end = max([self._end, *ends])

    def advance(self) -> Iterator[Output]:
        """Judges the windows that every source has passed."""
        self._deliver()
        for outputs in self.judge.advance():
            yield from outputs

    def finish(self, judged: Mapping[str, int] = {}) -> Iterator[Output]:
        """`judged` says how far `run` had judged each model, which may be past the last event."""
        self._deliver()
        for outputs in self.judge.finish(self._end, judged):
            yield from outputs

    @property
    def outcomes(self) -> Counter[Reason]:
        """What became of the scored records; `Reason.NONE` counts the summarised."""
        outcomes = self._refused.copy()
        for (_, reason), count in self.judge.events.items():
            outcomes[reason] += count
        return outcomes

    def _deliver(self) -> None:
        *messages, progress = self.summariser.flush(FOREVER, self._sources, (), self._unread)
        assert isinstance(progress, Progress)
        # An exhausted source has passed every event that there is.
        marks = [
            mark if mark.source in self._unread else PartitionWatermark(mark.source, FOREVER, self._end)
            for mark in progress.marks
        ]
        for message in (*messages, replace(progress, marks=marks)):
            self.judge.receive(message)
