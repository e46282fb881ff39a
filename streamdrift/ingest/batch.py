"""A batch of events as numpy columns, and why an event may be rejected."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from streamdrift.config import FieldSettings, ModelSettings, Settings, limits
from streamdrift.ingest import columns
from streamdrift.ingest.columns import NO, UNKNOWN, UNREADABLE, YES, Column, Names
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.instants import BAD_TIME, instants
from streamdrift.ingest.selection import role_paths
from streamdrift.ingest.table import Table
from streamdrift.signals import PREDICTED
from streamdrift.tasks import SampledTask, task_of
from streamdrift.times import NO_TIME, YEAR

DEFAULT = "default"  # the model and the version of an event that names none
_PLACEHOLDER = 20 * YEAR  # a label time so far from its event's, such as 1970 or 2099, stands for none


class Reason(IntEnum):
    """Why a record is not summarised. Its `label` is its name in headers and metrics."""

    advice: str

    def __new__(cls, value: int, advice: str = "") -> "Reason":
        reason = int.__new__(cls, value)
        reason._value_, reason.advice = value, advice
        return reason

    NONE = 0, "nothing is wrong"
    TOMBSTONE = 1, "the record has no value, or is an update or a delete in a change feed, and so no new event"
    LATE = 2, "its window had closed; if events come in batches, set window.lateness to a batch's span, such as 1d"
    NOT_JSON = 3, "the record is not JSON, or is cut off"
    NOT_OBJECT = 4, "the record is not a JSON object"
    NO_SCORE = 5, "the score is missing, null or NaN; if it has another name, set fields.score"
    BAD_SCORE = (
        6,
        "the score is not a number within values.score_range, "
        "which by default fits a probability, not a percentage or a logit",
    )
    NO_TIME = 7, "the time is missing; if it has another name, set fields.time"
    BAD_TIME = (
        8,
        "a time is neither RFC 3339 nor an epoch number of 1980 or later; "
        "set fields.time_format or fields.label_time_format",
    )
    FUTURE = (
        9,
        (
            "the time is ahead of its record's timestamp or of the clock, or a year after the rest of a file; "
            "mend the producer's clock or, if it writes local times with no offset, set window.timezone; "
            "for a number such as 2026030214, set fields.time_format"
        ),
    )
    BAD_LABEL = (
        10,
        (
            "the label is missing, or is neither yes nor no; name its field in fields.label and its words in "
            "values.positive and values.negative or, if only positives are reported, set labels.absent to negative"
        ),
    )
    BAD_FLAG = 11, "the flag is not true or false; list the decisions that count as acting in values.flagged"
    NO_ID = 12, "a label needs its event's id, or its time and score; if the id has another name, set fields.label_id"
    TOO_LARGE = 13, f"the record is over {limits.EVENT_BYTES} bytes"
    TOO_DEEP = 14, f"the record is nested over {limits.NESTING} levels deep"
    TOO_MANY_FEATURES = 15, f"the record has over {limits.FEATURES} fields"
    NAME_TOO_LONG = 16, f"the model, version or segment is over {limits.NAME_LENGTH} characters long"
    TOO_MANY_MODELS = (
        17,
        f"over {limits.MODELS} models, or {limits.COUNTED_MODELS} with count windows; see fields.model",
    )
    TOO_MANY_VERSIONS = 18, f"the model has over {limits.VERSIONS} versions at once; see fields.version"
    TOO_MANY_SEGMENTS = 19, f"the model has over {limits.SEGMENTS} segments at once; see fields.segment"
    TOO_FAR_AHEAD = 20, "too much is waiting for event time to reach it; see window.size and window.lateness"
    PROTOBUF = 21, "the record is Protobuf with no known schema; send it in Confluent framing, and set registry.url"
    BAD_ROW = 22, "the row is cut off, is wrongly quoted, or has more cells than the header"
    PAST = 23, "the time is more than a year before the other events of the file"
    UNKNOWN_SCHEMA = (
        24,
        "the record is in Confluent framing, and no known schema fits it; set registry.url to the registry that has it",
    )
    MODEL_FAILED = 25, "judging its model failed, which is a fault in streamdrift; see the log"
    BAD_CLASSES = 26, "the probabilities of fields.classes are not numbers from 0 to 1 that add up to 1"
    BAD_TARGET = (
        27,
        "the label is missing, or is not a number, or under multiclass one of fields.classes; see fields.label",
    )

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def rejected(self) -> bool:
        """Whether the record is counted as rejected. Tombstones and late events have counts of their own."""
        return self not in (Reason.NONE, Reason.TOMBSTONE, Reason.LATE)


class Rows(Protocol):
    """Records of any format, as `read_events` and `read_labels` need them."""

    faults: np.ndarray  # a Reason for each record that could not be parsed at all, else zero
    fields: FieldSettings  # those that it is ready to be read by

    def column(self, path: str) -> Column | None:
        """The values at a dotted path, or None if no record has one."""

    def numbers(self, path: str) -> np.ndarray | None:
        """The same, as `columns.numbers` reads them."""

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        """Which of these records have the field at all, if only as a null."""

    def features(self, rows: np.ndarray, fields: FieldSettings) -> Table: ...

    def take(self, rows: np.ndarray, fields: FieldSettings) -> "Rows":
        """Some of the records, ready to be read by other settings."""


@dataclass(frozen=True)
class Batch:
    """One row for each record, rejected ones too. Features are decoded on demand, as few rows ever need them."""

    reason: np.ndarray
    id: np.ndarray  # hashed; zero for none
    entity: np.ndarray  # the same
    time: np.ndarray
    received: np.ndarray  # the record's timestamp; NO_TIME for a file's row
    score: np.ndarray
    flag: np.ndarray  # NO, YES or UNKNOWN
    label: np.ndarray  # NO, YES or UNKNOWN. For a `SampledTask`, NO says only that there is one
    outcome: np.ndarray  # for such a task, a column for the target and then those of the prediction; else none
    label_time: np.ndarray
    amount: np.ndarray  # in hundredths; zero for none
    model: Names
    version: Names
    segment: Names  # by the first field of `fields.segment`
    more_segments: Names  # by the others, with a column for each
    features: Callable[[np.ndarray], Table]
    id_texts: Callable[[np.ndarray], list[str]]  # the ids of some rows, spelled out
    # Whether the record has a label that is UNKNOWN here because its value, or its time, could not be read.
    label_unreadable: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    # Whether the record is a change feed's update that brings its event a label. Its reason is TOMBSTONE, as it is no
    # new event, and its columns are those of a full label.
    label_update: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    fields_of: Callable[[str], FieldSettings] = field(default=lambda _: FieldSettings())  # by which a model was read

    def __post_init__(self) -> None:
        for name in ("label_unreadable", "label_update"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.reason)

    @property
    def segments(self) -> list[Names]:
        """By each field."""
        return [self.segment, *(Names(codes, self.more_segments.names) for codes in self.more_segments.codes.T)]

    def by_model(self, wanted: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each model, with its rows among those that are wanted."""
        rows = np.flatnonzero(wanted)
        for at in columns.groups(self.model.codes[rows]):
            yield self.model[rows[at[0]]], rows[at]

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch(
            **{name: columns.taken(getattr(self, name), rows) for name in _COLUMNS},
            fields_of=self.fields_of,
            features=lambda picked: self.features(rows[picked]),
            id_texts=lambda picked: self.id_texts(rows[picked]),
        )

    def overlaid(self, rows: np.ndarray, other: "Batch") -> "Batch":
        """This batch with `other` in place of these rows."""
        place = np.full(len(self), -1)
        place[rows] = np.arange(len(rows))

        def features(picked: np.ndarray) -> Table:
            laid = place[picked] >= 0
            if laid.all() or not laid.any():
                return other.features(place[picked]) if laid.any() else self.features(picked)
            both = Table.join([self.features(picked[~laid]), other.features(place[picked[laid]])])
            return both.take(np.argsort(np.argsort(laid, kind="stable")))

        def id_texts(picked: np.ndarray) -> list[str]:
            laid = place[picked] >= 0
            sides = iter(self.id_texts(picked[~laid])), iter(other.id_texts(place[picked[laid]]))
            return [next(sides[side]) for side in laid.tolist()]

        laid = {name: columns.overlaid(getattr(self, name), rows, getattr(other, name)) for name in _COLUMNS}
        return replace(self, **laid, features=features, id_texts=id_texts)


