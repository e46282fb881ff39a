"""Migrates what says how far event time has come."""

from streamdrift.engine.judge.clock import Clock
from streamdrift.engine.judge.inbox import Cursor
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model_windows import ModelState
from streamdrift.engine.messages import PartitionWatermark, Progress, Source
from streamdrift.engine.state import format1
from streamdrift.engine.state.migration.convert import unchanged
from streamdrift.engine.summarise.partition_state import PartitionState


def partition_state(old: format1.Position) -> PartitionState:
    """The note that format 1 commits with an offset."""
    return unchanged(old, PartitionState)


def progress(old: format1.Progress) -> Progress:
    return Progress([Source(*source) for source in old.sources], [_watermark(mark) for mark in old.marks])


def _watermark(old: format1.Mark) -> PartitionWatermark:
    return PartitionWatermark(Source(*old.source), old.at, old.watermark, old.at_rest, old.quiet)


def judge_state(old: format1.JudgeHead) -> JudgeState:
    return JudgeState(
        sources=[Source(*source) for source in old.sources],
        marks=[_watermark(mark) for mark in old.marks],
        clocks=[unchanged(clock, Clock) for clock in old.clocks],
        labels=old.labels,
        unsettled=old.unsettled,
    )


def model_state(old: format1.MonitorHead) -> ModelState:
    return ModelState(
        windowing=old.shape,
        time=old.time,
        window=old.window,
        heard=old.heard,
        planned=old.planned,
        plan=old.plan,
        judged_labels=Cursor(old.judged_labels.count, old.judged_labels.time),
        planned_labels=Cursor(old.planned_labels.count, old.planned_labels.time),
    )
