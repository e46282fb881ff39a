"""Sampled events that may not be independent: those of one card or order, and copies of one event."""

import numpy as np
from msgspec.structs import replace

from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME
from streamdrift.windows import grid
from streamdrift.windows.sample import Sample
from streamdrift.windows.summary import Summary

_MAX_ROWS = 4000  # of windows that are kept as one; a single window's whole sample fits


class EntitySample(Stored, frozen=True):
    """The rows of a window's sample that are needed to count each event, or each entity, only once."""

    entity: np.ndarray  # 32 bits of its hash; zero for none
    superseded: np.ndarray  # whether another row has the same id and time, and a label that is no older
    cell: np.ndarray
    weight: np.ndarray  # the events that the row stands for
    label: np.ndarray  # inline; must not be used before `label_time`
    label_time: np.ndarray

    @classmethod
    def of(cls, summary: Summary) -> "EntitySample | None":
        """None if no event has an entity or a copy."""
        sample = summary.sample
        superseded, entity = _superseded(sample), sample.entity.astype(np.uint32)
        if not superseded.any() and not entity.any():
            return None
        # An entity with one event here matters only if the model may turn out wrong about it, here and elsewhere.
        may_be_error = (sample.label == YES) | (sample.cell // grid.BINS != NO)
        keep = superseded | (group_sizes(entity) > 1) | ((entity != 0) & may_be_error)
        weight = summary.weights().astype(np.float32)
        return cls(entity, superseded, sample.cell, weight, sample.label, sample.label_time).take(keep)

    def take(self, rows: np.ndarray | slice) -> "EntitySample":
        return EntitySample(*(getattr(self, name)[rows] for name in self.__struct_fields__))

    def shares(self) -> np.ndarray:
        """For each row, one over the rows of its entity; zero for a copy."""
        shares = np.zeros(len(self.entity))
        shares[~self.superseded] = 1 / group_sizes(self.entity[~self.superseded])
        return shares

    def extended(self, later: "EntitySample") -> "EntitySample":
        """Past `_MAX_ROWS`, every other row stands in for its neighbour."""
        both = EntitySample(*(np.r_[getattr(self, name), getattr(later, name)] for name in self.__struct_fields__))
        return both if len(both.entity) <= _MAX_ROWS else replace(both, weight=2 * both.weight).take(slice(1, None, 2))


def group_sizes(entity: np.ndarray) -> np.ndarray:
    """How many rows have each row's entity. A row with none is alone."""
    if not entity.any():
        return np.ones(len(entity), int)
    _, group, sizes = np.unique(entity, return_inverse=True, return_counts=True)
    return np.where(entity == 0, 1, sizes[group])


def _superseded(sample: Sample) -> np.ndarray:
    """Of the copies of an event, all but the one with the last label. Of two at one instant, a positive wins."""
    superseded = np.zeros(len(sample), bool)
    if np.diff(np.sort(sample.id)).all():
        return superseded
    label_time = np.where(sample.label == UNKNOWN, NO_TIME, sample.label_time)
    order = np.lexsort((sample.label == YES, label_time, sample.time, sample.id))
    ids, time = sample.id[order], sample.time[order]
    superseded[order[:-1]] = (ids[:-1] == ids[1:]) & (time[:-1] == time[1:]) & (ids[1:] != 0)
    return superseded
