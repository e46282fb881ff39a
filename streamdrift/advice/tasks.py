"""When the scores look like those of another task than the settings say."""

import numpy as np

from streamdrift.advice.candidates import Candidates
from streamdrift.advice.meanings import listed
from streamdrift.advice.window_sizes import spelled
from streamdrift.files.classes import classes_in
from streamdrift.files.inputs import Input

_MANY = 20  # distinct labels, which no list of outcomes has
_ROUNDING = 0.05


def other_task(source: Input) -> str | None:
    """Advice with the options that would read them."""
    settings, candidates = source.settings, Candidates(source)
    fields = settings.fields
    if settings.task == "regression" or fields.classes:
        return None
    if len(classes := classes_in(source.head.chunk, fields)) > 2 or (classes and settings.task == "multiclass"):
        for paths in fields.model_copy(update={"classes": classes}).class_paths:
            if np.mean(np.abs(sum(map(candidates.numbers, paths)) - 1) <= _ROUNDING) > 0.5:
                options = spelled(["task=multiclass", f"fields.classes={listed(list(classes))}"])
                return (
                    f"`{fields.score}` holds the probabilities of {len(classes)} classes. If labels have other names "
                    f"for them, give those, in the same order. Try: {options}"
                )
    labels = candidates.numbers(fields.label) if fields.label and settings.task == "binary" else np.empty(0)
    if len(np.unique(labels[np.isfinite(labels)])) >= _MANY:
        return f"The labels in `{fields.label}` are numbers with many values. Try: {spelled(['task=regression'])}"
    return None
