"""Labels that came apart from their events."""

from collections.abc import Sequence

import numpy as np

from streamdrift.ingest.batch import Batch
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME
from streamdrift.windows import grid


class Labels(Stored, frozen=True):
    """A full label repeats its event's time and score, and is counted as it is. A bare one must be joined by id."""

    id: np.ndarray  # hashed, as are model and version; zero for none
    model: np.ndarray
    version: np.ndarray
    label: np.ndarray  # NO or YES
    known: np.ndarray  # when it takes effect
    time: np.ndarray  # its event's; NO_TIME if the label is bare
    cell: np.ndarray

    @classmethod
    def of(cls, batch: Batch) -> "Labels":
        time = np.where(np.isnan(batch.score), NO_TIME, batch.time)
        cell = grid.cells(np.nan_to_num(batch.score), batch.flag).astype(np.int16)
        known = np.maximum(batch.label_time, time)
        return cls(batch.id, batch.model.hashes(), batch.version.hashes(), batch.label, known, time, cell)

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__struct_fields__))

    def __len__(self) -> int:
        return len(self.id)

    def take(self, rows: np.ndarray | slice) -> "Labels":
        return Labels(*(getattr(self, name)[rows] for name in self.__struct_fields__))


NO_LABELS = Labels(*(np.empty(0, kind) for kind in ("u8", "u8", "u8", "i1", "i8", "i8", "i2")))
