"""Harm in money. Amounts are heavy-tailed, so nothing is tested on them: they are told beside the counts."""

from typing import NamedTuple

import numpy as np

from streamdrift.labels.bands import PASSED
from streamdrift.outputs import Money
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import instant


class _Sums(NamedTuple):
    """In hundredths."""

    missed: float
    predicted: float  # to have been reported as missed by now
    blocked: float


def money(outcomes: Outcomes, rows: np.ndarray, reference: LabelledReference) -> Money | None:
    """Over these windows. None unless they and the reference have amounts.

    Positives may be larger than other events at the same score, so the prediction is scaled to fit the reference.
    """
    now = _sums(outcomes, rows, reference.calibration)
    then = _sums(reference.outcomes, np.arange(len(reference.outcomes)), reference.calibration)
    if not now or not then or not then.predicted:
        return None
    sums = now.missed, now.predicted * then.missed / then.predicted, now.blocked
    start, end = instant(outcomes.start[rows[0]]), instant(outcomes.end[rows[-1]])
    return Money(start, end, *(round(each / 100, 2) for each in sums))


def _sums(outcomes: Outcomes, rows: np.ndarray, calibration: Calibration) -> _Sums | None:
    if not len(rows := rows[outcomes.money[rows].astype(bool)]):
        return None
    passed, missed, blocked = map(np.array, zip(*outcomes.money[rows], strict=True))
    arrived = calibration.missed_delay.share(outcomes.age[rows]) * outcomes.counted[rows, PASSED]
    return _Sums(float(missed.sum()), float(arrived @ passed @ calibration.report_rate), float(blocked.sum()))
