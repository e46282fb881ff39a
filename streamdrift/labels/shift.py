"""How a window's scores stood against what was expected, so that labels can vouch for windows that drifted alike."""

from dataclasses import dataclass

import numpy as np

# The statistics that `offsets` has an entry for. They are stored in this order with each window that awaits labels.
STATISTICS = "score_mean", "score_spread", "flag_rate", "tail_98", "tail_99_5", "tail_99_9", "margin_density"
FLAG_RATE = STATISTICS.index("flag_rate")


@dataclass(frozen=True)
class ScoreShift:
    offsets: np.ndarray  # of each statistic from its expectation, in logits
    errors: np.ndarray  # the standard error of each offset
    flag_change: float  # a lower bound on the change in the log odds of being flagged, either way
