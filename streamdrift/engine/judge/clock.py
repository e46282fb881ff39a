"""Event time across all partitions: the instant that every one of them has passed."""

from collections.abc import Collection

from msgspec import Struct

from streamdrift.engine.messages import PartitionWatermark
from streamdrift.times import NO_TIME

FOREVER = -NO_TIME


class Clock(Struct, forbid_unknown_fields=True):
    idle: int  # the silence after which a partition with no lag is not waited for
    time: int = NO_TIME
    rest: tuple[int, int] = (NO_TIME, 0)  # event time and wall time when all partitions last fell silent
    proposal: tuple[int, int] | None = None  # an event time, and the wall time at which it was reached

    def advance(self, marks: Collection[PartitionWatermark]) -> None:
        """`marks` holds the latest of every source."""
        reach = min(self.frontier(marks), labels_read(marks))
        resting = [mark for mark in marks if self._resting(mark)]
        if not resting:
            self.time, self.proposal = max(self.time, reach), None
            return
        # A resting partition may have filled since its mark, so a step stands only once each is seen resting again.
        if self.proposal and all(mark.at > self.proposal[1] for mark in resting):
            self.time, self.proposal = max(self.time, min(reach, self.proposal[0])), None
        if not self.proposal:
            self.proposal = reach, max(mark.at for mark in marks)

    def frontier(self, marks: Collection[PartitionWatermark]) -> int:
        """How far the scored topic has come: to its slowest partition or, if all are idle, on from its last event."""
        scored = [mark for mark in marks if not mark.source.labels]
        if busy := [mark.watermark for mark in scored if not self._resting(mark)]:
            return min(busy)
        stopped, now = max(mark.at_rest for mark in scored), min(mark.at for mark in scored)
        if stopped > self.rest[0]:
            self.rest = stopped, max(mark.at - (mark.quiet or 0) for mark in scored)
        return NO_TIME if stopped == NO_TIME else stopped + max(0, now - self.rest[1])

    def _resting(self, mark: PartitionWatermark) -> bool:
        return mark.quiet is not None and (mark.source.labels or mark.quiet >= self.idle)


def labels_read(marks: Collection[PartitionWatermark]) -> int:
    """The instant before which every label on the topic has been read."""
    return min((mark.watermark for mark in marks if mark.source.labels and mark.quiet is None), default=FOREVER)
