"""Both stages wired together in one process, as replays and tests run them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from streamdrift.config import Settings
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.judge.model_windows import Output
from streamdrift.engine.messages import Progress, Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.batch import Batch, Reason
from streamdrift.times import NO_TIME

ONLY = Source(False, 0)


class Local:
    """The input is finite, so a source is never idle: it is waited for until it is `exhausted`."""

    def __init__(self, settings: Settings, seeds: BootstrapData, now: int, sources: Sequence[Source] = (ONLY,)) -> None:
        """`now` stands in for the timestamp of a record that has none."""
        self.summariser = Summariser(settings, dict.fromkeys(sources, ""), now)
        self.judge = Judge(settings, seeds, {})
        self._now, self._sources, self._unread = now, sources, set(sources)
        self._end = NO_TIME
        self._refused: Counter[Reason] = Counter()

    def add(self, batch: Batch, source: Source = ONLY) -> np.ndarray:
        """Returns a `Reason` for each record, zero if it counts."""
        reason = self.summariser.add(source, batch, self._now)
        if not source.labels:
            self._end = int(batch.time.max(where=reason == 0, initial=self._end))
            self._refused.update({Reason(code): int(n) for code, n in enumerate(np.bincount(reason)) if code and n})
        return reason

    def exhausted(self, source: Source) -> None:
        self._unread.discard(source)

    def advance(self) -> Iterator[Output]:
        """Judges the windows that every source has passed."""
        self._deliver()
        for outputs in self.judge.advance():
            yield from outputs

    def finish(self) -> Iterator[Output]:
        self._deliver()
        for outputs in self.judge.finish(self._end):
            yield from outputs

    @property
    def outcomes(self) -> Counter[Reason]:
        """What became of the scored records; `Reason.NONE` counts the summarised."""
        outcomes = self._refused.copy()
        for (_, reason), count in self.judge.events.items():
            outcomes[reason] += count
        return outcomes

    def _deliver(self) -> None:
        *messages, progress = self.summariser.flush(self._now, self._sources, ())
        assert isinstance(progress, Progress)
        # An exhausted source has passed every event that there is.
        marks = [m if m.source in self._unread else replace(m, watermark=self._end) for m in progress.marks]
        for message in (*messages, replace(progress, marks=marks)):
            self.judge.receive(message)
