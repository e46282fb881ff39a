"""A model's event time: the instant that it has passed in every partition that is worth waiting for."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from streamdrift.engine.messages import ModelProgress, PartitionWatermark
from streamdrift.times import DAY, FOREVER, MINUTE, NO_TIME

_DISORDER_MARGIN = 2  # the next straggler may be further behind than the last
_HURRIED_IDLE = MINUTE  # stands in for `window.idle` while waiting longer would overflow the judge's memory
_BACKFILL_PAUSE = MINUTE  # after which a backfill is taken to have ended
_LEFT_BEHIND = DAY  # a partition this far behind a model's event time is not waited for, nor is a silent model


class Reach(NamedTuple):
    """How far the latest marks let event time go."""

    time: int
    skipped: list[PartitionWatermark]  # the drained partitions that were not waited for


class Clock(Struct, forbid_unknown_fields=True):
    """The event time of one model, or of the scored topic as a whole."""

    time: int = NO_TIME
    proposal: tuple[int, int] | None = None  # an event time, and the wall time at which it was reached
    waiting: tuple[int, int] | None = None  # the first and last wall times with input since `time` last moved

    def advance(self, reach: Reach, marks: Collection[PartitionWatermark]) -> None:
        """`marks` holds the latest of every source."""
        before, time = self.time, min(reach.time, labels_read(marks))
        skipped = reach.skipped + [mark for mark in marks if mark.source.labels and mark.quiet is not None]
        if not skipped:
            self.time, self.proposal = max(self.time, time), None
        else:
            # A partition may have filled since its mark, so a step stands only once each is seen drained again.
            if self.proposal and all(mark.at > self.proposal[1] for mark in skipped):
                self.time, self.proposal = max(self.time, min(time, self.proposal[0])), None
            if not self.proposal:
                self.proposal = time, max(mark.at for mark in marks)
        if self.time > before:
            self.waiting = None

    def note_input(self, now: int) -> None:
        """Events have been read, or are waiting to be."""
        self.waiting = self.waiting[0] if self.waiting else now, now

    @property
    def stalled(self) -> int:
        """For how long input has been coming while event time stood still, by the wall clock."""
        return max(0, self.waiting[1] - self.waiting[0]) if self.waiting else 0


def topic_reach(scored: Sequence[PartitionWatermark], idle: int) -> Reach:
    """To the slowest partition that has lag, or that shares a model with another and is not idle.

    If there is none, it is to the fastest, and on from there by the time that passes.
    """
    partitions = Counter(key for mark in scored for key in mark.models)
    waited_for, skipped = [], []
    for mark in scored:
        holds_others = mark.watermark != NO_TIME and any(partitions[key] > 1 for key in mark.models)
        if mark.quiet is None or (mark.quiet < idle and holds_others):
            waited_for.append(mark.watermark)
        else:
            skipped.append(mark)
    latest = max(scored, key=lambda mark: mark.watermark)
    furthest = max(latest.watermark, _after_silence(latest.watermark, latest, idle))
    return Reach(min(waited_for, default=furthest), skipped)


def model_reach(
    key: int, scored: Sequence[PartitionWatermark], idle: int, clock: int, topic_clock: int, hurried: bool
) -> Reach:
    """How far the model with this key has come. `clock` is its event time so far, and `topic_clock` the topic's."""
    patience = min(idle, _HURRIED_IDLE) if hurried else idle
    known = [(mark, own) for mark in scored if (own := mark.models.get(key))]
    active = [
        (mark, own)
        for mark, own in known
        if own.absence + (mark.quiet or 0) < patience
        and (mark.quiet is None or not NO_TIME < own.watermark < clock - idle - _LEFT_BEHIND)
    ]
    bounds = [_bound(mark, own, patience) for mark, own in active]
    if not active:
        bounds.append(_while_silent(known, idle, topic_clock))
    # Unread records may bring the model to a partition that lacks it, as far behind that one as it is elsewhere.
    lag = max((mark.watermark - own.watermark for mark, own in active), default=0)
    waited_for, skipped = {mark.source for mark, _ in active}, []
    for mark in scored:
        if mark.source in waited_for:
            continue
        if mark.quiet is not None and not _backfilling(mark, idle):
            skipped.append(mark)
        else:
            time = mark.watermark - lag - (patience if mark.backlog and key in mark.models else 0)
            bounds.append(_bound(mark, ModelProgress(time, time), patience))
    return Reach(min(bounds), skipped)


def labels_read(marks: Collection[PartitionWatermark]) -> int:
    """The instant before which every label on the topic has been read."""
    return min((mark.watermark for mark in marks if mark.source.labels and mark.quiet is None), default=FOREVER)


def _backfilling(mark: PartitionWatermark, idle: int) -> bool:
    """Whether old events are being written to it, so that seconds between partitions may be days of event time."""
    return (mark.quiet or 0) < min(idle, _BACKFILL_PAUSE) and NO_TIME < mark.watermark < mark.received - idle


def _bound(mark: PartitionWatermark, own: ModelProgress, idle: int) -> int:
    """How far a partition that is waited for lets the model's event time go."""
    read_until = mark.at if mark.quiet is not None else mark.received
    # No event that was delayed by less than `idle` is still to come before this.
    certain = own.watermark if read_until == NO_TIME else min(own.watermark, read_until - idle)
    # At the head of a topic, verdicts wait only for the disorder that has been seen. A backlog is in no hurry.
    likely = NO_TIME if mark.backlog else own.watermark - _DISORDER_MARGIN * own.disorder
    return min(max(certain, likely), mark.at)


def _while_silent(known: Sequence[tuple[PartitionWatermark, ModelProgress]], idle: int, topic_clock: int) -> int:
    """A silent model goes on from where it was last seen, staying `idle` behind for a batch that may yet come."""
    time = topic_clock - idle - _LEFT_BEHIND
    if known:
        mark, own = max(known, key=lambda pair: pair[1].at_rest)
        time = max(time, own.watermark, _after_silence(own.at_rest, mark, idle))
        time = min(time, mark.at - idle)
    return time


def _after_silence(time: int, mark: PartitionWatermark, idle: int) -> int:
    return NO_TIME if time == NO_TIME else time + (mark.quiet or 0) - idle
