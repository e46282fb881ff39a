"""Puts an input's events in time order."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from streamdrift.files.chunks import Chunk, Decoded, decode
from streamdrift.files.formats import ROWS
from streamdrift.files.inputs import Input
from streamdrift.files.sorting import Sorter
from streamdrift.ingest.reasons import Reason
from streamdrift.times import DAY, NO_TIME, YEAR

_STRAY = 0.05  # a group of events a year from all others is stray if it is smaller than this share of the largest


class OutOfOrder(Exception):
    """The input must be sorted, so whatever was made of its events so far is void."""


def as_stored(source: Input, stage: str | None = None) -> Iterator[Decoded]:
    """One pass, for input that is in order already. Raises `OutOfOrder` when it proves not to be."""
    last = np.empty(0, np.int64)
    for decoded in source.events(stage):
        times = np.concatenate([last, decoded.batch.time[decoded.batch.reason == 0]])
        steps, last = np.diff(times), times[-1:]
        if ((steps < 0) | (steps > YEAR)).any():  # only sorting shows whether one side of such a gap is stray
            raise OutOfOrder
        yield decoded


def sorted_by_time(source: Input, stage: str | None = None) -> Iterator[Decoded]:
    """A stable sort. Strays are rejected, and a record with no time stays behind the one that it followed."""
    with closing(Sorter()) as sorter:
        days, last, total, rows = Counter[int](), NO_TIME, 0, 1
        for decoded in source.events(stage and "Sorting"):
            time, accepted = decoded.batch.time, decoded.batch.reason == 0
            keys = np.append(last, time)[np.maximum.accumulate(np.arange(1, len(time) + 1) * (time > NO_TIME))]
            sorter.add(decoded.chunk if source.uniform else decoded.as_lines(), keys)
            days.update(dict(np.transpose(np.unique(time[accepted] // DAY, return_counts=True)).tolist()))
            last, total, rows = int(keys[-1]), total + len(keys), max(rows, len(keys))
        strays, done = _strays(days), 0
        for chunk, keys in sorter.drain(min(rows, ROWS)):
            yield _reread(source, chunk, keys, strays)
            done += len(chunk)
            if stage:
                source.on_progress(stage, done / total, done)


def in_time_order(source: Input, stage: str | None = None) -> Iterator[Decoded]:
    """For callers that cannot start again: a first pass finds out whether the input needs sorting."""
    with suppress(OutOfOrder):
        for _ in as_stored(source, stage and "Checking the order"):
            pass
        return source.events(stage)
    return sorted_by_time(source, stage)


def _strays(days: Counter[int]) -> dict[Reason, list[int]]:
    """The days whose events are stray, by whether they lie before or after the bulk."""
    ordered = np.array(sorted(days), np.int64)
    groups = [group.tolist() for group in np.split(ordered, np.flatnonzero(np.diff(ordered) * DAY > YEAR) + 1)]
    sizes = [sum(days[day] for day in group) for group in groups]
    strays: dict[Reason, list[int]] = {Reason.PAST: [], Reason.FUTURE: []}
    for at, group in enumerate(groups):
        if sizes[at] < _STRAY * max(sizes):
            strays[Reason.PAST if at < np.argmax(sizes) else Reason.FUTURE] += group
    return strays


def _reread(source: Input, chunk: Chunk, keys: np.ndarray, strays: dict[Reason, list[int]]) -> Decoded:
    """The keys stand as the times, since a time in a repeated hour was read by the neighbours that it had then."""
    decoded = next(decode([chunk], source.settings, source.scored))
    batch, reason = decoded.batch, decoded.batch.reason.copy()
    time = np.where(batch.time > NO_TIME, keys, batch.time)
    label_time = np.where(batch.label_time == batch.time, time, np.maximum(batch.label_time, time))
    for why, days in strays.items():
        reason[(reason == 0) & np.isin(time // DAY, days)] = why
    return decoded._replace(batch=replace(batch, reason=reason, time=time, label_time=label_time))
