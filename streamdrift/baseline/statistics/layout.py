"""What each entry of a window's vector of statistics is about."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from streamdrift.baseline.features import FeatureReference
from streamdrift.baseline.statistics import features
from streamdrift.baseline.statistics.scores import OVERALL, SEGMENT_SIGNALS, statistic_names
from streamdrift.detectors.feature_ranks import Aspect
from streamdrift.signals import RATE, SCORE_MEANS, TAILS

_AUC_DISPERSION = 1 / 3  # that of ranks, of which an AUC is a mean
_LEVEL_DISPERSION = 0.03  # about that of a normal distribution on the scale of `Aspect.LEVEL`
_MIX = Aspect.NULL, Aspect.RANK, Aspect.CATEGORY, Aspect.GROUP  # what differs between kinds of customer
# All that can be asked of a feature such as the hour or the weather, whose values are those of a whole window.
_OF_CONTEXT = Aspect.NULL, Aspect.OTHER_TYPE, Aspect.FAR
_CURVE = Aspect.RANK, Aspect.SPREAD, Aspect.LEVEL
_UNTESTED = Aspect.LEVEL, Aspect.RISK  # they only help to say what to expect of the scores
_ONE_SIDED = Aspect.FAR, Aspect.SURGE


class Subject(NamedTuple):
    """What can be in alarm. Its statistics are learned, or set aside, together."""

    kind: Literal["scores", "segment", "feature", "joint"]
    name: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.name}"


SCORES, JOINT = Subject("scores"), Subject("joint")  # the second is the features as the domain classifier sees them


class Layout:
    """The statistics of the scores, then those of the features, and last the domain classifier's AUC.

    Every array has an entry for each statistic.
    """

    def __init__(
        self,
        segments: Sequence[str],
        score_dispersion: np.ndarray,
        reference: FeatureReference,
        excluded: Collection[str],
        later: int = 0,
        shares: Sequence[str] = (),
        untested: Sequence[str] = (),
    ) -> None:
        """`excluded` names features of the reference that are no longer read. It lacks the last `later` segments."""
        names, (owner, aspect) = reference.ranks.names, features.layout(reference.ranks)
        self.scores = slice(len(score_dispersion))
        self.features = slice(self.scores.stop, self.scores.stop + len(owner))
        self.auc = self.features.stop

        self.subjects = [SCORES, *(Subject("segment", name) for name in segments)]
        of_segments = np.arange(1, len(self.subjects)).repeat(len(SEGMENT_SIGNALS))
        of_features = len(self.subjects) + owner
        self.subjects += [*(Subject("feature", name) for name in names), JOINT]
        self.subject = np.r_[
            np.zeros(OVERALL, int), of_segments, np.zeros(len(shares), int), of_features, len(self.subjects) - 1
        ]
        self.columns = {subject: np.flatnonzero(self.subject == at) for at, subject in enumerate(self.subjects)}

        self.segments_end = OVERALL + len(of_segments)
        self.in_reference = slice(self.segments_end - later * len(SEGMENT_SIGNALS))  # the scores and its segments
        self.later = np.zeros(len(self.subject), bool)
        self.later[self.in_reference.stop : self.segments_end] = True

        self.signal = np.array([*statistic_names(len(segments)), *shares, *[""] * len(owner), "domain_auc"])
        self.aspect = self._of_features(aspect, -1)
        self.dispersion = np.r_[score_dispersion, reference.dispersion, _AUC_DISPERSION]
        self.dispersion[self.aspect == Aspect.LEVEL] = _LEVEL_DISPERSION
        self.of_scores = np.arange(self.auc + 1) < self.scores.stop
        self.is_tail = np.isin(self.signal, ["flag_rate", "flag_shortfall", *TAILS, *shares])
        rates = [name for name in shares if name.startswith(RATE)]
        shape = np.isin(self.signal, [*SCORE_MEANS, "flag_shortfall", *rates]) & (self.signal != "score_mean")
        self.shape = np.flatnonzero(shape & (self.subject == 0))
        self.with_signals = np.r_[np.flatnonzero((self.subject == 0) & (self.signal != "score_kl")), self.auc]
        self.only_rises = np.isin(self.aspect, _ONE_SIDED) | (self.signal == "domain_auc")
        self.only_falls = self.signal == "flag_shortfall"

        self.measured = self._of_features(~np.isin(names, list(excluded))[owner], True)
        self.measured &= ~np.isin(self.signal, list(untested))
        self.context = self._of_features(reference.contextual[owner], False)
        self.tested = (
            self.measured & ~np.isin(self.aspect, _UNTESTED) & (~self.context | np.isin(self.aspect, _OF_CONTEXT))
        )
        self.tested_alone = self.tested & (self.signal != "score_kl")  # the bins of KL are tested together
        # A number of context is better described by a curve through its ranks than by each of its values.
        curved = self.context & np.isin(self.subject, self.subject[self.aspect == Aspect.RANK])
        self.shows_mix = self.measured & np.where(curved, np.isin(self.aspect, _CURVE), np.isin(self.aspect, _MIX))

    def __len__(self) -> int:
        return len(self.subject)

    def of(self, subjects: Collection[Subject]) -> np.ndarray:
        """A mask of their statistics."""
        mask = np.zeros(len(self), bool)
        for subject in subjects:
            mask[self.columns[subject]] = True
        return mask

    def _of_features(self, values: np.ndarray, otherwise: int) -> np.ndarray:
        whole = np.full(self.auc + 1, otherwise, values.dtype)
        whole[self.features] = values
        return whole
