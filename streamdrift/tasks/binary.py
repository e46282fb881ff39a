"""A model that gives the risk of one outcome, such as fraud. Its labels are counted by score, in `labels`."""

from streamdrift.config import ModelSettings
from streamdrift.signals import RISK, ScoreTerms
from streamdrift.tasks.task import Task

_REVERSED = ScoreTerms(up="lower, and so riskier,", down="higher, and so safer,", reversed=True)


class Binary(Task):
    """Its score is its prediction, on the scale of `values.score_range`."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.terms = _REVERSED if settings.scale.is_reversed else RISK
