"""All that the summarise stage remembers of a partition. It is small enough to be committed with the offset."""

from copy import copy
from zlib import crc32

import numpy as np
from msgspec import Struct, field

from streamdrift.ingest.batch import Reason
from streamdrift.times import NO_TIME, YEAR
from streamdrift.windows.watermark import Watermark


class PartitionState(Struct, array_like=True, forbid_unknown_fields=True):
    """Stored by position, as Kafka allows only 4 kB with an offset."""

    heard: int  # when it last had a usable record, by the wall clock; a restart does not end a silence
    watermark: Watermark = field(default_factory=Watermark)
    counted: dict[int, int] = {}  # events so far, by the CRC of each model with count windows
    outcomes: tuple[int, ...] = (0, 0, 0, 0)  # records so far that were summarised, skipped, late and rejected

    def count(self, model: str, events: int) -> int:
        """Counts these events, and returns how many came before them."""
        key = crc32(model.encode())
        before = self.counted.get(key, 0)
        self.counted[key] = before + events
        return before

    def account(self, reason: np.ndarray) -> None:
        counts = np.bincount(np.minimum(reason, Reason.LATE + 1), minlength=len(self.outcomes))
        self.outcomes = tuple((counts + self.outcomes).tolist())

    def in_the_future(self, time: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Which times are a year past their record's, unless the stream walked there or began there."""
        suspect = time > received + YEAR
        if not suspect.any():
            return np.zeros(len(time), bool)
        trial = copy(self.watermark)
        marks = np.append(trial.advance(time[~suspect]), trial.time)
        met = marks[np.cumsum(~suspect) - ~suspect]
        return suspect & (met > NO_TIME) & (met < received + YEAR // 2)  # type: ignore[no-any-return]
