"""What a judge stores of itself, apart from its models."""

from streamdrift.engine.judge.clock import Clock
from streamdrift.engine.losses import Losses
from streamdrift.engine.messages import PartitionWatermark, Source
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME


class JudgeState(Stored, frozen=True):
    """How far event time has come in each source and for each model."""

    at: int = NO_TIME  # the wall clock of the latest `Progress`
    sources: list[tuple[Source, int]] = []  # each with the wall time at which it was last said to exist
    marks: list[PartitionWatermark] = []
    topic_clock: Clock | None = None
    clocks: dict[str, Clock] = {}  # by model
    labels: int = 0  # how many have arrived
    unsettled: bool = False  # whether `advance` has yet to run to its end after the last `Progress`
    losses: Losses = {}  # of the events that it has refused
    unchecked: bool = False  # whether its models were judged by a release that let event time pass the wall clock
