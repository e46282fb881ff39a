"""Past retrainings, replayed: what each had to train on, and the horizon that it then had to serve."""

from typing import NamedTuple

import numpy as np

MIN_PERIODS = 4  # to train on; among fewer, a weighting has little to choose


class Task(NamedTuple):
    """One past retraining."""

    start: int  # of the horizon, as a period's number
    train: slice  # positions among the labelled periods
    test: slice


def rolling(numbers: np.ndarray, history: int, horizon: int, delay: int) -> list[Task]:
    """A task for each labelled period whose horizon has passed. `delay` periods lie between train and test."""
    tasks = []
    for at, start in enumerate(numbers.tolist()):
        known, served = np.searchsorted(numbers, [start - delay, start + horizon]).tolist()
        if known >= min(MIN_PERIODS, history) and start + horizon <= numbers[-1] + 1:
            tasks.append(Task(start, slice(max(0, known - history), known), slice(at, served)))
    return tasks
