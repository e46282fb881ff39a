"""Reads the fields that have a role, such as the score and the time, by one model's settings."""

from collections.abc import Callable
from functools import cache

import numpy as np

from streamdrift.config import ModelSettings, Settings, limits
from streamdrift.ingest import columns
from streamdrift.ingest.batch import DEFAULT, Batch, Rows
from streamdrift.ingest.columns import NO, UNKNOWN, UNREADABLE, Column, Names
from streamdrift.ingest.instants import BAD_TIME, Previous, instants
from streamdrift.ingest.reasons import Reason
from streamdrift.signals import PREDICTED
from streamdrift.tasks import SampledTask, task_of
from streamdrift.times import NO_TIME


def read_roles(
    rows: Rows, settings: Settings, own: ModelSettings, received: np.ndarray, previous: Previous, id_path: str | None
) -> Batch:
    """What events and labels have in common."""
    named, meant, count = own.fields, own.values, len(rows.faults)

    def column(path: str | None) -> Column | None:
        return rows.column(path) if path else None

    def truths(path: str | None, read: Callable[[Column], np.ndarray]) -> np.ndarray:
        return np.full(count, UNKNOWN, np.int8) if (values := column(path)) is None else read(values)

    def hashes(path: str | None) -> np.ndarray:
        return np.zeros(count, np.uint64) if (values := column(path)) is None else columns.ids(values)

    first, *others = named.segments or [""]
    model, version, segment = (names_at(rows, path) for path in (named.model, named.version, first))
    further = {path: names_at(rows, path) for path in others}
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
    reason = first_fault(rows.faults, faults)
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


def first_fault(known: np.ndarray, faults: dict[Reason, np.ndarray]) -> np.ndarray:
    reason = known.copy()
    for fault, found in faults.items():
        reason[found & (reason == 0)] = fault
    return reason


def names_at(rows: Rows, path: str | None) -> Names:
    values = rows.column(path) if path else None
    return Names(np.zeros(len(rows.faults), np.int64), [""]) if values is None else columns.names(values)
