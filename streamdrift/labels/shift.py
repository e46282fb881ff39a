"""How a window's scores stood against what was expected, so that labels can vouch for windows that drifted alike."""

from dataclasses import dataclass

import numpy as np

from streamdrift.signals import SCORE_MEANS

FLAG_RATE = SCORE_MEANS.index("flag_rate")
# Standard errors within which two windows have drifted in the same way. Each has an error, so it is 3.5 of their
# difference's, which seven statistics all stay within 99.7% of the time.
_ALIKE = 5


@dataclass(frozen=True)
class ScoreShift:
    """Its arrays have an entry for each of `SCORE_MEANS`."""

    offsets: np.ndarray  # of each statistic from its expectation, in logits
    errors: np.ndarray  # the standard error of each offset
    flag_change: float  # a lower bound on the change in the log odds of being flagged, either way

    def is_like(self, offsets: np.ndarray) -> np.ndarray:
        """Whether another window, or each of several, had drifted in the same way."""
        return (np.abs(offsets - self.offsets) <= _ALIKE * self.errors).all(axis=-1)
