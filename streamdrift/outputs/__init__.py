"""What the monitor says. Windows and drift events are published as JSON, exactly as declared here."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from streamdrift.outputs.monthly import Cohort, Stability
from streamdrift.outputs.operations import Applied
from streamdrift.outputs.slices import Slice


class Verdict(StrEnum):
    """One word on one version in one window."""

    REFERENCE = "reference"
    INSUFFICIENT = "insufficient"
    STABLE = "stable"
    VIRTUAL = "virtual"
    SUSPECTED = "suspected"
    CONFIRMED = "confirmed"

    @property
    def alarm(self) -> bool:
        return self in (Verdict.SUSPECTED, Verdict.CONFIRMED)

    @property
    def judged(self) -> bool:
        return self not in (Verdict.REFERENCE, Verdict.INSUFFICIENT)


Severity = Literal["page", "ticket", "info"]
Change = Literal[
    "shifted",
    "spread",
    "went_null",
    "stuck",
    "out_of_range",
    "appeared",
    "new_category",
    "categories",
    "changed_type",
    "joint",
]
Figure = Literal["flag_rate", "mean_score", "events"]
HarmKind = Literal[
    "missed",
    "precision",
    "auc",
    "log_loss",
    "accuracy",
    "recall",
    "bias",
    "median_error",
    "mae",
    "median_absolute_error",
]


class Signal(Struct, frozen=True, omit_defaults=True):
    """One statistic of a window. Where it has an expected level, `value` is its distance from that."""

    value: float
    threshold: float
    exceeded: bool
    observed: float | None = None
    expected: float | None = None
    windows: int = 1  # how many were pooled


def rounded(value: float) -> float:
    """To six digits, which is plenty, and hides the last bits in which two machines may differ."""
    return float(f"{value:.6g}")


def signal(value: float, threshold: float) -> Signal:
    return Signal(rounded(value), rounded(threshold), bool(value > threshold))


class MovedFeature(Struct, frozen=True):
    """A feature that is out of line, and how."""

    name: str
    change: Change
    effect: float  # in standard deviations
    matters: bool  # whether the score follows this feature
    detail: str  # such as "is null in 90% of events (normally 0%)"
    importance: float | None = None  # the AUC that the domain classifier loses without it
    broken: bool = False  # null, of another type, stuck, or piling up outside its range


class MovedSegment(Struct, frozen=True):
    """A segment whose scores are out of line, with the signal that shows it best."""

    name: str
    events: int
    signal: str
    observed: float
    expected: float


class Breach(Struct, frozen=True):
    """A figure of the model's last 24 hours that has passed one of `alerts.limits`."""

    figure: Figure
    value: float
    limit: float


class Performance(Struct, frozen=True):
    """A figure is null where it cannot be known."""

    auc: float | None
    precision: float | None
    recall: float | None


class Realised(Struct, frozen=True):
    """What labels showed about the latest mature windows, beside what had been estimated for them."""

    start: datetime
    end: datetime
    positives: int
    performance: Performance
    estimated: Performance


class RealisedErrors(Struct, frozen=True):
    """What labels showed about the latest mature windows, beside what had been estimated for them."""

    start: datetime
    end: datetime
    labels: int  # of sampled events, on which the figures rest
    figures: dict[str, float]
    estimated: dict[str, float]


class Errors(Struct, frozen=True):
    """The performance of a multiclass or a regression model, as figures by name."""

    estimated: dict[str, float]  # for this window, from its scores alone; empty until the reference has its labels
    realised: RealisedErrors | None


class Interval(Struct, frozen=True):
    """An estimate, with its 95% interval."""

    value: float
    low: float
    high: float


class Provisional(Struct, frozen=True):
    """What the labels so far say of the latest windows that are not mature, allowing for those still to come."""

    start: datetime
    end: datetime
    positives: int  # known so far
    arrived: float  # the share of their positives that should be known by now
    missed: Interval | None  # positives that were not flagged, in the end
    expected_missed: float | None  # by the scores
    precision: Interval | None
    recall: Interval | None


class Money(Struct, frozen=True):
    """Sums of `fields.amount` over a stretch of windows."""

    start: datetime
    end: datetime
    missed: float  # in the positives known so far that were not flagged
    expected: float  # what the scores predict of that, by now
    blocked: float  # in the flagged events


