"""A window's events and labels, counted by flag and band: every event once, and every entity once."""

from typing import NamedTuple

import numpy as np

from streamdrift.ingest.columns import NO, YES
from streamdrift.labels.bands import FLAGGED, Bands, subtract
from streamdrift.labels.entities import group_sizes


class BandCounts(NamedTuple):
    """Each has a row for `PASSED` and one for `FLAGGED`, and a column for each band."""

    events: np.ndarray
    eligible: np.ndarray  # the events that labels can be joined to
    negatives: np.ndarray
    positives: np.ndarray


class SampledRows(NamedTuple):
    """Rows of an `EntitySample`, with their labels as they stand."""

    entity: np.ndarray
    superseded: np.ndarray
    cell: np.ndarray
    label: np.ndarray
    events: np.ndarray  # that each row stands for
    eligible: np.ndarray  # of those, the ones that labels can be joined to


class Errors(NamedTuple):
    """Sampled events on which the model was or may be wrong: passed and positive, or flagged and not positive."""

    entity: np.ndarray
    flag: np.ndarray
    band: np.ndarray
    label: np.ndarray
    weight: np.ndarray  # what the row adds to the counts by entity
    variance: np.ndarray  # of the number of events that it stands for; zero if every event was sampled


class EntityCounts(NamedTuple):
    """A window's counts when the events of each entity share the weight of one, and whose its errors are."""

    counts: BandCounts
    errors: Errors


def without_copies(counts: BandCounts, rows: SampledRows, bands: Bands) -> BandCounts:
    return _discounted(counts, rows, rows.superseded, bands) if rows.superseded.any() else counts


def by_entity(counts: BandCounts, rows: SampledRows, bands: Bands) -> EntityCounts | None:
    """`counts` are without copies. None if no event has an entity."""
    rows = SampledRows(*(column[~rows.superseded & (rows.entity != 0)] for column in rows))
    if not len(rows.entity):
        return None
    share = 1 / group_sizes(rows.entity)
    flag, band = bands.locate(rows.cell)
    wrong = ((flag == FLAGGED) != (rows.label == YES)) & (rows.eligible > 0)
    variance = rows.eligible * (rows.eligible - 1)  # Horvitz and Thompson's, for a row that is drawn once in so many
    errors = Errors(*(each[wrong] for each in (rows.entity, flag, band, rows.label, rows.eligible * share, variance)))
    return EntityCounts(_discounted(counts, rows, 1 - share, bands), errors)


def _discounted(counts: BandCounts, rows: SampledRows, share: np.ndarray, bands: Bands) -> BandCounts:
    """Takes out this share of what each row stands for."""

    def less(total: np.ndarray, each: np.ndarray) -> np.ndarray:
        return subtract(total, bands.count(rows.cell, each * share))

    negatives = less(counts.negatives, rows.eligible * (rows.label == NO))
    positives = less(counts.positives, rows.eligible * (rows.label == YES))
    unlabelled = counts.eligible - counts.negatives - counts.positives
    unlabelled = less(unlabelled, rows.eligible * ((rows.label != NO) & (rows.label != YES)))
    eligible = negatives + positives + unlabelled
    return BandCounts(np.maximum(less(counts.events, rows.events), eligible), eligible, negatives, positives)
