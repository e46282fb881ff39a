"""What the engine asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.outputs import HarmKind
from streamdrift.signals import RISK, TAILS, ScoreTerms
from streamdrift.stored import Stored

Figures = Callable[[np.ndarray], dict[str, float]]  # the performance of some events, from a weight for each
Numbers = Callable[[str], np.ndarray]  # reads a field: NaN where it is missing, and infinity where it is no number


class Task:
    """Every task has one score for each event, from 0 to 1, on which all the tests without labels work."""

    terms: ScoreTerms = RISK
    classes: Sequence[str] = ()  # those that have a share of the predictions, and a segment, each
    top_share: float | None = None  # where nothing is flagged, the top of the scores that stands in for flagged events
    untested: Sequence[str] = ()  # signals that mean nothing for it

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    @property
    def outcome_width(self) -> int:
        """How many numbers a sampled event needs for its target and its prediction."""
        return 0

    def predictions(self, numbers: Numbers) -> np.ndarray:
        """A row for each event. NaN is a missing one, and infinity a bad one."""
        return numbers(self.settings.fields.score)[:, None]

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        return self.settings.scale.to_unit(predictions[:, 0])

    def published(self, signal: str) -> str:
        """The name that a signal has in outputs."""
        return signal


class Loss(NamedTuple):
    """One way of being wrong."""

    figures: tuple[HarmKind, ...]  # that can show it to people, the plainest first
    sign: int = 1  # of their change when it grows
    of_class: str | None = None  # if it is about the events of one class only
    unbounded: bool = False  # if it must be capped to be tested

    def name(self, figure: str) -> str:
        return figure if self.of_class is None else f"{figure}_{self.of_class}"


class Outcomes(Stored, frozen=True):
    """Turns targets into columns from 0 to 1, each of which a plan's logistic stand-in can be fitted to."""

    levels: np.ndarray
    ranks: np.ndarray | None = None  # of the levels, which gives one column; else each level has a column of its own

    def __call__(self, targets: np.ndarray) -> np.ndarray:
        if self.ranks is None:
            return np.asarray(targets[:, None] == self.levels, np.float64)
        return np.interp(targets, self.levels, self.ranks)[:, None]


class SampledTask(Task, ABC):
    """One whose labels are not yes or no. They cannot be counted by score, and are kept for sampled events.

    A `target` is a label as a number. Arrays of predictions and targets have a row for each event.
    """

    top_share = 0.1
    untested = "margin_density", "flag_shortfall"
    top: str  # how the names of its tails begin
    estimable: Sequence[str]  # the figures that scores alone say something about

    def published(self, signal: str) -> str:
        tops = {"flag_rate": "10"} | {name: f"{100 - 100 * at:.2g}".replace(".", "_") for name, at in TAILS.items()}
        plain = signal.removeprefix("slow_")
        return signal.replace(plain, f"{self.top}_{tops[plain]}") if plain in tops else signal

    @property
    def outcome_width(self) -> int:
        return 1 + max(1, len(self.classes))

    @property
    def label_words(self) -> Mapping[str, int]:
        """The target of each label, or nothing if labels are numbers."""
        return {}

    @property
    @abstractmethod
    def losses(self) -> Sequence[Loss]:
        """The plainest first."""

    @abstractmethod
    def errors(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A column for each of `losses`."""

    @abstractmethod
    def outcomes(self, targets: np.ndarray) -> Outcomes:
        """Those that suit these targets."""

    @abstractmethod
    def figures(self, predictions: np.ndarray, targets: np.ndarray) -> Figures:
        """It does beforehand whatever does not depend on the weights."""
