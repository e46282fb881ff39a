"""What one window has shown without labels."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from streamdrift.labels.shift import ScoreShift
from streamdrift.outputs import MovedFeature, MovedSegment, Signal
from streamdrift.outputs.slices import Slice


class Cause(NamedTuple):
    """A reason for an alarm.

    A `feature` is blamed for the scores, a `release` answers for a feature, and a `broken` one is an alarm by itself.
    """

    kind: Literal["scores", "segment", "feature", "release", "broken", "limit"]
    name: str
    since: int
    slight: bool = False  # for a feature that is blamed: whether it could not have moved the scores alone

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def is_feature(self) -> bool:
        return self.kind in ("feature", "release", "broken")


class FlagChange(NamedTuple):
    """The change in the log odds of being flagged."""

    estimate: float = 0.0
    least: float = 0.0  # the end of its interval that is nearer zero; zero if the interval holds that


@dataclass(frozen=True)
class Findings:
    """What the verdict, and the published window, need of the tests."""

    shift: ScoreShift
    signals: dict[str, Signal] = field(default_factory=dict)
    features: list[MovedFeature] = field(default_factory=list)  # the one most to blame first
    segments: list[MovedSegment] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    inputs_since: int | None = None  # when the features began to move, whether or not that is a cause
    burst: int | None = None
    flag_change: FlagChange = field(default_factory=FlagChange)
    broken_share: float = 0.0  # the most events in which a feature that matters is broken
    unusual: bool = False  # whether its scores are out of line, be it for the first window
    testable: bool = True  # False for a release of which nothing can be tested yet

    @property
    def quiet(self) -> bool:
        return not self.unusual and not self.causes
