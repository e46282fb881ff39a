"""Gini, KS, precision, recall, calibration and a score-band table, from a cohort's counts on the grid."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamdrift.config import ModelSettings
from streamdrift.config.scale import ScoreScale
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.outputs import rounded
from streamdrift.outputs.monthly import Cohort, ScoreBand
from streamdrift.performance.calibration import PICKED
from streamdrift.performance.outcomes import REACH
from streamdrift.stats.ranks import auc
from streamdrift.windows import grid

_QUANTILES = np.r_[np.arange(1, 10) / 10, 0.99]  # deciles, with the top percent apart, as rare positives crowd there
_SCORES = expit(grid.LOGITS)
_EDGES = expit(np.r_[grid.LOGITS, grid.LOGITS[-1] + grid.STEP] - grid.STEP / 2)


class CohortCounts(NamedTuple):
    """The arrays are by cell."""

    events: np.ndarray
    money: np.ndarray
    known: np.ndarray  # events whose outcome is known
    positives: np.ndarray  # among those
    positives_so_far: float
    missed_money: float


def cohort_figures(
    names: tuple[str, str, str, datetime],
    counts: CohortCounts,
    flagged: np.ndarray,
    settings: ModelSettings,
    provisional: bool,
) -> Cohort:
    """`names` are its model, version and month, and the time. `flagged` is by cell."""
    events, known, positives = (_by_flag(each, flagged) for each in (counts.events, counts.known, counts.positives))
    if settings.labels.absent == "unknown" and not _passed_are_fair(events, known, positives):
        known[PASSED] = positives[PASSED] = 0
    # Labels may reach flagged events more often than others, so each flag is scaled up to all its events.
    has_outcomes = known.sum(axis=1) > 0
    weight = (events.sum(axis=1) / np.maximum(known.sum(axis=1), 1e-9) * has_outcomes)[:, None]
    known, positives = known * weight, positives * weight
    ranked = has_outcomes[PASSED] and 0 < positives.sum() < known.sum()
    gini, ks = _separation((known - positives).sum(axis=0), positives.sum(axis=0)) if ranked else (None, None)
    scale, priced = settings.scale, bool(counts.money.any())
    return Cohort(
        *names,
        events=int(events.sum()),
        flagged=int(events[FLAGGED].sum()),
        positives=round(counts.positives_so_far),
        provisional=provisional,
        gini=gini,
        ks=ks,
        precision=_share(positives[FLAGGED].sum(), known[FLAGGED].sum()),
        recall=_share(positives[FLAGGED].sum(), positives.sum()) if has_outcomes.all() else None,
        mean_score=_mean_score(known.sum(axis=0), scale) if has_outcomes.any() else None,
        positive_rate=_share(positives.sum(), known.sum()),
        money_missed=round(float(counts.missed_money) / 100, 2) if priced and has_outcomes[PASSED] else None,
        money_blocked=int(counts.money[flagged].sum()) / 100 if priced else None,
        bands=_bands(events, known.sum(axis=0), positives.sum(axis=0), scale),
    )


def _by_flag(cells: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """A row of bins for `PASSED` and one for `FLAGGED`."""
    return np.array([(cells * mask).reshape(grid.FLAGS, grid.BINS).sum(axis=0) for mask in (~flagged, flagged)], float)


def _passed_are_fair(events: np.ndarray, known: np.ndarray, positives: np.ndarray) -> bool:
    """Whether the unflagged events that have labels are of all scores, and were not picked for being positive."""
    if known[PASSED].sum() >= REACH * events[PASSED].sum():
        return True
    first = _band_floors(events[PASSED])
    in_band, known_in_band = (np.add.reduceat(each[PASSED], first) for each in (events, known))
    rates = positives.sum(axis=1) / np.maximum(known.sum(axis=1), 1e-9)
    highest = PICKED * rates[FLAGGED] if known[FLAGGED].any() else 1
    return bool(in_band[known_in_band > 0].sum() >= REACH * in_band.sum() and rates[PASSED] < min(highest, 1))


def _separation(negatives: np.ndarray, positives: np.ndarray) -> tuple[float, float]:
    """Gini's coefficient, and the Kolmogorov-Smirnov statistic."""
    distance = np.cumsum(negatives) / negatives.sum() - np.cumsum(positives) / positives.sum()
    return rounded(np.clip(2 * auc(negatives, positives) - 1, -1, 1)), rounded(min(1, np.abs(distance).max()))


def _band_floors(events: np.ndarray) -> np.ndarray:
    """The first bin of each band. None is empty, so ties make fewer bands."""
    filled = np.flatnonzero(events)
    above = np.searchsorted(np.cumsum(events[filled]), _QUANTILES * events.sum()) + 1
    return filled[np.unique(np.r_[0, above[above < len(filled)]])] if len(filled) else np.zeros(1, int)


def _bands(events: np.ndarray, known: np.ndarray, positives: np.ndarray, scale: ScoreScale) -> list[ScoreBand]:
    total = events.sum(axis=0)
    floors = _band_floors(total)
    bands, edges = [], _EDGES
    if not isinstance(scale.range, str):  # the outermost bins of the grid reach to the ends of a bounded scale
        edges = np.r_[0, _EDGES[1:-1], 1]
    for first, stop in zip(floors, [*floors[1:], np.flatnonzero(total)[-1] + 1], strict=True):
        own = slice(first, stop)
        rate = _share(positives[own].sum(), known[own].sum())
        low, high = sorted(scale.from_unit(edges[[first, stop]]))
        bands.append(
            ScoreBand(
                low=rounded(low),
                high=rounded(high),
                events=int(total[own].sum()),
                flagged=int(events[FLAGGED, own].sum()),
                mean_score=_mean_score(total[own], scale, own),
                positives=None if rate is None else round(float(positives[own].sum()), 1),
                positive_rate=rate,
            )
        )
    return bands[::-1]


def _mean_score(events: np.ndarray, scale: ScoreScale, bins: slice = slice(None)) -> float:
    return rounded(np.average(scale.from_unit(_SCORES[bins]), weights=events))


def _share(part: float, whole: float) -> float | None:
    return rounded(np.clip(part / whole, 0, 1)) if whole > 0 else None
