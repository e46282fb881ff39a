"""The scale of a model's scores, and its fixed, monotone map onto 0 to 1, where the monitor works.

The maps import numpy when they are used, so that a mistake in the settings is told without it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from streamdrift.config import limits

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

Range = tuple[float, float] | Literal["any", "any_reversed"]

# An unbounded score is taken for a logit as far as logits usually go, and is compressed logarithmically from there,
# with no kink, so that one of a million still lies within the 16 logits that scores are counted on.
_STRAIGHT, _SOFTNESS = 10.0, 0.4
# A regression's prediction is counted on a straight scale below the first size, and a logarithmic one up to the second.
_SMALLEST, _LARGEST = 0.01, 1e10
_LOGITS_PER_FOLD = 16 / math.asinh(_LARGEST / _SMALLEST)


@dataclass(frozen=True)
class ScoreScale:
    """`values.score_range` as a map. The safest score goes to 0 and the riskiest to 1."""

    range: Range = (0, 1)

    def __str__(self) -> str:
        return self.range if isinstance(self.range, str) else "[{:.15g}, {:.15g}]".format(*self.range)

    @property
    def is_probability(self) -> bool:
        return self.range == (0, 1)

    @property
    def is_reversed(self) -> bool:
        """Whether low scores are the risky ones."""
        return self.range == "any_reversed" if isinstance(self.range, str) else self.range[0] > self.range[1]

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest score."""
        return (-math.inf, math.inf) if isinstance(self.range, str) else (min(self.range), max(self.range))

    def to_unit(self, scores: ArrayLike) -> np.ndarray:
        """A score that is off the scale, or infinite, lands outside 0 to 1. NaN stays NaN."""
        import numpy as np

        scores = np.asarray(scores, np.float64)
        if self.is_probability:
            return scores
        with np.errstate(over="ignore"):
            if not isinstance(self.range, str):
                safest, riskiest = self.range
                return (scores - safest) / (riskiest - safest) + 0.0  # never a negative zero
            size = np.minimum(np.abs(scores), _STRAIGHT)
            size = size + _SOFTNESS * np.log1p((np.abs(scores) - size) / _SOFTNESS)
            logits = np.copysign(size, -scores if self.is_reversed else scores)
            return np.where(np.isinf(scores), np.inf, 1 / (1 + np.exp(-logits)))

    def from_unit(self, units: ArrayLike) -> np.ndarray:
        """The inverse of `to_unit`: scores in the user's own units."""
        import numpy as np

        units = np.asarray(units, np.float64)
        if not isinstance(self.range, str):
            safest, riskiest = self.range
            return safest + units * (riskiest - safest)
        with np.errstate(divide="ignore", over="ignore"):
            logits = np.log(units) - np.log1p(-units)
            size = np.minimum(np.abs(logits), _STRAIGHT)
            size = size + _SOFTNESS * np.expm1((np.abs(logits) - size) / _SOFTNESS)
        return np.copysign(size, -logits if self.is_reversed else logits)


class AnySize(ScoreScale):
    """For numbers of any size and either sign, which it tells apart to about 3%."""

    def to_unit(self, scores: ArrayLike) -> np.ndarray:
        import numpy as np

        scores = np.asarray(scores, np.float64)
        logits = _LOGITS_PER_FOLD * np.arcsinh(np.clip(scores, -_LARGEST, _LARGEST) / _SMALLEST)
        return np.where(np.abs(scores) > limits.MAGNITUDE, np.inf, 1 / (1 + np.exp(-logits)))

    def from_unit(self, units: ArrayLike) -> np.ndarray:
        import numpy as np

        units = np.asarray(units, np.float64)
        with np.errstate(divide="ignore"):
            return _SMALLEST * np.sinh((np.log(units) - np.log1p(-units)) / _LOGITS_PER_FOLD)


def scale_of(task: str, written: Range) -> ScoreScale:
    """A classifier's confidence is at its most doubtful where it is lowest."""
    if task == "multiclass":
        return ScoreScale((1, 0))
    return AnySize("any") if task == "regression" and written in ((0, 1), "any") else ScoreScale(written)


class UnitScore(float):
    """A score from the settings, mapped onto 0 to 1. It remembers how it was `written`."""

    written: float | dict[str, float]

    @classmethod
    def of(cls, written: float, scale: ScoreScale) -> Self:
        score = cls(scale.to_unit(written))
        score.written = written
        return score


class NamedCutoffs(UnitScore):
    """Several cutoffs. As one score it is the least risky of them, from which the business does anything at all."""

    named: dict[str, float]  # on the scale from 0 to 1

    @classmethod
    def of_all(cls, written: dict[str, float], scale: ScoreScale) -> Self:
        named = {name: float(scale.to_unit(score)) for name, score in sorted(written.items())}
        cutoffs = cls(min(named.values()))
        cutoffs.written, cutoffs.named = written, named
        return cutoffs
