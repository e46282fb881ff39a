"""What a score and a label are for each kind of model, and how its errors are measured."""

from streamdrift.config import ModelSettings
from streamdrift.tasks.binary import Binary
from streamdrift.tasks.multiclass import Multiclass
from streamdrift.tasks.regression import Regression
from streamdrift.tasks.task import SampledTask, Task

__all__ = ["SampledTask", "Task", "task_of"]
_TASKS: dict[str, type[Task]] = {"binary": Binary, "multiclass": Multiclass, "regression": Regression}


def task_of(settings: ModelSettings) -> Task:
    return _TASKS[settings.task](settings)
