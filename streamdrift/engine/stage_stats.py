"""What a running stage shows of itself to the metrics and the health checks."""

import time
from collections import Counter
from dataclasses import dataclass, field

from streamdrift.engine.judge.judge import Status
from streamdrift.engine.losses import Losses
from streamdrift.ingest.reasons import Reason
from streamdrift.times import NO_TIME


@dataclass
class StageStats:
    """Only its stage writes, and always by replacing a value whole, so other threads may read at any time.

    Counts of records cover committed work only.
    """

    beaten: float = field(default_factory=time.monotonic)  # when the stage's loop last came round
    ready: bool = False  # whether it has joined its group and Kafka answers
    commits: int = 0
    failures: int = 0
    lag: dict[tuple[str, int], int] = field(default_factory=dict)  # offsets, by topic and partition
    gaps: dict[str, int] = field(default_factory=dict)  # offsets deleted unread, by topic
    losses: Losses = field(default_factory=dict)  # the events that it has left out

    # The first stage.
    read: dict[str, Counter[Reason]] = field(default_factory=dict)  # by topic; `Reason.NONE` for those passed on
    unreadable_labels: int = 0  # in events that were passed on

    # The second stage.
    judged: Counter[Reason] = field(default_factory=Counter)  # what became of the events that were passed on
    model_events: Counter[str] = field(default_factory=Counter)
    model_labels: Counter[tuple[str, str]] = field(default_factory=Counter)  # by model and outcome
    statuses: list[Status] = field(default_factory=list)
    heard: float = field(default_factory=time.monotonic)  # when a message last came from the first stage
    frontier: int | None = NO_TIME  # of its slowest judge; None if it has none
    stalled: int = 0  # the longest `Judge.stalled`
    failed: set[str] = field(default_factory=set)  # the models that are set aside
    judged_until: dict[int, int] = field(default_factory=dict)  # by partition, when the last judged message was written
    retention: int | None = None  # of the summaries topic, if it is finite

    def beat(self) -> None:
        self.beaten = time.monotonic()

    def hear(self) -> None:
        self.heard = time.monotonic()
