"""A batch of events as numpy columns, and why an event may be rejected."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Protocol

import numpy as np

from streamdrift.config import Settings, ValueSettings, limits
from streamdrift.ingest import columns
from streamdrift.ingest.columns import UNKNOWN, UNREADABLE, YES, Column, Names
from streamdrift.ingest.instants import BAD_TIME, instants
from streamdrift.ingest.table import Table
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
    TOMBSTONE = 1, "the record has no value"
    LATE = 2, "its window had closed; if events come in batches, set window.lateness to a batch's span, such as 1d"
    NOT_JSON = 3, "the record is not JSON, or is cut off"
    NOT_OBJECT = 4, "the record is not a JSON object"
    NO_SCORE = 5, "the score is missing, null or NaN; if it has another name, set fields.score"
    BAD_SCORE = 6, "the score is not a number from 0 to 1; send a probability, not a percentage or a logit"
    NO_TIME = 7, "the time is missing; if it has another name, set fields.time"
    BAD_TIME = 8, "a time is neither RFC 3339 nor an epoch number; set fields.time_format or fields.label_time_format"
    FUTURE = (
        9,
        (
            "the time is ahead of its record's timestamp or of the clock, or a year after the rest of a file; "
            "mend the producer's clock or, if it writes local times with no offset, set window.timezone"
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
    PROTOBUF = 21, "the record is Protobuf, which is unsupported; send JSON or Avro"
    BAD_ROW = 22, "the row is cut off, is wrongly quoted, or has more cells than the header"
    PAST = 23, "the time is more than a year before the other events of the file"
    UNKNOWN_SCHEMA = (
        24,
        "the record is in Confluent framing, and no known schema fits it; set registry.url to the registry that has it",
    )
    MODEL_FAILED = 25, "judging its model failed, which is a fault in streamdrift; see the log"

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

    def column(self, path: str) -> Column | None:
        """The values at a dotted path, or None if no record has one."""

    def mention(self, path: str, rows: np.ndarray) -> np.ndarray:
        """Which of these records have the field at all, if only as a null."""

    def features(self, rows: np.ndarray) -> Table: ...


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
    label: np.ndarray  # NO, YES or UNKNOWN
    label_time: np.ndarray
    amount: np.ndarray  # in hundredths; zero for none
    model: Names
    version: Names
    segment: Names
    features: Callable[[np.ndarray], Table]
    id_texts: Callable[[np.ndarray], list[str]]  # the ids of some rows, spelled out
    # Whether the record has a label that is UNKNOWN here because its value, or its time, could not be read.
    label_unreadable: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))

    def __post_init__(self) -> None:
        if not len(self.label_unreadable):
            object.__setattr__(self, "label_unreadable", np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.reason)

    def take(self, rows: np.ndarray) -> "Batch":
        lazy = "features", "id_texts"
        taken = {each.name: getattr(self, each.name).take(rows) for each in fields(self) if each.name not in lazy}
        return Batch(
            **taken,
            features=lambda picked: self.features(rows[picked]),
            id_texts=lambda picked: self.id_texts(rows[picked]),
        )


def read_events(
    rows: Rows, settings: Settings, received: np.ndarray | None = None, previous: int = NO_TIME, scored: bool = True
) -> Batch:
    """`received` holds the records' timestamps, and `previous` is the time of the event before these.

    Unless `scored`, an event without a score is given zero, so that it is never taken as flagged.
    """
    batch = _read(rows, settings, received, previous, settings.fields.id)
    if not scored:
        batch = replace(batch, score=np.where(np.isnan(batch.score), 0.0, batch.score))
    time = np.where(batch.time == NO_TIME, batch.received, batch.time)
    unscored = np.isnan(batch.score)
    reason = np.select([rows.faults > 0, unscored], [rows.faults, Reason.NO_SCORE], batch.reason)
    # A record with neither a model nor a field for the score is another producer's, and counts against no model.
    foreign = rows.faults > 0
    if len(doubtful := np.flatnonzero(unscored & ~foreign & batch.model.equal(""))):
        foreign[doubtful] = ~rows.mention(settings.fields.score, doubtful)
    dated = (batch.label_time > NO_TIME) & (batch.time > NO_TIME)
    undated = (batch.label_time == BAD_TIME) | (dated & (np.abs(batch.label_time - time) > _PLACEHOLDER))
    unreadable = (batch.label == UNREADABLE) | (undated & (batch.label != UNKNOWN))
    return replace(
        batch,
        reason=np.where((reason == 0) & (time == NO_TIME), Reason.NO_TIME, reason).astype(np.uint8),
        time=time,
        label=np.where(unreadable, UNKNOWN, batch.label).astype(np.int8),
        label_unreadable=unreadable,
        label_time=np.where(undated, time, np.maximum(batch.label_time, time)),
        model=_without(_or_default(batch.model), foreign),
        version=_or_default(batch.version),
    )


def read_labels(rows: Rows, settings: Settings, received: np.ndarray) -> Batch:
    """Records of the labels topic. `time` and `score` are the event's, where the label repeats them."""
    named = settings.fields
    batch = _read(rows, settings, received, NO_TIME, named.label_id or named.id)
    label = batch.label.copy()
    implied = np.array([_only_positives(settings, name) for name in batch.model.names])[batch.model.codes]
    bare = np.flatnonzero((batch.reason == 0) & (label == UNKNOWN) & implied)
    label[bare[~rows.mention(named.label, bare)] if named.label else bare] = YES
    faults = {
        Reason.BAD_TIME: batch.label_time == BAD_TIME,
        Reason.NO_ID: (batch.id == 0) & ((batch.time == NO_TIME) | np.isnan(batch.score)),
        Reason.BAD_LABEL: label >= UNKNOWN,
    }
    return replace(
        batch,
        reason=np.select([batch.reason > 0, *faults.values()], [batch.reason, *faults]).astype(np.uint8),
        label=np.minimum(label, UNKNOWN),
        label_time=np.where(batch.label_time == NO_TIME, received, batch.label_time),
    )


