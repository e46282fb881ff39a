"""Keeps the `Outcomes` of some windows up to date, at the cost of those that have changed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamdrift.config import LabelSettings
from streamdrift.labels import bands, maturity
from streamdrift.labels.bands import FLAGGED, PASSED, Bands
from streamdrift.labels.counts import BandCounts
from streamdrift.labels.joining.join import search
from streamdrift.labels.series import WindowSeries
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import FOREVER, NO_TIME

_IS_FLAGGED = np.array([PASSED, FLAGGED]) == FLAGGED
_SHAPE = len(_IS_FLAGGED), bands.COUNT
_BY_ENTITY = [f"{name}_by_entity" for name in BandCounts._fields]
_SPARE = 8  # columns have room for one more row in so many, so that they are seldom copied


class OutcomeTable:
    """What it gives depends only on what it is given, and holds only until it is asked for something else."""

    def __init__(self, settings: LabelSettings) -> None:
        self._settings, self._awaited = settings, maturity.awaits_label(_IS_FLAGGED, settings)
        self._banding: dict[str, Bands] = {}
        self._now = NO_TIME
        self._outcomes: Outcomes | None = None
        self._rows = _Rows()
        self._rows.add(["count", "entities", "money"], object)
        self._rows.add(["serial", "start", "until"], np.int64)
        self._rows.add(["labels", "awaiting"], float)
        self._rows.add(["complete"], bool)
        self._rows.add(["counted", "assumed"], bool, len(_IS_FLAGGED))
        self._rows.add(BandCounts._fields, float, *_SHAPE)

    def of(self, windows: WindowSeries, banding: Mapping[str, Bands], now: int, labels_until: int) -> Outcomes:
        """The same object as last time if nothing has changed.

        Windows age only up to `labels_until`, so a feed that has stopped changes no test.
        """
        rows, changed = self._rows, self._recount(windows, banding, now)
        mature = maturity.is_mature(windows.end, rows["complete"], labels_until, self._settings)
        age = np.where(mature, FOREVER, labels_until - 1 - windows.start)
        if self._outcomes is not None and not changed.any() and np.array_equal(age, self._outcomes.age):
            return self._outcomes

        counted = ~maturity.in_outage(mature, rows["labels"], rows["awaiting"])[:, None] & self._awaited
        assumed = mature[:, None] & maturity.absent_is_negative(_IS_FLAGGED, self._settings)
        differs = (counted != rows["counted"]) | (assumed != rows["assumed"])
        rows["counted"][:], rows["assumed"][:] = counted, assumed
        self._resolve(np.flatnonzero(changed | differs[:, PASSED] | differs[:, FLAGGED]))
        self._outcomes = Outcomes(
            start=windows.start,
            end=windows.end,
            age=age,
            mature=mature,
            entity_counts=BandCounts(*(rows[name] for name in _BY_ENTITY)) if _BY_ENTITY[0] in rows else None,
            **{name: rows[name] for name in ("labels", "counted", "assumed", "entities", "money", *BandCounts._fields)},
        )
        return self._outcomes

    def _recount(self, windows: WindowSeries, banding: Mapping[str, Bands], now: int) -> np.ndarray:
        """Gives each window a row with its totals, and returns which rows are new or have changed."""
        rows, banding = self._rows, {version: banding[version] for version in set(windows.version.tolist())}
        # Rows are matched by their start alone, since one that proves to be another window's is written again.
        if not np.array_equal(rows["start"], windows.start):
            rows.keep(search(rows["start"], np.sort(windows.start))[0], len(windows))
        changed = (rows["serial"] != windows.serial) | (rows["until"] < now)
        changed |= now < self._now or banding != self._banding
        self._banding, self._now = banding, now
        if not len(at := np.flatnonzero(changed)):
            return changed

        own = windows.each[at]
        counted = [window.counted(banding[window.version], now) for window in own]
        rows["serial"][at], rows["start"][at] = windows.serial[at], windows.start[at]
        rows["until"][at] = [each.until for each in counted]
        rows["count"][at] = np.fromiter((each.counts for each in counted), object)
        rows["entities"][at] = np.fromiter((each.entities for each in counted), object)
        rows["money"][at] = np.fromiter((each.money for each in counted), object)
        counts = _stacked(rows["count"][at])
        labels = bands.by_flag(counts.negatives + counts.positives) @ self._awaited
        awaiting = bands.by_flag(counts.eligible) @ self._awaited
        rows["labels"][at], rows["awaiting"][at] = labels, awaiting
        rows["complete"][at] = [
            window.from_file or (enough and not window.may_count_repeats)
            for window, enough in zip(own, labels > awaiting - 0.5, strict=True)
        ]
        if _BY_ENTITY[0] not in rows and any(rows["entities"][at]):
            rows.add(_BY_ENTITY, float, *_SHAPE)
            changed[:] = True
        return changed

    def _resolve(self, at: np.ndarray) -> None:
        """Writes the counts of these rows, with the rule of maturity applied."""
        rows = self._rows
        sources: list[tuple[Sequence[str], Sequence[BandCounts]]] = [(BandCounts._fields, list(rows["count"][at]))]
        if _BY_ENTITY[0] in rows:
            pairs = zip(rows["entities"][at], rows["count"][at], strict=True)
            sources.append((_BY_ENTITY, [entities.counts if entities else own for entities, own in pairs]))
        counted, assumed = rows["counted"][at, :, None], rows["assumed"][at, :, None]
        for names, source in sources:
            counts = _stacked(source)
            negatives = np.where(assumed, np.maximum(counts.eligible - counts.positives, 0), counts.negatives)
            for name, values in zip(names, counts._replace(negatives=negatives), strict=True):
                rows[name][at] = values * counted


class _Rows:
    """Named columns. Rows are added at the end and removed near the start, and the many between are not moved."""

    def __init__(self) -> None:
        self._columns: dict[str, np.ndarray] = {}
        self._first = self._stop = self._room = 0

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][self._first : self._stop]

    def add(self, names: Sequence[str], dtype: Any, *shape: int) -> None:
        self._columns |= {name: np.zeros((self._room, *shape), dtype) for name in names}

    def keep(self, wanted: np.ndarray, count: int) -> None:
        """Keeps the `wanted` rows, and as many rows of zeros after them as make `count`."""
        unwanted = np.ones(self._stop - self._first, bool)
        unwanted[wanted[:count]] = False
        if len(gone := np.flatnonzero(unwanted)):
            moved = wanted[: gone[-1] + 1 - len(gone)]
            for column in map(self.__getitem__, self._columns):
                column[len(gone) : gone[-1] + 1] = column[moved]
                column[: len(gone)] = 0
            self._first += len(gone)
        if self._first + count > self._room:
            self._room = count + count // _SPARE + _SPARE
            for name, column in self._columns.items():
                larger = np.zeros((self._room, *column.shape[1:]), column.dtype)
                larger[: self._stop - self._first] = self[name]
                self._columns[name] = larger
            self._first = 0
        self._stop = self._first + count


def _stacked(windows: Sequence[BandCounts] | np.ndarray) -> BandCounts:
    counts = np.array(list(windows), float).reshape(len(windows), len(BandCounts._fields), *_SHAPE)
    return BandCounts(*counts.swapaxes(0, 1))
