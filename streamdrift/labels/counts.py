"""A window's events and labels, counted by flag and band: every event once, and every entity once."""

from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import NO, YES
from streamdrift.labels.bands import FLAGGED, Bands, subtract


class BandCounts(NamedTuple):
    """Each has a row for `PASSED` and one for `FLAGGED`, and a column for each band."""

    events: np.ndarray
    eligible: np.ndarray  # the events that labels can be joined to
    negatives: np.ndarray
    positives: np.ndarray


class DependentRows(NamedTuple):
    """Events that are copies, share an entity, or may be an entity's errors, with their labels as they stand."""

    entity: np.ndarray  # zero for none
    share: np.ndarray  # one over the events of its entity in the window; zero for a copy
    cell: np.ndarray
    label: np.ndarray
    events: np.ndarray  # that each row stands for
    eligible: np.ndarray  # of those, the ones that labels can be joined to


class Errors(NamedTuple):
    """Events on which the model was or may be wrong: passed and positive, or flagged and not positive."""

    entity: np.ndarray
    flag: np.ndarray
    band: np.ndarray
    label: np.ndarray
    weight: np.ndarray  # what the row adds to the counts by entity
    variance: np.ndarray  # of the number of events that it stands for; zero unless it is from a sample


class EntityCounts(NamedTuple):
    """A window's counts when the events of each entity share the weight of one, and whose its errors are."""

    counts: BandCounts
    errors: Errors


def without_copies(counts: BandCounts, rows: DependentRows, bands: Bands) -> BandCounts:
    copies = rows.share == 0
    return _discounted(counts, rows, copies, bands) if copies.any() else counts


def by_entity(counts: BandCounts, rows: DependentRows, bands: Bands) -> EntityCounts | None:
    """`counts` are without copies. None if no event has an entity."""
    wanted = (rows.share > 0) & ((rows.entity != 0) | (rows.share < 1))
    if not wanted.any():
        return None
    rows = DependentRows(*(column[wanted] for column in rows))
    flag, band = bands.locate(rows.cell)
    wrong = ((flag == FLAGGED) != (rows.label == YES)) & (rows.entity != 0)
    variance = rows.eligible * (rows.eligible - 1)  # Horvitz and Thompson's, for a row that is drawn once in so many
    columns = rows.entity, flag.astype(np.int8), band.astype(np.int8), rows.label, rows.eligible * rows.share, variance
    return EntityCounts(_discounted(counts, rows, 1 - rows.share, bands), Errors(*(each[wrong] for each in columns)))


def _discounted(counts: BandCounts, rows: DependentRows, share: np.ndarray, bands: Bands) -> BandCounts:
    """Takes out this share of what each row stands for."""

    def less(total: np.ndarray, each: np.ndarray) -> np.ndarray:
        return subtract(total, bands.count(rows.cell, each * share))

    negatives = less(counts.negatives, rows.eligible * (rows.label == NO))
    positives = less(counts.positives, rows.eligible * (rows.label == YES))
    unlabelled = counts.eligible - counts.negatives - counts.positives
    unlabelled = less(unlabelled, rows.eligible * ((rows.label != NO) & (rows.label != YES)))
    eligible = negatives + positives + unlabelled
    return BandCounts(np.maximum(less(counts.events, rows.events), eligible), eligible, negatives, positives)
