"""Keeps the number of models, versions and segments within their limits."""

import math
from collections import defaultdict
from heapq import nsmallest
from typing import NamedTuple

import numpy as np

from streamdrift.config import Settings, limits
from streamdrift.ingest.batch import Batch
from streamdrift.ingest.columns import Names
from streamdrift.ingest.reasons import Reason
from streamdrift.times import DAY, HOUR, NO_TIME

TRICKLE = 30  # events an hour, the least that makes a verdict by default; a name with more is never displaced
_CANDIDATES = 10  # refused names whose traffic is followed, for each name that may be admitted


class Traffic(NamedTuple):
    """A name's events, counted with an exponential decay so that the count is about that of the last hour."""

    events: float = 0
    time: int = NO_TIME  # of the latest

    def at(self, time: int) -> float:
        return self.events * math.exp(min(0, self.time - time) / HOUR)

    def plus(self, events: int, time: int) -> "Traffic":
        return Traffic(self.at(time) + events, max(time, self.time))


class NameLimit:
    """Admits up to `most` names. When it is full, a newcomer displaces a name that has only a trickle, and less."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.admitted: dict[str, Traffic] = {}
        self._refused: dict[str, Traffic] = {}  # the one longest absent first

    def refuse(self, names: Names, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Returns those of these rows whose name is not admitted."""
        if not len(rows):
            return rows
        codes, now = names.codes[rows], int(time[rows[-1]])
        counts = np.bincount(codes)
        present = {names.names[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
        kept = present.keys() & self.admitted.keys()  # one that is displaced now still has this batch counted
        for name in kept:
            self.admitted[name] = self.admitted[name].plus(present[name], now)
        if len(kept) == len(present):
            return rows[:0]
        in_order = (names.names[code] for code in dict.fromkeys(codes.tolist()))
        newcomers = [name for name in in_order if name not in kept]
        self._admit({name: self._refused.pop(name, Traffic()).plus(present[name], now) for name in newcomers}, now)
        accepted = np.array([name in kept or name in self.admitted for name in names.names])
        return rows[~accepted[codes]]

    def _admit(self, newcomers: dict[str, Traffic], now: int) -> None:
        if len(self.admitted) + len(newcomers) > self._most:
            self.admitted = {name: own for name, own in self.admitted.items() if now <= own.time + DAY}
        busiest = sorted(newcomers, key=lambda name: -newcomers[name].events)
        room = self._most - len(self.admitted)
        weakest = nsmallest(len(busiest) - room, self.admitted, key=lambda name: self.admitted[name].at(now))
        for name in busiest[:room]:
            self.admitted[name] = newcomers.pop(name)
        for name, other in zip(busiest[room:], weakest, strict=False):
            # One event is no evidence of traffic, or each of a flood of names would displace the one before.
            if self.admitted[other].at(now) >= min(TRICKLE, newcomers[name].events - 1):
                break
            del self.admitted[other]
            self.admitted[name] = newcomers.pop(name)
        self._refused = dict([*self._refused.items(), *newcomers.items()][-_CANDIDATES * self._most :])


class CardinalityLimiter:
    """The limits on models, and on the versions and segments of each."""

    def __init__(self, settings: Settings) -> None:
        self._models = NameLimit(limits.COUNTED_MODELS if settings.window.counted else limits.MODELS)
        self._versions: dict[str, NameLimit] = defaultdict(lambda: NameLimit(limits.VERSIONS))
        self._segments: dict[str, NameLimit] = defaultdict(lambda: NameLimit(limits.SEGMENTS))

    def __contains__(self, model: str) -> bool:
        return model in self._models.admitted

    def __len__(self) -> int:
        return len(self._models.admitted)

    def refuse_models(self, batch: Batch, reason: np.ndarray) -> None:
        """Writes into `reason` for the events whose model is not admitted."""
        reason[self._models.refuse(batch.model, batch.time, np.flatnonzero(reason == 0))] = Reason.TOO_MANY_MODELS
        for gone in self._versions.keys() - self._models.admitted.keys():
            del self._versions[gone], self._segments[gone]

    def refuse_within(self, model: str, batch: Batch, rows: np.ndarray, reason: np.ndarray) -> None:
        """The same for the versions and segments among these rows, which are all of one model."""
        for limit, names, why in (
            (self._versions[model], batch.version, Reason.TOO_MANY_VERSIONS),
            *((self._segments[model], names, Reason.TOO_MANY_SEGMENTS) for names in batch.segments),
        ):
            reason[limit.refuse(names, batch.time, rows[reason[rows] == 0])] = why