class Harm(Struct, frozen=True):
    """What labels showed, and about which windows."""

    kind: HarmKind
    start: datetime
    end: datetime
    observed: float
    expected: float
    mature: bool  # False for an early excess
    money: Money | None = None
    of_class: str | UnsetType = UNSET  # for a recall


class LabelState(Struct, frozen=True):
    """How far a version's labels have come, and what they show."""

    coverage: float  # the share of this version's recent events that have a label
    mature_until: datetime | None  # the end of its latest window whose labels are all in
    latest: datetime | None  # when the model last had a label, to the window
    realised: Realised | None
    harm: Harm | None
    provisional: Provisional | None = None
    money: Money | None = None  # of the last `labels.maturity`
    joinable: float = 1.0  # the share of its waiting events whose ids are kept; under 1 past `labels.budget`


class Pairing(Struct, frozen=True):
    """A version beside another that scored the same events, when both flag as many as the other does."""

    other: str
    start: datetime
    end: datetime
    events: int  # that both scored, estimated from a sample where they are many
    agreement: float  # the rank correlation of their scores
    flag_rate: float
    overlap: float | None  # the share of the other's flags that this version would raise too
    only_here: list[str] = []  # with `alerts.examples`, ids of events that only this version would flag
    only_there: list[str] = []
    positives: int = 0  # among the paired events
    recall: float | None = None
    other_recall: float | None = None
    gain: Interval | None = None  # its recall less the other's


class Window(Struct, frozen=True):
    """One version of a model in one window, with its verdict and the figures behind that."""

    model: str
    version: str
    start: datetime
    end: datetime
    events: int
    verdict: Verdict
    rests_on_labels: bool = False
    signals: dict[str, Signal] = {}
    features: list[MovedFeature] = []  # the one most to blame first
    segments: list[MovedSegment] = []
    estimated: Performance | None = None  # from the scores alone, assuming that P(label | score) still holds
    labels: LabelState | None = None
    burst: int | None = None  # the events of one entity, where they are far more than any usually has
    breaches: list[Breach] = []
    slices: list[Slice] = []  # the best first
    examples: list[str] = []  # ids of events to open, with `alerts.examples`
    shadow: bool = False
    expected: bool = False  # whether an operator's `expect` covers it
    paired: Pairing | None = None
    errors: Errors | UnsetType = UNSET  # for those tasks, in place of `estimated` and `labels.realised`


class DriftEvent(Struct, frozen=True):
    """A change in an incident."""

    id: str
    incident: str
    type: Literal["opened", "updated", "resolved"]
    verdict: Verdict
    severity: Severity
    model: str
    version: str
    since: datetime
    time: datetime  # when it was made: later than the end of `window` if labels or a retirement caused it
    summary: str
    window: Window


class Comparison(Struct, frozen=True):
    """The share of events in each bin, in the reference and in an incident's windows."""

    name: str
    bins: list[str]
    reference: list[float]
    window: list[float]


class Evidence(Struct, frozen=True):
    """What a report draws for a drift event."""

    event: str  # its id
    scores: Comparison
    features: list[Comparison]


class Notice(Struct, frozen=True):
    """Something that the operator should know, said once."""

    model: str
    text: str
    warning: bool = True


Finding = Window | DriftEvent | Evidence | Notice | Applied | Stability | Cohort


class Detectable(Struct, frozen=True):
    """The factors by which the flag rate must change to stand out, four times in five, within some hours."""

    hours: int
    rise: float | None  # null where no rise would
    fall: float | None  # null where not even a fall to zero would


class Sensitivity(Struct, frozen=True):
    """What can be seen of a model's scores, at its usual traffic."""

    flag_rate: float
    detectable: list[Detectable]  # without any time that is shorter than a window
    blind: list[str]  # signals that would not show a shift of all scores by half a standard deviation, either way


class Standing(Struct, frozen=True):
    """Where a model's verdicts stand."""

    reference_progress: float  # from 0 to 1
    windows: list[Window]  # the latest of each version in service; insufficient once an empty window has closed
    incidents: list[DriftEvent]  # the latest event of each that is open
    last_events: int  # the end of the latest window that had events; NO_TIME if none has
    last_verdict: int  # the same for a window that was not insufficient
    last_label: int  # and for one in which a label came
    longest_gap: int  # the longest run of empty windows that the reference had, in milliseconds
    left_out: dict[str, str]  # fields that are not treated as features, and why
    sensitivity: Sensitivity | None = None  # of its busiest version
    acknowledged: list[str] = []  # the ids of those of its incidents that are
