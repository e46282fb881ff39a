"""Format 1, as release 0.1.0 wrote it. Nothing here may change, and only `migration` reads it.

Field names, tags and the order of `array_like` fields are all stored. Each struct has the name that it had in that
release, and shares nothing with the present code.
"""

from datetime import datetime

from msgspec import Struct
from numpy import ndarray

Span = tuple[int, int]
Source = tuple[bool, int]
Slot = tuple[str, int, int, str]


class Frozen(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of them all."""


# The summaries topic, and the notes committed with offsets


class Tally(Frozen, frozen=True):
    keys: ndarray
    counts: ndarray


class Table(Frozen, frozen=True):
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    values: ndarray
    words: dict[int, str]


class Sample(Frozen, frozen=True):
    hash: ndarray
    stratum: ndarray
    id: ndarray
    time: ndarray
    cell: ndarray
    label: ndarray
    label_time: ndarray
    segment: ndarray
    features: Table


class Summary(Frozen, frozen=True, tag="Summary"):
    slot: Slot
    first: int
    last: int
    rejected: int
    scores: Tally
    labels: Tally
    segments: Tally
    segment_names: dict[int, str]
    strata: ndarray
    sample: Sample


class Labels(Frozen, frozen=True):
    id: ndarray
    model: ndarray
    version: ndarray
    label: ndarray
    known: ndarray
    time: ndarray
    cell: ndarray


class ModelLabels(Frozen, frozen=True, tag="ModelLabels"):
    model: str | None
    labels: Labels


class Mark(Frozen, frozen=True, array_like=True):
    source: Source
    at: int
    watermark: int
    at_rest: int
    quiet: int | None


class Progress(Frozen, frozen=True, tag="Progress"):
    sources: list[Source]
    marks: list[Mark]


Message = Summary | ModelLabels | Progress


class Watermark(Frozen, frozen=True, array_like=True):
    time: int
    recent: tuple[int, ...]


class Position(Frozen, frozen=True, array_like=True):
    heard: int
    watermark: Watermark
    counted: dict[int, int]
    outcomes: tuple[int, ...]


# A judge, and a model's windows


class Clock(Frozen, frozen=True):
    idle: int
    time: int
    rest: tuple[int, int]
    proposal: tuple[int, int] | None


class JudgeHead(Frozen, frozen=True):
    sources: list[Source]
    marks: list[Mark]
    clocks: list[Clock]
    labels: int
    unsettled: bool


class Chunk(Frozen, frozen=True):
    first: int
    earliest: int
    latest: int
    labels: Labels


class Cursor(Frozen, frozen=True, array_like=True):
    count: int
    time: int


class MonitorHead(Frozen, frozen=True):
    shape: dict[str, str | None]
    time: int
    window: int
    heard: int
    planned: int
    plan: bytes | None
    judged_labels: Cursor
    planned_labels: Cursor


# Published records that are kept in state


class Signal(Frozen, frozen=True, omit_defaults=True):
    value: float
    threshold: float
    exceeded: bool
    observed: float | None = None
    expected: float | None = None
    windows: int = 1


class MovedFeature(Frozen, frozen=True):
    name: str
    change: str
    effect: float
    matters: bool
    detail: str
    importance: float | None


class MovedSegment(Frozen, frozen=True):
    name: str
    events: int
    signal: str
    observed: float
    expected: float


class Performance(Frozen, frozen=True):
    auc: float | None
    precision: float | None
    recall: float | None


class Realised(Frozen, frozen=True):
    start: datetime
    end: datetime
    positives: int
    performance: Performance
    estimated: Performance


class Harm(Frozen, frozen=True):
    kind: str
    start: datetime
    end: datetime
    observed: float
    expected: float
    mature: bool


class LabelState(Frozen, frozen=True):
    coverage: float
    mature_until: datetime | None
    latest: datetime | None
    realised: Realised | None
    harm: Harm | None


class Window(Frozen, frozen=True):
    model: str
    version: str
    start: datetime
    end: datetime
    events: int
    verdict: str
    rests_on_labels: bool
    signals: dict[str, Signal]
    features: list[MovedFeature]
    segments: list[MovedSegment]
    estimated: Performance | None
    labels: LabelState | None


class DriftEvent(Frozen, frozen=True):
    id: str
    incident: str
    type: str
    verdict: str
    severity: str
    model: str
    version: str
    since: datetime
    time: datetime
    summary: str
    window: Window


class Notice(Frozen, frozen=True):
    model: str
    text: str
    warning: bool


# A model's reference and versions


class AssessorHead(Frozen, frozen=True):
    since: int | None
    file: str | None
    now: int
    last_events: int
    last_verdict: int
    orphans: list[DriftEvent]
    notices: list[Notice]
    told_of_one_class: bool


class Lesson(Frozen, frozen=True):
    span: Span
    version: str
    scores: Tally
    segments: Tally
    segment_names: dict[int, str]
    sample: Sample | None


class Feature(Frozen, frozen=True):
    name: str
    textual: bool
    knots: ndarray
    shares: ndarray
    familiar: ndarray
    familiar_shares: ndarray
    words: list[str] | None


class FeatureRanks(Frozen, frozen=True):
    features: list[Feature]


class Pool(Frozen, frozen=True):
    columns: ndarray
    rows: ndarray
    window: ndarray
    places: ndarray
    zone: str | None
    normal: ndarray


class Profile(Frozen, frozen=True):
    ranks: FeatureRanks
    left_out: dict[str, str]
    spans: list[Span]
    observed: ndarray
    n: ndarray
    dispersion: ndarray
    deviation: ndarray
    correlation: ndarray
    influence: ndarray
    clocked: ndarray
    pool: Pool | None


class LearnedReference(Frozen, frozen=True):
    profile: Profile
    timed: bool
    until: int


class Schooling(Frozen, frozen=True):
    first: Lesson
    lessons: list[Lesson]
    inherited: list[str]
    shift: float
    takes_after: str | None


class Recent(Frozen, frozen=True):
    observed: ndarray
    expected: ndarray
    n: ndarray


class Streak(Frozen, frozen=True, array_like=True):
    flags: tuple[int, ...]
    since: int
    on: bool
    calm: int
    patience: int
    ends: int
    ended: int


class ScoreState(Frozen, frozen=True):
    recent: Recent | None
    overall: dict[str, Streak]
    segments: dict[str, Streak]
    flags: list[tuple[float, float, float]]


class Forest(Frozen, frozen=True):
    roots: ndarray
    column: ndarray
    threshold: ndarray
    children: ndarray
    vote: ndarray


class DomainState(Frozen, frozen=True):
    rows: list[ndarray]
    spans: list[Span]
    forest: Forest | None
    importance: dict[int, float]
    age: int
    stirred: int
    credit: float


class FeatureState(Frozen, frozen=True):
    recent: Recent | None
    moved: dict[str, Streak]
    joint: dict[str, Streak]
    domain: DomainState


class Case(Frozen, frozen=True):
    harm: Harm | None
    age: int
    closed_until: int


class VersionProgress(Frozen, frozen=True):
    latest: Window
    judged: Window | None
    incident: DriftEvent | None
    blamed: bool
    number: int
    absent: int
    unjudged: int
    scores: ScoreState
    features: FeatureState
    case: Case
    cleared: int
    shift: float


# Windows that wait for labels


class BookHead(Frozen, frozen=True):
    now: int
    began: int
    latest: int
    pinned: list[str]


class Entry(Frozen, frozen=True):
    span: Span
    version: str
    quiet: bool
    offsets: ndarray
    scores: Tally
    inline: Tally
    ids: ndarray
    cells: ndarray
    said: ndarray


class Words(Frozen, frozen=True):
    said: ndarray
    positive_ids: ndarray
    positive_cells: ndarray
    others: Tally
    arrivals: Tally
    sampled: bool


# Retraining


class Rows(Frozen, frozen=True):
    id: ndarray
    time: ndarray
    flagged: ndarray
    label: ndarray
    label_time: ndarray
    events: ndarray
    size: ndarray
    priority: ndarray
    features: Table
    bar: float
    whole: bool


class Reports(Frozen, frozen=True):
    id: ndarray
    label: ndarray
    known: ndarray


class Resampler(Frozen, frozen=True):
    lags: ndarray
    theta: ndarray


class Trial(Frozen, frozen=True):
    start: int
    losses: dict[str, float]
    events: float


class Learned(Frozen, frozen=True):
    history: int
    horizon: int
    seen: tuple[int, ...]
    resamplers: dict[int, Resampler]
    trials: tuple[Trial, ...]


# By a part's owner and the first word of its name. The judge's own parts have no model, and the owner "judge" here.
PARTS: dict[tuple[str, str], type[Frozen]] = {
    ("judge", "head"): JudgeHead,
    ("judge", "labels"): Chunk,
    ("head", ""): MonitorHead,
    ("open", ""): Summary,
    ("passed", ""): Summary,
    ("verdicts", "head"): AssessorHead,
    ("verdicts", "lesson"): Lesson,
    ("verdicts", "profile"): LearnedReference,
    ("verdicts", "version"): VersionProgress,
    ("verdicts", "schooling"): Schooling,
    ("verdicts", "labels"): BookHead,
    ("verdicts", "entry"): Entry,
    ("verdicts", "words"): Words,
    ("retraining", "rows"): Rows,
    ("retraining", "reports"): Reports,
    ("retraining", "inbox"): Reports,
    ("retraining", "learned"): Learned,
}
