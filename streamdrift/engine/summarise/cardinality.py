"""Keeps the number of models, versions and segments within their limits."""

from collections import defaultdict

import numpy as np

from streamdrift.config import Settings, limits
from streamdrift.ingest.batch import Batch, Reason
from streamdrift.ingest.columns import Names
from streamdrift.times import DAY

Places = dict[str, int]  # by name, the event time at which it was last seen


class CardinalityLimiter:
    """Places go to whoever comes first, and are given up after a day of absence."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._models: Places = {}
        self._versions: dict[str, Places] = defaultdict(dict)
        self._segments: dict[str, Places] = defaultdict(dict)

    def __contains__(self, model: str) -> bool:
        return model in self._models

    def __len__(self) -> int:
        return len(self._models)

    def refuse_models(self, batch: Batch, reason: np.ndarray) -> None:
        """Writes into `reason` for the events whose model finds no place."""
        most = limits.COUNTED_MODELS if self._settings.window.counted else limits.MODELS
        rows = np.flatnonzero(reason == 0)
        reason[_refused(self._models, most, batch.model, batch.time, rows)] = Reason.TOO_MANY_MODELS
        for gone in self._versions.keys() - self._models.keys():
            del self._versions[gone], self._segments[gone]

    def refuse_within(self, model: str, batch: Batch, rows: np.ndarray, reason: np.ndarray) -> None:
        """The same for the versions and segments among these rows, which are all of one model."""
        for places, most, names, why in (
            (self._versions[model], limits.VERSIONS, batch.version, Reason.TOO_MANY_VERSIONS),
            (self._segments[model], limits.SEGMENTS, batch.segment, Reason.TOO_MANY_SEGMENTS),
        ):
            reason[_refused(places, most, names, batch.time, rows[reason[rows] == 0])] = why


def _refused(places: Places, most: int, names: Names, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
    which, count = names.codes[rows], len(names.names)
    first, last = np.full(count, len(time)), np.full(count, np.iinfo(np.int64).min)
    np.minimum.at(first, which, rows)
    np.maximum.at(last, which, time[rows])
    admitted, vacant_from = np.zeros(count, bool), min(places.values(), default=0) + DAY
    for at in np.argsort(first)[: np.count_nonzero(first < len(time))].tolist():
        name, now = names.names[at], int(time[first[at]])
        if name not in places and len(places) >= most and now > vacant_from:
            for absent in [other for other, seen in places.items() if seen + DAY < now]:
                del places[absent]
            vacant_from = min(places.values(), default=now) + DAY
        if name in places or len(places) < most:
            places[name], admitted[at] = int(last[at]), True
    return rows[~admitted[which]]  # type: ignore[no-any-return]
