"""How a model's events are judged, and when it gets a plan."""

from dataclasses import field
from typing import Annotated, Literal

from streamdrift.config.kinds import File, number, whole
from streamdrift.config.section import Section
from streamdrift.config.values import (
    Length,
    Limits,
    Moment,
    Size,
    Wait,
    Zone,
)
from streamdrift.times import DAY, HOUR, MINUTE, Duration


class LabelSettings(Section):
    """How long labels take, and what their absence means."""

    maturity: Wait = Duration(30 * DAY)
    """How long a window waits for labels, unless all its events have one."""
    absent: Literal["unknown", "negative", "negative_unless_flagged"] = "unknown"
    """What no label by then means."""
    budget: Annotated[int, whole(least=10_000)] = 50_000_000
    """The most events whose ids are kept for labels to be joined to. Past it, a random share is kept."""


class WindowSettings(Section):
    """How events are cut into windows, and when a window closes."""

    size: Size = Duration(HOUR)
    """A duration, or a number of events."""
    lateness: Wait = Duration(MINUTE)
    """How long a window stays open past its end, in event time."""
    idle: Length = Duration(90 * MINUTE)
    """How long windows wait for a silent partition or model: the longest stall, or gap between batches."""
    min_events: Annotated[int, whole(least=1)] = 30
    """A window with fewer events is insufficient."""
    timezone: Zone = "UTC"
    """The zone of times without an offset, and of the daily and weekly rhythm."""

    @property
    def counted(self) -> bool:
        return not isinstance(self.size, Duration)

    def check(self) -> None:
        if self.counted and self.size < self.min_events:
            raise ValueError(
                f"a size of {self.size} events is below min_events ({self.min_events}), so no window could be judged: "
                f"raise window.size, give it a unit ({self.size}m), or lower window.min_events"
            )


class ReferenceSettings(Section):
    """What counts as normal."""

    windows: Annotated[int, whole(least=2, most=5000)] = 168
    """How many judgeable windows make the reference."""
    since: Moment | None = None
    """Start the reference here: how a new normal is accepted."""
    file: File | None = None
    """Take the reference from this file of scored events."""
    folds: Annotated[int, whole(least=2, most=100)] = 10
    """How many random folds stand in for windows when that file has no times."""


class AlertSettings(Section):
    """When a change becomes a verdict."""

    rule: Literal["calibrated", "classic"] = "calibrated"
    """How signals become verdicts."""
    false_alarm_rate: Annotated[float, number(above=0, most=0.1)] = 0.001
    """The most that the share of harmless windows in alarm may be, under calibrated."""
    min_effect: Annotated[float, number(least=0, most=2)] = 0.12
    """The smallest change that matters, in standard deviations, under calibrated."""
    limits: Limits = field(default_factory=dict, hash=False)
    """Fixed bounds on the last 24 hours, such as {flag_rate: [0.001, 0.008]}. Passing one pages."""
    examples: Annotated[int, whole(least=0, most=100)] = 0
    """How many event ids a drift event lists. Ids may be personal, so none by default."""
    margin: Annotated[float, number(above=0, below=1)] = 0.5
    """The width of the margin: 0.5 is the band from 0.25 to 0.75, moved to the cutoff."""
    deviations: Annotated[float, number(least=0)] = 1.0
    """The N of mean + N SD, under classic."""
    exceeded: Annotated[int, whole(least=1)] = 3
    """The x of x of the last y windows, under classic."""
    of_last: Annotated[int, whole(least=1, most=100)] = 5
    """The y of x of the last y windows, under classic."""

    def check(self) -> None:
        for figure, bounds in self.limits.items():
            given = [bound for bound in bounds if bound is not None]
            if figure != "mean_score" and given[0] < 0:
                raise ValueError(f"limits.{figure} cannot be below 0: write null for a bound that is open")
            if figure == "flag_rate" and given[-1] > 1:
                raise ValueError(f"limits.{figure} is a share, so its bounds lie from 0 to 1: write 0.8% as 0.008")
        if self.exceeded > self.of_last:
            raise ValueError(f"exceeded ({self.exceeded}) is above of_last ({self.of_last}): lower it")


class RetrainingSettings(Section):
    """When retraining plans are made, and from what."""

    period: Length | None = Duration(DAY)
    """How often a plan is made; null turns the job off."""
    history: Annotated[int, whole(least=2, most=365)] = 30
    """How many periods' worth of labels a plan draws on."""
    horizon: Length = Duration(7 * DAY)
    """How long the retrained model will serve."""
    file: File | None = None
    """Labelled history to start from."""