_COLUMNS = [each.name for each in fields(Batch) if each.type in (np.ndarray, Names)]
_Reading = Callable[[Rows, ModelSettings, np.ndarray], Batch]  # of some rows, given their timestamps


def read_events(
    rows: Rows, settings: Settings, received: np.ndarray | None = None, previous: int = NO_TIME, scored: bool = True
) -> Batch:
    """`received` holds the records' timestamps, and `previous` is the time of the event before these.

    Unless `scored`, an event without a score is given zero, so that it is never taken as flagged.
    """
    received = np.full(len(rows.faults), NO_TIME) if received is None else received
    return _by_model(partial(_events, settings, previous, scored), rows, settings, received, DEFAULT)


def read_labels(rows: Rows, settings: Settings, received: np.ndarray) -> Batch:
    """Records of the labels topic. `time` and `score` are the event's, where the label repeats them."""
    batch = _by_model(read := partial(_labels, settings), rows, settings, received, "")
    # A label that names no model may be of any, so the fields and values of each are tried in turn.
    for own in _readings(settings, list(filter(settings.takes_nameless_labels, settings.models))):
        if not len(left := np.flatnonzero((batch.reason > 0) & (rows.faults == 0) & batch.model.equal(""))):
            break
        again = read(rows.take(left, own.fields), own, received[left])
        batch = batch.overlaid(left[again.reason == 0], again.take(np.flatnonzero(again.reason == 0)))
    return batch


