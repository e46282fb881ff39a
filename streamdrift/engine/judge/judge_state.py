"""What a judge stores of itself, apart from its models."""

from streamdrift.engine.judge.clock import Clock
from streamdrift.engine.messages import PartitionWatermark, Source
from streamdrift.stored import Stored


class JudgeState(Stored, frozen=True):
    """How far event time has come in each source."""

    sources: list[Source] = []
    marks: list[PartitionWatermark] = []
    clocks: list[Clock] = []
    labels: int = 0  # how many have arrived
    unsettled: bool = False  # whether `advance` has yet to run to its end after the last `Progress`
