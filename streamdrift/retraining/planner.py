"""One model's retraining job."""

from collections.abc import Mapping

from streamdrift.config import ModelSettings
from streamdrift.retraining.records import Plan
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import Summary


class Planner:
    def __init__(self, model: str, settings: ModelSettings, listed: bool, stored: Mapping[str, bytes]) -> None:
        """`listed` says that the user named the features, so none is left out. `stored` is `parts()`, encoded."""

    def add(self, summary: Summary, cutoff: int) -> None:
        """Takes in a closed summary. `cutoff` is the first flagged bin, for events that carry no flag."""

    def label(self, labels: Labels) -> None:
        """Takes in labels from the labels topic that have just taken effect, in order."""

    def plan(self, start: int) -> Plan | None:
        """The plan for the period that starts now."""
        return None

    def parts(self) -> dict[str, object]:
        """The state, as immutable parts. A part is stored again only when another object takes its place."""
        return {}