def _by_model(read: _Reading, rows: Rows, settings: Settings, received: np.ndarray, unnamed: str) -> Batch:
    """Reads each record by the fields and values of its model, which is `unnamed` if it names none."""
    if rows.fields is not settings.fields and role_paths(rows.fields) != role_paths(settings.fields):
        rows = rows.take(np.arange(len(received)), settings.fields)
    batch = read(rows, settings, received)
    if settings.models:
        model = _names(rows, settings.fields.model)
        names = [name or unnamed for name in model.names]
        for own in _readings(settings, names):
            alike = np.array([_reads_alike(settings.model(name), own) for name in names])
            at = np.flatnonzero(alike[model.codes])
            batch = batch.overlaid(at, read(rows.take(at, own.fields), own, received[at]))
    return batch


def _readings(settings: Settings, models: list[str]) -> list[ModelSettings]:
    """One of these models' settings for each way of reading records that is not the shared one."""
    own = (settings.models[name] for name in models if name in settings.models)
    return list(
        {(each.task, each.fields, each.values): each for each in own if not _reads_alike(each, settings)}.values()
    )


def _reads_alike(one: ModelSettings, other: ModelSettings) -> bool:
    return one is other or (one.task, one.fields, one.values) == (other.task, other.fields, other.values)


def _events(
    settings: Settings, previous: int, scored: bool, rows: Rows, own: ModelSettings, received: np.ndarray
) -> Batch:
    batch = _read(rows, settings, own, received, previous, own.fields.id)
    if not scored:
        batch = replace(batch, score=np.where(np.isnan(batch.score), 0.0, batch.score))
    time = np.where(batch.time == NO_TIME, batch.received, batch.time)
    unscored = np.isnan(batch.score)
    reason = np.where(unscored & (rows.faults == 0), Reason.NO_SCORE, batch.reason)
    reason = np.where((reason == 0) & (time == NO_TIME), Reason.NO_TIME, reason).astype(np.uint8)
    # A record with neither a model nor a field for the score is another producer's, and counts against no model.
    foreign = rows.faults > 0
    if len(doubtful := np.flatnonzero(unscored & ~foreign & batch.model.equal(""))):
        foreign[doubtful] = ~rows.mention(own.fields.score, doubtful)

    dated = (batch.label_time > NO_TIME) & (batch.time > NO_TIME)
    undated = (batch.label_time == BAD_TIME) | (dated & (np.abs(batch.label_time - time) > _PLACEHOLDER))
    unreadable = (batch.label == UNREADABLE) | (undated & (batch.label != UNKNOWN))
    label = np.where(unreadable, UNKNOWN, batch.label).astype(np.int8)
    label_time, relabelled = np.where(undated, NO_TIME, batch.label_time), np.zeros(len(batch), bool)
    if change := _changes(rows, own.fields, received):
        relabelled = change.is_update & (reason == 0) & (label != UNKNOWN)
        label_time = np.where(relabelled & (label_time == NO_TIME), change.time, label_time)
        reason[change.is_update | change.has_no_row] = Reason.TOMBSTONE
    return replace(
        batch,
        reason=reason,
        time=time,
        label=label,
        label_unreadable=unreadable,
        label_update=relabelled,
        label_time=np.maximum(label_time, time),
        model=_without(_or_default(batch.model), foreign),
        version=_or_default(batch.version),
    )


