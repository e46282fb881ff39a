"""What a rule is given, and what it answers."""

from dataclasses import dataclass
from typing import Protocol

from streamdrift.baseline.version import VersionScale
from streamdrift.drift.sequential.pools import Pools
from streamdrift.drift.sequential.runs import Runs
from streamdrift.drift.sequential.tracker import Tracker
from streamdrift.outputs import Signal
from streamdrift.windows.counts import WindowCounts


@dataclass(frozen=True)
class Decision:
    """What a rule makes of one window. A time says since when something has been out of line."""

    runs: Runs  # for the rule to be given again with the next window
    signals: dict[str, Signal]
    scores_since: int | None
    forest_since: int | None
    judges_inputs: bool  # whether a segment, or a broken feature, is an alarm by itself


class Rule(Protocol):
    """Decides whether the scores have moved, and whether the domain classifier has found anything."""

    def decide(self, runs: Runs, window: WindowCounts, scale: VersionScale, pools: Pools, tracker: Tracker) -> Decision:
        """It must update the tracker, whose alarms name the features under any rule."""
