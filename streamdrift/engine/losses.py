"""The account of events that entered no window."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamdrift.ingest.batch import Batch
from streamdrift.ingest.reasons import Reason

NAMED_MODELS = 100  # whose losses are counted apart; those of any more are counted together
OTHERS = ""  # no model has this name

Losses = dict[str, dict[str, int]]  # events, by model and by the name of the reason


def with_losses(losses: Losses, added: Mapping[tuple[str, Reason], int]) -> Losses:
    """A new account, with these events added."""
    losses = dict(losses)
    for (model, reason), events in added.items():
        name = model if model in losses or len(losses) < NAMED_MODELS else OTHERS
        own = losses.get(name, {})
        losses[name] = own | {reason.label: own.get(reason.label, 0) + events}
    return losses


def losses_in(batch: Batch, reason: np.ndarray) -> dict[tuple[str, Reason], int]:
    """How many events of each model were late or rejected, and why."""
    rows = np.flatnonzero((reason != Reason.NONE) & (reason != Reason.TOMBSTONE))
    unnamed = np.isin(reason[rows], (Reason.TOO_MANY_MODELS, Reason.NAME_TOO_LONG))
    names = [*batch.model.names, OTHERS]
    models = np.where(unnamed, len(names) - 1, batch.model.codes[rows])
    pairs, counts = np.unique(models * 256 + reason[rows], return_counts=True)
    losses: dict[tuple[str, Reason], int] = {}
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        key = names[pair // 256], Reason(pair % 256)
        losses[key] = losses.get(key, 0) + count
    return losses


class SetAside(Struct, frozen=True):
    """Records that `run` left out for a cause that they do not show, such as its clock. A replay leaves them out too.

    They are those between two offsets that have this model and version, and a time in this span.
    """

    reason: str
    labels: bool  # whether they are on the labels topic
    partition: int
    first: int
    last: int
    events: int
    model: str
    version: str
    start: int
    end: int  # exclusive

    def rows(self, batch: Batch, offsets: np.ndarray) -> np.ndarray:
        """Those that it names in a batch of its partition."""
        rows = np.arange(*np.searchsorted(offsets, [self.first, self.last + 1]))
        time = (batch.label_time if self.labels else batch.time)[rows]
        rows = rows[(self.start <= time) & (time < self.end)]
        return rows[batch.model.take(rows).equal(self.model) & batch.version.take(rows).equal(self.version)]


class RunDecisions(NamedTuple):
    """What `run` decided by its own clock."""

    set_aside: list[SetAside] = []
    judged: dict[str, int] = {}  # by model, the event time before which all had been judged


class SetAsideIndex:
    """Finds the records that `run` left out in the batches of a replay."""

    def __init__(self, set_aside: Iterable[SetAside]) -> None:
        self._waiting: dict[tuple[bool, int], list[SetAside]] = defaultdict(list)  # by source, the earliest last
        for events in sorted(set_aside, key=lambda events: -events.first):
            self._waiting[events.labels, events.partition].append(events)

    def reasons(self, source: tuple[bool, int], batch: Batch, offsets: np.ndarray) -> np.ndarray:
        """A `Reason` for each record, mostly zero. The batches of a source must come in order."""
        reasons, waiting, unfinished = np.zeros(len(batch), np.uint8), self._waiting[source], []
        while waiting and waiting[-1].first <= offsets[-1]:
            events = waiting.pop()
            reasons[events.rows(batch, offsets)] = Reason[events.reason.upper()]
            if events.last > offsets[-1]:
                unfinished.append(events)
        waiting += unfinished
        return reasons
