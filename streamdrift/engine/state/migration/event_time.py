"""Migrates what says how far event time has come."""

from streamdrift.engine.judge.inbox import Cursor
from streamdrift.engine.judge.judge_state import JudgeState
from streamdrift.engine.judge.model_windows import ModelState
from streamdrift.engine.messages import PartitionWatermark, Progress, Source
from streamdrift.engine.state import format1
from streamdrift.engine.summarise.partition_state import PartitionState
from streamdrift.times import NO_TIME
from streamdrift.windows.watermark import CLOCK_SKEW, Watermark


def partition_state(old: format1.Position) -> PartitionState:
    """The note that format 1 commits with an offset. A watermark that wild dates took past the clock starts anew."""
    sound = max(old.watermark.time, *old.watermark.recent) <= old.heard + CLOCK_SKEW
    watermark = Watermark(old.watermark.time, old.watermark.recent) if sound else Watermark()
    return PartitionState(old.heard, watermark, old.counted, old.outcomes)


def progress(old: format1.Progress) -> Progress:
    """Its marks do not say how far each model had come, so windows wait for the first marks of this release."""
    at = max((mark.at for mark in old.marks), default=NO_TIME)
    sources = [Source(*source) for source in old.sources]
    return Progress(at, sources, [PartitionWatermark(Source(*mark.source), mark.at, NO_TIME) for mark in old.marks])


def judge_state(old: format1.JudgeHead) -> JudgeState:
    at = max((mark.at for mark in old.marks), default=NO_TIME)
    return JudgeState(at=at, labels=old.labels, unchecked=at != NO_TIME)


def model_state(old: format1.MonitorHead) -> ModelState:
    return ModelState(
        windowing=old.shape,
        time=old.time,
        window=old.window,
        began=old.heard,
        heard=old.heard,
        planned=old.planned,
        plan=old.plan,
        judged_labels=Cursor(old.judged_labels.count, old.judged_labels.time),
        planned_labels=Cursor(old.planned_labels.count, old.planned_labels.time),
    )
