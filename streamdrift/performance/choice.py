"""The two ways in which a model's labels are followed: counted by score, or kept for a sample of its events."""

from collections.abc import Mapping
from typing import Any

from streamdrift.config import ModelSettings
from streamdrift.performance import monitor as counted
from streamdrift.performance.review import PerformanceReview
from streamdrift.performance.sampled import monitor as sampled
from streamdrift.performance.sampled.review import ErrorReview
from streamdrift.tasks import SampledTask, task_of

Review = PerformanceReview | ErrorReview
PARTS = counted.PARTS | sampled.PARTS


def monitor_for(
    model: str, settings: ModelSettings, joins: bool, stored: Mapping[str, Any]
) -> counted.PerformanceMonitor | sampled.ErrorMonitor:
    if isinstance(task := task_of(settings), SampledTask):
        return sampled.ErrorMonitor(task, joins, stored)
    return counted.PerformanceMonitor(model, settings, joins, stored)
