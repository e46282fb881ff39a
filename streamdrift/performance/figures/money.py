"""Harm in money. Amounts are heavy-tailed, so nothing is tested on them: they are told beside the counts."""

from collections.abc import Sequence

import numpy as np

from streamdrift.labels.bands import PASSED
from streamdrift.outputs import Money
from streamdrift.performance.calibration import Calibration
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import instant


def money(outcomes: Outcomes, calibration: Calibration, reference: Outcomes) -> Money | None:
    """Over these windows. None unless they and the reference have amounts.

    Positives may be larger than other events at the same score, so the prediction is scaled to fit the reference.
    """
    missed, predicted, blocked = _sums(outcomes, calibration)
    missed_then, predicted_then, _ = _sums(reference, calibration)
    if not any(outcomes.money) or not predicted_then:
        return None
    sums = missed, predicted * missed_then / predicted_then, blocked
    return Money(instant(outcomes.start[0]), instant(outcomes.end[-1]), *(round(each / 100, 2) for each in sums))


def _sums(outcomes: Outcomes, calibration: Calibration) -> Sequence[float]:
    """Missed, predicted to have been reported as missed by now, and blocked."""
    rows = [at for at, each in enumerate(outcomes.money) if each]
    if not rows:
        return 0.0, 0.0, 0.0
    passed, missed, blocked = map(np.array, zip(*outcomes.money[rows], strict=True))
    arrived = calibration.missed_delay.share(outcomes.age[rows]) * outcomes.counted[rows, PASSED]
    return float(missed.sum()), float(arrived @ passed @ calibration.report_rate), float(blocked.sum())