def _labels(settings: Settings, rows: Rows, own: ModelSettings, received: np.ndarray) -> Batch:
    named = own.fields
    batch = _read(rows, settings, own, received, NO_TIME, named.label_id or named.id)
    label = batch.label.copy()
    implied = np.array([_only_positives(settings, name) for name in batch.model.names], bool)[batch.model.codes]
    bare = np.flatnonzero((batch.reason == 0) & (label == UNKNOWN) & implied)
    label[bare[~rows.mention(named.label, bare)] if named.label else bare] = YES
    faults = {
        Reason.BAD_TIME: batch.label_time == BAD_TIME,
        Reason.NO_ID: (batch.id == 0) & ((batch.time == NO_TIME) | np.isnan(batch.score)),
        Reason.BAD_TARGET if batch.outcome.shape[1] else Reason.BAD_LABEL: label >= UNKNOWN,
    }
    reason = _first_fault(batch.reason, faults)
    if change := _changes(rows, named, received):  # a row of a table may simply have no label yet
        reason[change.has_no_row | (change.is_change & (label == UNKNOWN))] = Reason.TOMBSTONE
    return replace(
        batch,
        reason=reason,
        label=np.minimum(label, UNKNOWN),
        label_time=np.where(batch.label_time == NO_TIME, change.time if change else received, batch.label_time),
    )


class _Changes(NamedTuple):
    """What a change feed says of each record."""

    is_change: np.ndarray
    is_update: np.ndarray
    has_no_row: np.ndarray  # a delete, a truncation or a message
    time: np.ndarray  # when the change was made, else the record's timestamp


def _changes(rows: Rows, named: FieldSettings, received: np.ndarray) -> _Changes | None:
    kind, time = envelopes.change_paths(named.score)
    if (cells := rows.column(kind)) is None:
        return None
    op = columns.names(cells)
    made = received if (cells := rows.column(time)) is None else instants(cells, "UTC")
    no_row = op.equal("d") | op.equal("t") | op.equal("m")
    return _Changes(~op.equal(""), op.equal("u"), no_row, np.where(made > NO_TIME, made, received))


def _only_positives(settings: Settings, model: str) -> bool:
    """A label that names no model may be of any."""
    concerned = [settings.model(model)] if model else [settings, *settings.models.values()]
    return any(own.labels.absent != "unknown" for own in concerned)


def _first_fault(known: np.ndarray, faults: dict[Reason, np.ndarray]) -> np.ndarray:
    reason = known.copy()
    for fault, found in faults.items():
        reason[found & (reason == 0)] = fault
    return reason


def _names(rows: Rows, path: str | None) -> Names:
    values = rows.column(path) if path else None
    return Names(np.zeros(len(rows.faults), np.int64), [""]) if values is None else columns.names(values)


