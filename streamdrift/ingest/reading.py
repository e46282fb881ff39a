"""Reads records as events or as labels, each by the settings of its model."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from streamdrift.config import FieldSettings, ModelSettings, Settings
from streamdrift.ingest import columns
from streamdrift.ingest.batch import DEFAULT, Batch, Rows
from streamdrift.ingest.columns import UNKNOWN, UNREADABLE, YES, Names
from streamdrift.ingest.fields.selection import role_paths
from streamdrift.ingest.formats import envelopes
from streamdrift.ingest.instants import BAD_TIME, UNKNOWN_PAST, Previous, instants
from streamdrift.ingest.reasons import Reason
from streamdrift.ingest.roles import first_fault, names_at, read_roles
from streamdrift.times import NO_TIME, YEAR

_PLACEHOLDER = 20 * YEAR  # a label time so far from its event's, such as 1970 or 2099, stands for none
_Reading = Callable[[Rows, ModelSettings, np.ndarray, Previous], Batch]  # of some rows, given their timestamps


def read_events(
    rows: Rows,
    settings: Settings,
    received: np.ndarray | None = None,
    previous: Previous = UNKNOWN_PAST,
    scored: bool = True,
) -> Batch:
    """`received` holds the records' timestamps.

    Unless `scored`, an event without a score is given zero, so that it is never taken as flagged.
    """
    received = np.full(len(rows.faults), NO_TIME) if received is None else received
    return _by_model(partial(_events, settings, scored), rows, settings, received, previous, DEFAULT)


def read_labels(rows: Rows, settings: Settings, received: np.ndarray, previous: Previous = UNKNOWN_PAST) -> Batch:
    """Records of the labels topic. `time` and `score` are the event's, where the label repeats them."""
    batch = _by_model(read := partial(_labels, settings), rows, settings, received, previous, "")
    # A label that names no model may be of any, so the fields and values of each are tried in turn.
    left, found = np.flatnonzero((batch.reason > 0) & (rows.faults == 0) & batch.model.equal("")), []
    for own, _ in _readings(settings, filter(settings.takes_nameless_labels, settings.models)) if len(left) else ():
        again = read(rows.take(left, own.fields), own, received[left], _among(previous, left))
        if len(usable := np.flatnonzero(again.reason == 0)):
            found.append((left[usable], again.take(usable)))
        if not len(left := np.delete(left, usable)):
            break
    return batch.overlaid(found)


def _by_model(
    read: _Reading, rows: Rows, settings: Settings, received: np.ndarray, previous: Previous, unnamed: str
) -> Batch:
    """Reads each record by the fields and values of its model, which is `unnamed` if it names none."""
    if rows.fields is not settings.fields and role_paths(rows.fields) != role_paths(settings.fields):
        rows = rows.take(np.arange(len(received)), settings.fields)
    batch = read(rows, settings, received, previous)
    if not settings.models:
        return batch
    model, rows_of = names_at(rows, settings.fields.model), defaultdict(list)
    for at in columns.groups(model.codes):
        rows_of[model[at[0]] or unnamed].append(at)
    others = []
    for own, names in _readings(settings, rows_of):
        at = np.sort(np.concatenate([each for name in names for each in rows_of[name]]))
        others.append((at, read(rows.take(at, own.fields), own, received[at], _among(previous, at))))
    return batch.overlaid(others)


def _among(previous: Previous, rows: np.ndarray) -> Previous:
    """The same for only these rows."""
    return {int(np.searchsorted(rows, first)): time for first, time in previous.items()}


def _readings(settings: Settings, models: Iterable[str]) -> list[tuple[ModelSettings, list[str]]]:
    """For each way of reading records that is not the shared one, a model's settings and the models that have it."""
    alike = defaultdict(list)
    for name in models:
        if own := settings.models.get(name):
            alike[own.task, own.fields, own.values].append(name)
    alike.pop((settings.task, settings.fields, settings.values), None)
    return [(settings.models[names[0]], names) for names in alike.values()]


def _events(
    settings: Settings, scored: bool, rows: Rows, own: ModelSettings, received: np.ndarray, previous: Previous
) -> Batch:
    batch = read_roles(rows, settings, own, received, previous, own.fields.id)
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


def _labels(settings: Settings, rows: Rows, own: ModelSettings, received: np.ndarray, previous: Previous) -> Batch:
    named = own.fields
    batch = read_roles(rows, settings, own, received, previous, named.label_id or named.id)
    label = batch.label.copy()
    implied = np.array([_only_positives(settings, name) for name in batch.model.names], bool)[batch.model.codes]
    bare = np.flatnonzero((batch.reason == 0) & (label == UNKNOWN) & implied)
    label[bare[~rows.mention(named.label, bare)] if named.label else bare] = YES
    faults = {
        Reason.BAD_TIME: batch.label_time == BAD_TIME,
        Reason.NO_ID: (batch.id == 0) & ((batch.time == NO_TIME) | np.isnan(batch.score)),
        Reason.BAD_TARGET if batch.outcome.shape[1] else Reason.BAD_LABEL: label >= UNKNOWN,
    }
    reason = first_fault(batch.reason, faults)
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


def _without(given: Names, nameless: np.ndarray) -> Names:
    if not nameless.any():
        return given
    return Names(np.where(nameless, len(given.names), given.codes), [*given.names, ""])


def _or_default(given: Names) -> Names:
    if "" not in given.names:
        return given
    distinct, codes = np.unique(np.array([name or DEFAULT for name in given.names], object), return_inverse=True)
    return Names(codes[given.codes], distinct.tolist())
