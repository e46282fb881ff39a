"""Migrates the windows that wait for labels, and the history that retraining plans draw on."""

from collections.abc import Callable

import numpy as np

from streamdrift.engine.state import format1
from streamdrift.engine.state.migration.convert import unchanged
from streamdrift.ingest.table import Table
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.joining.index import EventIndex, RowLabels, keys_of
from streamdrift.performance.harm.findings import HarmState
from streamdrift.performance.monitor import PerformanceState
from streamdrift.retraining.periods.outcomes import LateLabels
from streamdrift.retraining.periods.period_sample import PeriodSample
from streamdrift.retraining.planner import PlannerState
from streamdrift.times import Span
from streamdrift.windows.tally import Tally


def performance_part(
    old: format1.BookHead | format1.Entry | format1.Words, name: str, entry: Callable[[], format1.Entry]
) -> tuple[str, object]:
    """`name` is the old one without its first word. Returns the present name and value.

    A window's labels are in the order of its `entry`, which is never written again without them.
    """
    match old:
        case format1.Entry():
            return f"events/{name}", _window_events(old)
        case format1.Words():
            return f"labels/{name}", _joined_labels(old, entry())
    return "state", PerformanceState(now=old.now, first_label=old.began, labels_until=old.latest, reference=old.pinned)


def retraining_part(old: format1.Rows | format1.Reports | format1.Learned, name: str) -> tuple[str, object]:
    """Format 1 kept no versions here, so its rows take the labels of any version, and its labels are for all."""
    match old:
        case format1.Rows():
            return name, _period_sample(old)
        case format1.Reports():
            labels = LateLabels(id=old.id, version=np.zeros_like(old.id), label=old.label, known=old.known)
            return name.replace("reports/", "labels/"), labels
    return "state", unchanged(old, PlannerState)


def harm_state(old: format1.Case) -> HarmState:
    return unchanged(old, HarmState)


def _window_events(old: format1.Entry) -> WindowEvents:
    order = _index_order(old)
    return WindowEvents(
        span=Span(*old.span),
        version=old.version,
        quiet=old.quiet,
        offsets=old.offsets,
        scores=unchanged(old.scores, Tally),
        inline=unchanged(old.inline, Tally),
        index=EventIndex(keys_of(old.ids, old.cells)[order], RowLabels.of(old.said[order])),
    )


def _index_order(old: format1.Entry) -> np.ndarray:
    return np.argsort(keys_of(old.ids, old.cells), kind="stable")


def _joined_labels(old: format1.Words, entry: format1.Entry) -> JoinedLabels:
    return JoinedLabels(
        indexed=RowLabels.of(old.said[_index_order(entry)]),
        positive_ids=old.positive_ids,
        positive_cells=old.positive_cells,
        others=unchanged(old.others, Tally),
        arrivals=unchanged(old.arrivals, Tally),
        index_only=old.sampled,
    )


def _period_sample(old: format1.Rows) -> PeriodSample:
    return PeriodSample(
        id=old.id,
        version=np.zeros_like(old.id),
        time=old.time,
        flagged=old.flagged,
        label=old.label,
        label_time=old.label_time,
        events=old.events,
        size=old.size,
        priority=old.priority,
        features=unchanged(old.features, Table),
        threshold=old.bar,
        closed=old.whole,
    )