def _read(
    rows: Rows, settings: Settings, own: ModelSettings, received: np.ndarray, previous: int, id_path: str | None
) -> Batch:
    named, meant, count = own.fields, own.values, len(rows.faults)

    def column(path: str | None) -> Column | None:
        return rows.column(path) if path else None

    def truths(path: str | None, read: Callable[[Column], np.ndarray]) -> np.ndarray:
        return np.full(count, UNKNOWN, np.int8) if (values := column(path)) is None else read(values)

    def hashes(path: str | None) -> np.ndarray:
        return np.zeros(count, np.uint64) if (values := column(path)) is None else columns.ids(values)

    first, *others = named.segments or [""]
    model, version, segment = (_names(rows, path) for path in (named.model, named.version, first))
    further = {path: _names(rows, path) for path in others}
    zones = np.array([settings.model(name or DEFAULT).window.timezone for name in model.names])

    def times(path: str | None, pattern: str | None) -> np.ndarray:
        read = np.full(count, NO_TIME)
        if (values := column(path)) is not None:
            for zone in set(zones.tolist()):
                local = (zones == zone)[model.codes]
                read[local] = instants(values, zone, pattern, previous)[local]
        return read

    def numbers(path: str) -> np.ndarray:
        return np.full(count, np.nan) if (values := rows.numbers(path)) is None else values

    task = task_of(own)
    predictions = task.predictions(numbers)
    score = task.scores(predictions)
    if task.classes:
        further[PREDICTED] = Names(predictions.argmax(axis=1), list(task.classes))
    more_segments = columns.side_by_side(further, count)
    ids, entity = hashes(id_path), hashes(named.entity)
    time = times(named.time, named.time_format)
    label_time = times(named.label_time, named.label_pattern)
    if isinstance(task, SampledTask):
        values = column(named.label)
        target = np.full(count, np.nan) if values is None else columns.targets(values, task.label_words)
        label = np.select([np.isnan(target), np.isinf(target)], [UNKNOWN, UNREADABLE], NO).astype(np.int8)
        flag, outcome = (
            np.full(count, UNKNOWN, np.int8),
            np.column_stack([np.where(label == NO, target, np.nan), predictions]),
        )
    else:
        flag = truths(named.flagged, lambda values: columns.decisions(values, meant.flagged))
        label = truths(named.label, lambda values: columns.truths(values, meant.positive, meant.negative))
        outcome = np.empty((count, 0))
    faults = {
        Reason.BAD_CLASSES if task.classes else Reason.BAD_SCORE: (score < 0) | (score > 1),
        Reason.BAD_TIME: time == BAD_TIME,
        Reason.BAD_FLAG: flag == UNREADABLE,
        Reason.NAME_TOO_LONG: model.too_long()
        | version.too_long()
        | segment.too_long()
        | more_segments.too_long().any(axis=1),
    }
    reason = _first_fault(rows.faults, faults)
    amount = columns.hundredths(numbers(named.amount)) if named.amount else np.zeros(count, np.int64)

    id_cells = cache(lambda: column(id_path))

    def id_texts(picked: np.ndarray) -> list[str]:
        cells = id_cells()
        return ["" if cells is None else columns.spelled(cells[row])[: limits.NAME_LENGTH] for row in picked.tolist()]

    return Batch(
        reason=reason,
        id=ids,
        entity=entity,
        time=time,
        received=received,
        score=score,
        flag=flag,
        label=label,
        outcome=outcome,
        label_time=label_time,
        amount=amount,
        model=model,
        version=version,
        segment=segment,
        more_segments=more_segments,
        features=lambda picked: rows.features(picked, named),
        id_texts=id_texts,
        fields_of=lambda name: settings.model(name).fields,
    )


def _without(given: Names, nameless: np.ndarray) -> Names:
    if not nameless.any():
        return given
    return Names(np.where(nameless, len(given.names), given.codes), [*given.names, ""])


def _or_default(given: Names) -> Names:
    if "" not in given.names:
        return given
    distinct, codes = np.unique(np.array([name or DEFAULT for name in given.names], object), return_inverse=True)
    return Names(codes[given.codes], distinct.tolist())
