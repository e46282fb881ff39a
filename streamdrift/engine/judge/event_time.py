"""A judge's view of event time: the sources that exist, the latest mark of each, and the clocks that they move."""

from collections.abc import Collection
from copy import copy

from streamdrift.config import Settings
from streamdrift.engine.judge.clock import Clock, labels_read, model_reach, topic_reach
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.messages import PartitionWatermark, Progress, model_key
from streamdrift.times import NO_TIME, SECOND

_STALE_METADATA = 10 * SECOND  # for which one copy may not know of a partition that another does


class EventTime:
    """Moves each model's clock as `Progress` comes."""

    def __init__(self, settings: Settings, state: JudgeState) -> None:
        self._settings, self.at = settings, state.at
        self._sources = dict(state.sources)
        self._marks = {mark.source: mark for mark in state.marks}
        self.topic = copy(state.topic_clock) or Clock()
        self._clocks = {model: copy(clock) for model, clock in state.clocks.items()}

    def clock(self, model: str) -> Clock:
        return self._clocks.setdefault(model, Clock())

    def advance(self, progress: Progress, models: Collection[str], hurried: bool) -> bool:
        """False while some source has yet to be heard from. A `hurried` judge has no room for more open windows."""
        self._note(progress)
        self._clocks = {model: self.clock(model) for model in models}
        marks, scored = list(self._marks.values()), self._scored
        if not self._heard_from_all or any(mark.quiet is None for mark in scored):
            self.topic.note_input(self.at)
        if not self._heard_from_all:
            return False
        self.topic.advance(topic_reach(scored, self._settings.window.idle), marks)
        for model, clock in self._clocks.items():
            idle = self._settings.model(model).window.idle
            clock.advance(model_reach(model_key(model), scored, idle, clock.time, self.topic.time, hurried), marks)
        return True

    @property
    def frontier(self) -> int:
        """The event time of the slowest partition that is being waited for; a new one counts from where it joined."""
        reach = topic_reach(self._scored, self._settings.window.idle).time if self._heard_from_all else NO_TIME
        return max(self.topic.time, reach)

    @property
    def labels_read(self) -> int:
        return labels_read(self._marks.values())

    @property
    def silence(self) -> int:
        """How long the whole scored topic has had no event and nothing unread, by the wall clock."""
        return min((mark.quiet or 0 for mark in self._scored), default=0)

    def state(self) -> JudgeState:
        return JudgeState(
            at=self.at,
            sources=sorted(self._sources.items()),
            marks=list(self._marks.values()),
            topic_clock=copy(self.topic),
            clocks={model: copy(clock) for model, clock in self._clocks.items()},
        )

    @property
    def _scored(self) -> list[PartitionWatermark]:
        return [mark for mark in self._marks.values() if not mark.source.labels]

    @property
    def _heard_from_all(self) -> bool:
        return len(self._marks) == len(self._sources) and bool(self._scored)

    def _note(self, progress: Progress) -> None:
        """A partition that no copy lists any more has gone with its topic."""
        self.at = progress.at
        listed = self._sources | dict.fromkeys(progress.sources, progress.at)
        self._sources = {
            source: at
            for source, at in listed.items()
            if at + _STALE_METADATA >= progress.at and (self._settings.topics.labels or not source.labels)
        }
        marks = self._marks | {mark.source: mark for mark in progress.marks}
        self._marks = {source: marks[source] for source in sorted(self._sources) if source in marks}
