"""Labels that came apart from their events."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from streamdrift.ingest.batch import Batch
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME
from streamdrift.windows import grid


class Labels(Stored, frozen=True, omit_defaults=True):
    """A full label repeats its event's time and score, and is counted as it is. A bare one must be joined by id."""

    id: np.ndarray  # hashed, as are model and version; zero for none
    model: np.ndarray
    version: np.ndarray
    label: np.ndarray  # NO or YES
    known: np.ndarray  # when it takes effect
    time: np.ndarray  # its event's; NO_TIME if the label is bare
    cell: np.ndarray
    target: np.ndarray | None = None  # as in `Batch.outcome`

    @classmethod
    def of(cls, batch: Batch) -> "Labels":
        time = np.where(np.isnan(batch.score), NO_TIME, batch.time)
        cell = grid.cells(np.nan_to_num(batch.score), batch.flag).astype(np.int16)
        known = np.maximum(batch.label_time, time)
        target = batch.outcome[:, 0].copy() if batch.outcome.shape[1] else None
        return cls(batch.id, batch.model.hashes(), batch.version.hashes(), batch.label, known, time, cell, target)

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return cls(**columns, target=joined_targets(parts))

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: np.ndarray | slice) -> "Labels":
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return Labels(**columns, target=None if self.target is None else self.target[rows])


class HasTargets(Protocol):
    """Rows that have targets only if their model's task has."""

    @property
    def id(self) -> np.ndarray: ...

    @property
    def target(self) -> np.ndarray | None: ...


def targets_of(rows: HasTargets) -> np.ndarray:
    """NaN for none."""
    return np.full(len(rows.id), np.nan) if rows.target is None else rows.target


def joined_targets(parts: Sequence[HasTargets]) -> np.ndarray | None:
    return None if all(part.target is None for part in parts) else np.concatenate([*map(targets_of, parts)])


_COLUMNS = Labels.__struct_fields__[:-1]
NO_LABELS = Labels(*(np.empty(0, kind) for kind in ("u8", "u8", "u8", "i1", "i8", "i8", "i2")))
