"""A model that gives a probability to each of several classes."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamdrift.config import ModelSettings
from streamdrift.signals import ScoreTerms
from streamdrift.tasks.task import Figures, Loss, Numbers, Outcomes, SampledTask

_ROUNDING = 0.05  # by which probabilities may miss a sum of 1; a class that is not named takes more
_FITTED = 8  # classes that a plan is made for; each costs a fit
_LEAST = 1e-6  # probability in a log loss, so that one that was rounded to zero costs a finite amount


class Multiclass(SampledTask):
    """Its score is its confidence: the highest probability, which is the predicted class's. A target is an index."""

    terms = ScoreTerms("confidence scores", "lower", "higher", reversed=True)
    top = "least_sure"
    estimable = "accuracy", "log_loss"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.classes = settings.fields.classes

    def predictions(self, numbers: Numbers) -> np.ndarray:
        """From the first layout in which an event has all the classes."""
        if not self.classes:
            return np.full_like(super().predictions(numbers), np.nan)
        layouts = (np.column_stack([*map(numbers, paths)]) for paths in self.settings.fields.class_paths)
        found = next(layouts)
        while (missing := np.isnan(found).any(axis=1)).any() and (other := next(layouts, None)) is not None:
            found[missing] = other[missing]
        sound = ((found >= 0) & (found <= 1)).all(axis=1) & (np.abs(found.clip(0, 2).sum(axis=1) - 1) <= _ROUNDING)
        return np.where(sound[:, None], found, np.where(missing, np.nan, np.inf)[:, None])

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        return self.settings.scale.to_unit(predictions.max(axis=1))

    @property
    def label_words(self) -> Mapping[str, int]:
        """A label is an index only if no name is a number."""
        indexes = [] if any(name.isdecimal() for name in self.classes) else map(str, range(len(self.classes)))
        return {word: at for words in (indexes, self.classes) for at, word in enumerate(words)}

    @property
    def losses(self) -> Sequence[Loss]:
        recalls = (Loss(("recall",), -1, name) for name in self.classes)
        return Loss(("accuracy",), -1), *recalls, Loss(("log_loss",), unbounded=True)

    def errors(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A new mix of classes changes even a perfect model's recalls, so a miss counts less its probability."""
        predicted, every = predictions.argmax(axis=1), np.arange(len(self.classes))
        missed = ((targets[:, None] == every) - predictions) * (predicted[:, None] != every)
        return np.column_stack([predicted != targets, missed, _log_loss(predictions, targets)])

    def outcomes(self, targets: np.ndarray) -> Outcomes:
        """Each of the commonest classes against the rest."""
        classes, counts = np.unique(targets, return_counts=True)
        return Outcomes(classes[np.argsort(-counts, kind="stable")[:_FITTED]])

    def figures(self, predictions: np.ndarray, targets: np.ndarray) -> Figures:
        right, log_loss = predictions.argmax(axis=1) == targets, _log_loss(predictions, targets)
        outcome = 2 * targets.astype(int) + right

        def weighted(weights: np.ndarray) -> dict[str, float]:
            shares = weights / weights.sum()
            missed, found = np.bincount(outcome, shares, 2 * len(self.classes)).reshape(-1, 2).T
            present = missed + found
            recalls = {f"recall_{name}": found[at] / present[at] for at, name in enumerate(self.classes) if present[at]}
            return {"accuracy": found.sum(), "log_loss": shares @ log_loss} | recalls

        return weighted


def _log_loss(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(predictions[np.arange(len(targets)), targets.astype(int)], _LEAST))