def _only_positives(settings: Settings, model: str) -> bool:
    """A label that names no model may be of any."""
    concerned = [settings.model(model)] if model else [settings, *settings.models.values()]
    return any(own.labels.absent != "unknown" for own in concerned)


def _read(rows: Rows, settings: Settings, received: np.ndarray | None, previous: int, id_path: str | None) -> Batch:
    named, count = settings.fields, len(rows.faults)

    def column(path: str | None) -> Column | None:
        return rows.column(path) if path else None

    def truths(path: str | None, read: Callable[[Column, ValueSettings], np.ndarray]) -> np.ndarray:
        found = np.full(count, UNKNOWN, np.int8)
        if (values := column(path)) is not None:
            meanings = [settings.model(name or DEFAULT).values for name in model.names]
            for meant in set(meanings):
                own = np.array([each == meant for each in meanings])[model.codes]
                found[own] = read(values, meant)[own]
        return found

    def hashes(path: str | None) -> np.ndarray:
        return np.zeros(count, np.uint64) if (values := column(path)) is None else columns.ids(values)

    def names(path: str | None) -> Names:
        return Names(np.zeros(count, np.int64), [""]) if (values := column(path)) is None else columns.names(values)

    model, version, segment = names(named.model), names(named.version), names(named.segment)
    zones = np.array([settings.model(name or DEFAULT).window.timezone for name in model.names])

    def times(path: str | None, pattern: str | None) -> np.ndarray:
        read = np.full(count, NO_TIME)
        if (values := column(path)) is not None:
            for zone in set(zones.tolist()):
                own = (zones == zone)[model.codes]
                read[own] = instants(values, zone, pattern, previous)[own]
        return read

    score = np.full(count, np.nan) if (values := column(named.score)) is None else columns.numbers(values)
    ids, entity = hashes(id_path), hashes(named.entity)
    time = times(named.time, named.time_format)
    label_time = times(named.label_time, named.label_time_format or named.time_format)
    flag = truths(named.flagged, lambda values, meant: columns.decisions(values, meant.flagged))
    label = truths(named.label, lambda values, meant: columns.truths(values, meant.positive, meant.negative))
    faults = {
        Reason.BAD_SCORE: (score < 0) | (score > 1),
        Reason.BAD_TIME: time == BAD_TIME,
        Reason.BAD_FLAG: flag == UNREADABLE,
        Reason.NAME_TOO_LONG: model.too_long() | version.too_long() | segment.too_long(),
    }
    reason = np.select([rows.faults > 0, *faults.values()], [rows.faults, *faults]).astype(np.uint8)
    received = np.full(count, NO_TIME) if received is None else received
    amount = np.zeros(count, np.int64) if (values := column(named.amount)) is None else columns.hundredths(values)

    def id_texts(picked: np.ndarray) -> list[str]:
        cells = column(id_path)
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
        label_time=label_time,
        amount=amount,
        model=model,
        version=version,
        segment=segment,
        features=rows.features,
        id_texts=id_texts,
    )


def _without(given: Names, nameless: np.ndarray) -> Names:
    if not nameless.any():
        return given
    return Names(np.where(nameless, len(given.names), given.codes), [*given.names, ""])


def _or_default(given: Names) -> Names:
    distinct, codes = np.unique(np.array([name or DEFAULT for name in given.names], object), return_inverse=True)
    return Names(codes[given.codes], distinct.tolist())
